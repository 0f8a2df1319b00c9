"""How far one frame has moved from another, in whole pixels, so that aligning it leaves its noise as it is."""

from functools import lru_cache

import numpy as np

from tmbsn.images.transform import HEADROOM
from tmbsn.inference.filling import sliding

MOST_SHIFT = 48  # pixels along each axis
_CENTRE_SIDE = 512  # only so much of a frame is compared
_FINEST, _COARSEST = 0.8, 4  # the deviations, in pixels, of the two blurs between which detail is compared
_TAPER = 1 / 8  # of each side, so that the borders match nothing
# Peaks of correlation, in deviations of the correlation of unrelated pictures.
_LEAST_PEAK = 5
_LEAST_GAIN = 1  # over no shift
_SECOND_PEAK = 0.25  # of the first

Shift = tuple[int, int]  # down and across
NO_SHIFT = (0, 0)


def centre(length: int) -> slice:
    """The part of an axis that is compared."""
    side = min(length, _CENTRE_SIDE)
    side -= side % 16 if side > 64 else 0  # a Fourier transform of a prime length is slow
    return slice((length - side) // 2, (length + side) // 2)


def detail_spectrum(unit: np.ndarray) -> np.ndarray:
    """Of an HxWxC region in network units."""
    plane = np.nan_to_num(unit.clip(-HEADROOM, 1 + HEADROOM)).mean(axis=2)
    taper, band = _filters(*plane.shape)
    return np.fft.rfft2((plane - plane.mean()) * taper) * band


def likely_shifts(own: np.ndarray, other: np.ndarray, width: int) -> list[Shift]:
    """Where the other frame has what this one shows, from their spectra. The second is for parts that move apart."""
    product = own.conj() * other
    # Half of the spectrum stands for the whole.
    chance = np.sqrt(2 * np.square(np.abs(product), dtype=np.float64).sum()) / (len(product) * width)
    downs, acrosses = (_tried_shifts(length) for length in (len(product), width))
    correlation = np.fft.irfft(np.fft.ifft(product, axis=0)[downs], width)[:, acrosses]
    highest_nearby = sliding(np.maximum, np.pad(correlation, 2, mode="edge")[None], 2)[0]
    is_peak = (correlation == highest_nearby) & (correlation > _LEAST_PEAK * chance)
    is_peak &= correlation >= _SECOND_PEAK * correlation.max()
    unshifted = correlation[len(downs) // 2, len(acrosses) // 2]

    shifts = []
    for row, column in sorted(np.argwhere(is_peak).tolist(), key=lambda place: -correlation[*place])[:2]:
        is_distinct = abs(correlation[row, column] - unshifted) > _LEAST_GAIN * chance
        shifts.append((int(downs[row]), int(acrosses[column])) if is_distinct else NO_SHIFT)
    return list(dict.fromkeys([*shifts, NO_SHIFT]))[:2]


def _tried_shifts(length: int) -> np.ndarray:
    most = min(MOST_SHIFT, length // 3)
    return np.arange(-most, most + 1)


@lru_cache(maxsize=2)
def _filters(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """A window for the pixels, and a band-pass filter for their spectrum."""

    def faded(length: int) -> np.ndarray:
        from_edge = 0.5 - np.abs((np.arange(length) + 0.5) / length - 0.5)
        return np.sin(np.minimum(from_edge / _TAPER, 1) * np.pi / 2) ** 2

    frequencies = np.add.outer(np.fft.fftfreq(height) ** 2, np.fft.rfftfreq(width) ** 2)
    fine, coarse = (np.exp(-2 * (np.pi * sigma) ** 2 * frequencies) for sigma in (_FINEST, _COARSEST))
    return np.outer(faded(height), faded(width)).astype(np.float32), (fine - coarse).astype(np.float32)
