"""Whether three channels that a file calls red, green and blue are a photo's colours, or separate measurements.

A camera's colours show one scene, so their detail is alike, and demosaicing mixes their noise. Stains or filters that
were merged into one picture have neither in common, and glow on a dark ground.
"""

from itertools import combinations
from weakref import WeakKeyDictionary

import numpy as np

from tmbsn.images.series import Series
from tmbsn.images.transform import nominal_transform
from tmbsn.noise.bands import BRIGHTNESS
from tmbsn.noise.cells import sample_cells
from tmbsn.noise.measurement import measure_curves

_DARK_GROUND = 1 / 3  # of white
_MOST_NOISE_CORRELATION = 0.1
_MOST_DETAIL_CORRELATION = 0.6
_DETAIL_SCALE = 4  # pixels
_LEAST_DETAIL = 2  # of the noise's variance at that scale; with less, nothing can be told
_SPARSE = 0.5  # the share of zeros in a picture of single photons
_FEWEST_CELLS = 4

_are_stains: WeakKeyDictionary[Series, bool] = WeakKeyDictionary()


def apart_if_stains(series: Series) -> Series:
    """The series, with its channels apart unless they are a photo's colours. It is judged once."""
    if series.rgb and series not in _are_stains:
        colours = series.groups()[0]
        cells, counts = sample_cells(colours)
        is_as_shown = colours.transform == nominal_transform(series.dtype, series.bits)
        is_bright = is_as_shown and counts[BRIGHTNESS > _DARK_GROUND].sum() > counts.sum() / 2
        _are_stains[series] = not is_bright and _are_separate(cells)
        if not _are_stains[series]:
            measure_curves(colours, (cells, counts))  # which is remembered, and needs the same cells
    return series.with_rgb(series.rgb and not _are_stains[series])


def _are_separate(cells: np.ndarray) -> bool:
    """From Nx3xHxW `cells` of the picture."""
    if len(cells) < _FEWEST_CELLS:
        return False
    diagonal = _haar_details(cells)[2]
    # Signs, so that edges count no more than the noise between them.
    noise_correlation = _correlations(_covariance(np.sign(diagonal)))
    if np.median(np.abs(noise_correlation)) > _MOST_NOISE_CORRELATION:
        return False

    noise = np.diag(_covariance(diagonal)) / _DETAIL_SCALE**2
    count, channels, height, _ = cells.shape
    squares = cells.reshape(count, channels, height // _DETAIL_SCALE, _DETAIL_SCALE, -1, _DETAIL_SCALE).mean((3, 5))
    across, down, _ = _haar_details(squares)
    detail = _covariance(np.concatenate([across, down])) - np.diag(noise)
    if not (np.diag(detail) > _LEAST_DETAIL * noise).any():
        return bool((cells == 0).mean() > _SPARSE)
    return bool(np.median(_correlations(detail)) < _MOST_DETAIL_CORRELATION)


def _haar_details(planes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Across, down and diagonal. Each has the variance of the planes' white noise."""
    sums = planes[..., ::2, :] + planes[..., 1::2, :]
    differences = planes[..., ::2, :] - planes[..., 1::2, :]
    across = sums[..., ::2] - sums[..., 1::2]
    down = differences[..., ::2] + differences[..., 1::2]
    diagonal = differences[..., ::2] - differences[..., 1::2]
    return across / 2, down / 2, diagonal / 2


def _covariance(planes: np.ndarray) -> np.ndarray:
    """Between the channels of NxCxHxW values around 0."""
    by_channel = planes.swapaxes(0, 1).reshape(planes.shape[1], -1)
    return by_channel @ by_channel.T / by_channel.shape[1]


def _correlations(covariance: np.ndarray) -> np.ndarray:
    """Of each pair of channels. It is 0 where one is empty."""
    deviations = np.sqrt(np.diag(covariance).clip(0))
    pairs = combinations(range(len(covariance)), 2)
    return np.array([covariance[a, b] / (deviations[a] * deviations[b] or np.inf) for a, b in pairs])
