"""Comparing denoisers without clean images, by Stein's unbiased risk estimate (SURE).

For a noisy `y = x + n`, the error of `g + w d` is least at `w = <d, x - g> / <d, d>`, and
`<d, x - g> = <d, y - g> - <d, n>`. Only `<d, n>` is unknown. It is how much of the noise `d` follows, and that shows
in how `d` answers when a little imitated noise is added to `y`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.optimize import nnls
from torch import Tensor
from torch.nn import functional as F

from tmbsn.fitting.material import Material
from tmbsn.models.model import BORDER
from tmbsn.training.targets import INSIDE_BORDER, Predictor
from tmbsn.training.views import to_tensor

_PIXELS = 600_000
_NUDGE = 0.2
# Measuring removes each patch's smooth surface, so nothing is known of noise that is coarser than this.
_CELL = 32
# The true variance may be this share of the measured. Cameras smooth the flat parts most, where it is measured.
_LEAST_VARIANCE, _MOST_VARIANCE = 0.88, 1.6
# Where noise is correlated, this much texture may pass for it, up to a share of its variance. Such noise has also been
# through a camera or a converter, whose own errors follow the picture, so that no probe shows them.
_WHITE_SHIFT, _TEXTURE, _MOST_TEXTURE, _PROCESSING_ERROR = 2, 4 / 255, 0.4, 0.75 / 255


@dataclass(frozen=True)
class Opinion:
    """A denoiser's `estimate` of the pieces, in units of their noise, and the share of each probe that it `copies`."""

    estimate: np.ndarray
    copies: np.ndarray


class Referee:
    """Judges on pieces of the held-out blocks, by whichever account of their noise is least favourable."""

    def __init__(self, material: Material) -> None:
        rng, side, self._rgb = np.random.default_rng(0), int((_PIXELS / len(material.held_out)) ** 0.5), material.rgb
        # Each piece is a stack: its noisy pixels, and then its probes.
        self._pieces: list[Tensor] = []
        for block in material.held_out:
            cells = ((min(length, side) - 2 * BORDER) // _CELL for length in block.pixels.shape[:2])
            height, width = (count * _CELL + 2 * BORDER for count in cells)
            piece = replace(block, pixels=np.ascontiguousarray(block.pixels[:height, :width]))
            stack = to_tensor(np.stack([piece.pixels, *material.probes(piece, rng)]))
            self._pieces.append(stack.expand(-1, 3, -1, -1))
        joined = self._joined([piece[INSIDE_BORDER] for piece in self._pieces])
        self._noisy, self._probes = joined[0], joined[1:]
        self._energies = np.square(self._probes).sum(1)
        texture, error = (_TEXTURE, _PROCESSING_ERROR) if material.analysis.shift > _WHITE_SHIFT else (0, 0)
        least = min(_LEAST_VARIANCE, 1 - min(_MOST_TEXTURE, (texture / material.deviation) ** 2))
        self._variances = least, _MOST_VARIANCE
        sizes = [piece[INSIDE_BORDER][0, : 3 if self._rgb else 1].numel() for piece in self._pieces]
        self._unseen = np.repeat([error / _strength(piece) for piece in self._pieces], sizes)

    def hear(self, predict: Predictor) -> Opinion:
        inputs = (torch.cat([piece[:1], piece[:1] + _NUDGE * piece[1:]]) for piece in self._pieces)
        results = self._joined([predict(images)[0] for images in inputs])
        answers = (results[1:] - results[0]) / _NUDGE
        return Opinion(results[0], (answers * self._probes).sum(1) / self._energies)

    def weights(self, base: Opinion, others: Sequence[Opinion]) -> np.ndarray:
        """How far it is best to go from `base` toward each of the `others`."""
        directions = np.stack([other.estimate - base.estimate for other in others])
        toward_clean = [self._toward_clean(base, other) for other in others]
        root = np.linalg.cholesky(directions @ directions.T + 1e-6 * len(self._noisy) * np.eye(len(others)))
        weights = nnls(root.T, np.linalg.solve(root, toward_clean))[0]
        return weights / max(1, weights.sum())

    def gain(self, base: Opinion, other: Opinion, worst_case: bool = False) -> float:
        """How much less squared error `other` has than `base`, as a share of the noise's variance."""
        direction = other.estimate - base.estimate
        return (2 * self._toward_clean(base, other, worst_case) - float(direction @ direction)) / len(direction)

    def _toward_clean(self, base: Opinion, other: Opinion, worst_case: bool = False) -> float:
        direction, followed = other.estimate - base.estimate, (other.copies - base.copies) * self._energies
        if worst_case:
            followed = np.outer(self._variances, followed) + np.abs(direction) @ self._unseen
        return float(direction @ (self._noisy - base.estimate) - followed.max())

    def _joined(self, images: Sequence[Tensor]) -> np.ndarray:
        """A row of detail for each image in the pieces' stacks, in units of noise, so that all pieces count."""
        parts = []
        for image, piece in zip(images, self._pieces, strict=True):
            image = image if self._rgb else image.mean(1, keepdim=True)
            detail = image - F.interpolate(F.avg_pool2d(image, _CELL), scale_factor=_CELL)
            parts.append(detail.flatten(1) / _strength(piece))
        return torch.cat(parts, 1).double().numpy()


def _strength(piece: Tensor) -> float:
    return float(piece[1:].std()) + 1e-4
