"""From light to a developed photo: photon and read noise, white balance, demosaicing, colour matrix, tone curve."""

import cv2
import numpy as np
from numpy.random import Generator

from tmbsn.synthesis import demosaicing
from tmbsn.synthesis.demosaicing import BLUE, RED
from tmbsn.synthesis.ranges import Chance, LogUniform, OneOf, Uniform

# Where a photon is worth less than this share of full scale, a Gaussian is as good and much quicker to draw.
_GAUSSIAN_GAIN = 2e-3


class Camera:
    read_noise = LogUniform(0.3, 5)  # photons
    red_or_blue_gain = Uniform(1.2, 2.6)
    balanced_before_demosaicing = Chance(0.75)
    clipped_at_black = Chance(0.2)  # before demosaicing, as some pipelines do
    demosaic = OneOf({demosaicing.bilinear: 1, demosaicing.gradient_corrected: 5.5, demosaicing.edge_directed: 3.5})
    typical_crosstalk = np.array([[0, 0.6, 0.1], [0.22, 0, 0.28], [0.05, 0.6, 0]])
    crosstalk_by_entry = Uniform(0.3, 1.5)
    crosstalk = Uniform(0.3, 1.3)
    tone_toe = LogUniform(0.02, 0.12)
    tone_gamma = Uniform(2.1, 2.6)


class ToneCurve:
    """A power law with a straight toe, like sRGB's."""

    def __init__(self, toe: float, gamma: float) -> None:
        self._toe, self._gamma = toe, gamma
        self._black = toe**gamma
        self._span = (1 + toe) ** gamma - self._black

    def to_light(self, toned: np.ndarray) -> np.ndarray:
        return (cv2.pow(toned + self._toe, self._gamma) - self._black) / self._span

    def from_light(self, light: np.ndarray) -> np.ndarray:
        return cv2.pow(light.clip(0, 1) * self._span + self._black, 1 / self._gamma) - self._toe


def photon_noise(light: np.ndarray, gain: float, read: float, rng: Generator) -> np.ndarray:
    """Zero-mean Poisson-Gaussian noise of variance `gain * light + read ** 2`."""
    light = light.clip(0)
    if gain > _GAUSSIAN_GAIN:
        shot = (rng.poisson(light / gain) * gain - light).astype(np.float32)
        return shot + read * rng.standard_normal(light.shape, np.float32)
    return np.sqrt(gain * light + read**2) * rng.standard_normal(light.shape, np.float32)


def develop(scene: np.ndarray, gain: float, rng: Generator, centred: bool = False) -> np.ndarray:
    """The sRGB `scene` as a random Bayer camera records it, where one photon is worth `gain` of full scale.

    The tone curve skews noise, which darkens the picture. `centred` noise is without that skew, and is not clipped.
    """
    curve = ToneCurve(Camera.tone_toe(rng), Camera.tone_gamma(rng))
    light = curve.to_light(scene)
    balance = np.array([Camera.red_or_blue_gain(rng), 1, Camera.red_or_blue_gain(rng)], np.float32)
    to_srgb = colour_matrix(rng) * balance

    sensed = cv2.transform(light, np.linalg.inv(to_srgb))
    mosaic = sensed[..., 1].copy()
    mosaic[RED] = sensed[RED][..., 0]
    mosaic[BLUE] = sensed[BLUE][..., 2]
    noise = photon_noise(mosaic, gain, gain * Camera.read_noise(rng), rng)
    if Camera.clipped_at_black(rng) and not centred:
        noise = np.maximum(noise, -mosaic.clip(0))
    if Camera.balanced_before_demosaicing(rng):
        for plane in (mosaic, noise):
            plane[RED] *= balance[0]
            plane[BLUE] *= balance[2]
        to_srgb = to_srgb / balance

    # Only the noise is demosaiced, so that the scene stays the right answer.
    noise = cv2.transform(Camera.demosaic(rng)(noise, mosaic + noise), to_srgb)
    if centred:
        return scene + (curve.from_light(light + noise) - curve.from_light(light - noise)) / 2
    return curve.from_light(light + noise)


def colour_matrix(rng: Generator) -> np.ndarray:
    crosstalk = Camera.typical_crosstalk * Camera.crosstalk_by_entry.array(rng, 3, 3) * Camera.crosstalk(rng)
    return np.diag(1 + crosstalk.sum(1)) - crosstalk
