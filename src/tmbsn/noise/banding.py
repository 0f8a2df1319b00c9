"""Banding: an offset that a sensor adds to a whole row or column.

It is told from the picture's own lines by being the same at both ends of a row, unrelated from row to row, and weak.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tmbsn.images.sensor import Sensor
from tmbsn.noise.sensor_noise import SensorNoise

_SEGMENTS = 16  # of each line
_NEIGHBOURS = 7  # lines of the same colours, on each side, that a line is compared with
_SIGNIFICANCE = 8  # over the root of the number of lines: how much more than by chance the two ends must agree
_SHADOWS = 0.2  # the quantile of light at which a pixel's noise is the most that banding can be
_MOST_PEAK = 3  # times the RMS of banding's spectrum; more is a regular pattern in the picture
_MEDIAN_SQUARE = 0.455  # of a Gaussian with a variance of 1


def measure_banding(sensor: Sensor, noise: SensorNoise) -> tuple[np.ndarray, np.ndarray]:
    """The offset of each row and of each column of a mosaic, in light."""
    assert sensor.colour_filter is not None
    period = len(sensor.colour_filter.rows)
    height, width = len(sensor.rows), len(sensor.columns)
    tall, wide = (side // _SEGMENTS // period * period for side in (height, width))
    if min(tall, wide) < 2 * period:
        return np.zeros(height, np.float32), np.zeros(width, np.float32)

    of_rows, of_columns = [], []
    for top in range(0, height, tall):
        light = sensor.light(sensor.rows[top : top + tall], sensor.columns)[..., 0]
        of_rows.append(light[:, : _SEGMENTS * wide].reshape(len(light), _SEGMENTS, wide).mean(2))
        of_columns.append(light.mean(0))
    return (
        _offsets(np.concatenate(of_rows), wide, period, noise),
        _offsets(np.transpose(of_columns[:_SEGMENTS]), tall, period, noise),
    )


def _offsets(means: np.ndarray, length: int, period: int, noise: SensorNoise) -> np.ndarray:
    """From the `means` of each line's segments, of so many pixels."""
    means = means.astype(float)
    contrasts = means - _local_mean(means, period)
    least_scatter = noise.variance(means) / length
    scatter = np.maximum(_local_mean(contrasts**2, period), least_scatter)
    left, right = (
        np.average(contrasts[:, half], 1, 1 / scatter[:, half]) for half in np.split(np.arange(_SEGMENTS), 2)
    )
    agreeing, disagreeing = _white_variance(left + right), _white_variance(left - right)
    variance = (agreeing - disagreeing) / 4
    is_significant = agreeing > disagreeing * (1 + _SIGNIFICANCE / len(means) ** 0.5)
    if not is_significant or variance > noise.variance(np.quantile(means, _SHADOWS)):
        return np.zeros(len(means), np.float32)

    # Each segment counts for as little as the picture and the noise disturb it, beside the prior of no offset.
    weights = 1 / np.maximum(scatter - 2 * variance, least_scatter)
    spectrum = np.fft.rfft((weights * contrasts).sum(1) / (weights.sum(1) + 1 / variance), norm="ortho")
    spectrum /= np.maximum(1, np.abs(spectrum) / (_MOST_PEAK * variance**0.5))
    return np.fft.irfft(spectrum, len(means), norm="ortho").astype(np.float32)


def _local_mean(values: np.ndarray, period: int) -> np.ndarray:
    """Over nearby lines of the same colours."""
    means = np.empty_like(values)
    for phase in range(period):
        padded = np.pad(values[phase::period], [(_NEIGHBOURS, _NEIGHBOURS), (0, 0)], "reflect")
        means[phase::period] = sliding_window_view(padded, 2 * _NEIGHBOURS + 1, axis=0).mean(-1)
    return means


def _white_variance(signal: np.ndarray) -> float:
    """Of the part that is spread over all lines and all frequencies: not a horizon, and not a fence."""
    by_line = np.median(signal**2) / _MEDIAN_SQUARE
    limit = _MOST_PEAK * by_line**0.5  # or a horizon would fill the spectrum between a fence's peaks
    by_frequency = np.median(np.abs(np.fft.rfft(signal.clip(-limit, limit), norm="ortho")) ** 2) / np.log(2)
    return float(min(by_line, by_frequency))
