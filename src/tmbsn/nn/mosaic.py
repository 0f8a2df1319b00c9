"""A student of camera raws, before they are demosaiced."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from tmbsn.nn.layers import conv3x3
from tmbsn.nn.students import Student, residual_unet
from tmbsn.noise.bands import COMPONENTS

_SITES = 4  # in a Bayer cell
_POOLED_CELLS = 4  # a local colour is the mean of 3x3 squares of this many cells a side
_FEATURE_NOISE = 0.25  # the deviation of the noise as the stem sees it
_TYPICAL_LOG_LEVEL = 3.0
_MOST_CORRECTION = 6.0  # deviations of the noise


class MosaicStudent(Student):
    """A residual U-Net for an RGGB mosaic, or a monochrome one, after `images.anscombe.Anscombe`.

    It takes N1HW pixels and the Nx2x4x12 levels of their white noise, in which a monochrome sensor has no chroma. It
    works in deviations of that noise, so only the count of photons matters to it, and not where the sensor saturates.

    >>> MosaicStudent()(torch.zeros(1, 1, 32, 48), torch.ones(1, 2, 4, 12)).shape
    torch.Size([1, 1, 32, 48])
    """

    inputs = ("pixels", "profile")
    mosaic = True

    def __init__(
        self, channels: int = 1, widths: Sequence[int] = (32, 64, 96, 96), blocks: Sequence[int] = (2, 2, 1, 1)
    ) -> None:
        super().__init__()
        if channels != 1:
            raise ValueError(f"a mosaic has one channel, not {channels}")
        self.stem = conv3x3(2 * _SITES, widths[0])
        self.monochrome = torch.nn.Parameter(torch.zeros(widths[0]))
        self.body = residual_unet(widths, blocks)
        self.tail = conv3x3(widths[0], _SITES)
        for parameter in self.tail.parameters():  # the network starts as the identity
            torch.nn.init.zeros_(parameter)
        self.alignment = max(2 ** len(widths), 2 * _POOLED_CELLS)
        convolutions = sum(2 * count * 2**level for level, count in enumerate(blocks, 1))
        self.radius = convolutions + self.alignment + 4 + 5 * _POOLED_CELLS

    def forward(self, x: Tensor, profile: Tensor) -> Tensor:
        # Reduced precision would round the input by more than its noise, so the local colour is taken off in float32.
        with torch.autocast(x.device.type, enabled=False):
            variances = profile.square().mean(3).sum(2)[:, :, None, None]
            deviation = variances.sum(1, keepdim=True).sqrt()
            cells = F.pixel_unshuffle(x, 2) / deviation
            colour = _local_colour(cells)
            log_level = colour.clamp(min=1.0).log() - _TYPICAL_LOG_LEVEL
            described = torch.cat([(cells - colour) * _FEATURE_NOISE, log_level], 1)
        features = self.stem(described.contiguous(memory_format=torch.channels_last))
        is_monochrome = variances[:, COMPONENTS.index("chroma"), None] == 0
        features = features + (is_monochrome * self.monochrome[:, None, None]).to(features.dtype)
        correction = self.tail(self.body(features)).float()
        if not self.training:
            correction = correction.clamp(-_MOST_CORRECTION, _MOST_CORRECTION)
        return x + F.pixel_shuffle(correction * deviation, 2)


def _local_colour(cells: Tensor) -> Tensor:
    coarse = F.avg_pool2d(F.avg_pool2d(cells, _POOLED_CELLS), 3, stride=1, padding=1, count_include_pad=False)
    return F.interpolate(coarse, scale_factor=_POOLED_CELLS, mode="bilinear")
