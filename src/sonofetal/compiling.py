"""numba's compiler, with its cache on disk wherever there is a place for one."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator for a single-threaded function. `options` are those of `numba.njit`."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # Neither the installation nor the home folder can be written to.
            return numba.njit(nogil=True, **options)(function)

    return decorate


kernel = compiled(fastmath=True, error_model="numpy")
"""Compiles a single-threaded function, and keeps it on disk."""

helper: Any = numba.njit(fastmath=True, error_model="numpy", forceinline=True)
"""Compiles a function into the kernels that call it."""
