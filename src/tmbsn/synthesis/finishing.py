"""What cameras and editors do to a developed photo: smoothing, sharpening, resizing and JPEG."""

import cv2
import numpy as np
from numpy.random import Generator

from tmbsn.synthesis.filters import blur, sharpen
from tmbsn.synthesis.interface import Pair
from tmbsn.synthesis.ranges import Chance, LogUniform, OneOf, Uniform


class PictureStyle:
    # Styles bend the tone curve, and with it how noise follows brightness. Most flatten the highlights.
    noise_slope = Uniform(-2, 1)
    mid_grey = 0.3
    # The picture itself loses its finest detail to demosaicing, and more of its colour's.
    chroma_softened = Chance(0.85)
    chroma_softness = Uniform(0.8, 2.5)
    luma_softened = Chance(0.7)
    luma_softness = Uniform(0.5, 1)
    sharpened = Chance(0.7)
    sharpening_radius = Uniform(0.7, 1.8)
    sharpening = Uniform(0.1, 1)


class ChromaReduction:
    """Cameras smooth colour hard, which leaves blotches that are faint and wide."""

    width = LogUniform(0.8, 4.5)
    left = Uniform(0.1, 1.3)
    speckled = Chance(0.4)
    speckles = Uniform(0, 0.2)


class LumaReduction:
    """They treat brightness more gently, taking the finest grain and leaving the coarse. They spare edges."""

    fine_share = Uniform(0.25, 1)
    fine_width = Uniform(0.4, 0.95)
    coarse_width = Uniform(1, 2)
    more_at_edges = Uniform(0, 1.6)
    edge_slope = 0.02  # from pixel to pixel
    raggedness = Uniform(0, 0.35)  # pixels by which demosaicing and shake move an edge
    ragged_width = Uniform(0.3, 1)
    bilateral = Chance(0.6)
    bilateral_reach = Uniform(0.7, 3)  # deviations of the grain
    bilateral_share = Uniform(0.3, 0.9)


class Contrast:
    """An editor's levels and curves. They flatten the noise of shadows and highlights, or clip it away."""

    black = Uniform(0, 0.3)  # of the way from the darkest parts to the brightest
    white = Uniform(0.75, 1)
    least_range = 0.4
    s_curve = Uniform(0, 1)


class Jpeg:
    fine = Uniform(90, 100)
    usual = Uniform(72, 90)
    heavy = Uniform(35, 72)
    quality = OneOf({fine: 11, usual: 7, heavy: 2})
    subsampling = OneOf({getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{name}"): 1 for name in (444, 422, 420)})


def smooth_and_sharpen(pair: Pair, rng: Generator, is_crisp: bool = False) -> Pair:
    """A camera's own noise reduction. The clean image gets the same look, so that only noise sets the two apart."""
    noisy, clean = (cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb) for image in pair)
    noise = (noisy - clean) * np.exp(PictureStyle.noise_slope(rng) * (clean[..., :1] - PictureStyle.mid_grey))
    if PictureStyle.chroma_softened(rng):
        clean[..., 1:] = blur(clean[..., 1:], PictureStyle.chroma_softness(rng))
    if not is_crisp and PictureStyle.luma_softened(rng):
        clean[..., 0] = blur(clean[..., 0], PictureStyle.luma_softness(rng))

    noisy[..., 1:] = clean[..., 1:] + _blotches(noise[..., 1:], rng)
    luma = np.ascontiguousarray(clean[..., 0])
    grain = _grain(noise[..., 0], luma, rng)
    lumas = [luma + grain, luma]
    if LumaReduction.bilateral(rng):
        reach = float(grain.std()) * LumaReduction.bilateral_reach(rng) + 1e-4
        share = LumaReduction.bilateral_share(rng)
        lumas = [each + share * (cv2.bilateralFilter(each, 5, reach, 1.5) - each) for each in lumas]
    if PictureStyle.sharpened(rng):
        radius = PictureStyle.sharpening_radius(rng)
        amount = PictureStyle.sharpening(rng)
        lumas = [sharpen(each, radius, amount) for each in lumas]
    noisy[..., 0], clean[..., 0] = lumas
    return Pair(*(cv2.cvtColor(image, cv2.COLOR_YCrCb2RGB).clip(0, 1) for image in (noisy, clean)))


def raise_contrast(pair: Pair, rng: Generator) -> Pair:
    darkest, brightest = np.quantile(pair.clean[::8, ::8], [0.02, 0.98]).tolist()
    black = darkest + Contrast.black(rng) * (brightest - darkest)
    white = Contrast.white(rng)
    black = min(black, white - Contrast.least_range)
    s_curve = Contrast.s_curve(rng)

    def graded(image: np.ndarray) -> np.ndarray:
        levelled = ((image - black) / (white - black)).clip(0, 1)
        return levelled + s_curve * levelled * (1 - levelled) * (2 * levelled - 1)

    return Pair(graded(pair.noisy), graded(pair.clean))


def resize(pair: Pair, size: int) -> Pair:
    if len(pair.clean) == size:
        return pair
    method = cv2.INTER_CUBIC if size > 0.8 * len(pair.clean) else cv2.INTER_AREA
    return Pair(*(cv2.resize(image, (size, size), interpolation=method).clip(0, 1) for image in pair))


def compress(image: np.ndarray, rng: Generator, qualities: Uniform | None = None) -> np.ndarray:
    """The image after a round trip through JPEG."""
    quality = (qualities or Jpeg.quality(rng))(rng)
    settings = [cv2.IMWRITE_JPEG_QUALITY, int(quality), cv2.IMWRITE_JPEG_SAMPLING_FACTOR, Jpeg.subsampling(rng)]
    levels = cv2.convertScaleAbs(image.clip(0, 1), alpha=255)
    _, encoded = cv2.imencode(".jpg", cv2.cvtColor(levels, cv2.COLOR_RGB2BGR), settings)
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR), np.float32)[..., ::-1] / 255


def _blotches(noise: np.ndarray, rng: Generator) -> np.ndarray:
    blotches = blur(noise, ChromaReduction.width(rng)) * ChromaReduction.left(rng)
    if ChromaReduction.speckled(rng):
        blotches += noise * ChromaReduction.speckles(rng)
    return blotches


def _grain(noise: np.ndarray, luma: np.ndarray, rng: Generator) -> np.ndarray:
    fine_share = LumaReduction.fine_share(rng)
    grain = fine_share * blur(noise, LumaReduction.fine_width(rng))
    grain += (1 - fine_share) * blur(noise, LumaReduction.coarse_width(rng))
    slopes = np.dstack(np.gradient(luma))
    nearness_to_edge = np.tanh(blur(np.hypot(slopes[..., 0], slopes[..., 1]), 1) / LumaReduction.edge_slope)
    grain *= 1 + LumaReduction.more_at_edges(rng) * nearness_to_edge
    jitter = blur(rng.standard_normal(slopes.shape, np.float32), LumaReduction.ragged_width(rng))
    jitter *= slopes * (LumaReduction.raggedness(rng) / jitter.std())
    return grain + jitter[..., 0] + jitter[..., 1]
