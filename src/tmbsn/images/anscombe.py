"""Anscombe's transform, after which photon noise has the same strength at every brightness.

Its input is in *shifted photons*: the photons that a pixel counted, plus the variance of the sensor's read noise. Their
variance equals their mean, as a plain Poisson count's does, so one curve serves every sensor.

>>> counts = np.random.default_rng(0).poisson([10, 10_000], (100_000, 2))
>>> stabilise(counts).std(0).round(1)
array([1., 1.], dtype=float32)
"""

from dataclasses import dataclass

import numpy as np

from tmbsn.images.transform import ValueTransform

_ANSCOMBE_SHIFT = 3 / 8
# Below this count the curve goes on as a straight line, so that noise below black is kept.
_KNEE = 1.0
_ROOT_AT_KNEE = (_KNEE + _ANSCOMBE_SHIFT) ** 0.5
_LEAST_SPAN = 64.0  # deviations of the noise from 0 to 1, so that it stays within a network's headroom


def stabilise(photons: np.ndarray) -> np.ndarray:
    """A float32 copy of shifted `photons`, in deviations of their noise."""
    photons = photons.astype(np.float32, copy=False)
    curve = 2 * np.sqrt(np.maximum(photons, _KNEE) + _ANSCOMBE_SHIFT)
    return curve + np.minimum(photons - _KNEE, 0) / _ROOT_AT_KNEE


def destabilise(deviations: np.ndarray) -> np.ndarray:
    """The inverse of `stabilise`."""
    curve = np.maximum(deviations / 2, _ROOT_AT_KNEE) ** 2 - _ANSCOMBE_SHIFT
    return curve + np.minimum(deviations - 2 * _ROOT_AT_KNEE, 0) * _ROOT_AT_KNEE


@dataclass(frozen=True)
class Anscombe(ValueTransform):
    """From shifted photons to network units, in which their noise has a standard deviation of `noise`."""

    noise: float

    @classmethod
    def reaching(cls, photons: float) -> "Anscombe":
        """The transform that maps so many `photons` to 1 at most."""
        return cls(1 / max(float(stabilise(np.array(photons))), _LEAST_SPAN))

    def to_unit(self, values: np.ndarray) -> np.ndarray:
        return stabilise(values) * np.float32(self.noise)

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        return destabilise(unit.astype(np.float64) / self.noise)

    def corrected(self, values: np.ndarray, correction: np.ndarray) -> np.ndarray:
        return destabilise(stabilise(values) + correction / np.float32(self.noise))
