"""A student of camera raws, before they are demosaiced."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from tmbsn.images.anscombe import DEVIATION
from tmbsn.nn.layers import conv3x3
from tmbsn.nn.students import Student, residual_unet

_SITES = 4  # the network works on cells of 2x2 pixels
_POOLED = 8  # a local colour is the mean of 3x3 squares of this many pixels a side
_FEATURE_NOISE = 0.25  # the deviation of the noise as the stem sees it
_TYPICAL_LOG_LEVEL = 3.0
_MOST_CORRECTION = 6.0  # deviations of the noise


class MosaicStudent(Student):
    """A residual U-Net for a Bayer, X-Trans or monochrome sensor, as `images.anscombe.network_input` presents it.

    Each pixel's value is in the channel of its colour, and its other channels are 0. The noise is always as strong, so
    only the count of photons matters, and not where the sensor saturates.

    >>> MosaicStudent()(torch.zeros(1, 3, 32, 48)).shape
    torch.Size([1, 3, 32, 48])
    """

    mosaic = True

    def __init__(
        self, channels: int = 3, widths: Sequence[int] = (32, 64, 96, 96), blocks: Sequence[int] = (2, 2, 1, 1)
    ) -> None:
        super().__init__()
        self.stem = conv3x3(channels * _SITES, widths[0])
        self.describe = torch.nn.Conv2d(channels * _SITES + channels, widths[0], 1)
        self.body = residual_unet(widths, blocks)
        self.tail = conv3x3(widths[0], channels * _SITES)
        for parameter in self.tail.parameters():  # the network starts as the identity
            torch.nn.init.zeros_(parameter)
        self.alignment = max(2 ** len(widths), _POOLED)
        convolutions = sum(2 * count * 2**level for level, count in enumerate(blocks, 1))
        self.radius = convolutions + self.alignment + 4 + 5 * _POOLED // 2

    def forward(self, x: Tensor) -> Tensor:
        # Reduced precision would round the input by more than its noise, so the local colour is taken off in float32.
        with torch.autocast(x.device.type, enabled=False):
            cells = F.pixel_unshuffle(x, 2).contiguous(memory_format=torch.channels_last)
            measured = (cells != 0).to(x.dtype)
            colour = _local_colour(cells, measured)
            at_sites = colour.repeat_interleave(_SITES, 1)
            contrast = (cells - _enlarged(at_sites)) * measured * (_FEATURE_NOISE / DEVIATION)
            log_level = (colour / DEVIATION).clamp(min=1.0).log() - _TYPICAL_LOG_LEVEL
            described = torch.cat([measured, _enlarged(log_level)], 1)
        correction = self.tail(self.body(self.stem(contrast) + self.describe(described))).float()
        if not self.training:
            correction = correction.clamp(-_MOST_CORRECTION, _MOST_CORRECTION)
        return x + F.pixel_shuffle(correction * measured * DEVIATION, 2)


def _local_colour(cells: Tensor, measured: Tensor) -> Tensor:
    """The mean of each colour's pixels around each square of `_POOLED` pixels."""

    def pooled(sites: Tensor) -> Tensor:
        by_colour = F.avg_pool2d(sites, _POOLED // 2).unflatten(1, (-1, _SITES)).sum(2)
        return F.avg_pool2d(by_colour, 3, stride=1, padding=1)

    return pooled(cells) / pooled(measured).clamp(min=1e-6)


def _enlarged(squares: Tensor) -> Tensor:
    squares = squares.contiguous(memory_format=torch.channels_last)
    return F.interpolate(squares, scale_factor=_POOLED // 2, mode="bilinear")
