"""What a camera's sensor recorded. *Light* is that on a linear scale, from 0 at black to 1 at white, not clipped."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tmbsn.images.colour_filters import ColourFilter

_BAND_PIXELS = 1 << 21  # converted at a time, so that no temporary array is as large as the picture
_MOST_STORED = 2**16 - 1


@dataclass(frozen=True, eq=False)
class Sensor:
    """HxWxC `samples`, uint16 or float32: one channel under a `colour_filter`, or else red, green and blue.

    `black` is one period of the black level, also with three axes. `row_black` and `column_black` add to it.
    `white` has an entry for each channel.
    """

    samples: np.ndarray
    colour_filter: ColourFilter | None
    black: np.ndarray
    white: np.ndarray
    row_black: np.ndarray | None = None
    column_black: np.ndarray | None = None

    @property
    def rows(self) -> range:
        return range(self.samples.shape[0])

    @property
    def columns(self) -> range:
        return range(self.samples.shape[1])

    @property
    def span(self) -> np.ndarray:
        """From the highest black to white, in stored levels."""
        deltas = [delta.max() for delta in (self.row_black, self.column_black) if delta is not None]
        return (self.white - self.black.max((0, 1)) - sum(deltas)).astype(np.float32)

    def light(self, rows: range, columns: range) -> np.ndarray:
        """A float32 HxWxC copy of a region."""
        light = self.samples[index(rows, columns)] - self._black(rows, columns)
        light /= self.span
        return light if self.samples.dtype.kind == "u" else np.nan_to_num(light, copy=False, posinf=1, neginf=0)

    def stored(self, light: np.ndarray, rows: range, columns: range) -> np.ndarray:
        """The inverse of `light`."""
        samples = light * self.span + self._black(rows, columns)
        if self.samples.dtype.kind == "u":
            samples = np.rint(samples, out=samples).clip(0, _MOST_STORED, out=samples)
        return samples.astype(self.samples.dtype)

    def _black(self, rows: range, columns: range) -> np.ndarray:
        height, width, _ = self.black.shape
        black = self.black.astype(np.float32)
        if height * width > 1:
            black = black[:, np.asarray(columns) % width][np.asarray(rows) % height]
        if self.row_black is not None:
            black = black + self.row_black[np.asarray(rows), None, None].astype(np.float32)
        if self.column_black is not None:
            black = black + self.column_black[np.asarray(columns), None].astype(np.float32)
        return black


def widen(samples: np.ndarray, white: float) -> int:
    """Multiply uint16 `samples` in place, so that they can hold what lies between the camera's levels.

    Returns the factor: the largest power of two under which `white` still fits.
    """
    factor = 2 ** max(0, int(np.log2(_MOST_STORED / white)))
    np.minimum(samples, _MOST_STORED // factor, out=samples)
    samples *= np.uint16(factor)
    return factor


def index(rows: range, columns: range, within: tuple[range, range] | None = None) -> tuple[slice, slice]:
    """A region as an index into the whole picture, or into a larger region."""
    top, left = (within[0].start, within[1].start) if within else (0, 0)
    return (
        slice(rows.start - top, rows.stop - top, rows.step),
        slice(columns.start - left, columns.stop - left, columns.step),
    )


def around(part: range, margin: int, whole: range) -> range:
    """`part` and a `margin` on each side, as far as they lie in `whole`."""
    return range(max(whole.start, part.start - margin), min(whole.stop, part.stop + margin))


def bands(rows: range, width: int, multiple: int = 1, pixels: int = _BAND_PIXELS) -> Iterator[range]:
    """`rows` in parts of about so many `pixels`. The height of each but the last is a `multiple`."""
    height = max(1, pixels // width // multiple) * multiple
    return (rows[top : top + height] for top in range(0, len(rows), height))
