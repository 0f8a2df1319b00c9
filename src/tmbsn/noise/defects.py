"""Hot and dead pixels. A lens spreads even a star over the next pixels, but a defect leaves them as they were."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from tmbsn.images.colour_filters import ColourFilter
from tmbsn.images.sensor import Sensor, around, bands
from tmbsn.noise.sensor_noise import SensorNoise

_REACH = 3  # pixels on each side that give the surroundings
_LEAST_DEVIATIONS = 4.5  # beyond every neighbour of its colour; fainter defects are left to the network
_LEAST_RATIO = 1.5  # to every neighbour of its colour
_DEAD_RATIO = 0.1
# The most that the pixels beside a defect share its excess, as a fraction of it and in deviations of their own noise.
_MOST_SPREAD = 0.04
_MOST_SPREAD_NOISE = 0.6
_LEAST_EXCESS = 4  # times what other pixels nearby depart from their colour's median, or it may be texture


@dataclass(frozen=True, eq=False)
class Defects:
    """Where each lies, and the `light` that it should have."""

    rows: np.ndarray
    columns: np.ndarray
    light: np.ndarray

    def repair(self, light: np.ndarray, rows: range, columns: range) -> None:
        """In place, in the HxW `light` of a region."""
        down, across = self.rows - rows.start, self.columns - columns.start
        inside = (down >= 0) & (down < len(rows)) & (across >= 0) & (across < len(columns))
        light[down[inside], across[inside]] = self.light[inside]


def find_defects(sensor: Sensor, noise: SensorNoise) -> Defects:
    colour_filter = sensor.colour_filter
    assert colour_filter is not None
    step = max(2, len(colour_filter.rows))
    margin = max(step, _REACH)
    found = []
    for band in bands(sensor.rows, len(sensor.columns), pixels=1 << 19):
        rows = around(band, margin, sensor.rows)
        beyond = (margin - (band.start - rows.start), margin - (rows.stop - band.stop))
        light = np.pad(sensor.light(rows, sensor.columns)[..., 0], [beyond, (margin, margin)], constant_values=np.nan)
        down, across = _suspects(light, margin, step, noise)
        shifted = colour_filter.starting_at(band.start - margin, -margin)
        is_defect, expected = _judged(light, shifted, down + margin, across + margin, noise)
        found.append((down[is_defect] + band.start, across[is_defect], expected[is_defect]))
    return Defects(*(np.concatenate(parts) for parts in zip(*found, strict=True)))


def _suspects(light: np.ndarray, margin: int, step: int, noise: SensorNoise) -> tuple[np.ndarray, np.ndarray]:
    """A quick first test, against four pixels of the same colour. Places do not count the `margin`."""
    height, width = light.shape

    def moved(down: int, across: int) -> np.ndarray:
        return light[margin + down : height - margin + down, margin + across : width - margin + across]

    centre = moved(0, 0)
    neighbours = [moved(step, 0), moved(-step, 0), moved(0, step), moved(0, -step)]
    highest, lowest = reduce(np.fmax, neighbours), reduce(np.fmin, neighbours)
    down, across = np.nonzero((centre > _LEAST_RATIO * highest) | (centre < _DEAD_RATIO * lowest))
    own, high, low = (noise.to_deviations(values[down, across]) for values in (centre, highest, lowest))
    stands_out = np.maximum(own - high, low - own) > _LEAST_DEVIATIONS
    return down[stands_out], across[stands_out]


def _judged(
    light: np.ndarray, colour_filter: ColourFilter, down: np.ndarray, across: np.ndarray, noise: SensorNoise
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each of these pixels is a defect, and the light of its surroundings."""
    rows, columns = (np.indices((2 * _REACH + 1,) * 2) - _REACH).reshape(2, -1)
    rows_at, columns_at = down[:, None] + rows, across[:, None] + columns
    patches = light[rows_at, columns_at]
    colours = np.array(colour_filter.rows)[rows_at % colour_filter.shape[0], columns_at % colour_filter.shape[1]]
    centre = len(rows) // 2
    is_outer = np.maximum(abs(rows), abs(columns)) > 1
    is_beside = abs(rows) + abs(columns) == 1

    by_colour = [_median(np.where(is_outer & (colours == colour), patches, np.nan)) for colour in range(3)]
    surroundings = np.take_along_axis(np.transpose(by_colour), colours, 1)
    expected = surroundings[:, centre]
    excess = patches[:, centre] - expected
    spread = _median((patches - surroundings)[:, is_beside]) * np.sign(excess)
    allowed = _MOST_SPREAD * abs(excess) + _MOST_SPREAD_NOISE * np.sqrt(noise.variance(expected))
    departures = np.sort(np.nan_to_num(abs(np.delete(patches - surroundings, centre, 1))), 1)
    variation = departures[:, -2]  # since the largest may be a second defect
    return (spread < allowed) & (abs(excess) > _LEAST_EXCESS * variation), expected


def _median(values: np.ndarray) -> np.ndarray:
    """Of each row without its NaNs. Unlike NumPy's, this is quick on many short rows, and quiet on empty ones."""
    ordered = np.sort(values, 1)
    counts = np.count_nonzero(~np.isnan(ordered), 1)[:, None]
    return np.take_along_axis(ordered, np.hstack([np.maximum(counts - 1, 0), counts]) // 2, 1).mean(1)
