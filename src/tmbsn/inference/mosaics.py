"""Denoise a region of a mosaic with a mosaic model, a tile at a time."""

from collections.abc import Iterator

import numpy as np

from tmbsn.images.anscombe import DEVIATION, network_input
from tmbsn.images.colour_filters import RGGB
from tmbsn.images.sensor import around, bands, index
from tmbsn.inference.engine import Engine, require_numbers
from tmbsn.inference.strength import Strength
from tmbsn.inference.tiles import plan_tiles
from tmbsn.noise.mosaic import MeasuredMosaic
from tmbsn.noise.sensor_noise import SensorNoise

_COLOUR_WINDOW = np.array([1, 2, 3, 2, 1], np.float32)  # has every colour, wherever it lies on any colour filter
_COLOUR_REACH = len(_COLOUR_WINDOW) // 2
_BAND_PIXELS = 1 << 17  # finished at a time, which stay in the CPU's cache
_SATURATION_DOUBT = 1  # deviations of the noise


def denoised_tiles(
    mosaic: MeasuredMosaic,
    engine: Engine,
    strength: Strength,
    noise: SensorNoise,
    region: tuple[range, range],
    tile_pixels: int,
) -> Iterator[tuple[range, range, np.ndarray]]:
    """The rows, columns and HxWx1 light of each part of a region, as it is in the whole mosaic's result."""
    sensor = mosaic.sensor
    # The network knows Bayer's pattern from a red pixel, so its grid may start one row or column before the mosaic.
    top, left = mosaic.colour_filter.offset_of(RGGB) or (0, 0)
    on_grid = _moved(region[0], top), _moved(region[1], left)
    overlap = engine.radius + _COLOUR_REACH
    size = len(sensor.rows) + top, len(sensor.columns) + left
    for row_span, column_span in plan_tiles(*size, engine.alignment, overlap, tile_pixels, on_grid):
        fed = _moved(row_span.fed, -top), _moved(column_span.fed, -left)
        kept = _moved(row_span.kept, -top), _moved(column_span.kept, -left)
        inside = around(fed[0], 0, sensor.rows), around(fed[1], 0, sensor.columns)
        light = mosaic.light(*inside)
        colours = mosaic.colours(*inside)
        beyond = [(part.start - whole.start, whole.stop - part.stop) for part, whole in zip(inside, fed, strict=True)]
        output = _run(engine, noise.to_deviations(light), colours, beyond)
        for band in bands(kept[0], len(kept[1]), pixels=_BAND_PIXELS):
            near = around(band, _COLOUR_REACH, sensor.rows), around(kept[1], _COLOUR_REACH, sensor.columns)
            before = light[index(*near, inside)]
            after = _to_light(output[:, *index(*near, fed)], before, noise)
            result = before + _weighted(after - before, colours[index(*near, inside)], strength)
            yield band, kept[1], result[index(band, kept[1], near)][..., None]


def _moved(part: range, distance: int) -> range:
    return range(part.start + distance, part.stop + distance)


def _run(engine: Engine, deviations: np.ndarray, colours: np.ndarray, beyond: list[tuple[int, int]]) -> np.ndarray:
    """The network's 3xHxW output for a tile that is reflected so far `beyond` each edge."""
    fed = network_input(*(np.pad(plane, beyond, mode="reflect") for plane in (deviations, colours)))
    return engine.run(np.moveaxis(fed, -1, 0)[None])[0]


def _to_light(output: np.ndarray, before: np.ndarray, noise: SensorNoise) -> np.ndarray:
    """Of a part of the network's `output`, where the light was `before`."""
    deviations = output.sum(0) / np.float32(DEVIATION)
    require_numbers(deviations)
    light = noise.to_light(deviations)
    # Editors rebuild highlights only where they are saturated. Just below that they would turn pink.
    is_saturated = (before >= 1) & (deviations > noise.to_deviations(np.ones(1)) - _SATURATION_DOUBT)
    return np.maximum(light, 1, out=light, where=is_saturated)


def _weighted(correction: np.ndarray, colours: np.ndarray, strength: Strength) -> np.ndarray:
    """Chroma is how the correction of one colour differs from that of all, around each pixel."""
    if strength.luma == strength.chroma:
        return correction * np.float32(strength.luma)
    chroma = -_local_mean(correction, np.ones_like(correction))
    for colour in np.unique(colours):
        is_own = (colours == colour).astype(np.float32)
        chroma += is_own * _local_mean(correction, is_own)
    return strength.luma * (correction - chroma) + strength.chroma * chroma


def _local_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return _blurred(values * weights) / np.maximum(_blurred(weights), 1)


def _blurred(plane: np.ndarray) -> np.ndarray:
    for _ in range(2):
        padded = np.pad(plane, [(_COLOUR_REACH,) * 2, (0, 0)])
        plane = np.transpose(sum(tap * padded[top : top + len(plane)] for top, tap in enumerate(_COLOUR_WINDOW)))
    return plane
