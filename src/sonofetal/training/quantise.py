"""An 8-bit copy of a network, which ONNX Runtime runs in a third of the time."""

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static


class _Views(CalibrationDataReader):
    def __init__(self, views: Iterable[np.ndarray]) -> None:
        self._inputs = ({"views": view[None]} for view in views)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._inputs, None)


def quantised(weights: bytes, views: Iterable[np.ndarray]) -> bytes:
    """`views` set the range of each layer's values. The dense layers, which give the pose, stay float32."""
    with tempfile.TemporaryDirectory() as scratch:
        folded, small = Path(scratch, "folded.onnx"), Path(scratch, "small.onnx")
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath, options.log_severity_level = str(folded), 3
        onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        logging.disable(logging.WARNING)  # It advises the folding that has just been done.
        try:
            quantize_static(
                folded,
                small,
                _Views(views),
                op_types_to_quantize=["Conv", "Relu", "Add", "Resize", "Pad", "Gather", "Reshape"],
                activation_type=QuantType.QUInt8,
                per_channel=True,
                # With 7-bit weights no processor's sums saturate, so all give the same numbers.
                reduce_range=True,
            )
        finally:
            logging.disable(logging.NOTSET)
        return onnx.load(small).SerializeToString()
