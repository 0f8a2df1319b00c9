"""Develop a sensor's light into a 16-bit sRGB picture, a region at a time. Nothing here depends on what it shows."""

import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Protocol

import numpy as np
import tifffile

from tmbsn.errors import needs_extra
from tmbsn.images.colour_filters import MONOCHROME, ColourFilter
from tmbsn.images.sensor import Sensor, around, bands, index

XYZ_OF_SRGB = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
WHITE = 2**16 - 1
# Cameras expose a raw darker than their own pictures, to leave room for highlights.
_LIFT_STOPS = 1.0
_SHOULDER = 0.4  # of white; brighter tones are compressed, so that the sensor's white is the picture's
_DEMOSAIC_MARGIN = 24
_LEAST_SIDE = {2: 32, 6: 516}  # that LibRaw demosaics, by the period of the colour filter
_BAND_PIXELS = 4 << 20

ReadLight = Callable[[range, range], np.ndarray]


class Correction(Protocol):
    """A change that a file asks for, such as a shading map. It is made in place, to HxWxC `light`."""

    def __call__(self, light: np.ndarray, rows: range, columns: range, sensor: Sensor) -> None: ...


@dataclass(frozen=True, eq=False)
class Rendering:
    """What a raw file says of how to show it. `rows` and `columns` are its crop.

    `neutral` is the camera's response to grey in the scene's light. `exposure` is in stops.
    """

    rows: range
    columns: range
    neutral: np.ndarray
    camera_of_xyz: np.ndarray
    exposure: float = 0.0
    corrections: Sequence[Correction] = ()

    @property
    def srgb_of_balanced(self) -> np.ndarray:
        """From the camera's colours after white balance."""
        camera_of_srgb = self.camera_of_xyz @ XYZ_OF_SRGB
        return np.linalg.inv(camera_of_srgb / camera_of_srgb.sum(1, keepdims=True)).astype(np.float32)


def picture_channels(sensor: Sensor) -> int:
    return 1 if sensor.colour_filter == MONOCHROME else 3


def develop(
    sensor: Sensor, rendering: Rendering, rows: range, columns: range, read: ReadLight | None = None
) -> np.ndarray:
    """A region of the sensor as uint16 HxWx3, or HxWx1 if it is monochrome. `read` may stand in for its light."""
    picture = np.empty((len(rows), len(columns), picture_channels(sensor)), np.uint16)
    for band in bands(rows, len(columns), pixels=_BAND_PIXELS):
        wider = around(band, _DEMOSAIC_MARGIN, sensor.rows), around(columns, _DEMOSAIC_MARGIN, sensor.columns)
        balanced = _balanced((read or sensor.light)(*wider), *wider, sensor, rendering)
        if sensor.colour_filter not in (None, MONOCHROME):
            balanced = _demosaiced(balanced[..., 0], _filter_from(sensor, *wider))
        picture[index(band, columns, (rows, columns))] = _finished(balanced[index(band, columns, wider)], rendering)
    return picture


