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
    """A denoiser's `estimate` of the pieces, in units of their noise, and the share of the noise that it `copies`."""

    estimate: np.ndarray
    copies: float


class Referee:
    """Judges on pieces of the held-out blocks."""

    def __init__(self, material: Material) -> None:
        rng = np.random.default_rng(0)
        side = int((_PIXELS / len(material.held_out)) ** 0.5)
        self._pieces: list[tuple[Tensor, Tensor]] = []
        for block in material.held_out:
            height, width = (
                (min(length, side) - 2 * BORDER) // _CELL * _CELL + 2 * BORDER for length in block.pixels.shape[:2]
            )
            piece = replace(block, pixels=np.ascontiguousarray(block.pixels[:height, :width]))
            noisy, probe = (to_tensor(each).expand(1, 3, -1, -1) for each in (piece.pixels, material.probe(piece, rng)))
            self._pieces.append((noisy, probe))
        self._rgb = material.rgb
        self._probe = self._joined([probe[INSIDE_BORDER] for _, probe in self._pieces])
        self._noisy = self._joined([noisy[INSIDE_BORDER] for noisy, _ in self._pieces])

    def hear(self, predict: Predictor) -> Opinion:
        plain = self._joined([predict(noisy)[0] for noisy, _ in self._pieces])
        nudged = self._joined([predict(noisy + _NUDGE * probe)[0] for noisy, probe in self._pieces])
        return Opinion(plain, float((nudged - plain) @ self._probe / (_NUDGE * self._probe @ self._probe)))

    def weights(self, base: Opinion, others: Sequence[Opinion], doubt: Sequence[float] = (1,)) -> np.ndarray:
        """How far to go from `base` toward each of the `others`, in the worst case of the variances in `doubt`."""
        directions = np.stack([other.estimate - base.estimate for other in others])
        followed = np.array([other.copies - base.copies for other in others]) * (self._probe @ self._probe)
        toward_clean = directions @ (self._noisy - base.estimate) - np.outer(doubt, followed).max(0)
        root = np.linalg.cholesky(directions @ directions.T + 1e-6 * len(self._probe) * np.eye(len(others)))
        weights = nnls(root.T, np.linalg.solve(root, toward_clean))[0]
        return weights / max(1, weights.sum())

    def _joined(self, images: Sequence[Tensor]) -> np.ndarray:
        """One vector of the pieces' detail, each in units of its noise so that the noisiest do not decide alone."""
        parts = []
        for image, (_, probe) in zip(images, self._pieces, strict=True):
            image = image if self._rgb else image.mean(1, keepdim=True)
            detail = image - F.interpolate(F.avg_pool2d(image, _CELL), scale_factor=_CELL)
            parts.append(detail.flatten() / (probe.std() + 1e-4))
        return torch.cat(parts).double().numpy()
