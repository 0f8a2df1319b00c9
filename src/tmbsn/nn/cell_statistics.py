"""What the noise estimator knows of each cell of a picture: figures that tell noise from detail."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tmbsn.noise.bands import CELL, SCALES

FLOOR = 0.15 / 255  # a deviation this small is as good as none
# Rings of the cosine transform, in half cycles a cell. The last is the corner, beyond the reach of any lens.
_RING_EDGES = (1.5, 3, 5, 8, 12, 16, 21, 26, 32, 46)
_PATCH = 4  # coefficients a side that give one local variance
_LOG_SCALE = 6.0  # brings logarithms of variances to about unit size


class CellStatistics(nn.Module):
    """From Nx3x32x32 cells to N rows. A row starts with the logarithms of the cell's own band levels, and its mean.

    Detail gathers in a few frequencies and a few places, and noise does not. So wherever there is a mean of variances,
    the mean of their logarithms stands beside it.
    """

    def __init__(self) -> None:
        super().__init__()
        index = torch.arange(CELL, dtype=torch.float32)
        cosines = torch.cos(math.pi / CELL * index[:, None] * (index + 0.5))
        radius = torch.hypot(index[:, None], index).flatten()
        edges = torch.tensor(_RING_EDGES)
        rings = (edges[:-1] <= radius[:, None]) & (radius[:, None] < edges[1:])
        # Orthonormal but for a factor, so that the squares of the three planes add up to a channel's mean square.
        opponent = F.normalize(torch.tensor([[1.0, 1, 1], [1, 0, -1], [1, -2, 1]])) / math.sqrt(3)
        self.cosines: Tensor
        self.rings: Tensor
        self.opponent: Tensor
        self.register_buffer("cosines", F.normalize(cosines), persistent=False)
        self.register_buffer("rings", rings / rings.sum(0), persistent=False)
        self.register_buffer("opponent", opponent[..., None, None], persistent=False)

    def forward(self, cells: Tensor) -> Tensor:
        planes = F.conv2d(cells, self.opponent)
        levels, spatial = _band_statistics(planes)
        return torch.cat([levels, *_tone_statistics(cells, planes), *spatial, *self._spectral_statistics(planes)], 1)

    def _spectral_statistics(self, planes: Tensor) -> list[Tensor]:
        spectra = (self.cosines @ planes @ self.cosines.T).flatten(2)
        power = spectra.square()
        ring_power = power @ self.rings
        both = torch.stack([power[:, 0], power[:, 1] + power[:, 2]], 1)
        typical = _log(both) @ self.rings
        peakedness = _log(both @ self.rings) - typical
        # Detail changes the channels together, and each kind of noise has a mix of its own.
        products = (spectra[:, :1] * spectra[:, 1:]) @ self.rings
        correlation = products / ((ring_power[:, :1] + FLOOR**2) * (ring_power[:, 1:] + FLOOR**2)).sqrt()
        return [_centred(typical).flatten(1), peakedness.flatten(1) / 2, correlation.square().sum(1)]


def _band_statistics(planes: Tensor) -> tuple[Tensor, list[Tensor]]:
    """The logarithms of the band levels, component by component, and how the finer bands vary across the cell."""
    levels, statistics = [], []
    for scale in SCALES:
        quarters = F.pixel_unshuffle(planes, 2).unflatten(1, (3, 4))
        top_left, top_right, bottom_left, bottom_right = quarters.unbind(2)
        planes = quarters.mean(2)
        across = _without_mean(top_left - top_right + bottom_left - bottom_right) / 4
        down = _without_mean(top_left + top_right - bottom_left - bottom_right) / 4
        diagonal = (top_left - top_right - bottom_left + bottom_right) / 4
        squares = [_luma_and_chroma(detail.square()) for detail in (across, down, diagonal)]
        variance = squares[0] + squares[1] + squares[2]
        level = _log(variance.mean((2, 3)))
        levels.append(level / 2)
        by_direction = [_log(square.mean((2, 3))) for square in squares]
        statistics += [(by_direction[0] - by_direction[1]).abs(), level - by_direction[2]]
        if scale < _PATCH:
            statistics += _unevenness(variance, planes[:, :1], level)
    return torch.stack(levels, 2).flatten(1), statistics


def _unevenness(variance: Tensor, brightness: Tensor, level: Tensor) -> list[Tensor]:
    """How a band's local variance differs from its mean over the cell, and how it follows the brightness."""
    local = _log(F.avg_pool2d(variance, _PATCH)) - level[..., None, None]
    root = _without_mean(F.avg_pool2d(brightness, _PATCH).clamp(min=0).sqrt())
    slope = (local * root).mean((2, 3)) / (root.square().mean((2, 3)) + 1e-3).sqrt()
    kurtosis = level - _log(variance).mean((2, 3))
    return [local.mean((2, 3)), local.amin((2, 3)) / 2, local.amax((2, 3)), slope, kurtosis / 2]


def _tone_statistics(cells: Tensor, planes: Tensor) -> list[Tensor]:
    """The mean brightness first; then its range, the saturation, the shares at black and at white, and the skew."""
    luma = planes[:, :1]
    roots = F.avg_pool2d(luma, _PATCH).clamp(min=0).sqrt()
    means = planes.mean((2, 3))
    fine = F.pixel_unshuffle(luma, 2)
    fine = fine - fine.mean(1, keepdim=True)
    skew = fine.pow(3.0).mean((1, 2, 3)) / (fine.square().mean((1, 2, 3)) + FLOOR**2).pow(1.5)
    clipped = [(cells == limit).float().mean((1, 2, 3))[:, None].sqrt() for limit in (0.0, 1.0)]
    return [
        means[:, :1],
        roots.amin((2, 3)),
        roots.amax((2, 3)),
        4 * means[:, 1:].square().sum(1, keepdim=True).sqrt(),
        *clipped,
        skew[:, None].tanh(),
    ]


def _luma_and_chroma(squares: Tensor) -> Tensor:
    return torch.stack([squares[:, 0], squares[:, 1] + squares[:, 2]], 1)


def _without_mean(planes: Tensor) -> Tensor:
    return planes - planes.mean((2, 3), keepdim=True)


def _log(variance: Tensor) -> Tensor:
    return (variance + FLOOR**2).log()


def _centred(log_variance: Tensor) -> Tensor:
    return (log_variance - math.log(FLOOR**2)) / _LOG_SCALE - 1
