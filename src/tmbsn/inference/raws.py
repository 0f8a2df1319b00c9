"""Denoise a camera raw before it is developed: all of it in place, or any region for a preview."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images.depth import Depth, retype
from tmbsn.images.developing import Rendering, develop, overview, picture_channels
from tmbsn.images.formats.raw import Raw
from tmbsn.images.sensor import Sensor, bands, index
from tmbsn.images.series import ALL, Series, Store
from tmbsn.images.transform import IDENTITY, nominal_transform
from tmbsn.inference.arrays import Advance, denoise_region
from tmbsn.inference.engine import open_engine
from tmbsn.inference.mosaics import denoised_tiles
from tmbsn.inference.pages import Denoiser
from tmbsn.models import in_precision, load_model
from tmbsn.noise.measurement import measure_curves
from tmbsn.noise.mosaic import MeasuredMosaic
from tmbsn.noise.sensor_noise import SensorNoise, measure_sensor

RAW_MODEL = "raw"
# Smaller than a photo's, since a raw is also developed or encoded. With these, 26 MP stay under 1 GB.
_MOSAIC_TILE_PIXELS = 2_400_000
_LINEAR_TILE_PIXELS = 1_400_000
_LINEAR_BAND_PIXELS = 6_000_000
_SAMPLED_PARTS = 3  # along each side
_SAMPLED_SIDE = 256
_READ_ONLY = "it is read only"


def clean_raw(raw: Raw, denoiser: Denoiser, advance: Advance) -> None:
    chosen = sensor_denoiser(raw, denoiser)
    if chosen is None or raw.sensor is None:
        [page] = raw.picture_to_change("this model denoises developed pictures, which no DNG holds")
        share = raw.pages[0].pixels.size / page.pixels.size
        denoiser.clean([page], lambda values: advance(int(values * share)))
        return
    if chosen.strength:
        sensor = raw.sensor
        result = np.empty_like(sensor.samples)
        for rows, columns, light in _SensorParts(sensor).denoised(sensor.rows, sensor.columns, chosen):
            result[index(rows, columns)] = sensor.stored(light, rows, columns)
            advance(light.size)
        raw.replace_samples(result, min(chosen.strength.luma, chosen.strength.chroma))
    if denoiser.dtype is not None:  # which is for the developed picture, since a DNG has its own
        [developed] = Series.of_pages(raw.full_pages)
        retype(raw.full_pages, Depth.of(developed, denoiser.dtype))


def sensor_denoiser(raw: Raw, denoiser: Denoiser) -> Denoiser | None:
    """What denoises the raw's sensor data, or None if it must be developed first.

    For a mosaic, the bundled mosaic model takes the default's place. A demosaiced sensor needs a model of photos.
    """
    if raw.sensor is None:
        return None
    if raw.sensor.colour_filter is None:
        return replace(denoiser, tile_pixels=_LINEAR_TILE_PIXELS)
    denoiser = replace(denoiser, tile_pixels=_MOSAIC_TILE_PIXELS)
    if denoiser.engine.takes_mosaic:
        return denoiser
    chosen = denoiser.source and load_model(denoiser.source)
    if not chosen or chosen.checksum != load_model().checksum:
        return None
    model = in_precision(load_model(RAW_MODEL), chosen.card.precision)
    return replace(denoiser, engine=open_engine(model, denoiser.device, denoiser.threads), source=model)


class RawPreview:
    """A raw's picture, as a store that develops the region that is asked for: cropped, but not turned upright."""

    dtype = np.dtype(np.uint16)

    def __init__(self, sensor: Sensor, rendering: Rendering) -> None:
        self._sensor = sensor
        self._rendering = rendering
        self._parts = _SensorParts(sensor)
        self.shape = len(rendering.rows), len(rendering.columns), picture_channels(sensor)

    def __getitem__(self, at: tuple[slice, slice, slice]) -> np.ndarray:
        rows, columns, channels = at
        return develop(self._sensor, self._rendering, *self._region(rows, columns))[..., channels]

    def __setitem__(self, at: object, values: np.ndarray) -> None:
        raise TypeError(_READ_ONLY)

    def as_series(self) -> Series:
        return self._series_of(self, "YXC")

    def sample(self) -> Series:
        """Parts from all over the picture, to measure without developing it all."""
        rows, columns = (_spread_parts(length) for length in self.shape[:2])
        return self._series_of(np.stack([self[down, across, ALL] for down in rows for across in columns]), "IYXC")

    def overview(self, side: int) -> np.ndarray:
        """The whole input at no more than `side` pixels."""
        return overview(self._sensor, self._rendering, side)

    def denoised(self, rows: slice, columns: slice, denoiser: Denoiser) -> np.ndarray:
        """As in the whole picture's result. `denoiser` comes from `sensor_denoiser`."""
        if not denoiser.strength:
            return self[rows, columns, ALL]

        def read(rows: range, columns: range) -> np.ndarray:
            light = np.empty((len(rows), len(columns), self._sensor.samples.shape[2]), np.float32)
            for part_rows, part_columns, part in self._parts.denoised(rows, columns, denoiser):
                light[index(part_rows, part_columns, (rows, columns))] = part
            return light

        return develop(self._sensor, self._rendering, *self._region(rows, columns), read)

    def _region(self, rows: slice, columns: slice) -> tuple[range, range]:
        return self._rendering.rows[rows], self._rendering.columns[columns]

    def _series_of(self, store: Store, axes: str) -> Series:
        return Series(store, axes, rgb=self.shape[2] == 3, known_transform=nominal_transform(self.dtype))


