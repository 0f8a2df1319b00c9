"""One tile's way into a network, and how the network's correction is applied to it."""

from dataclasses import dataclass

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images.series import ChannelGroup
from tmbsn.images.transform import HEADROOM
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


class Tile:
    """A tile of a channel `group` in one frame. `fed` is what a network of `channels` channels takes of it, CxHxW."""

    def __init__(self, group: ChannelGroup, frame: int, rows: Span, columns: Span, channels: int) -> None:
        self.group, self.rows, self.columns = group, rows, columns
        self._kept = np.s_[:, rows.within_fed(), columns.within_fed()]
        self._planes = cut_tile(group, frame, rows, columns)
        unit = group.to_unit(self._planes)
        self._trust = None
        is_plain_8_bit = self._planes.itemsize == 1 and group.series.no_data is None
        if not (is_plain_8_bit or (unit.min() >= -HEADROOM and unit.max() <= 1 + HEADROOM)):  # NaN fails too
            self._trust = trust(unit[self._kept])
            unit = fill(unit)
        self.fed = unit if len(unit) == channels else unit.repeat(channels, axis=0)

    def corrected(self, output: np.ndarray, strength: Strength) -> np.ndarray:
        """The kept part, CxHxW in its own type and units, given the network's `output` for `fed`."""
        original = self._planes[self._kept]
        result = self.group.transform.corrected(original, self._correction(output, strength))
        if original.dtype.kind != "f":
            np.rint(result, out=result)
        self._keep_within_neighbours(result)
        with np.errstate(invalid="ignore"):  # 64-bit integers at their limit, and no data, which are restored below
            result = result.astype(original.dtype, copy=False)
        if self.group.series.no_data is not None:
            self._step_off_no_data(result, original)
        return result if self._trust is None else np.where(self._trust > 0, result, original)

    def _correction(self, output: np.ndarray, strength: Strength) -> np.ndarray:
        """What to add to the kept part, in network units."""
        count = self.group.channel_count
        output = output[self._kept]
        if len(output) != count:
            output = output.mean(axis=0, keepdims=True)
        correction = output - self.fed[self._kept][:count]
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

    def _keep_within_neighbours(self, result: np.ndarray) -> None:
        series = self.group.series
        around = self._planes[:, self.rows.within_fed(NEIGHBOURHOOD), self.columns.within_fed(NEIGHBOURHOOD)]
        if series.no_data is not None:
            around = np.where(series.is_no_data(around), np.nan, around.astype(result.dtype))
        np.maximum(result, sliding(np.fmin, around, NEIGHBOURHOOD), out=result)
        np.minimum(result, sliding(np.fmax, around, NEIGHBOURHOOD), out=result)

    def _step_off_no_data(self, result: np.ndarray, original: np.ndarray) -> None:
        """Move data that landed on the no-data value to the next value on its own side."""
        landed = self.group.series.is_no_data(result)
        marker, towards = result[landed], original[landed]
        if result.dtype.kind == "f":
            result[landed] = np.nextafter(marker, towards)
        else:
            result[landed] = marker + (towards > marker) - (towards < marker)
