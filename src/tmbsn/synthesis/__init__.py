"""Scenes, and noise over them. Each kind of synthesis is a `Synthesizer`."""

from tmbsn.synthesis.interface import Pair, Squares, Synthesizer
from tmbsn.synthesis.scenes import sharp_scene
from tmbsn.synthesis.synthesizers import any_noise, sensor_noise, with_sensor_noise

__all__ = ["Pair", "Squares", "Synthesizer", "any_noise", "sensor_noise", "sharp_scene", "with_sensor_noise"]
