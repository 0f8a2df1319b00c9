"""Whole pairs, as a file would hold them."""

import numpy as np
from numpy.random import Generator

from tmbsn.synthesis import sensor
from tmbsn.synthesis.filters import as_grey, as_rgb, to_8_bits
from tmbsn.synthesis.graphics import with_overlay
from tmbsn.synthesis.interface import Pair, Squares
from tmbsn.synthesis.kinds import KINDS
from tmbsn.synthesis.ranges import Chance, LogUniform
from tmbsn.synthesis.scenes import sharp_scene


class Saved:
    grey = Chance(0.05)
    overlaid = Chance(0.15)
    in_8_bits = Chance(0.8)  # the rest stand for 16-bit and float files


class Smartphone:
    gain = LogUniform(1e-4, 2e-2)
    # Deep shadows under heavy noise are rare in real images, and the hardest to keep the colour of.
    underexposed = Chance(0.25)
    exposure = LogUniform(0.3, 1)


def any_noise(squares: Squares, size: int, rng: Generator) -> Pair:
    """Every kind of noise that a general model should meet, over pieces of clean photos and drawn scenes."""
    return as_saved(KINDS(rng)(squares, size, rng), rng)


def as_saved(pair: Pair, rng: Generator) -> Pair:
    """The pair after what may happen to any picture on its way into a file."""
    is_noiseless = pair.noisy is pair.clean
    if Saved.grey(rng):
        pair = Pair(*(as_rgb(as_grey(image)) for image in pair))
    if Saved.in_8_bits(rng):
        noisy = to_8_bits(pair.noisy)
        pair = Pair(noisy, noisy if is_noiseless else pair.clean)
    if Saved.overlaid(rng):
        pair = with_overlay(pair, np.array_equal(pair.noisy[..., 0], pair.noisy[..., 1]), rng)
    return pair


def sensor_noise(squares: Squares, size: int, rng: Generator) -> Pair:
    """A camera without noise reduction, over pieces of a teacher's estimates. It needs no clean image."""
    scene = sharp_scene(squares, size, rng).clip(0, 1)
    if Smartphone.underexposed(rng):
        scene *= Smartphone.exposure(rng)
    return Pair(with_sensor_noise(scene, rng), scene)


def with_sensor_noise(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """An RGB scene as a random camera without noise reduction would save it."""
    return to_8_bits(sensor.develop(scene.clip(0, 1), Smartphone.gain(rng), rng))
