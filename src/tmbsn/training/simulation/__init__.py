"""Simulated camera noise over clean photos."""

from tmbsn.training.simulation.pairs import simulate_pair, with_sensor_noise
from tmbsn.training.simulation.scenes import sharp_scene

__all__ = ["sharp_scene", "simulate_pair", "with_sensor_noise"]
