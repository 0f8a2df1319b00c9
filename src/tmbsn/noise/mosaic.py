"""A mosaic with its noise, which is measured once."""

from dataclasses import dataclass

import numpy as np

from tmbsn.images.colour_filters import ColourFilter
from tmbsn.images.sensor import Sensor
from tmbsn.noise.banding import measure_banding
from tmbsn.noise.defects import Defects, find_defects
from tmbsn.noise.sensor_noise import SensorNoise, measure_sensor


@dataclass(frozen=True, eq=False)
class MeasuredMosaic:
    sensor: Sensor
    colour_filter: ColourFilter
    noise: SensorNoise
    row_banding: np.ndarray
    column_banding: np.ndarray
    defects: Defects

    @classmethod
    def of(cls, sensor: Sensor) -> "MeasuredMosaic":
        assert sensor.colour_filter is not None
        noise = measure_sensor(sensor)
        return cls(sensor, sensor.colour_filter, noise, *measure_banding(sensor, noise), find_defects(sensor, noise))

    def light(self, rows: range, columns: range) -> np.ndarray:
        """An HxW region without banding and defects, so that its noise is independent from pixel to pixel."""
        light = self.sensor.light(rows, columns)[..., 0]
        is_unsaturated = light < 1
        banding = np.add.outer(self.row_banding[rows], self.column_banding[columns])
        np.subtract(light, banding, out=light, where=is_unsaturated)
        self.defects.repair(light, rows, columns)
        return light

    def colours(self, rows: range, columns: range) -> np.ndarray:
        """The colour of each pixel of a region."""
        return self.colour_filter.starting_at(rows.start, columns.start).over((len(rows), len(columns)))
