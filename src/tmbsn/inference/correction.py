"""One tile's way into a network, and how the network's correction is applied to it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images.depth import Depth
from tmbsn.images.series import ChannelGroup
from tmbsn.images.transform import HEADROOM
from tmbsn.inference import flux, rounding
from tmbsn.inference.filling import fill, sliding, trust
from tmbsn.inference.tiles import Span, cut_tile
from tmbsn.models.model import NEIGHBOURHOOD

LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)


@dataclass(frozen=True)
class Strength:
    """How much of the network's correction to apply, from 0 to 1, to brightness and to colour."""

    luma: float = 1.0
    chroma: float = 1.0

    @classmethod
    def of(cls, strength: float, luma: float | None = None, chroma: float | None = None) -> "Strength":
        """`strength` for whichever of `luma` and `chroma` is not given."""
        for name, value in (("strength", strength), ("luma", luma), ("chroma", chroma)):
            if value is not None and not 0 <= value <= 1:
                raise TmbsnError(f"{name} must be from 0 to 1, not {value}")
        return cls(strength if luma is None else luma, strength if chroma is None else chroma)

    def __bool__(self) -> bool:
        return bool(self.luma or self.chroma)


FULL_STRENGTH = Strength()


@dataclass(frozen=True)
class Treatment:
    """What is done to each tile of a channel `group` besides running a network of so many `channels` on it."""

    group: ChannelGroup
    channels: int
    strength: Strength
    depth: Depth
    takes_profile: bool

    @property
    def is_colour(self) -> bool:
        return self.group.channel_count > 1

    @property
    def keeps_flux(self) -> bool:
        return self.takes_profile and not self.is_colour

    @property
    def rounds_to_nearest(self) -> bool:
        """As the paper's protocol does, for the models that are compared by it."""
        return self.is_colour and not self.takes_profile

    @property
    def margin(self) -> int:
        """How far beyond a square of the rounding grid the network's output is needed."""
        return flux.REACH if self.keeps_flux else 0

    @property
    def reach(self) -> int:
        """How far from a pixel the network's output is needed."""
        return self.margin + rounding.SQUARE - 1


class Tile:
    """A tile of one frame. `fed` is what the network takes of it, CxHxW."""

    def __init__(self, treatment: Treatment, frame: int, rows: Span, columns: Span) -> None:
        self.treatment, self.frame, self.rows, self.columns = treatment, frame, rows, columns
        self.group = group = treatment.group
        size = group.series.height, group.series.width
        self._rounded = self._widened(0)
        self._worked = self._widened(treatment.margin)
        self._inside = np.s_[:, self._worked[0].within_fed(), self._worked[1].within_fed()]
        self._data = cut_tile(partial(group.read_data, frame), size, rows, columns)
        unit = group.transform.to_unit(self._data)
        self._trust = None
        if not (unit.min() >= -HEADROOM and unit.max() <= 1 + HEADROOM):  # NaN fails too
            self._trust = trust(unit[self._inside])
            unit = fill(unit)
        self.fed = unit if len(unit) == treatment.channels else unit.repeat(treatment.channels, axis=0)

    def corrected(self, output: np.ndarray) -> np.ndarray:
        """The kept part, CxHxW in the result's type and units, given the network's `output` for `fed`."""
        original = self._data[self._inside]
        result = self.group.transform.corrected(original, self._correction(output))
        least, greatest = self._extremes_nearby()
        np.clip(result, least, greatest, out=result)
        if self.treatment.keeps_flux:
            result = flux.restored_flux(result, original, None if self._trust is None else self._trust > 0)
            np.clip(result, least, greatest, out=result)

        to_round = _part(self._rounded, self._worked)
        result = self._in_result_type(result[to_round], original[to_round])
        kept = self.rows, self.columns
        result = result[_part(kept, self._rounded)]
        if self._trust is None and self.group.series.no_data is None:
            return result
        stored = self.group.read(self.frame, *(slice(span.kept.start, span.kept.stop) for span in kept))
        unchanged = self.treatment.depth.converted(stored.transpose(2, 0, 1))
        self._step_off_no_data(result, unchanged)
        return result if self._trust is None else np.where(self._trust[_part(kept, self._worked)], result, unchanged)

    def _widened(self, margin: int) -> tuple[Span, Span]:
        series = self.group.series
        rows = self.rows.widened(margin, rounding.SQUARE, series.height)
        return rows, self.columns.widened(margin, rounding.SQUARE, series.width)

    def _in_result_type(self, result: np.ndarray, original: np.ndarray) -> np.ndarray:
        depth = self.treatment.depth
        result = depth.scaled(result)
        # Missing values, and 64-bit integers at their limit, are restored afterwards.
        with np.errstate(invalid="ignore", over="ignore"):
            if depth.dtype.kind == "f":
                return result.astype(depth.dtype, copy=False)
            if self.treatment.rounds_to_nearest:
                return np.rint(result).astype(depth.dtype)
            rows, columns = (span.kept for span in self._rounded)
            limits = rounding.thresholds(rows, columns, self.frame, self.group.channels.start)
            rounded = rounding.round_keeping_mean(result, depth.scaled(original), limits, self.treatment.is_colour)
            return rounded.astype(depth.dtype)

    def _correction(self, output: np.ndarray) -> np.ndarray:
        """What to add to the part that is worked on, in network units."""
        strength = self.treatment.strength
        count = self.group.channel_count
        output = output[self._inside]
        if len(output) != count:
            output = output.mean(axis=0, keepdims=True)
        correction = output - self.fed[self._inside][:count]
        if not np.isfinite(correction.sum()):
            raise TmbsnError("the model gave values that are not numbers; its weights may be damaged")
        if count == 3 and strength.luma != strength.chroma:
            brightness = np.einsum("c,chw->hw", LUMA_WEIGHTS, correction)
            correction = strength.chroma * correction + (strength.luma - strength.chroma) * brightness
        elif strength.luma != 1:
            correction *= strength.luma
        if self._trust is not None:
            correction *= self._trust
        return correction

    def _extremes_nearby(self) -> tuple[np.ndarray, np.ndarray]:
        around = self._data[:, self._worked[0].within_fed(NEIGHBOURHOOD), self._worked[1].within_fed(NEIGHBOURHOOD)]
        return sliding(np.fmin, around, NEIGHBOURHOOD), sliding(np.fmax, around, NEIGHBOURHOOD)

    def _step_off_no_data(self, result: np.ndarray, original: np.ndarray) -> None:
        """Move data that landed on the no-data value to the next value on its own side."""
        landed = self.group.series.is_no_data(result)
        marker, towards = result[landed], original[landed]
        if result.dtype.kind == "f":
            result[landed] = np.nextafter(marker, towards)
        else:
            result[landed] = marker + (towards > marker) - (towards < marker)


def _part(inner: tuple[Span, Span], outer: tuple[Span, Span]) -> tuple[slice, slice, slice]:
    """What the `inner` spans keep, as an index into CxHxW values of what the `outer` ones keep."""
    return np.s_[:, inner[0].within(outer[0].kept), inner[1].within(outer[1].kept)]
