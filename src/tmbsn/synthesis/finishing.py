"""What cameras and editors do to a developed photo: smoothing, sharpening, resizing and JPEG."""

import cv2
import numpy as np
from numpy.random import Generator

from tmbsn.synthesis.draws import chance, log_uniform

Pair = tuple[np.ndarray, np.ndarray]
_SUBSAMPLING = [getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{name}") for name in (444, 422, 420)]


def smooth_and_sharpen(noisy: np.ndarray, clean: np.ndarray, rng: Generator) -> Pair:
    """A camera's own noise reduction. The clean image gets the same look, so that only noise sets the two apart."""
    noisy, clean = (cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb) for image in (noisy, clean))
    # Picture styles bend the tone curve, and with it how noise follows brightness. Most flatten the highlights.
    noise = (noisy - clean) * np.exp(rng.uniform(-2, 1) * (clean[..., :1] - 0.3))

    # The picture itself loses its finest detail to demosaicing, and more of its colour's.
    if chance(rng, 0.9):
        clean[..., 1:] = _blur(clean[..., 1:], rng.uniform(1, 2.5))
    if chance(rng, 0.8):
        clean[..., 0] = _blur(clean[..., 0], rng.uniform(0.5, 1))

    # Cameras smooth colour hard, which leaves blotches that are faint and wide.
    blotches = cv2.GaussianBlur(noise, (0, 0), log_uniform(rng, 0.8, 4)) * rng.uniform(0.35, 1)
    if chance(rng, 0.4):
        blotches += noise * rng.uniform(0, 0.2)
    noisy[..., 1:] = clean[..., 1:] + blotches[..., 1:]

    # They treat brightness more gently, taking the finest grain and leaving the coarse.
    fine = rng.uniform(0.25, 1)
    grain = fine * _blur(noise[..., 0], rng.uniform(0.4, 0.95)) + (1 - fine) * _blur(noise[..., 0], rng.uniform(1, 2))
    # They spare edges, so more noise is left there, and demosaicing makes those ragged.
    slopes = np.stack(np.gradient(clean[..., 0]))
    grain *= 1 + rng.uniform(0, 1) * np.tanh(_blur(np.hypot(*slopes), 1) / 0.02)
    grain += rng.uniform(0, 0.3) * (slopes * rng.standard_normal(slopes.shape, np.float32)).sum(0)
    lumas = [clean[..., 0] + grain, np.ascontiguousarray(clean[..., 0])]
    if chance(rng, 0.6):
        reach, share = float(grain.std()) * rng.uniform(0.7, 3) + 1e-4, rng.uniform(0.3, 0.9)
        lumas = [luma + share * (cv2.bilateralFilter(luma, 5, reach, 1.5) - luma) for luma in lumas]
    if chance(rng, 0.7):
        radius, amount = rng.uniform(0.7, 1.8), rng.uniform(0.1, 1)
        lumas = [luma + amount * (luma - _blur(luma, radius)) for luma in lumas]
    noisy[..., 0], clean[..., 0] = lumas
    return cv2.cvtColor(noisy, cv2.COLOR_YCrCb2RGB).clip(0, 1), cv2.cvtColor(clean, cv2.COLOR_YCrCb2RGB).clip(0, 1)


def resize(noisy: np.ndarray, clean: np.ndarray, zoom: float, size: int) -> Pair:
    """Both images scaled by `zoom`, and cut to `size`."""
    side = min(round(size / zoom), len(noisy))
    method = cv2.INTER_CUBIC if zoom > 0.8 else cv2.INTER_AREA
    noisy, clean = (cv2.resize(image[:side, :side], (size, size), interpolation=method) for image in (noisy, clean))
    return noisy.clip(0, 1), clean.clip(0, 1)


def compress(image: np.ndarray, rng: Generator) -> np.ndarray:
    """The image after a round trip through JPEG."""
    quality = int(rng.integers(90, 100) if chance(rng, 0.55) else rng.integers(68, 90))
    settings = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, int(rng.choice(_SUBSAMPLING))]
    _, encoded = cv2.imencode(".jpg", cv2.cvtColor(cv2.convertScaleAbs(image, alpha=255), cv2.COLOR_RGB2BGR), settings)
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB), np.float32) / 255


def cautious_target(noisy: np.ndarray, clean: np.ndarray) -> np.ndarray:
    """The clean image with a little less of its finest detail, and a little of the grain.

    A network that is sure of simulated noise is too sure of a real camera's, and sharpens grain or wipes out texture.
    """
    noisy, target = (cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb) for image in (noisy, clean))
    luma, chroma = target[..., 0], target[..., 1:]
    luma += 0.4 * (_blur(luma, 0.7) - luma) + 0.12 * (noisy[..., 0] - luma)
    chroma += 0.6 * (_blur(chroma, 1) - chroma)
    return cv2.cvtColor(target, cv2.COLOR_YCrCb2RGB).clip(0, 1)


def _blur(plane: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(np.ascontiguousarray(plane), (0, 0), sigma)
