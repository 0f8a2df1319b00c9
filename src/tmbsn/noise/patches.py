"""Finding the patches of noisy images that hold nothing but noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from tmbsn.images.sampling import Block

SIDE = 32
_CELL = 4
# A patch counts as quiet if it varies at most this much more than the quietest of its page at a like brightness.
_QUIET = 1.2
_BANDS, _STEEPEST = 8, 1.12
_FLATTEST_SHARE, _FEWEST = 0.5, 16
# Next to no variation marks a blown highlight, a border or a mask, not a measure of the noise.
STILL = 1e-5


@dataclass(frozen=True)
class Patches:
    """N patches: NCHW `residuals` about a smooth surface, their NC `means`, and the block that each is from."""

    residuals: np.ndarray
    means: np.ndarray
    blocks: np.ndarray

    @property
    def deviations(self) -> np.ndarray:
        return self.residuals.std((2, 3))

    @property
    def spread(self) -> np.ndarray:
        """The deviation over all channels."""
        return self.residuals.std((1, 2, 3))

    def __getitem__(self, chosen: np.ndarray) -> "Patches":
        return Patches(self.residuals[chosen], self.means[chosen], self.blocks[chosen])

    def __len__(self) -> int:
        return len(self.means)

    def at_most(self, count: int) -> "Patches":
        return self[np.arange(0, len(self), -(-len(self) // count))]


def noise_patches(blocks: Sequence[Block]) -> Patches:
    """The patches with the least picture in them. Each page may have its own level of noise."""
    patches = _cut([block.pixels for block in blocks])
    return _flattest(_quietest(patches, np.array([block.page for block in blocks]))) if len(patches) else patches


def _cut(blocks: Sequence[np.ndarray]) -> Patches:
    """Every whole patch of some HWC blocks that is not still."""
    pieces = [
        np.lib.stride_tricks.sliding_window_view(block, (SIDE, SIDE), (0, 1))[::SIDE, ::SIDE].reshape(
            -1, block.shape[2], SIDE * SIDE
        )
        for block in blocks
    ]
    rows = np.concatenate(pieces)
    flat = rows.reshape(-1, SIDE * SIDE)
    residuals = (flat - flat @ _surfaces() @ _surfaces().T).reshape(*rows.shape[:2], SIDE, SIDE)
    patches = Patches(residuals, rows.mean(2), np.repeat(np.arange(len(blocks)), [len(piece) for piece in pieces]))
    # Half-blown patches have quarters that are still, and would pass for the quietest.
    quarters = np.ptp(rows.reshape(*rows.shape[:2], 2, SIDE // 2, 2, SIDE // 2).swapaxes(3, 4), axis=(4, 5))
    return patches[(quarters.max(1) > STILL).all((1, 2))]


def _quietest(patches: Patches, pages: np.ndarray) -> Patches:
    spread, page_of = patches.spread, pages[patches.blocks]
    bands = (patches.means.mean(1) * _BANDS).astype(int).clip(0, _BANDS - 1)
    quiet = np.zeros(len(patches), bool)
    for page in np.unique(page_of):
        members = np.flatnonzero(page_of == page)
        quiet[members] = spread[members] <= _QUIET * _floor(spread[members], bands[members])[bands[members]]
    return patches[quiet]


def _flattest(patches: Patches) -> Patches:
    """Some pages have no flat part. Their quietest patches are coarser than noise, at any level of noise."""
    cells = patches.residuals.reshape(len(patches), -1, SIDE // _CELL, _CELL, SIDE // _CELL, _CELL).mean((3, 5))
    coarseness = cells.std((1, 2, 3)) / patches.spread
    return patches[np.argsort(coarseness)[: max(_FEWEST, round(_FLATTEST_SHARE * len(patches)))]]


def _floor(spread: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """The least spread in each band of brightness, as far as noise could differ from one band to the next."""
    present = np.unique(bands)
    least = np.array([np.quantile(spread[bands == band], 0.05) for band in present])
    every = np.arange(_BANDS)[:, None]
    growth = np.maximum(_STEEPEST ** np.abs(every - present), np.sqrt((every + 0.5) / (present + 0.5)))
    return (least * growth).min(1)


@cache
def _surfaces() -> np.ndarray:
    """An orthonormal basis of the quadratic surfaces over a patch."""
    y, x = np.mgrid[:SIDE, :SIDE].reshape(2, -1)
    return np.linalg.qr(np.stack([x**i * y**j for i in range(3) for j in range(3 - i)], 1))[0].astype(np.float32)
