"""The network that measures a noise profile from the cells of one noisy picture."""

import math

import torch
from torch import Tensor, nn

from tmbsn.nn.cell_statistics import FLOOR, CellStatistics
from tmbsn.noise.bands import CELL, COMPONENTS, KNOTS, SCALES

_LEVELS = len(COMPONENTS) * len(SCALES)
_HEADS = 4
_GROUP = 64  # cells: as many as a picture has in training
_RARITY = 2.0
_MORE_AT_EDGES = 0.22  # about what is otherwise missed in real cameras' JPEGs
_IGNORED = -1e4  # as a logit
_TYPICAL_LOG_LEVEL = math.log(2 / 255)


class NoiseEstimator(nn.Module):
    """Noise is the floor that all cells share, which no single cell shows, so each cell is judged beside the others.

    Each cell then gives its own reading of the levels and a weight. A knot pools the readings of the cells near its
    brightness, and is corrected for how far those were from it.

    >>> NoiseEstimator()(torch.rand(5, 3, 32, 32)).shape
    torch.Size([2, 4, 12])
    """

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.statistics = CellStatistics()
        self.embed = _perceptron(self.statistics(torch.zeros(1, 3, CELL, CELL)).shape[1], 2 * width, width)
        self.comparisons = nn.ModuleList(_Comparison(width) for _ in range(2))
        self.read = nn.Linear(width, _LEVELS + len(COMPONENTS))
        self.log_falloff = nn.Parameter(torch.zeros(()))
        self.refine = _perceptron(len(COMPONENTS) * (width + 2) + width + _LEVELS + 1, width, _LEVELS)

    def forward(self, cells: Tensor) -> Tensor:
        """The levels of a `NoiseProfile`, for Nx3x32x32 cells in network units.

        The cells are dealt into groups that are judged apart, so that a few odd cells cannot decide for all.
        """
        count = cells.shape[0]
        groups = (count + _GROUP - 1) // _GROUP
        dealt = torch.arange(groups)[:, None] + groups * torch.arange(_GROUP)
        statistics = self.statistics(cells)[dealt % torch.scalar_tensor(count, dtype=torch.int64)]
        levels = (self.log_levels(statistics).exp() - FLOOR).clamp(min=0)
        # At a rare brightness, only the groups that have it count.
        shares = (-_RARITY * _knot_distances(statistics)).exp().sum(-1).clamp(1e-30, 1.0)[:, None, None]
        return _with_edges((levels * shares).sum(0) / shares.sum(0))

    def log_levels(self, statistics: Tensor) -> Tensor:
        """From BxNxF statistics of each picture's cells to Bx2x4x12 logarithms of its levels plus `FLOOR`."""
        own_levels = statistics[..., :_LEVELS] - _TYPICAL_LOG_LEVEL
        position = _position(statistics)
        # A border, a mask or a blown highlight says nothing about the rest.
        is_still = statistics[..., :1] < math.log(FLOOR) + 1e-3
        prior = is_still * _IGNORED
        features = self.embed(torch.cat([own_levels / 2, statistics[..., _LEVELS:]], -1))
        for compare in self.comparisons:
            features = compare(features, prior)
        corrections, logits = self.read(features).split([_LEVELS, len(COMPONENTS)], -1)

        knots = torch.linspace(0, 1, KNOTS, device=statistics.device)[:, None]
        nearness = -self.log_falloff.exp() * _knot_distances(statistics)
        weights = ((logits + prior).transpose(1, 2)[:, :, None] + nearness[:, None]).softmax(-1)  # Bx2xKxN
        readings = (own_levels + corrections).unflatten(-1, (len(COMPONENTS), -1)).transpose(1, 2)
        pooled = _by_knot(weights @ readings)

        source = weights @ position[:, None]
        ratio = ((source + 0.05) / (knots + 0.05)).log()
        evidence = _by_knot(torch.cat([weights @ features[:, None], ratio, 4 * (source - knots)], -1))
        overall = (prior.softmax(1) * features).sum(1, keepdim=True).expand(-1, KNOTS, -1)
        context = torch.cat([evidence, overall, pooled / 2, knots.expand(statistics.shape[0], -1, -1)], -1)
        levels = pooled + self.refine(context) + _TYPICAL_LOG_LEVEL
        return levels.transpose(1, 2).unflatten(1, (len(COMPONENTS), -1))


class _Comparison(nn.Module):
    """Shows each cell a few weighted means of all the cells."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weigh = nn.Linear(width, _HEADS)
        self.summarise = nn.Linear(_HEADS * width, width)
        self.own = nn.Linear(width, width)
        self.update = nn.Sequential(nn.ReLU(), nn.Linear(width, width))

    def forward(self, features: Tensor, prior: Tensor) -> Tensor:
        weights = (self.weigh(features) + prior).softmax(1)
        summary = self.summarise((weights.transpose(1, 2) @ features).flatten(1))
        return features + self.update(self.own(features) + summary[:, None])


def _with_edges(levels: Tensor) -> Tensor:
    """A camera that smooths noise spares edges, by more than the simulated ones do. Its colour noise is only coarse."""
    fine, _, coarse, _ = levels[COMPONENTS.index("chroma")].mean(-1)
    smoothing = ((1.1 * coarse - fine) / (0.2 * coarse + FLOOR)).clamp(0.0, 1.0)
    return levels * (1.0 + _MORE_AT_EDGES * smoothing)


def _position(statistics: Tensor) -> Tensor:
    """BxNx1: each cell's brightness, on the scale on which knots are evenly spaced from 0 to 1."""
    return statistics[..., _LEVELS : _LEVELS + 1].clamp(0, 1).sqrt()


def _knot_distances(statistics: Tensor) -> Tensor:
    """BxKxN, in knots."""
    knots = torch.arange(KNOTS, device=statistics.device)[:, None]
    return (_position(statistics).transpose(1, 2) * (KNOTS - 1) - knots).abs()


def _perceptron(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def _by_knot(values: Tensor) -> Tensor:
    """From Bx2xKxF to BxKx2F."""
    return values.transpose(1, 2).flatten(2)
