"""Noise level and correlation, measured from noisy images alone."""

from tmbsn.noise.analysis import Analysis, Level, analyze

__all__ = ["Analysis", "Level", "analyze"]
