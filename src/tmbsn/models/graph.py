"""A student's ONNX graph, exported from its PyTorch definition."""

import logging
import warnings

import torch

from tmbsn.errors import needs_extra
from tmbsn.models.model import WEIGHTS
from tmbsn.nn import Student, Teacher


def export_graph(network: Student | Teacher, channels: int) -> bytes:
    """A graph for any batch of any aligned size, with the weights left out and referred to by name."""
    with needs_extra("train", "Converting a network to ONNX"):
        import onnx
        import onnxscript  # noqa: F401

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    step = network.alignment
    sizes = {0: torch.export.Dim.DYNAMIC, 2: step * torch.export.Dim("rows"), 3: step * torch.export.Dim("columns")}
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.eval(),
            (torch.zeros(2, channels, 2 * step, 3 * step),),
            input_names=["input"],
            output_names=["output"],
            dynamic_shapes=(sizes,),
            opset_version=20,
            optimize=False,  # it would fold weights into new constants; ONNX Runtime optimises on loading
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    names = network.state_dict().keys()
    for tensor in proto.graph.initializer:
        if tensor.name in names:
            onnx.external_data_helper.set_external_data(tensor, WEIGHTS)
            tensor.ClearField("raw_data")
    # The exporter records stack traces, which name folders on the user's machine.
    graph = proto.graph
    for part in (proto, graph, *graph.node, *graph.value_info, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    return proto.SerializeToString()
