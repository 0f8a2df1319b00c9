"""Denoise an array of any size, type and channel count with an engine, a tile at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images.scale import HEADROOM, ValueScale, channel_groups, value_scale
from tmbsn.inference.tiles import Span, cut_tile, plan_tiles

if TYPE_CHECKING:
    from tmbsn.inference.engine import Engine

TILE_PIXELS = 1_000_000  # the paper's networks need kilobytes a pixel
LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)
# A result stays between the least and greatest input this near it, so flat areas stay flat and nothing overflows.
NEIGHBOURHOOD = 15


@dataclass(frozen=True)
class Strength:
    """How much of the network's correction to apply, from 0 to 1, to brightness and to colour."""

    luma: float = 1.0
    chroma: float = 1.0

    @classmethod
    def of(cls, strength: float, luma: float | None = None, chroma: float | None = None) -> Strength:
        """`strength` for whichever of `luma` and `chroma` is not given."""
        for name, value in (("strength", strength), ("luma", luma), ("chroma", chroma)):
            if value is not None and not 0 <= value <= 1:
                raise TmbsnError(f"{name} must be from 0 to 1, not {value}")
        return cls(strength if luma is None else luma, strength if chroma is None else chroma)

    def __bool__(self) -> bool:
        return bool(self.luma or self.chroma)


FULL_STRENGTH = Strength()


def denoise_array(
    pixels: np.ndarray,
    engine: Engine,
    strength: Strength = FULL_STRENGTH,
    *,
    rgb: bool | None = None,
    bits: int | None = None,
    tile_pixels: int = TILE_PIXELS,
    advance: Callable[[int], None] = lambda samples: None,
) -> np.ndarray:
    """A denoised copy of HxW or HxWxC `pixels` (no alpha), in the same shape, dtype and units.

    `rgb` says whether the first three channels are red, green and blue (default: if there are exactly three).
    `bits` is the depth of integer samples that do not fill their dtype. `advance` is told of each tile's samples.
    """
    if pixels.ndim not in (2, 3) or pixels.dtype.kind not in "buif":
        raise TmbsnError(f"expected an HxW or HxWxC array of real numbers, not {pixels.dtype} of shape {pixels.shape}")
    if not strength or not pixels.size or pixels.dtype.kind == "b" or bits == 1:  # two levels hold no camera noise
        advance(pixels.size)
        return pixels.copy()

    result = np.empty(pixels.shape, pixels.dtype)
    source, target = np.atleast_3d(pixels), np.atleast_3d(result)
    height, width, channels = source.shape
    rgb = channels == 3 if rgb is None else rgb
    # One pixel more than the radius, for the neighbours that stand in for a NaN.
    tiles = plan_tiles(height, width, engine.alignment, max(engine.radius + 1, NEIGHBOURHOOD), tile_pixels)
    for group in channel_groups(channels, rgb, engine.channels):
        scale = value_scale(source[..., group], bits)
        for rows, columns in tiles:
            planes = _denoise_tile(cut_tile(source[..., group], rows, columns), rows, columns, engine, scale, strength)
            for channel, plane in enumerate(planes, group.start):
                target[rows.within_image, columns.within_image, channel] = plane
            advance(planes.size)
    return result


def _denoise_tile(
    tile: np.ndarray, rows: Span, columns: Span, engine: Engine, scale: ValueScale, strength: Strength
) -> np.ndarray:
    """The kept part of a CxHxW tile, denoised."""
    kept = np.s_[:, rows.within_fed(), columns.within_fed()]
    original, unit = tile[kept], scale.to_unit(tile)
    trust = None
    if not (unit.min() >= -HEADROOM and unit.max() <= 1 + HEADROOM):  # NaN fails this too
        trust = np.fmin(np.fmax((0.5 + 2 * HEADROOM - np.abs(unit[kept] - 0.5)), 0), HEADROOM) / HEADROOM
        unit = _tame(unit)

    batch = unit if len(unit) == engine.channels else unit.repeat(engine.channels, axis=0)
    output = engine.run(batch[None])[0][kept]
    change = (output if batch is unit else output.mean(axis=0, keepdims=True)) - unit[kept]
    if not np.isfinite(change.sum()):
        raise TmbsnError("the model gave values that are not numbers; its weights may be damaged")
    if len(change) == 3 and strength.luma != strength.chroma:
        brightness = np.einsum("c,chw->hw", LUMA_WEIGHTS, change)
        change = strength.chroma * change + (strength.luma - strength.chroma) * brightness
    elif strength.luma != 1:
        change *= strength.luma
    if trust is not None:
        change *= trust

    # Adding the change to the original, not mapping the output back, keeps every bit that float32 could not hold.
    result = change.astype(np.result_type(tile.dtype, np.float32), copy=False)
    result *= scale.span
    result += original
    if tile.dtype.kind != "f":
        np.rint(result, out=result)
    around = tile[:, rows.within_fed(NEIGHBOURHOOD), columns.within_fed(NEIGHBOURHOOD)]
    np.maximum(result, _sliding(np.fmin, around, NEIGHBOURHOOD), out=result)
    np.minimum(result, _sliding(np.fmax, around, NEIGHBOURHOOD), out=result)
    with np.errstate(invalid="ignore"):  # 64-bit integers at their limit, which the next line restores
        result = result.astype(tile.dtype, copy=False)
    return result if trust is None else np.where(trust > 0, result, original)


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
