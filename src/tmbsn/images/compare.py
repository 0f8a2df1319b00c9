"""Whether the pages read back from a new file show the picture that was written."""

from collections.abc import Sequence

import numpy as np

from tmbsn.errors import TmbsnError

BAND_BYTES = 1 << 22  # compared at a time, so that no temporary array is as large as a page
# A lossy picture is judged by the means of a grid of cells, each large enough that coding errors average out.
GRID = 16
MIN_CELL = 32
# As fractions of white. Codecs keep brightness better than colour, which they subsample and clip.
BRIGHTNESS_TOLERANCE = 0.03
COLOUR_TOLERANCE = 0.12
LUMA = (0.299, 0.587, 0.114)


class UnfaithfulResult(TmbsnError):
    """The written file did not show the picture that was meant, and was discarded. A TIFF may still hold it."""


def require(holds: bool | np.bool_, what: str) -> None:
    if not holds:
        raise UnfaithfulResult(f"the new file did not read back with the same {what}")


def identical(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two arrays have the same shape and values, with NaN equal to itself."""
    if first.shape != second.shape:
        return False
    rows = max(1, BAND_BYTES // first[0].nbytes)
    return all(
        np.array_equal(first[top : top + rows], second[top : top + rows], equal_nan=first.dtype.kind == "f")
        for top in range(0, len(first), rows)
    )


def require_alike(meant: np.ndarray, found: np.ndarray, white: int, shrink: int = 1) -> None:
    """That two HxWxC pictures are as bright and as coloured everywhere. `found` may be `shrink` times smaller."""
    rows, columns = (_cell_edges(length // shrink, MIN_CELL // shrink) for length in meant.shape[:2])
    error = (_cell_means(found, rows, columns) - _cell_means(meant, rows * shrink, columns * shrink)) / white
    brightness = error @ LUMA if error.shape[2] == len(LUMA) else error.mean(axis=2)
    require(np.abs(brightness).max() <= BRIGHTNESS_TOLERANCE, "brightness")
    require(np.abs(error).max() <= COLOUR_TOLERANCE, "colours")


def _cell_edges(length: int, min_cell: int) -> np.ndarray:
    count = min(GRID, max(1, length // min_cell))
    return np.linspace(0, length, count + 1).astype(int)


def _cell_means(pixels: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    bands: Sequence[np.ndarray] = np.split(pixels[: rows[-1], : columns[-1]], rows[1:-1])
    # The narrowest type that cannot overflow is also the quickest.
    largest = int(np.iinfo(pixels.dtype).max)
    column_sums = np.array([band.sum(axis=0, dtype=np.min_scalar_type(largest * len(band))) for band in bands])
    sums = np.add.reduceat(column_sums, columns[:-1], axis=1, dtype=np.float64)
    return sums / np.outer(np.diff(rows), np.diff(columns))[..., None]
