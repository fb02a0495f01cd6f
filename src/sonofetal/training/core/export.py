"""Between PyTorch and the ONNX files of a model folder, which serve both to run and to fine-tune."""

import copy
import logging
import warnings
from typing import Any

import numpy as np
import onnx
import onnxscript.optimizer
import torch
from onnx import helper, numpy_helper

from sonofetal.training.core.network import Net, UNet
from sonofetal.training.core.planewise import make_planewise

_TRACED: dict[str, onnx.ModelProto] = {}
"""By design."""


def to_onnx(network: Net) -> bytes:
    """The network with its kernels stored as float16. They are widened again when the file is opened."""
    network = copy.deepcopy(network).cpu().to(memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    if isinstance(network, UNet) and len(network.design.shape) == 3:
        make_planewise(network)
    model = _with_weights(network)
    graph = model.graph
    for tensor in graph.initializer:
        if len(tensor.dims) > 1 and tensor.data_type == onnx.TensorProto.FLOAT:
            name = tensor.name
            tensor.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), f"{name}:half")
            )
            graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    # The exporter records stack traces, and with them the paths of the machine that trained.
    parts: list[Any] = [model, graph, *graph.node, *graph.initializer]
    for part in (*parts, *graph.value_info, *graph.input, *graph.output):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    return model.SerializeToString()


def _with_weights(network: Net) -> onnx.ModelProto:
    """Tracing takes seconds, and one training exports the same design several times."""
    key = network.design.model_dump_json()
    if key not in _TRACED:
        _TRACED[key] = _traced(network)
    model = copy.deepcopy(_TRACED[key])
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    for name, tensor in network.state_dict().items():
        if tensor.is_floating_point():
            stored[name].CopyFrom(numpy_helper.from_array(tensor.numpy(), name))
    return model


def _traced(network: Net) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # Optimising would fold batch norm into the kernels, and fine-tuning needs them apart.
        program = torch.onnx.export(
            network,
            (torch.zeros(1, *network.design.input_shape),),
            input_names=["views"],
            opset_version=18,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph:
        # Where a convolution has no bias, the exporter makes up one of a shape that ONNX Runtime rejects.
        if (
            node.op_type == "Conv"
            and len(node.inputs) > 2
            and (bias := node.inputs[2])
            and not bias.is_initializer()
        ):
            node.replace_input_with(2, None)
    onnxscript.optimizer.remove_unused_nodes(program.model)
    return program.model_proto


def load_weights(network: Net, weights: bytes) -> None:
    """Set a network's weights from what `to_onnx` wrote."""
    stored = {
        tensor.name.removesuffix(":half"): tensor
        for tensor in onnx.load_from_string(weights).graph.initializer
    }
    for name, tensor in network.state_dict().items():
        if tensor.is_floating_point():
            tensor.copy_(torch.tensor(numpy_helper.to_array(stored[name])))
