"""Scenes, and noise over them. Each kind of synthesis is a `Synthesizer`."""

from tmbsn.synthesis.interface import Pair, Squares, Synthesizer
from tmbsn.synthesis.pairs import any_noise, sensor_noise, simulate_pair, with_sensor_noise
from tmbsn.synthesis.scenes import sharp_scene

__all__ = [
    "Pair",
    "Squares",
    "Synthesizer",
    "any_noise",
    "sensor_noise",
    "sharp_scene",
    "simulate_pair",
    "with_sensor_noise",
]
