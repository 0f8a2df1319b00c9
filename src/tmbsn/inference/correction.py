"""One tile's way into a network, and how the network's correction is applied to it."""

from dataclasses import dataclass

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images.scale import HEADROOM, ValueScale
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
    """A tile of HxWxC pixels. `fed` is what a network of `channels` channels takes of it, CxHxW."""

    def __init__(self, pixels: np.ndarray, rows: Span, columns: Span, scale: ValueScale, channels: int) -> None:
        self.rows, self.columns, self._scale = rows, columns, scale
        self._kept = np.s_[:, rows.within_fed(), columns.within_fed()]
        self._planes = cut_tile(pixels, rows, columns)
        unit = scale.to_unit(self._planes)
        self._trust = None
        if not (pixels.itemsize == 1 or (unit.min() >= -HEADROOM and unit.max() <= 1 + HEADROOM)):  # NaN fails too
            self._trust = (
                np.fmin(np.fmax((0.5 + 2 * HEADROOM - np.abs(unit[self._kept] - 0.5)), 0), HEADROOM) / HEADROOM
            )
            unit = _tame(unit)
        self.fed = unit if len(unit) == channels else unit.repeat(channels, axis=0)

    def corrected(self, output: np.ndarray, strength: Strength) -> np.ndarray:
        """The kept part, CxHxW in its own type and units, given the network's `output` for `fed`."""
        original, output = self._planes[self._kept], output[self._kept]
        change = output if len(output) == len(original) else output.mean(axis=0, keepdims=True)
        change = change - self.fed[self._kept][: len(original)]
        if not np.isfinite(change.sum()):
            raise TmbsnError("the model gave values that are not numbers; its weights may be damaged")
        if len(change) == 3 and strength.luma != strength.chroma:
            brightness = np.einsum("c,chw->hw", LUMA_WEIGHTS, change)
            change = strength.chroma * change + (strength.luma - strength.chroma) * brightness
        elif strength.luma != 1:
            change *= strength.luma
        if self._trust is not None:
            change *= self._trust

        # Adding the change to the original, not mapping the output back, keeps every bit that float32 could not hold.
        result = change.astype(np.result_type(original.dtype, np.float32), copy=False)
        result *= self._scale.span
        result += original
        if original.dtype.kind != "f":
            np.rint(result, out=result)
        around = self._planes[:, self.rows.within_fed(NEIGHBOURHOOD), self.columns.within_fed(NEIGHBOURHOOD)]
        np.maximum(result, _sliding(np.fmin, around, NEIGHBOURHOOD), out=result)
        np.minimum(result, _sliding(np.fmax, around, NEIGHBOURHOOD), out=result)
        with np.errstate(invalid="ignore"):  # 64-bit integers at their limit, which the next line restores
            result = result.astype(original.dtype, copy=False)
        return result if self._trust is None else np.where(self._trust > 0, result, original)


def _tame(unit: np.ndarray) -> np.ndarray:
    """Values that a network can take. A spike would leave a halo, so outliers and NaN take after their neighbours."""
    missing = ~(np.abs(unit - 0.5) <= 0.5 + 2 * HEADROOM)
    tamed = unit.clip(-HEADROOM, 1 + HEADROOM)
    if missing.any():
        tamed[missing] = np.nan
        around = np.pad(tamed, [(0, 0), (1, 1), (1, 1)], mode="edge")
        middle = (_sliding(np.fmin, around, 1)[missing] + _sliding(np.fmax, around, 1)[missing]) / 2
        tamed[missing] = np.where(np.isnan(middle), np.nan_to_num(unit[missing].clip(0, 1), nan=0.5), middle)
    return tamed


def _sliding(extreme: np.ufunc, planes: np.ndarray, radius: int) -> np.ndarray:
    """The minimum or maximum over every whole square window. Doubling the window makes this a few cheap passes."""
    if planes.dtype == np.float16:  # which NumPy compares one value at a time
        planes = planes.astype(np.float32)
    size = 1
    while step := min(size, 2 * radius + 1 - size):
        planes = extreme(planes[:, step:], planes[:, :-step])
        planes = extreme(planes[:, :, step:], planes[:, :, :-step])
        size += step
    return planes
