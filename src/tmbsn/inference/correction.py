"""One tile's way into a network, and how the network's correction is applied to it."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from tmbsn.images.transform import HEADROOM
from tmbsn.inference import flux, rounding, spots
from tmbsn.inference.engine import require_numbers
from tmbsn.inference.filling import fill, sliding, trust
from tmbsn.inference.strength import LUMA_WEIGHTS
from tmbsn.inference.tiles import Span, cut_tile
from tmbsn.inference.treatment import Treatment
from tmbsn.models.model import NEIGHBOURHOOD

_STRIP_VALUES = 130_000  # a tile is finished in strips of about so many, whose arrays stay in the processor's cache
_STRIP_MARGINS = 8  # but a strip is at least so many times as high as its margin
_EXACT_IN_FLOAT64 = 2**53  # larger integers are left as they are


class Tile:
    """A tile of one frame, CxHxW: `data` as it is stored, `unit` in network units, and what the network is `fed`.

    The result is to have the local means of `light`. Where frames are merged, `alone` is 1xHxW: from 0 where most
    neighbours agreed with this frame to 1 where none did.
    """

    def __init__(self, treatment: Treatment, frame: int, rows: Span, columns: Span) -> None:
        self.treatment, self.frame, self.rows, self.columns = treatment, frame, rows, columns
        group = treatment.group
        size = group.series.height, group.series.width
        self.data = cut_tile(partial(group.read_data, frame), size, rows, columns)
        self.unit, self.trust = self._in_units(self.data)
        self.fed = self.unit
        self.light = self.data
        self.alone = None
        if treatment.merger is not None:
            merged = cut_tile(partial(treatment.merger.read, frame), size, rows, columns)
            self.fed, _ = self._in_units(merged[:-1])
            with np.errstate(invalid="ignore"):
                self.light = self.data + (merged[:-1] - self.data) * treatment.strength.luma
            self.alone = merged[-1:].astype(np.float32)
        if len(self.fed) != treatment.channels:
            self.fed = self.fed.repeat(treatment.channels, axis=0)

    def corrected(self, output: np.ndarray) -> Iterator[tuple[Span, np.ndarray]]:
        """Strips of the kept part, CxHxW in the result's type and units, given the network's `output` for `fed`."""
        output = self._for_own_channels(output)
        may_have_nan = self.trust is not None
        ends = (np.fmin, np.fmax) if may_have_nan else (np.minimum, np.maximum)  # which are faster
        extremes = [sliding(end, self.data, NEIGHBOURHOOD) for end in ends]
        height = max(_STRIP_MARGINS * self.treatment.margin, _STRIP_VALUES // self.data[:, 0].size)
        for rows in self.rows.strips((height // rounding.SQUARE + 1) * rounding.SQUARE):
            yield rows, _Strip(self, rows).corrected(output, extremes)

    def _for_own_channels(self, output: np.ndarray) -> np.ndarray:
        treatment = self.treatment
        if len(output) != len(self.data):
            output = output.mean(axis=0, keepdims=True)
        if not treatment.keeps_flux or treatment.levels is None:
            return output
        share = 1 if treatment.merger is None else treatment.merger.noise_share
        return spots.with_spots_kept(output[0], self.fed[0], treatment.levels * share)[None]

    def _in_units(self, data: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Values that a network can take, and if some had to be replaced, how far each is to be corrected."""
        transform = self.treatment.group.transform
        unit = transform.to_unit(data)
        least, greatest = transform.to_unit(np.array([data.min(), data.max()]))
        if least >= -HEADROOM and greatest <= 1 + HEADROOM:  # NaN fails
            return unit, None
        return fill(unit), trust(unit)


