"""Building blocks shared by teachers and students."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tmbsn.nn import six_taps


class TriangularConv2d(nn.Conv2d):
    """A zero-padded 3x3 convolution that keeps the six taps with row <= column (the paper's Eq. 1).

    With `x` counted rightward and `y` downward, an output sees only offsets with `dx >= dy`: the half-plane above and
    to the right of the diagonal. Any stack of these layers sees no more.

    >>> TriangularConv2d(3, 8)(torch.zeros(1, 3, 5, 7)).shape
    torch.Size([1, 8, 5, 7])
    """

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels, 3, padding=1)
        self.mask: Tensor
        self.register_buffer("mask", torch.ones(3, 3).triu(), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        if six_taps.is_faster(x):
            return six_taps.SixTapConvolution.apply(x, self.weight * self.mask, self.bias)
        return F.conv2d(x, self.weight * self.mask, self.bias, padding=1)


def conv3x3(in_channels: int, out_channels: int) -> nn.Conv2d:
    """The unmasked counterpart of `TriangularConv2d`."""
    return nn.Conv2d(in_channels, out_channels, 3, padding=1)


class Residual(nn.Sequential):
    """Layers in sequence, plus their input."""

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def residual_block(width: int, conv: Callable[[int, int], nn.Module]) -> Residual:
    """Convolution, ReLU, convolution, plus the input."""
    return Residual(conv(width, width), nn.ReLU(inplace=True), conv(width, width))


def shift(x: Tensor, up: int = 0, right: int = 0) -> Tensor:
    """Give each pixel the values found `up` above it and `right` to its right, or zero beyond the edge."""
    height, width = x.shape[-2:]
    up, right = max(-height, min(up, height)), max(-width, min(right, width))
    # Padding with channels last keeps gradients in that layout too, which convolutions need to be fast.
    return F.pad(x.movedim(1, -1), (0, 0, -right, right, up, -up)).movedim(-1, 1)


class UNetLevel(nn.Module):
    """One resolution of a U-Net with added skips: `after(skip + coarser(skip))`, where `skip = before(x)`."""

    def __init__(self, before: nn.Module, coarser: nn.Module, after: nn.Module) -> None:
        super().__init__()
        self.before, self.coarser, self.after = before, coarser, after

    def forward(self, x: Tensor) -> Tensor:
        skip = self.before(x)
        return self.after(skip + self.coarser(skip))