def _spread_parts(length: int) -> list[slice]:
    share = length // _SAMPLED_PARTS
    if share < _SAMPLED_SIDE:
        return [slice(max(0, length // 2 - _SAMPLED_SIDE), length // 2 + _SAMPLED_SIDE)]
    starts = range((share - _SAMPLED_SIDE) // 2, length, share)[:_SAMPLED_PARTS]
    return [slice(start, start + _SAMPLED_SIDE) for start in starts]


class _SensorParts:
    """Denoises regions of a sensor, whose noise it measures once."""

    def __init__(self, sensor: Sensor) -> None:
        self._sensor = sensor

    @cached_property
    def _mosaic(self) -> MeasuredMosaic:
        return MeasuredMosaic.of(self._sensor)

    @cached_property
    def _linear(self) -> "tuple[_AsPhoto, Series]":
        photo = _AsPhoto(self._sensor, measure_sensor(self._sensor))
        return photo, Series(photo, "YXC", rgb=True, known_transform=IDENTITY)

    def denoised(self, rows: range, columns: range, denoiser: Denoiser) -> Iterator[tuple[range, range, np.ndarray]]:
        """The rows, columns and HxWxC light of each part of a region."""
        if self._sensor.colour_filter is None:
            return self._denoised_linear(rows, columns, denoiser)
        told = denoiser.noise
        noise = SensorNoise.of_profile(told.profile) if told.profile else self._mosaic.noise
        region = rows, columns
        return denoised_tiles(
            self._mosaic, denoiser.engine, denoiser.strength, noise.times(told.factor), region, denoiser.tile_pixels
        )

    def _denoised_linear(
        self, rows: range, columns: range, denoiser: Denoiser
    ) -> Iterator[tuple[range, range, np.ndarray]]:
        if denoiser.noise.profile:
            raise TmbsnError("a demosaiced raw takes no noise profile")
        photo, series = self._linear
        removed_share = 1 - (1 - denoiser.strength.luma) ** 2
        removed_variance = removed_share * measure_curves(series.groups()[0]).deviation ** 2
        for band in bands(rows, len(columns), pixels=_LINEAR_BAND_PIXELS):
            band_rows, band_columns = index(band, columns)
            unit = denoise_region(
                series,
                denoiser.engine,
                denoiser.strength,
                noise=denoiser.noise,
                channels="rgb",
                rows=band_rows,
                columns=band_columns,
                tile_pixels=denoiser.tile_pixels,
            )
            for part in bands(band, len(columns), pixels=_LINEAR_TILE_PIXELS // 4):
                values = unit[index(part, columns, (band, columns))]
                yield part, columns, photo.to_light(values, part, columns, removed_variance)


@dataclass(frozen=True)
class _AsPhoto:
    """A demosaiced sensor as a store of values from about 0 to 1, with noise that is even, as in a photo."""

    sensor: Sensor
    noise: SensorNoise
    dtype = np.dtype(np.float32)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.sensor.samples.shape

    @cached_property
    def _black_and_span(self) -> tuple[float, float]:
        """In deviations. Black is put a little above 0, to leave room for the noise below it."""
        black, white = self.noise.to_deviations(np.array([0.0, 1.0])).tolist()
        room = (white - black) / 10
        return black - room, white - black + room

    def __getitem__(self, at: tuple[slice, slice, slice]) -> np.ndarray:
        rows, columns, channels = at
        light = self.sensor.light(self.sensor.rows[rows], self.sensor.columns[columns])[..., channels]
        low, span = self._black_and_span
        return (self.noise.to_deviations(light) - low) / span

    def __setitem__(self, at: object, values: np.ndarray) -> None:
        raise TypeError(_READ_ONLY)

    def to_light(self, unit: np.ndarray, rows: range, columns: range, removed_variance: float) -> np.ndarray:
        """Of a region's result, from which noise of this variance is gone. What was saturated stays so."""
        low, span = self._black_and_span
        light = self.noise.to_light(unit * span + low)
        # Light goes with the square of these values, so their variance was part of its mean.
        light += self.noise.gain * removed_variance * span**2 / 4
        return np.maximum(light, 1, out=light, where=self.sensor.light(rows, columns) >= 1)
