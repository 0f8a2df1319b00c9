"""Simulated camera noise over clean photos."""

from tmbsn.synthesis.pairs import simulate_pair, with_sensor_noise
from tmbsn.synthesis.scenes import sharp_scene

__all__ = ["sharp_scene", "simulate_pair", "with_sensor_noise"]
