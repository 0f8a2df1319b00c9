"""What a camera's sensor counts, before any processing. Mosaics are float32 HW."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from tmbsn.images.anscombe import stabilise
from tmbsn.images.colour_filters import MONOCHROME, RGGB, X_TRANS, ColourFilter
from tmbsn.synthesis.interface import Squares
from tmbsn.synthesis.ranges import Chance, LogUniform, OneOf, Uniform
from tmbsn.synthesis.scenes import any_scene
from tmbsn.synthesis.sensor import Camera, ToneCurve, colour_matrix
from tmbsn.synthesis.specimens import spots

_GAUSSIAN_PHOTONS = 1000  # from this many at white, a Gaussian is as good as Poisson's law and much quicker to draw


class Light:
    soft = Chance(0.35)
    starry = Chance(0.05)
    sky = LogUniform(0.01, 0.2)
    sharp_stars = Chance(0.5)
    star_colour = Uniform(0.6, 1.4)
    # How much less red and blue respond than green: from daylight to candles and blue hours.
    red_gain = LogUniform(1.1, 2.9)
    blue_gain = LogUniform(1.1, 3.2)


class Sensor:
    colour_filter = OneOf({RGGB: 15, X_TRANS: 4, MONOCHROME: 1})  # any Bayer mosaic is shifted to start with red
    photons_at_white = OneOf({LogUniform(5, 50): 1, LogUniform(50, 5000): 8, LogUniform(5000, 60_000): 1})
    read_noise = OneOf({LogUniform(0.7, 4): 8, LogUniform(4, 40): 2})  # photons
    saturates = Chance(0.15)
    saturation = LogUniform(0.15, 1)  # of white
    least_range = 30  # from black to saturation, in deviations of the read noise
    quantised = Chance(0.15)
    step = Uniform(0.3, 1.5)  # of the read noise


class Flaws:
    """What is left after hot pixels and banding have been looked for."""

    banded = Chance(0.2)
    banding = Uniform(0, 0.15)  # of the read noise
    warm = Chance(0.2)
    warm_share = LogUniform(1e-4, 2e-3)
    warmth = Uniform(3, 7)  # deviations of the noise


class MeasurementError:
    """The deviations of the logarithms by which a sensor's measured gain and read noise are off."""

    gain = 0.08
    read_noise = 0.1


class MosaicPair(NamedTuple):
    """Values are in deviations of the noise, as `images.anscombe.stabilise` gives them."""

    noisy: np.ndarray
    clean: np.ndarray
    colours: np.ndarray


def sensed_light(photos: Squares, size: int, rng: Generator) -> np.ndarray:
    """An HxWx3 scene in linear light, in a random camera's own colours. White has a green of 1."""
    curve = ToneCurve(Camera.tone_toe(rng), Camera.tone_gamma(rng))
    light = curve.to_light(any_scene(photos, size, Light.soft(rng), rng))
    if Light.starry(rng):
        stars = spots(2 * size if Light.sharp_stars(rng) else size, rng)
        stars = cv2.resize(stars, (size, size), interpolation=cv2.INTER_AREA)
        light = Light.sky(rng) * light + stars[..., None] * Light.star_colour.array(rng, 3)
    to_srgb = colour_matrix(rng) * [Light.red_gain(rng), 1, Light.blue_gain(rng)]
    return cv2.transform(light, np.linalg.inv(to_srgb)).clip(0)


def expose(light: np.ndarray, rng: Generator) -> MosaicPair:
    """What a random sensor records of `light`, with and without noise."""
    colour_filter: ColourFilter = Sensor.colour_filter(rng)
    if colour_filter == X_TRANS:
        colour_filter = colour_filter.starting_at(*rng.integers(X_TRANS.shape))
    colours = colour_filter.over(light.shape[:2])
    mosaic = np.where(colours == 1, light[..., 1], np.where(colours == 0, light[..., 0], light[..., 2]))
    white = Sensor.photons_at_white(rng)(rng)
    read_noise = Sensor.read_noise(rng)(rng)
    clean = mosaic * white
    noisy = _counted(clean, white, read_noise, rng)
    if Sensor.saturates(rng):
        full = max(white * Sensor.saturation(rng), Sensor.least_range * read_noise)
        noisy, clean = noisy.clip(max=full), clean.clip(max=full)

    gain_error = float(np.exp(rng.normal(0, MeasurementError.gain)))
    shift = float(read_noise * np.exp(rng.normal(0, MeasurementError.read_noise)) / gain_error) ** 2
    return MosaicPair(stabilise(noisy / gain_error + shift), stabilise(clean / gain_error + shift), colours)


def _counted(clean: np.ndarray, white: float, read_noise: float, rng: Generator) -> np.ndarray:
    deviation = np.sqrt(clean + read_noise**2)
    gaussian = rng.standard_normal(clean.shape, np.float32)
    if white < _GAUSSIAN_PHOTONS:
        noisy = rng.poisson(clean).astype(np.float32) + read_noise * gaussian
    else:
        noisy = clean + deviation * gaussian
    if Flaws.banded(rng):
        noisy += Flaws.banding(rng) * read_noise * rng.standard_normal((len(clean), 1), np.float32)
    if Flaws.warm(rng):
        warm = rng.integers(clean.size, size=rng.poisson(Flaws.warm_share(rng) * clean.size))
        noisy.flat[warm] = clean.flat[warm] + Flaws.warmth.array(rng, len(warm)) * deviation.flat[warm]
    if Sensor.quantised(rng):
        step = Sensor.step(rng) * read_noise
        noisy = np.rint(noisy / step) * step
    return noisy
