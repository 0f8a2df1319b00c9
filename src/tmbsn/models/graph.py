"""A student's ONNX graph, exported from its PyTorch definition."""

import logging
import warnings
from collections.abc import Collection
from typing import Any, NamedTuple

import torch

from tmbsn.errors import needs_extra
from tmbsn.models.model import WEIGHTS
from tmbsn.nn import Student, Teacher
from tmbsn.noise.bands import SHAPE

with needs_extra("train", "Converting a network to ONNX"):
    import onnx

OPSET = 20
IR_VERSION = 9  # the newest that ONNX Runtime 1.17, and so chaiNNer, loads; it has all that opset 20 needs
_LARGEST_FOLDED = 1 << 24  # values: more than any weight, since integer operations need theirs as constants


class Input(NamedTuple):
    """A graph takes tensors like `example`, but for the axes in `sizes`."""

    example: torch.Tensor
    sizes: dict[int, Any] | None = None


def export_graph(network: Student | Teacher, channels: int) -> bytes:
    """A graph for any batch of any aligned size, with the weights left out and referred to by name."""
    # Optimising would fold weights into new constants. ONNX Runtime optimises on loading.
    proto = trace(network, _any_batch(network, channels), optimise=False)
    names = network.state_dict().keys()
    for tensor in proto.graph.initializer:
        if tensor.name in names:
            onnx.external_data_helper.set_external_data(tensor, WEIGHTS)
            tensor.ClearField("raw_data")
    return proto.SerializeToString()


def export_int8_graph(network: Student | Teacher, channels: int) -> bytes:
    """Likewise for a network with a quantised body, but with its weights inside, as integers."""
    from onnxscript.optimizer import optimize

    proto = trace(network, _any_batch(network, channels), optimise=False)
    return optimize(proto, input_size_limit=_LARGEST_FOLDED, output_size_limit=_LARGEST_FOLDED).SerializeToString()


def simplified(proto: onnx.ModelProto, weights: Collection[str]) -> onnx.ModelProto:
    """A graph that loads several times as fast, in which the `weights` keep their names and values."""
    from onnxscript.optimizer import optimize

    input_count = len(proto.graph.input)
    for tensor in proto.graph.initializer:
        if tensor.name in weights:  # an input is never folded into a constant
            proto.graph.input.append(onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
    optimised = optimize(proto)
    del optimised.graph.input[input_count:]
    return optimised


def _any_batch(network: Student | Teacher, channels: int) -> dict[str, Input]:
    step = network.alignment
    sizes = {0: torch.export.Dim.DYNAMIC, 2: step * torch.export.Dim("rows"), 3: step * torch.export.Dim("columns")}
    inputs = {"input": Input(torch.zeros(2, channels, 2 * step, 3 * step), sizes)}
    if "profile" in network.inputs:
        inputs["profile"] = Input(torch.zeros(2, *SHAPE), {0: torch.export.Dim.DYNAMIC})
    return inputs


def trace(network: torch.nn.Module, inputs: dict[str, Input], optimise: bool = True) -> onnx.ModelProto:
    """A graph from the named `inputs` to `output`."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), needs_extra("train", "Converting a network to ONNX"):
        program = torch.onnx.export(
            network.eval(),
            tuple(each.example for each in inputs.values()),
            input_names=list(inputs),
            output_names=["output"],
            dynamic_shapes=tuple(each.sizes for each in inputs.values()),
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
