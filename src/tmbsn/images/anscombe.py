"""Anscombe's transform, after which photon noise has the same strength at every brightness.

Its input is in *shifted photons*: the photons that a pixel counted, plus the variance of the sensor's read noise. Their
variance equals their mean, as a plain Poisson count's does, so one curve serves every sensor.

>>> counts = np.random.default_rng(0).poisson([10, 10_000], (100_000, 2))
>>> stabilise(counts).std(0).round(1)
array([1., 1.], dtype=float32)
"""

import numpy as np

_ANSCOMBE_SHIFT = 3 / 8
# Below this count the curve goes on as a straight line, so that noise below black is kept.
_KNEE = 1.0
_ROOT_AT_KNEE = (_KNEE + _ANSCOMBE_SHIFT) ** 0.5
DEVIATION = 1 / 40  # of the noise, in a network's units; the PSNR loss then levels off at about a quarter of it


def stabilise(photons: np.ndarray) -> np.ndarray:
    """A float32 copy of shifted `photons`, in deviations of their noise."""
    photons = photons.astype(np.float32, copy=False)
    curve = 2 * np.sqrt(np.maximum(photons, _KNEE) + _ANSCOMBE_SHIFT)
    curve += (np.minimum(photons, _KNEE) - _KNEE) / _ROOT_AT_KNEE
    return curve


def destabilise(deviations: np.ndarray) -> np.ndarray:
    """The inverse of `stabilise`."""
    curve = np.maximum(deviations / 2, _ROOT_AT_KNEE) ** 2 - _ANSCOMBE_SHIFT
    return curve + np.minimum(deviations - 2 * _ROOT_AT_KNEE, 0) * _ROOT_AT_KNEE


def network_input(deviations: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """HxWx3, with each of the HxW `deviations` in the channel that `colours` gives it, and 0 in the others.

    >>> network_input(np.array([[40.0, 80.0]]), np.array([[0, 1]])).tolist()
    [[[1.0, 0.0, 0.0], [0.0, 2.0, 0.0]]]
    """
    values = (deviations * DEVIATION).astype(np.float32, copy=False)
    planes = values * (colours == np.arange(3, dtype=np.uint8)[:, None, None])
    return np.moveaxis(planes, 0, -1)
