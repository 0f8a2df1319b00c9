"""Comparing denoisers without clean images, by Stein's unbiased risk estimate (SURE).

For a noisy `y = x + n`, the error of `g + w d` is least at `w = <d, x - g> / <d, d>`, and
`<d, x - g> = <d, y - g> - <d, n>`. Only `<d, n>` is unknown. It is how much of the noise `d` follows, and that shows
in how `d` responds when a probe, a little synthetic noise, is added to `y`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.random import Generator
from scipy.optimize import nnls
from torch import Tensor
from torch.nn import functional as F

from tmbsn.fitting.data import FitSample
from tmbsn.images.sampling import Block
from tmbsn.models.model import BORDER
from tmbsn.synthesis.measured import MeasuredNoise
from tmbsn.training.predictors import INSIDE_BORDER, Predictor
from tmbsn.training.views import to_tensor

_PIXELS = 600_000  # in all pieces together
_PROBE_STRENGTH = 0.2  # of the noise's
_LEAST_DEVIATION = 1e-4  # so that a piece without noise does not outweigh the rest
_RIDGE = 1e-6  # a pixel; it keeps the weights finite where two estimates are alike
# Measuring removes each patch's smooth surface, so nothing is known of noise that is coarser than this.
_CELL = 32
# The true variance may be this share of the measured. Cameras smooth the flat parts most, where it is measured.
_LEAST_VARIANCE = 0.88
_MOST_VARIANCE = 1.6
# Noise that needs a larger shift is correlated.
_WHITE_SHIFT = 2
# This much texture may pass for correlated noise, up to a share of its variance.
_TEXTURE = 4 / 255
_MOST_TEXTURE_SHARE = 0.4
# Such noise has been through a camera or a converter, whose own errors follow the picture, so that no probe shows them.
_PROCESSING_ERROR = 0.75 / 255


@dataclass(frozen=True)
class Response:
    """A denoiser's `estimate` of the pieces, in units of their noise, and the share of each probe that it passes on."""

    estimate: np.ndarray
    noise_leakage: np.ndarray


@dataclass(frozen=True)
class _Piece:
    """A part of a validation block: 1CHW `noisy` pixels, PCHW `probes`, and the `deviation` of those."""

    noisy: Tensor
    probes: Tensor
    deviation: float

    @classmethod
    def of(cls, block: Block, side: int, noise: MeasuredNoise, rng: Generator) -> "_Piece":
        """Whole cells and a border, in at most `side` pixels."""
        cells = [(min(length, side) - 2 * BORDER) // _CELL for length in block.pixels.shape[:2]]
        height, width = (count * _CELL + 2 * BORDER for count in cells)
        part = replace(block, pixels=np.ascontiguousarray(block.pixels[:height, :width]))
        images = to_tensor(np.stack([part.pixels, *noise.draws_for(part, rng)])).expand(-1, 3, -1, -1)
        probes = images[1:]
        return cls(images[:1], probes, float(probes.std()) + _LEAST_DEVIATION)


class SureEstimator:
    """Compares on pieces of the validation blocks, by whichever account of their noise is least favourable."""

    def __init__(self, sample: FitSample) -> None:
        rng = np.random.default_rng(0)
        side = int((_PIXELS / len(sample.validation)) ** 0.5)
        self._rgb = sample.rgb
        self._pieces = [_Piece.of(block, side, sample.noise, rng) for block in sample.validation]
        (self._noisy,) = self._detail([piece.noisy[INSIDE_BORDER] for piece in self._pieces])
        self._probes = self._detail([piece.probes[INSIDE_BORDER] for piece in self._pieces])
        self._energies = np.square(self._probes).sum(1)

        is_correlated = sample.analysis.shift > _WHITE_SHIFT
        texture_share = min(_MOST_TEXTURE_SHARE, (_TEXTURE / sample.deviation) ** 2) if is_correlated else 0
        self._variance_range = (min(_LEAST_VARIANCE, 1 - texture_share), _MOST_VARIANCE)
        error = _PROCESSING_ERROR if is_correlated else 0
        channels = 3 if self._rgb else 1
        sizes = [channels * piece.noisy[INSIDE_BORDER][0, 0].numel() for piece in self._pieces]
        self._processing_error = np.repeat([error / piece.deviation for piece in self._pieces], sizes)

    def probe(self, predict: Predictor) -> Response:
        outputs = []
        for piece in self._pieces:
            probed = piece.noisy + _PROBE_STRENGTH * piece.probes
            outputs.append(predict(torch.cat([piece.noisy, probed]))[0])
        rows = self._detail(outputs)
        estimate = rows[0]
        changes = (rows[1:] - estimate) / _PROBE_STRENGTH
        return Response(estimate, (changes * self._probes).sum(1) / self._energies)

    def weights(self, base: Response, others: Sequence[Response]) -> np.ndarray:
        """How far it is best to go from `base` toward each of the `others`."""
        directions = np.stack([other.estimate - base.estimate for other in others])
        toward_clean = [self._toward_clean(base, other) for other in others]
        gram = directions @ directions.T + _RIDGE * len(self._noisy) * np.eye(len(others))
        root = np.linalg.cholesky(gram)
        weights, _ = nnls(root.T, np.linalg.solve(root, toward_clean))
        return weights / max(1, weights.sum())

    def gain(self, base: Response, other: Response, worst_case: bool = False) -> float:
        """How much less squared error `other` has than `base`, as a share of the noise's variance."""
        direction = other.estimate - base.estimate
        return (2 * self._toward_clean(base, other, worst_case) - float(direction @ direction)) / len(direction)

    def _toward_clean(self, base: Response, other: Response, worst_case: bool = False) -> float:
        """`<d, x - g>`, where `g` is the base's estimate and `g + d` the other's."""
        direction = other.estimate - base.estimate
        noise_followed = (other.noise_leakage - base.noise_leakage) * self._energies
        if worst_case:
            noise_followed = np.outer(self._variance_range, noise_followed) + np.abs(direction) @ self._processing_error
        return float(direction @ (self._noisy - base.estimate) - noise_followed.max())

    def _detail(self, batches: Sequence[Tensor]) -> np.ndarray:
        """From an NCHW batch for each piece, N rows of detail. They are in units of noise, so that all pieces count."""
        parts = []
        for images, piece in zip(batches, self._pieces, strict=True):
            if not self._rgb:
                images = images.mean(1, keepdim=True)
            coarse = F.interpolate(F.avg_pool2d(images, _CELL), scale_factor=_CELL)
            parts.append((images - coarse).flatten(1) / piece.deviation)
        return torch.cat(parts, 1).double().numpy()


class Estimator:
    """A denoiser whose estimates may go into a student's targets. It is probed once, when that is first needed."""

    def __init__(self, predict: Predictor, sure: SureEstimator) -> None:
        self.predict = predict
        self.sure = sure

    @cached_property
    def response(self) -> Response:
        return self.sure.probe(self.predict)


def equal_weights(estimators: Sequence[Estimator]) -> np.ndarray:
    return np.full(len(estimators), 1 / len(estimators))


def sure_weights(estimators: Sequence[Estimator]) -> np.ndarray:
    """The mix with the least estimated error. The first estimator has the weight that the others do not earn."""
    first, *others = estimators
    weights = first.sure.weights(first.response, [other.response for other in others]) if others else np.zeros(0)
    return np.array([1 - weights.sum(), *weights])
