"""A student's body in 8-bit arithmetic, simulated in floats so that it can be trained (LSQ: Esser et al., ICLR 2020).

It exports as the quantise and dequantise pairs that ONNX Runtime fuses into integer operations. The stem and the tail
stay in float32, and so does the stem's way to the tail, which carries the finest noise.
"""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.nn import functional as F

_TOP = 255
# Without VNNI, a CPU adds two products in 16 bits, which weights of 7 bits cannot overflow.
_LARGEST_WEIGHT = 63
_CLIPPED_SHARE = 1e-5  # of the values that a first range is chosen from
_STEP_RATE = 10.0  # a step must learn faster than a weight


class Quantiser(nn.Module):
    """Rounds to 256 values. Their step is first set by `calibrating`, and then learned."""

    zero_point: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.log_step = nn.Parameter(torch.zeros(()))
        self.register_buffer("zero_point", torch.zeros(()))

    @property
    def step(self) -> Tensor:
        return (self.log_step * _STEP_RATE).exp()

    def forward(self, x: Tensor, zoom: int = 1) -> Tensor:
        """Also repeats each pixel `zoom` times along both axes."""
        if torch.compiler.is_exporting():
            zero_point = self.zero_point.to(torch.uint8)
            levels = _onnx("QuantizeLinear", torch.uint8, x, self.step, zero_point)
            levels = _gathered(levels, zoom) if zoom > 1 else levels
            return _onnx("DequantizeLinear", torch.float32, levels, self.step, zero_point)
        lowest = -float(self.zero_point)
        rounded = _RoundedToStep.apply(x.float(), self.step, lowest, lowest + _TOP)
        return F.interpolate(rounded, scale_factor=zoom) if zoom > 1 else rounded

    @torch.no_grad()
    def cover(self, x: Tensor) -> None:
        """Set the range to that of `x`, less its outliers."""
        values = x.float().flatten()
        outliers = 1 + int(len(values) * _CLIPPED_SHARE)
        low = values.topk(outliers, largest=False).values[-1].clamp(max=0)
        high = values.topk(outliers).values[-1].clamp(min=1e-6)
        step = (high - low) / _TOP
        self.log_step.copy_(step.log() / _STEP_RATE)
        self.zero_point.copy_((-low / step).round())


