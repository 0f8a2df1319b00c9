"""Noise level and correlation, measured from noisy images alone."""

from tmbsn.noise.analysis import Analysis, Level, analyze
from tmbsn.noise.profile import NoiseCurves, NoiseProfile

__all__ = ["Analysis", "Level", "NoiseCurves", "NoiseProfile", "analyze"]
