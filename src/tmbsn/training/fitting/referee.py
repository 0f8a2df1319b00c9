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

from tmbsn.models.model import BORDER
from tmbsn.training.fitting.material import Material
from tmbsn.training.targets import INSIDE_BORDER, Predictor
from tmbsn.training.views import to_tensor

_PIXELS = 600_000
_NUDGE = 0.2
# Measuring removes each patch's smooth surface, so nothing is known of noise that is coarser than this.
_CELL = 32
# The true variance may be this share of the measured: texture passes for noise, and cameras smooth flat parts most.
DOUBT = (0.6, 1.6)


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

    def hear(self, predict: Predictor) -> Opinion:
        inputs = (torch.cat([piece[:1], piece[:1] + _NUDGE * piece[1:]]) for piece in self._pieces)
        results = self._joined([predict(images)[0] for images in inputs])
        answers = (results[1:] - results[0]) / _NUDGE
        return Opinion(results[0], (answers * self._probes).sum(1) / self._energies)

    def weights(self, base: Opinion, others: Sequence[Opinion], doubt: Sequence[float] = (1,)) -> np.ndarray:
        """How far to go from `base` toward each of the `others`, in the worst case of the variances in `doubt`."""
        directions = np.stack([other.estimate - base.estimate for other in others])
        followed = np.stack([other.copies - base.copies for other in others]) * self._energies
        toward_clean = directions @ (self._noisy - base.estimate) - np.multiply.outer(doubt, followed).max((0, 2))
        root = np.linalg.cholesky(directions @ directions.T + 1e-6 * len(self._noisy) * np.eye(len(others)))
        weights = nnls(root.T, np.linalg.solve(root, toward_clean))[0]
        return weights / max(1, weights.sum())

    def _joined(self, images: Sequence[Tensor]) -> np.ndarray:
        """A row of detail for each image in the pieces' stacks, in units of noise, so that all pieces count."""
        parts = []
        for image, piece in zip(images, self._pieces, strict=True):
            image = image if self._rgb else image.mean(1, keepdim=True)
            detail = image - F.interpolate(F.avg_pool2d(image, _CELL), scale_factor=_CELL)
            parts.append(detail.flatten(1) / (piece[1:].std() + 1e-4))
        return torch.cat(parts, 1).double().numpy()
