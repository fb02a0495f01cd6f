"""An 8-bit copy of a network, which ONNX Runtime runs in a third of the time."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxruntime.quantization import CalibrationDataReader, QuantType, quant_pre_process, quantize_static


class _Views(CalibrationDataReader):
    def __init__(self, views: Iterable[np.ndarray]) -> None:
        self._inputs = ({"views": view[None]} for view in views)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._inputs, None)


def quantised(weights: bytes, views: Iterable[np.ndarray]) -> bytes:
    """`views` set the range of each layer's values. The dense layers, which give the pose, stay float32."""
    onnxruntime.set_default_logger_severity(3)
    with tempfile.TemporaryDirectory() as scratch:
        path, folded = Path(scratch, "network.onnx"), Path(scratch, "folded.onnx")
        path.write_bytes(weights)
        quant_pre_process(path, folded, skip_symbolic_shape=True)
        quantize_static(
            folded,
            path,
            _Views(views),
            op_types_to_quantize=["Conv", "Relu", "Add", "Resize", "Pad", "Gather", "Reshape"],
            activation_type=QuantType.QUInt8,
            per_channel=True,
            # With 7-bit weights the sums cannot saturate, as they would on processors without VNNI.
            reduce_range=True,
        )
        model = onnx.load(path)
    # Folding declares every operator set that this ONNX Runtime has, which an older one would refuse.
    used = [opset for opset in model.opset_import if not opset.domain]
    model.ClearField("opset_import")
    model.opset_import.extend(used)
    return model.SerializeToString()