def overview(sensor: Sensor, rendering: Rendering, side: int) -> np.ndarray:
    """The crop as `develop` gives it, averaged in whole squares to at most `side` pixels. It needs no demosaicing."""
    period = max(sensor.colour_filter.shape) if sensor.colour_filter else 1
    rows, columns = rendering.rows, rendering.columns
    step = period * math.ceil(max(len(rows), len(columns)) / side / period)
    step = min(step, len(rows) // period * period, len(columns) // period * period)
    rows, columns = (part[: len(part) // step * step] for part in (rows, columns))
    parts = []
    for band in bands(rows, len(columns), step):
        light = sensor.light(band, columns)
        _correct(light, band, columns, sensor, rendering)
        if sensor.colour_filter in (None, MONOCHROME):
            means = _means(light, step)
        else:
            sites = list(_filter_from(sensor, band, columns).sites())
            by_colour = [[light[site] for site, colour in sites if colour == wanted] for wanted in range(3)]
            means = np.dstack([_means(reduce(np.add, planes), step // period) / len(planes) for planes in by_colour])
        gains = _gains(rendering) if means.shape[2] == 3 else 1
        parts.append(_finished(_quantised(means * gains), rendering))
    return np.concatenate(parts)


def _means(values: np.ndarray, step: int) -> np.ndarray:
    """Of each square of `step` pixels."""
    by_rows = reduce(np.add, (values[first::step] for first in range(step)))
    return reduce(np.add, (by_rows[:, first::step] for first in range(step))) / np.float32(step**2)


def _filter_from(sensor: Sensor, rows: range, columns: range) -> ColourFilter:
    assert sensor.colour_filter is not None
    return sensor.colour_filter.starting_at(rows.start, columns.start)


def _correct(light: np.ndarray, rows: range, columns: range, sensor: Sensor, rendering: Rendering) -> None:
    for correction in rendering.corrections:
        correction(light, rows, columns, sensor)


def _gains(rendering: Rendering) -> np.ndarray:
    """None is under 1, so that whatever saturated the sensor comes out white."""
    return (rendering.neutral.max() / rendering.neutral).astype(np.float32)


def _balanced(light: np.ndarray, rows: range, columns: range, sensor: Sensor, rendering: Rendering) -> np.ndarray:
    _correct(light, rows, columns, sensor, rendering)
    if sensor.colour_filter is None:
        light *= _gains(rendering)
    elif sensor.colour_filter != MONOCHROME:
        for site, colour in _filter_from(sensor, rows, columns).sites():
            light[site] *= _gains(rendering)[colour]
    return _quantised(light)


def _quantised(light: np.ndarray) -> np.ndarray:
    return (light.clip(0, 1) * WHITE + 0.5).astype(np.uint16)


def _demosaiced(mosaic: np.ndarray, colour_filter: ColourFilter) -> np.ndarray:
    """By LibRaw, which takes only files. This one tells it to change no value."""
    with needs_extra("raw", "developing camera raw files"):
        import rawpy
    period = len(colour_filter.rows)
    padded = mosaic
    for axis, length in enumerate(mosaic.shape):
        if length < _LEAST_SIDE[period]:
            beyond = np.arange(length, _LEAST_SIDE[period]) % period
            padded = padded.take(np.r_[:length, beyond], axis)
    pattern = np.ravel(colour_filter.rows).tolist()
    tags: list[tuple[int | str, str, int, object, bool]] = [
        ("Make", "s", 0, "tmbsn", False),
        ("DNGVersion", "B", 4, (1, 4, 0, 0), False),
        ("CFARepeatPatternDim", "H", 2, colour_filter.shape, False),
        (33422, "B", len(pattern), pattern, False),  # CFAPattern; an EXIF tag has that name too
    ]
    file = io.BytesIO()
    tifffile.imwrite(file, padded, photometric="cfa", metadata=None, extratags=tags)
    file.seek(0)
    with rawpy.imread(file) as raw:
        picture = raw.postprocess(
            user_wb=[1, 1, 1, 1],
            output_color=rawpy.ColorSpace.raw,
            no_auto_bright=True,
            adjust_maximum_thr=0,
            gamma=(1, 1),
            output_bps=16,
        )
    return picture[: mosaic.shape[0], : mosaic.shape[1]]


def _finished(balanced: np.ndarray, rendering: Rendering) -> np.ndarray:
    """From uint16 in the camera's linear colours."""
    curve = _tone_curve(rendering.exposure)
    if balanced.shape[2] == 1:
        return curve[balanced]
    picture = np.empty_like(balanced)
    matrix = rendering.srgb_of_balanced.T / WHITE
    for row, colours in enumerate(balanced):
        picture[row] = curve[_quantised(colours @ matrix)]
    return picture


@lru_cache(maxsize=4)
def _tone_curve(exposure: float) -> np.ndarray:
    """For each uint16 of linear light, its value in the picture."""
    gain = 2 ** (exposure + _LIFT_STOPS)
    light = np.linspace(0, gain, WHITE + 1)
    if gain > 1:
        # Reinhard's curve: it starts with a slope of 1, and ends at white.
        excess = np.maximum(light - _SHOULDER, 0)
        compression = 1 / (1 - _SHOULDER) - 1 / (gain - _SHOULDER)
        light = np.minimum(light, _SHOULDER) + excess / (1 + compression * excess)
    return _quantised(srgb(light))


def srgb(light: np.ndarray) -> np.ndarray:
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
