"""A triangular convolution whose backward pass skips the three masked taps."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

_TAPS = [(row, column) for row in range(3) for column in range(row, 3)]
_FEWEST_CHANNELS = 32


def is_faster(x: Tensor) -> bool:
    """With AVX2, oneDNN's weight gradient takes as long as the other two passes together."""
    is_plain = x.is_cpu and not torch.is_autocast_enabled("cpu") and not torch.compiler.is_compiling()
    is_wide = x.shape[1] >= _FEWEST_CHANNELS
    return is_plain and is_wide and x.requires_grad and torch.backends.cpu.get_cpu_capability() == "AVX2"


class SixTapConvolution(torch.autograd.Function):
    """`conv2d(x, masked_weight, bias, padding=1)`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return F.conv2d(x, weight, bias, padding=1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        stride = x.shape[3] + 2
        taps, bias = x.new_zeros(3, 3, *weight.shape[:2]), x.new_zeros(len(weight))
        # With an image's padded rows laid end to end, a tap is one matrix product at a fixed offset.
        for image, image_gradient in zip(x.movedim(1, -1), gradient.movedim(1, -1), strict=True):
            inputs = F.pad(image, (0, 0, 1, 1, 1, 2)).flatten(0, 1)
            outputs = F.pad(image_gradient, (0, 0, 0, 2)).flatten(0, 1)
            bias += outputs.sum(0)
            for row, column in _TAPS:
                taps[row, column].addmm_(outputs.T, inputs[row * stride + column :][: len(outputs)])
        return F.conv2d(gradient, weight.transpose(0, 1).flip(2, 3), padding=1), taps.permute(2, 3, 0, 1), bias
