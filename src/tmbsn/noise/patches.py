"""Finding the patches of noisy images that hold nothing but noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from tmbsn.images.sampling import Block

SIDE = 32
_CELL = 4
# A patch counts as quiet if it varies at most this much more than the quietest of its page at a like brightness.
_QUIET = 1.2
_BANDS = 8
_STEEPEST = 1.12  # how much noise may grow from one band to the next, where photon noise allows less
_FLOOR_QUANTILE = 0.05  # not the very least, which may be a freak
_FLATTEST_SHARE = 0.5
_FEWEST = 16
# Next to no variation marks a blown highlight, a border or a mask, not a measure of the noise.
STILL = 1e-5


@dataclass(frozen=True)
class Patches:
    """N patches: NCHW `residuals` about a smooth surface, their NC `means`, and the block and page that each is from.

    `varied` is NC4: whether each quarter of each channel varies at all.
    """

    residuals: np.ndarray
    means: np.ndarray
    varied: np.ndarray
    blocks: np.ndarray
    pages: np.ndarray

    @property
    def deviations(self) -> np.ndarray:
        return self.residuals.std((2, 3))

    @property
    def spread(self) -> np.ndarray:
        """The deviation over all channels."""
        return self.residuals.std((1, 2, 3))

    def __getitem__(self, chosen: np.ndarray) -> "Patches":
        return Patches(**{name: values[chosen] for name, values in vars(self).items()})

    def __len__(self) -> int:
        return len(self.means)

    def at_most(self, count: int) -> "Patches":
        return self[np.arange(0, len(self), math.ceil(len(self) / count))]

    def channels_apart(self) -> "Patches":
        """Each channel as a grey patch. Blocks and pages are numbered as the blocks' `planes` would be."""
        channels = self.means.shape[1]
        return Patches(
            residuals=self.residuals.reshape(-1, 1, SIDE, SIDE),
            means=self.means.reshape(-1, 1),
            varied=self.varied.reshape(-1, 1, 4),
            blocks=(self.blocks[:, None] * channels + np.arange(channels)).ravel(),
            pages=(self.pages[:, None] * channels + np.arange(channels)).ravel(),
        )


def cut_patches(blocks: Sequence[Block]) -> Patches:
    """Every whole patch of the blocks."""
    pieces = [_windows(block.pixels) for block in blocks]
    pixels = np.concatenate(pieces)
    count, channels, _ = pixels.shape
    planes = pixels.reshape(-1, SIDE * SIDE)
    residuals = planes - planes @ _surfaces() @ _surfaces().T
    quarters = pixels.reshape(count, channels, 2, SIDE // 2, 2, SIDE // 2).swapaxes(3, 4)
    block_of = np.repeat(np.arange(len(blocks)), [len(piece) for piece in pieces])
    return Patches(
        residuals=residuals.reshape(count, channels, SIDE, SIDE),
        means=pixels.mean(2),
        varied=np.ptp(quarters, axis=(4, 5)).reshape(count, channels, 4) > STILL,
        blocks=block_of,
        pages=np.array([block.page for block in blocks])[block_of],
    )


def noise_patches(patches: Patches) -> Patches:
    """Those with the least picture in them. Each page may have its own level of noise."""
    # Half-blown patches have quarters that are still, and would pass for the quietest.
    varied = patches[np.flatnonzero(np.all(patches.varied.any(axis=1), axis=1))]
    return _flattest(_quietest(varied)) if len(varied) else varied


def _windows(pixels: np.ndarray) -> np.ndarray:
    """The patches of an HWC block, as N x C x (SIDE * SIDE)."""
    windows = np.lib.stride_tricks.sliding_window_view(pixels, (SIDE, SIDE), (0, 1))
    return windows[::SIDE, ::SIDE].reshape(-1, pixels.shape[2], SIDE * SIDE)


def _quietest(patches: Patches) -> Patches:
    spread = patches.spread
    bands = (patches.means.mean(1) * _BANDS).astype(int).clip(0, _BANDS - 1)
    quiet = np.zeros(len(patches), bool)
    for page in np.unique(patches.pages):
        members = np.flatnonzero(patches.pages == page)
        floors = _floor(spread[members], bands[members])
        quiet[members] = spread[members] <= _QUIET * floors[bands[members]]
    return patches[quiet]


def _flattest(patches: Patches) -> Patches:
    """Some pages have no flat part. Their quietest patches are coarser than noise, at any level of noise."""
    cells = patches.residuals.reshape(len(patches), -1, SIDE // _CELL, _CELL, SIDE // _CELL, _CELL).mean((3, 5))
    coarseness = cells.std((1, 2, 3)) / patches.spread
    count = max(_FEWEST, round(_FLATTEST_SHARE * len(patches)))
    return patches[np.argsort(coarseness)[:count]]


def _floor(spread: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """The least spread in each band of brightness, as far as noise could differ from one band to the next."""
    present = np.unique(bands)
    least = np.array([np.quantile(spread[bands == band], _FLOOR_QUANTILE) for band in present])
    every = np.arange(_BANDS)[:, None]
    growth = np.maximum(_STEEPEST ** np.abs(every - present), np.sqrt((every + 0.5) / (present + 0.5)))
    return (least * growth).min(1)


@cache
def _surfaces() -> np.ndarray:
    """An orthonormal basis of the quadratic surfaces over a patch."""
    y, x = np.mgrid[:SIDE, :SIDE].reshape(2, -1)
    return np.linalg.qr(np.stack([x**i * y**j for i in range(3) for j in range(3 - i)], 1))[0].astype(np.float32)
