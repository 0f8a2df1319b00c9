"""From light to a developed photo: photon and read noise, demosaicing, white balance, colour matrix, tone curve."""

import cv2
import numpy as np
from numpy.random import Generator

from tmbsn.synthesis.draws import chance, log_uniform


def photon_noise(light: np.ndarray, gain: float, read: float, rng: Generator) -> np.ndarray:
    """Zero-mean Poisson-Gaussian noise of variance `gain * light + read ** 2`."""
    light = light.clip(0)
    if gain > 2e-3:
        shot = (rng.poisson(light / gain) * gain - light).astype(np.float32)
        return shot + read * rng.standard_normal(light.shape, np.float32)
    # With this many photons a Gaussian is as good, and much quicker to draw.
    return np.sqrt(gain * light + read**2) * rng.standard_normal(light.shape, np.float32)


def develop(scene: np.ndarray, gain: float, rng: Generator, centred: bool = False) -> np.ndarray:
    """The sRGB `scene` as a random Bayer camera records it, where one photon is worth `gain` of full scale.

    The tone curve skews noise, which darkens the picture. `centred` noise is without that skew, and is not clipped.
    """
    toe, gamma = log_uniform(rng, 0.02, 0.12), rng.uniform(2.1, 2.6)
    black, white = toe**gamma, (1 + toe) ** gamma
    light = (cv2.pow(scene + toe, gamma) - black) / (white - black)

    to_srgb = _colour_matrix(rng) * [rng.uniform(1.2, 2.6), 1, rng.uniform(1.2, 2.6)]
    sensed = cv2.transform(light, np.linalg.inv(to_srgb))
    mosaic = sensed[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = sensed[::2, ::2, 0], sensed[1::2, 1::2, 2]
    noise = photon_noise(mosaic, gain, gain * log_uniform(rng, 0.3, 4), rng)
    if chance(rng, 0.15) and not centred:  # some pipelines clip at the black level before demosaicing
        noise = np.maximum(noise, -mosaic.clip(0))

    # Only the noise is demosaiced, so that the scene stays the right answer.
    noise = cv2.transform(_demosaic(noise, mosaic + noise, rng), to_srgb)

    def toned(linear: np.ndarray) -> np.ndarray:
        return cv2.pow(linear.clip(0, 1) * (white - black) + black, 1 / gamma) - toe

    return scene + (toned(light + noise) - toned(light - noise)) / 2 if centred else toned(light + noise)


def _colour_matrix(rng: Generator) -> np.ndarray:
    crosstalk = np.array([[0, 0.6, 0.1], [0.22, 0, 0.28], [0.05, 0.6, 0]]) * rng.uniform(0.3, 1.5, (3, 3))
    crosstalk *= rng.uniform(0.3, 1.3)
    return np.diag(1 + crosstalk.sum(1)) - crosstalk


_CROSS = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], np.float32) / 4
_TENT = np.array([0.5, 1, 0.5], np.float32)
_ALONG_ROW = np.array([[-1, 2, 2, 2, -1]], np.float32) / 4
_CURVATURE = np.array([[-1, 0, 2, 0, -1]], np.float32)
_SLOPE = np.array([[-1, 0, 1]], np.float32)
# Malvar, He and Cutler (ICASSP 2004): red or blue at a green site of its row, and at the opposite colour's site.
_BESIDE = np.array([[0, 0, 1, 0, 0], [0, -2, 0, -2, 0], [-2, 8, 10, 8, -2], [0, -2, 0, -2, 0], [0, 0, 1, 0, 0]]) / 16
_ACROSS = np.array([[0, 0, -3, 0, 0], [0, 4, 0, 4, 0], [-3, 0, 12, 0, -3], [0, 4, 0, 4, 0], [0, 0, -3, 0, 0]]) / 16


def _demosaic(mosaic: np.ndarray, guide: np.ndarray, rng: Generator) -> np.ndarray:
    """RGGB to RGB by one of three usual methods. `guide` is what the edge-directed one looks at."""
    red_sites, blue_sites = np.zeros((2, *mosaic.shape), np.float32)
    red_sites[::2, ::2] = blue_sites[1::2, 1::2] = 1
    method = rng.choice(["bilinear", "gradient", "directed"], p=[0.15, 0.45, 0.4])
    if method == "bilinear":
        between = _filter(mosaic, _CROSS)
    else:
        along_row, along_column = _filter(mosaic, _ALONG_ROW), _filter(mosaic, _ALONG_ROW.T)
        between = (along_row + along_column) / 2
        if method == "directed":
            row_change = abs(_filter(guide, _SLOPE)) + abs(_filter(guide, _CURVATURE))
            column_change = abs(_filter(guide, _SLOPE.T)) + abs(_filter(guide, _CURVATURE.T))
            between = np.where(row_change < column_change, along_row, along_column)
    green = mosaic + (red_sites + blue_sites) * (between - mosaic)

    if method == "gradient":
        beside, above, across = (_filter(mosaic, kernel) for kernel in (_BESIDE, _BESIDE.T, _ACROSS))
        red, blue = mosaic.copy(), mosaic.copy()
        red[::2, 1::2], red[1::2, ::2], red[1::2, 1::2] = beside[::2, 1::2], above[1::2, ::2], across[1::2, 1::2]
        blue[1::2, ::2], blue[::2, 1::2], blue[::2, ::2] = beside[1::2, ::2], above[::2, 1::2], across[::2, ::2]
    else:
        base = green if method == "directed" else np.zeros_like(green)
        red, blue = (base + cv2.sepFilter2D((mosaic - base) * at, -1, _TENT, _TENT) for at in (red_sites, blue_sites))
    return cv2.merge([red, green, blue])


def _filter(plane: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    return cv2.filter2D(plane, -1, kernel)
