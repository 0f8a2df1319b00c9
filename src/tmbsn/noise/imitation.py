"""Random noise like the measured: the same spectrum, mix of colours and dependence on brightness."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy import fft

from tmbsn.images.sampling import Block
from tmbsn.noise.patches import SIDE, Patches, noise_patches

_BINS, _FEWEST_IN_BIN = 16, 3


class NoiseImitator:
    """Measures blocks of RGB or of one channel. Pages share the noise's shape, and each has its own gain."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        patches = noise_patches(blocks)
        pages = np.array([block.page for block in blocks])[patches.blocks]
        logs = np.log(patches.deviations + 1e-6)

        # Split each patch's level into its page's gain and a curve over brightness, by turns.
        page_logs = np.zeros_like(logs)
        for _ in range(3):
            self._curves = [_curve(*columns) for columns in zip(patches.means.T, (logs - page_logs).T, strict=True)]
            excess = logs - np.log(self._level(patches.means))
            for page in np.unique(pages):
                page_logs[pages == page] = np.median(excess[pages == page], 0)
        self.gains: dict[int, np.ndarray] = dict(zip(pages.tolist(), np.exp(page_logs), strict=True))
        self._kernel = _kernel(patches.at_most(1500))
        self._filters: dict[tuple[int, int], np.ndarray] = {}

    def noise(self, clean: np.ndarray, gain: np.ndarray, rng: Generator) -> np.ndarray:
        """Zero-mean float32 noise for an HWC image, at one of the `gains`."""
        shape = clean.shape[0], clean.shape[1]
        if shape not in self._filters:
            self._filters[shape] = fft.rfft2(self._kernel, shape)
        white = fft.rfft2(rng.standard_normal((len(self._kernel), *shape), np.float32))
        shaped = fft.irfft2((self._filters[shape] * white).sum(1), shape)
        return (np.moveaxis(shaped, 0, -1) * self._level(clean) * gain).astype(np.float32)

    def _level(self, brightness: np.ndarray) -> np.ndarray:
        return np.stack([np.interp(brightness[..., index], *curve) for index, curve in enumerate(self._curves)], -1)


def _curve(means: np.ndarray, logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    bins = np.floor(means * _BINS)
    groups = [bins == index for index in np.unique(bins) if np.sum(bins == index) >= _FEWEST_IN_BIN] or [bins == bins]
    return np.array([np.median(means[at]) for at in groups]), np.exp([np.median(logs[at]) for at in groups])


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
