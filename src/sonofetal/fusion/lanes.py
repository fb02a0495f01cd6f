"""Vectors of 16 float32 lanes for numba kernels. LLVM splits them to suit the CPU.

Fusion's inner loops run along patch rows of 3 to 11 voxels, too short for numba to vectorise itself.
Nothing here checks bounds: a caller keeps `WIDTH` elements spare after the last one it means to touch.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INDEX = ir.IntType(32)
_FUSABLE = ("contract",)
_operation: Any = intrinsic  # Its stubs keep the first parameter, which numba itself fills in.


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("sonofetal_lanes")


_LANES = _Lanes()


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(start, [arguments[1]]), _VECTOR.as_pointer())


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, WIDTH), order))


@_operation
def load(_: Any, array: Any, index: Any) -> Any:
    """`array.ravel()[index : index + WIDTH]`, of a C-ordered float32 array."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _LANES(array, types.intp), build


@_operation
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """The inverse of `load`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, types.intp, _LANES), build


@_operation
def splat(_: Any, value: Any) -> Any:
    """One number in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _shuffle(builder, builder.insert_element(_VECTOR(None), arguments[0], _INDEX(0)), [0] * WIDTH)

    return _LANES(types.float32), build


@_operation
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes, added in the same order on every CPU."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        for gap in (8, 4, 2, 1):
            vector = builder.fadd(vector, _shuffle(builder, vector, [n ^ gap for n in range(WIDTH)]))
        return builder.extract_element(vector, _INDEX(0))

    return types.float32(_LANES), build


@_operation
def magnitude(_: Any, value: Any) -> Any:
    """Each lane's absolute value."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.fabs.v16f32"), arguments
        )

    return _LANES(_LANES), build


def _chooser(comparison: str) -> Callable:
    def choose(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.select(builder.fcmp_ordered(comparison, *arguments[:2]), *arguments[2:])

        return _LANES(_LANES, _LANES, _LANES, _LANES), build

    return _operation(choose)


if_greater = _chooser(">")
"""`if_greater(a, b, then, otherwise)` is `np.where(a > b, then, otherwise)`."""

if_equal = _chooser("==")


def _define(instruction: str, *operations: Callable) -> None:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=_FUSABLE)

    for operation in operations:
        type_callable(operation)(lambda _: lambda a, b: _LANES if a == b == _LANES else None)
        lower_builtin(operation, _Lanes, _Lanes)(build)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul)
