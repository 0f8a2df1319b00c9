"""Random noise like the measured: the same spectrum, skew, mix of colours and dependence on brightness."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.random import Generator
from scipy import fft, ndimage

from tmbsn.images.sampling import Block
from tmbsn.noise.patches import SIDE, STILL, Patches

_CELL = 8
_BLUR = 1.5  # what a Gaussian of this radius removes is a cell's fine detail
_ENOUGH_PATCHES = 1500  # more would only take longer
_SKEW_RANGE = (0.2, 8)  # less is within the scatter of measuring it
_SKEW_OF_ONE_PHOTON_SQUARED = 4.5  # for photons with an exponentially distributed gain; it falls as 1 / photons
_ROUNDS = 3
_CALIBRATION_SIDE = 256
# Cells at this quantile of fine detail hold little but noise, if a part of the picture at their brightness is smooth.
_QUANTILE = 0.3
# Shares of the cells, from dark to bright. Bright ones are few, and their photon noise differs most.
_BIN_EDGES = (0, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.98, 1)


class NoiseModel:
    """Measures blocks of RGB or of one channel. Pages share the noise's shape, and each has its own gain.

    The shape comes from their flat `patches`. The level comes from small cells, which are found at every brightness.
    """

    def __init__(self, blocks: Sequence[Block], patches: Patches) -> None:
        patches = patches.at_most(_ENOUGH_PATCHES)
        self._kernel = _kernel(patches)
        self._burst = _burst(patches)
        self._filters: dict[tuple[int, int], np.ndarray] = {}
        cells = [_cells(block.pixels) for block in blocks]
        means, logs = (np.concatenate(column) for column in zip(*cells, strict=True))
        pages = np.repeat([block.page for block in blocks], [len(each) for each, _ in cells])

        # Fine detail is only a part of the noise. Noise of this shape and of unit variance shows which part.
        size = (_CALIBRATION_SIDE, _CALIBRATION_SIDE, len(self._kernel))
        _, unit_logs = _cells(self._shaped(np.random.default_rng(0).standard_normal(size, np.float32)))
        logs -= np.quantile(unit_logs, _QUANTILE, 0)

        # Split each cell's level into its page's gain and a curve over brightness, by turns.
        page_logs = np.zeros_like(logs)
        members = {int(page): np.flatnonzero(pages == page) for page in np.unique(pages)}
        for _ in range(_ROUNDS):
            self._curves = [_curve(*columns) for columns in zip(means.T, (logs - page_logs).T, strict=True)]
            excess = logs - np.log(self._level(means))
            for at in members.values():
                page_logs[at] = np.quantile(excess[at], _QUANTILE, 0)
        self.gains = {page: np.exp(page_logs[at[0]]) for page, at in members.items()}

    def gain(self, page: int) -> np.ndarray:
        """A page that was not measured has the usual one."""
        return self.gains[page] if page in self.gains else np.median(list(self.gains.values()), 0)

    def noise(self, clean: np.ndarray, gain: np.ndarray, rng: Generator) -> np.ndarray:
        """Zero-mean float32 noise for an HWC image, at one of the `gains`."""
        level = self._level(clean) * gain
        if self._burst:  # so many photons, each amplified at random, have the measured skew
            skew = (self._burst / level).clip(*_SKEW_RANGE)
            photons = _SKEW_OF_ONE_PHOTON_SQUARED / skew**2
            amplified = rng.standard_gamma(rng.poisson(photons))
            white = ((amplified - photons) / np.sqrt(2 * photons)).astype(np.float32)
        else:
            white = rng.standard_normal(clean.shape, np.float32)
        return (self._shaped(white) * level).astype(np.float32)

    def _shaped(self, white: np.ndarray) -> np.ndarray:
        size = white.shape[0], white.shape[1]
        if size not in self._filters:
            # Centred on the origin, so that a pixel's skew stays with its brightness.
            ramps = np.exp(1j * np.pi * SIDE * (fft.fftfreq(size[0])[:, None] + fft.rfftfreq(size[1])))
            self._filters[size] = fft.rfft2(self._kernel, size) * ramps.astype(np.complex64)
        spectra = fft.rfft2(np.moveaxis(white, -1, 0))
        return np.moveaxis(fft.irfft2((self._filters[size] * spectra).sum(1), size), 0, -1)

    def _level(self, brightness: np.ndarray) -> np.ndarray:
        return np.stack([np.interp(brightness[..., index], *curve) for index, curve in enumerate(self._curves)], -1)


def _cells(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """NC means, and logs of the strength of fine detail, of the cells that are not still."""
    rows = pixels.shape[0] // _CELL
    columns = pixels.shape[1] // _CELL

    def cell_means(values: np.ndarray) -> np.ndarray:
        return values.reshape(rows, _CELL, -1).mean(1).reshape(rows * columns, _CELL, -1).mean(1)

    pixels = pixels[: rows * _CELL, : columns * _CELL]
    detail = pixels - ndimage.gaussian_filter(pixels, _BLUR, axes=(0, 1), truncate=2.5)
    energy = cell_means(detail**2)
    varied = energy.max(1) > STILL**2
    return cell_means(pixels)[varied], np.log(energy[varied] + STILL**2) / 2


def _curve(means: np.ndarray, logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(means)
    bins = [order[int(low * len(order)) : int(high * len(order)) + 1] for low, high in pairwise(_BIN_EDGES)]
    return np.array([np.median(means[at]) for at in bins]), np.exp([np.quantile(logs[at], _QUANTILE) for at in bins])


def _burst(patches: Patches) -> float:
    """The third moment over the variance, or 0 without a clear bright tail. Photon noise has one at any brightness."""
    deviations = patches.deviations + 1e-6
    skews = np.mean(patches.residuals * np.square(patches.residuals), (2, 3)) / deviations**3
    return float(np.median(skews * deviations)) if np.median(skews) > _SKEW_RANGE[0] else 0.0


def _kernel(patches: Patches) -> np.ndarray:
    """The CxCxHxW filter that turns white noise into noise of unit variance with the patches' cross-spectrum."""
    window = np.sin(np.pi * (np.arange(SIDE) + 0.5) / SIDE)
    spectra = fft.fft2(patches.residuals / (patches.deviations + 1e-6)[..., None, None] * np.outer(window, window))
    cross = np.einsum("naij,nbij->ijab", spectra, spectra.conj()).real
    # The lowest frequencies went with the patches' smooth surfaces, so they take after the next ones up.
    ring = np.maximum(*np.abs(np.meshgrid(*[fft.fftfreq(SIDE, 1 / SIDE)] * 2)))
    cross[ring < 2] = np.maximum(cross[ring < 2], cross[ring == 2].mean(0))
    values, vectors = np.linalg.eigh(cross)
    root = (vectors * np.sqrt(values.clip(0))[..., None, :]) @ vectors.swapaxes(-1, -2)
    kernel = fft.fftshift(fft.ifft2(root.transpose(2, 3, 0, 1)).real, (-2, -1))
    return (kernel / (np.sqrt(np.sum(kernel**2, (1, 2, 3), keepdims=True)) + 1e-12)).astype(np.float32)
