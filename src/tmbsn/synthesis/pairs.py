"""Noisy and clean pairs of every kind that a general model should meet."""

import math
from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from tmbsn.synthesis import finishing, sensor
from tmbsn.synthesis.draws import chance, log_uniform
from tmbsn.synthesis.interface import Pair, Squares
from tmbsn.synthesis.scenes import photo_scene, plain_scene, sharp_scene, specimen_scene

# Gives a scene of a size, with a chance of being soft.
Scenes = Callable[[int, float], np.ndarray]


def simulate_pair(photo: Callable[[int], np.ndarray], size: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """A noisy image and its clean original, float32 RGB of an even `size`.

    `photo(side)` gives a piece of a clean RGB photo in 0..1, of that side if it is large enough.
    """

    def scenes(side: int, softness: float) -> np.ndarray:
        return plain_scene(side, rng) if chance(rng, 0.04) else photo_scene(photo, side, softness, rng)

    kinds, shares = zip(*_KINDS.items(), strict=True)
    noisy, clean = kinds[rng.choice(len(kinds), p=shares)](scenes, size, rng)
    if chance(rng, 0.06):
        noisy, clean = (_as_rgb(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)) for image in (noisy, clean))
    if chance(rng, 0.8):  # the rest stand for 16-bit and float files
        unchanged = np.array_equal(noisy, clean)
        noisy = np.rint(noisy * 255) / 255
        clean = noisy if unchanged else clean
    return noisy, clean


def with_sensor_noise(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """An RGB scene as a random camera without noise reduction would save it."""
    return np.rint(sensor.develop(scene.clip(0, 1), log_uniform(rng, 1e-4, 2e-2), rng) * 255) / 255


def _noiseless(scenes: Scenes, size: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    scene = plain_scene(size, rng) if chance(rng, 0.1) else scenes(size, 0.15)
    if chance(rng, 0.3):
        scene = (scene + rng.uniform(0.2, 1) * (scene - cv2.GaussianBlur(scene, (0, 0), 1))).clip(0, 1)
    return finishing.compress(scene, rng) if chance(rng, 0.15) else scene, scene


def _developed_raw(scenes: Scenes, size: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    clean = scenes(size, 0.7)
    noisy = sensor.develop(clean, log_uniform(rng, 3e-5, 2e-2), rng)
    return finishing.compress(noisy, rng) if chance(rng, 0.15) else noisy, clean


def _camera_jpeg(scenes: Scenes, size: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    zoom = log_uniform(rng, 0.5, 2) if chance(rng, 0.15) else 1
    clean = scenes(2 * math.ceil(size / zoom / 2), 0.78)
    # A camera smooths before its tone curve, and its JPEG's brightness is what the photographer saw and chose.
    noisy = sensor.develop(clean, log_uniform(rng, 1.2e-4, 6e-3), rng, centred=True)
    noisy, clean = finishing.resize(*finishing.smooth_and_sharpen(noisy, clean, rng), zoom, size)
    noisy = finishing.compress(noisy, rng) if chance(rng, 0.85) else noisy
    return noisy, finishing.cautious_target(noisy, clean)


def _grey_sensor(scenes: Scenes, size: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    scene = scenes(size, 0.6)
    clean = specimen_scene(scene, rng) if chance(rng, 0.7) else cv2.cvtColor(scene, cv2.COLOR_RGB2GRAY)
    noise = sensor.photon_noise(clean, log_uniform(rng, 5e-4, 6e-2), log_uniform(rng, 1e-3, 2e-2), rng)
    if chance(rng, 0.4):  # crosstalk, interpolation or a slow amplifier spreads it
        across = rng.uniform(0.3, 1.1)
        down = across if chance(rng, 0.75) else 0.1
        noise = cv2.GaussianBlur(noise, (7, 7), across, sigmaY=down) * rng.uniform(1, 1 + across)
    noisy = clean + noise
    return _as_rgb(noisy.clip(0, 1) if chance(rng, 0.7) else noisy), _as_rgb(clean)


def _one_channel(scenes: Scenes, size: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """What a colour camera on a microscope or telescope gives, or a photo that is denoised channel by channel."""
    clean = scenes(size, 0.7)
    clean = _as_rgb(specimen_scene(clean, rng)) if chance(rng, 0.7) else clean
    noisy = sensor.develop(clean, log_uniform(rng, 2e-4, 8e-3), rng, centred=True)
    if chance(rng, 0.4):
        noisy += rng.uniform(0, 1) * (noisy - clean - cv2.GaussianBlur(noisy - clean, (0, 0), 1.2))
    mix = np.eye(3)[rng.integers(3)] if chance(rng, 0.6) else rng.dirichlet([1, 2, 1])
    return _as_rgb(cv2.transform(noisy.clip(0, 1), mix[None])), _as_rgb(cv2.transform(clean, mix[None]))


def _white_noise(scenes: Scenes, size: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    clean = scenes(size, 0.3)
    if chance(rng, 0.4):
        clean = cv2.cvtColor(clean, cv2.COLOR_RGB2GRAY)
    noisy = clean + log_uniform(rng, 1 / 255, 0.28) * rng.standard_normal(clean.shape, np.float32)
    return _as_rgb(noisy.clip(0, 1) if chance(rng, 0.6) else noisy), _as_rgb(clean)


def _as_rgb(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 3 else cv2.merge([image] * 3)


_KINDS = {
    _noiseless: 0.07,
    _developed_raw: 0.11,
    _camera_jpeg: 0.54,
    _grey_sensor: 0.12,
    _one_channel: 0.09,
    _white_noise: 0.07,
}


def any_noise(squares: Squares, size: int, rng: Generator) -> Pair:
    """Every kind of noise that a general model should meet, over pieces of clean photos."""
    return Pair(*simulate_pair(squares, size, rng))


def sensor_noise(squares: Squares, size: int, rng: Generator) -> Pair:
    """A camera without noise reduction, over pieces of a teacher's estimates. It needs no clean image."""
    scene = sharp_scene(squares, size, rng)
    return Pair(with_sensor_noise(scene, rng), scene)