def _gathered(levels: Tensor, zoom: int) -> Tensor:
    """Enlarged with the channels last, as ONNX Runtime holds integers. Its own resizing of those is very slow."""
    pixels = levels.permute(0, 2, 3, 1)
    for axis in (2, 1):
        pixels = pixels.index_select(axis, torch.arange(pixels.shape[axis] * zoom) // zoom)
    return pixels.permute(0, 3, 1, 2)


class _RoundedToStep(torch.autograd.Function):
    """Gradients pass straight through the rounding. Written out, this takes half of autograd's time."""

    @staticmethod
    def forward(context: Any, x: Tensor, step: Tensor, low: float, high: float) -> Tensor:
        exact = x / step
        levels = exact.clamp(low, high).round_()
        context.save_for_backward(exact, levels)
        context.limits = low, high
        return levels * step

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        exact, levels = context.saved_tensors
        unclipped = torch.ops.aten.hardtanh_backward(gradient, exact, *context.limits)
        return unclipped, (gradient * levels).addcmul_(unclipped, exact, value=-1).sum(), None, None


class QuantisedConv2d(nn.Module):
    """A convolution with weights of 7 bits, each output channel's on a step of its own."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.conv = conv

    def forward(self, x: Tensor, input_step: Tensor) -> Tensor:
        weight, bias = self.conv.weight, self.conv.bias
        assert bias is not None
        steps = weight.detach().abs().amax((1, 2, 3)).clamp(min=1e-6) / _LARGEST_WEIGHT
        levels = (weight.detach() / steps[:, None, None, None]).round()
        if torch.compiler.is_exporting():
            weight = _stored(levels, torch.int8, steps)
            bias = _stored((bias / (steps * input_step)).round(), torch.int32, steps * input_step)
        else:
            weight = weight + (levels * steps[:, None, None, None] - weight.detach())
        return F.conv2d(x, weight, bias, self.conv.stride, self.conv.padding)


def _stored(levels: Tensor, dtype: torch.dtype, steps: Tensor) -> Tensor:
    return _onnx("DequantizeLinear", torch.float32, levels.to(dtype), steps, torch.zeros_like(steps).to(dtype), axis=0)


def _onnx(operation: str, dtype: torch.dtype, *inputs: Tensor, **attributes: Any) -> Tensor:
    return torch.onnx.ops.symbolic(operation, inputs, attributes, dtype=dtype, shape=inputs[0].shape)


def quantised(body: nn.Module) -> fx.GraphModule:
    """`body`, sharing its weights, with a `Quantiser` after each operation. It must be calibrated before use."""
    traced = fx.symbolic_trace(body)
    graph = traced.graph
    *operations, output = graph.nodes
    first_summand, *summands = _summands(output.args[0])
    last_input = max(node for node in operations if node.op == "placeholder")
    rounded: dict[fx.Node, fx.Node] = {}

    for node in operations:
        if isinstance(_layer(node), nn.Conv2d):
            _quantise_weights(node, traced)
        elif node.target is F.avg_pool2d:  # which ONNX Runtime does faster in floats
            node.replace_input_with(node.all_input_nodes[0], node.all_input_nodes[0].all_input_nodes[0])
        if all(_is_rectifier(user) or _zoom(user) for user in node.users):
            continue  # rounded after that: an integer operation rectifies by clipping, and a `Quantiser` enlarges
        name = f"after_{node.name}"
        traced.add_submodule(name, Quantiser())
        arguments = (node.args[0], _zoom(node)) if _zoom(node) else (node,)
        with graph.inserting_before(max(node, last_input).next):
            rounded[node] = graph.call_module(name, arguments)
        node.replace_all_uses_with(rounded[node], lambda user, node=node: user is not rounded[node])

    with graph.inserting_before(output):
        total = first_summand
        for summand in summands:
            total = graph.call_function(operator.add, (total, rounded[summand]))
    output.args = (total,)
    graph.eliminate_dead_code()
    traced.delete_all_unused_submodules()
    traced.recompile()
    return traced


def _summands(node: fx.Node) -> list[fx.Node]:
    """The terms of a residual sum, starting with the one that skips everything."""
    if node.target is not operator.add:
        return [node]
    return [summand for term in node.all_input_nodes for summand in _summands(term)]


def _quantise_weights(convolution: fx.Node, owner: fx.GraphModule) -> None:
    (source,) = convolution.all_input_nodes
    owner.set_submodule(str(convolution.target), QuantisedConv2d(_layer(convolution)))
    with owner.graph.inserting_before(convolution):
        quantiser = owner.graph.get_attr(str(source.target))
        convolution.args = (source, owner.graph.call_function(getattr, (quantiser, "step")))


def _layer(node: fx.Node) -> Any:
    owner = node.graph.owning_module
    return owner.get_submodule(str(node.target)) if owner is not None and node.op == "call_module" else None


def _is_rectifier(node: fx.Node) -> bool:
    return isinstance(_layer(node), nn.ReLU) or node.target == "relu"


def _zoom(node: fx.Node) -> int:
    """By how much a node enlarges, or 0 if it does something else."""
    if isinstance(_layer(node), nn.Upsample):
        return int(_layer(node).scale_factor)
    factor: Any = node.kwargs["scale_factor"] if node.target is F.interpolate else 0
    return int(factor)


@contextmanager
def calibrating(network: nn.Module) -> Iterator[None]:
    """Within this, each `Quantiser` takes its range from what passes through it."""
    quantisers = [layer for layer in network.modules() if isinstance(layer, Quantiser)]
    hooks = [each.register_forward_pre_hook(lambda layer, inputs: layer.cover(inputs[0])) for each in quantisers]
    try:
        with torch.no_grad():
            yield
    finally:
        for hook in hooks:
            hook.remove()
