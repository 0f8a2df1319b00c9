"""The pattern of colours over a sensor's pixels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

RED, GREEN, BLUE = range(3)
Site = tuple[slice, slice]


@dataclass(frozen=True)
class ColourFilter:
    """The `rows` of one period of the pattern, which starts at the top left pixel.

    >>> RGGB.starting_at(0, 1).over((2, 3)).tolist()
    [[1, 0, 1], [2, 1, 2]]
    """

    rows: tuple[tuple[int, ...], ...]

    @classmethod
    def of(cls, period: np.ndarray) -> "ColourFilter":
        return cls(tuple(map(tuple, period.tolist())))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.rows[0])

    @property
    def is_known(self) -> bool:
        """Whether it is Bayer's in any order, X-Trans from any pixel, or monochrome."""
        return any(self.offset_of(known) is not None for known in (RGGB, X_TRANS, MONOCHROME))

    def offset_of(self, other: "ColourFilter") -> tuple[int, ...] | None:
        """The row and column from which this pattern is the `other`, if there are any."""
        return next((at for at in np.ndindex(other.shape) if self.starting_at(*at) == other), None)

    def starting_at(self, row: int, column: int) -> "ColourFilter":
        return self.of(np.roll(self.rows, (-row, -column), (0, 1)))

    def over(self, shape: tuple[int, ...]) -> np.ndarray:
        """The colour of each pixel of a mosaic of this `shape`."""
        repeats = [-(-side // period) for side, period in zip(shape, self.shape, strict=True)]
        return np.tile(np.array(self.rows, np.uint8), repeats)[: shape[0], : shape[1]]

    def sites(self) -> Iterator[tuple[Site, int]]:
        """For each place in the period, the index of all its pixels in a mosaic, and their colour."""
        height, width = self.shape
        for row, column in np.ndindex(height, width):
            yield (slice(row, None, height), slice(column, None, width)), self.rows[row][column]


def _spelt(*rows: str) -> ColourFilter:
    return ColourFilter(tuple(tuple(map("RGB".index, row)) for row in rows))


RGGB = _spelt("RG", "GB")
X_TRANS = _spelt("GGRGGB", "GGBGGR", "BRGRBG", "GGBGGR", "GGRGGB", "RBGBRG")
MONOCHROME = _spelt("G")
