"""A student's ONNX graph, exported from its PyTorch definition."""

import logging
import warnings
from typing import Any

import torch

from tmbsn.errors import needs_extra
from tmbsn.models.model import WEIGHTS
from tmbsn.nn import Student, Teacher

with needs_extra("train", "Converting a network to ONNX"):
    import onnx

OPSET = 20
IR_VERSION = 9  # the newest that ONNX Runtime 1.17, and so chaiNNer, loads; it has all that opset 20 needs


def export_graph(network: Student | Teacher, channels: int) -> bytes:
    """A graph for any batch of any aligned size, with the weights left out and referred to by name."""
    step = network.alignment
    sizes = {0: torch.export.Dim.DYNAMIC, 2: step * torch.export.Dim("rows"), 3: step * torch.export.Dim("columns")}
    # Optimising would fold weights into new constants. ONNX Runtime optimises on loading.
    proto = trace(network, torch.zeros(2, channels, 2 * step, 3 * step), sizes, optimise=False)
    names = network.state_dict().keys()
    for tensor in proto.graph.initializer:
        if tensor.name in names:
            onnx.external_data_helper.set_external_data(tensor, WEIGHTS)
            tensor.ClearField("raw_data")
    return proto.SerializeToString()


def trace(
    network: torch.nn.Module, example: torch.Tensor, sizes: dict[int, Any] | None, optimise: bool = True
) -> onnx.ModelProto:
    """A graph from `input` to `output`, for inputs like `example` but for the axes in `sizes`."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), needs_extra("train", "Converting a network to ONNX"):
        program = torch.onnx.export(
            network.eval(),
            (example,),
            input_names=["input"],
            output_names=["output"],
            dynamic_shapes=(sizes,) if sizes else None,
            opset_version=OPSET,
            optimize=optimise,
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    proto.ir_version = IR_VERSION
    # The exporter records stack traces, which name folders on the user's machine.
    graph = proto.graph
    parts: list[Any] = [proto, graph, *graph.node, *graph.value_info, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        part.ClearField("metadata_props")
    return proto