class _Strip:
    """Some kept rows of a tile. They are rounded in whole squares, and worked on with a margin around those."""

    def __init__(self, tile: Tile, rows: Span) -> None:
        self._tile = tile
        self._treatment = tile.treatment
        self._group = tile.treatment.group
        self._kept = rows, tile.columns
        self._rounded = self._widened(0)
        self._worked = self._widened(tile.treatment.margin)
        self._inside = self._in_tile(0)
        self._trust = None if tile.trust is None else tile.trust[self._inside]

    def corrected(self, output: np.ndarray, extremes: list[np.ndarray]) -> np.ndarray:
        """`extremes` are the least and the greatest of each whole neighbourhood in the tile."""
        original = self._tile.data[self._inside]
        result = self._group.transform.corrected(original, self._correction(output))
        least, greatest = (planes[self._in_tile(-NEIGHBOURHOOD)] for planes in extremes)
        _clip(result, least, greatest)
        if self._treatment.keeps_flux:
            is_corrected = None if self._trust is None else self._trust > 0
            result = flux.restored_flux(result, self._tile.light[self._inside], is_corrected)
            _clip(result, least, greatest)

        to_round = _part(self._rounded, self._worked)
        result = self._in_result_type(result[to_round], original[to_round])[_part(self._kept, self._rounded)]
        has_64_bit_integers = result.dtype.kind in "iu" and result.itemsize == 8
        if self._trust is None and self._group.series.no_data is None and not has_64_bit_integers:
            return result
        stored = self._group.read(self._tile.frame, *(slice(span.kept.start, span.kept.stop) for span in self._kept))
        unchanged = self._treatment.depth.converted(stored.transpose(2, 0, 1))
        if has_64_bit_integers:
            result = np.where(np.abs(unchanged.astype(float)) < _EXACT_IN_FLOAT64, result, unchanged)
        self._step_off_no_data(result, unchanged)
        if self._trust is None:
            return result
        return np.where(self._trust[_part(self._kept, self._worked)], result, unchanged)

    def _widened(self, margin: int) -> tuple[Span, Span]:
        series = self._group.series
        rows, columns = self._kept
        rows = rows.widened(margin, rounding.SQUARE, series.height)
        return rows, columns.widened(margin, rounding.SQUARE, series.width)

    def _in_tile(self, offset: int) -> tuple[slice, slice, slice]:
        return np.s_[:, self._worked[0].within_fed(offset), self._worked[1].within_fed(offset)]

    def _correction(self, output: np.ndarray) -> np.ndarray:
        """What to add to the part that is worked on, in network units."""
        strength = self._treatment.strength
        correction = output[self._inside] - self._tile.unit[self._inside]
        require_numbers(correction)
        if len(correction) == 3 and strength.luma != strength.chroma:
            brightness = np.einsum("c,chw->hw", LUMA_WEIGHTS, correction)
            correction = strength.chroma * correction + (strength.luma - strength.chroma) * brightness
        elif strength.luma != 1:
            correction *= strength.luma
        if self._trust is not None:
            correction *= self._trust
        return correction

    def _in_result_type(self, result: np.ndarray, original: np.ndarray) -> np.ndarray:
        treatment = self._treatment
        depth = treatment.depth
        result = depth.scaled(result)
        # Missing values, and the largest 64-bit integers, are restored afterwards.
        with np.errstate(invalid="ignore", over="ignore"):
            if depth.dtype.kind == "f":
                return result.astype(depth.dtype, copy=False)
            if treatment.rounds_to_nearest:
                return np.rint(result).astype(depth.dtype)
            rows, columns = (span.kept for span in self._rounded)
            frame = 0 if treatment.is_colour else self._tile.frame  # so that a film's sky does not flicker
            limits = rounding.thresholds(rows, columns, frame, self._group.channels.start)
            rounded = rounding.round_keeping_mean(result, depth.scaled(original), limits, treatment.is_colour)
            return rounded.astype(depth.dtype)

    def _step_off_no_data(self, result: np.ndarray, original: np.ndarray) -> None:
        """Move data that landed on the no-data value to the next value on its own side."""
        landed = self._group.series.is_no_data(result)
        marker, towards = result[landed], original[landed]
        if result.dtype.kind == "f":
            result[landed] = np.nextafter(marker, towards)
        else:
            result[landed] = marker + (towards > marker) - (towards < marker)


def _clip(values: np.ndarray, least: np.ndarray, greatest: np.ndarray) -> None:
    """In place. `np.clip` takes several times as long with arrays for bounds."""
    np.maximum(values, least, out=values)
    np.minimum(values, greatest, out=values)


def _part(inner: tuple[Span, Span], outer: tuple[Span, Span]) -> tuple[slice, slice, slice]:
    """What the `inner` spans keep, as an index into CxHxW values of what the `outer` ones keep."""
    return np.s_[:, inner[0].within(outer[0].kept), inner[1].within(outer[1].kept)]
