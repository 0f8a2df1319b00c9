"""The kinds of noise that a general model should meet, each with its ranges."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from tmbsn.synthesis import finishing, sensor
from tmbsn.synthesis.filters import as_grey, as_rgb, blur, gaussian_field, sharpen
from tmbsn.synthesis.finishing import Jpeg
from tmbsn.synthesis.interface import Pair, Squares
from tmbsn.synthesis.ranges import Chance, LogUniform, OneOf, Uniform
from tmbsn.synthesis.scenes import any_scene
from tmbsn.synthesis.specimens import specimen_scene

# A "gain" is what one photon is worth, and any other level is a standard deviation, as shares of full scale.


class NearlyClean:
    soft = Chance(0.25)
    sharpened = Chance(0.45)
    sharpening = Uniform(0.2, 1.8)
    sharpening_radius = Uniform(0.6, 1.5)
    grainy = Chance(0.45)
    grain = Uniform(0.3 / 255, 1.7 / 255)
    grain_width = Uniform(0.3, 0.8)
    colour_grain = Uniform(0.1, 0.7)  # of the grain
    compressed = Chance(0.35)
    quality = Uniform(75, 100)
    # In a bright, detailed photo, faint grain is part of the look, and removing it would take detail too.
    least_brightness = 0.2
    least_detail = 3.5 / 255  # the deviation of what a blur of one pixel removes


class DevelopedRaw:
    soft = Chance(0.7)
    gain = LogUniform(2e-5, 2e-2)
    compressed = Chance(0.15)


class CameraJpeg:
    soft = Chance(0.75)
    gain = LogUniform(8e-5, 8e-3)
    # At a camera's smaller picture sizes, detail is as fine as the pixels, and noise is faint.
    crisp = Chance(0.2)
    crisp_gain = LogUniform(8e-5, 1.5e-3)
    compressed = Chance(0.85)


class Resized:
    chance = Chance(0.18)
    zoom = LogUniform(0.55, 2.8)


class Edited:
    chance = Chance(0.15)


class Film:
    """Also video, and photos that have been through several editors."""

    soft = Chance(0.65)
    grain = LogUniform(2.5 / 255, 22 / 255)
    grain_width = LogUniform(0.4, 2.2)
    without_grain = Chance(0.2)
    dye_grain = Chance(0.4)  # each colour layer has some of its own
    dye_share = Uniform(0.2, 1)
    blotchy = Chance(0.45)
    blotches = LogUniform(1 / 255, 12 / 255)
    blotch_width = LogUniform(1.2, 6)
    blotch_luma = Uniform(0, 0.4)
    scanner_noise = LogUniform(0.3 / 255, 4 / 255)
    brightness_slope = Uniform(-1.5, 1)
    compressed = Chance(0.4)


class PhotonCounting:
    soft = Chance(0.6)
    specimen = Chance(0.85)
    gain = LogUniform(3e-4, 0.1)
    read_noise = LogUniform(1e-3, 3e-2)
    multiplied = Chance(0.35)  # photomultipliers amplify each photon by a random amount
    spread = Chance(0.35)  # crosstalk, interpolation or a slow amplifier
    spread_width = Uniform(0.3, 1.1)
    spread_along_rows_only = Chance(0.35)
    clipped = Chance(0.6)
    sparse = Chance(0.08)
    sparse_gain = LogUniform(1 / 255, 0.25)
    sparse_peak = LogUniform(0.1, 8)  # photons
    # Where noise is stronger than the picture, the value transform shrinks both and lifts them off black.
    starved = Chance(0.25)
    starved_mean = LogUniform(0.7, 30)  # photons
    starved_level = LogUniform(0.025, 0.1)
    starved_ground = Uniform(0.15, 0.5)


class OneChannel:
    """A colour camera on a microscope or telescope, or a photo that is denoised channel by channel."""

    soft = Chance(0.7)
    specimen = Chance(0.7)
    gain = LogUniform(1e-4, 8e-3)
    sharpened = Chance(0.4)
    sharpening = Uniform(0, 1)
    sharpening_radius = 1.2
    unmixed = Chance(0.6)


class WhiteNoise:
    soft = Chance(0.3)
    grey = Chance(0.4)
    level = LogUniform(1.5 / 255, 0.3)
    clipped = Chance(0.6)


def nearly_clean(photos: Squares, size: int, rng: Generator) -> Pair:
    """Faint grain and ordinary compression count as noise only together, or in a soft, plain or dark scene."""
    is_soft = NearlyClean.soft(rng)
    scene = any_scene(photos, size, is_soft, rng)
    if NearlyClean.sharpened(rng):
        scene = sharpen(scene, NearlyClean.sharpening_radius(rng), NearlyClean.sharpening(rng)).clip(0, 1)
    photo = scene
    is_grainy, is_compressed = NearlyClean.grainy(rng), NearlyClean.compressed(rng)
    if is_grainy:
        width = NearlyClean.grain_width(rng)
        grain = gaussian_field((size, size, 1), width, rng)
        grain = grain + NearlyClean.colour_grain(rng) * gaussian_field(scene.shape, width, rng)
        photo = (photo + NearlyClean.grain(rng) * grain).clip(0, 1)
    if is_compressed:
        photo = finishing.compress(photo, rng, NearlyClean.quality)
    is_bright = scene.mean() > NearlyClean.least_brightness
    is_detailed = not is_soft and (scene - blur(scene, 1)).std() > NearlyClean.least_detail
    is_like_a_camera_jpeg = is_grainy and is_compressed
    return Pair(photo, photo if is_bright and is_detailed and not is_like_a_camera_jpeg else scene)


def heavy_compression(photos: Squares, size: int, rng: Generator) -> Pair:
    clean = any_scene(photos, size, CameraJpeg.soft(rng), rng)
    return Pair(finishing.compress(clean, rng, Jpeg.heavy), clean)


def developed_raw(photos: Squares, size: int, rng: Generator) -> Pair:
    clean = any_scene(photos, _size_before_resizing(size, rng), DevelopedRaw.soft(rng), rng)
    pair = finishing.resize(Pair(sensor.develop(clean, DevelopedRaw.gain(rng), rng), clean), size)
    return _edited_and_saved(pair, DevelopedRaw.compressed, rng)


def camera_jpeg(photos: Squares, size: int, rng: Generator) -> Pair:
    is_crisp = CameraJpeg.crisp(rng)
    clean = any_scene(photos, _size_before_resizing(size, rng), not is_crisp and CameraJpeg.soft(rng), rng)
    gain = CameraJpeg.crisp_gain(rng) if is_crisp else CameraJpeg.gain(rng)
    # A camera smooths before its tone curve, and its JPEG's brightness is what the photographer saw and chose.
    noisy = sensor.develop(clean, gain, rng, centred=True)
    pair = finishing.resize(finishing.smooth_and_sharpen(Pair(noisy, clean), rng, is_crisp), size)
    return _edited_and_saved(pair, CameraJpeg.compressed, rng)


def film(photos: Squares, size: int, rng: Generator) -> Pair:
    clean = any_scene(photos, size, Film.soft(rng), rng)
    noise = Film.scanner_noise(rng) * rng.standard_normal(clean.shape, np.float32)
    has_grain = not Film.without_grain(rng)
    if has_grain:
        width = Film.grain_width(rng)
        grain = gaussian_field((size, size, 1), width, rng)
        if Film.dye_grain(rng):
            grain = grain + Film.dye_share(rng) * gaussian_field(clean.shape, width, rng)
        noise += Film.grain(rng) * grain
    if not has_grain or Film.blotchy(rng):
        blotches = gaussian_field(clean.shape, Film.blotch_width(rng), rng)
        blotches -= (1 - Film.blotch_luma(rng)) * cv2.transform(blotches, np.full((3, 3), 1 / 3))
        noise += Film.blotches(rng) * blotches
    noise *= np.exp(Film.brightness_slope(rng) * (as_grey(clean)[..., None] - 0.5))
    pair = Pair((clean + noise).clip(0, 1), clean)
    return _edited_and_saved(pair, Film.compressed, rng)


def photon_counting(photos: Squares, size: int, rng: Generator) -> Pair:
    scene = any_scene(photos, size, PhotonCounting.soft(rng), rng)
    clean = specimen_scene(scene, rng) if PhotonCounting.specimen(rng) else as_grey(scene)
    if PhotonCounting.sparse(rng):
        gain = PhotonCounting.sparse_gain(rng)
        clean = clean * min(1, gain * PhotonCounting.sparse_peak(rng) / max(float(clean.max()), 1e-3))
        return Pair(as_rgb((rng.poisson(clean / gain) * gain).astype(np.float32)), as_rgb(clean))

    is_starved = PhotonCounting.starved(rng)
    gain = max(float(clean.mean()), 1e-3) / PhotonCounting.starved_mean(rng) if is_starved else PhotonCounting.gain(rng)
    noise = PhotonCounting.read_noise(rng) * rng.standard_normal(clean.shape, np.float32)
    if PhotonCounting.multiplied(rng):
        noise += (rng.standard_gamma(rng.poisson(2 * clean / gain)) * gain / 2 - clean).astype(np.float32)
    else:
        noise += sensor.photon_noise(clean, gain, 0, rng)
    if PhotonCounting.spread(rng):
        across = PhotonCounting.spread_width(rng)
        down = 0.1 if PhotonCounting.spread_along_rows_only(rng) else across
        noise = cv2.GaussianBlur(noise, (7, 7), across, sigmaY=down) * rng.uniform(1, 1 + across)
    if is_starved:
        scale = min(1, PhotonCounting.starved_level(rng) / float(noise.std()))
        clean = ((clean - clean.mean()) * scale + PhotonCounting.starved_ground(rng)).clip(0, 1)
        noise *= scale
    noisy = clean + noise
    if PhotonCounting.clipped(rng):
        # Measurements are compared with the mean of many frames, each clipped like this one.
        clean = _mean_after_clipping(clean, noise)
        noisy = noisy.clip(0, 1)
    return Pair(as_rgb(noisy), as_rgb(clean))


def one_channel(photos: Squares, size: int, rng: Generator) -> Pair:
    clean = any_scene(photos, size, OneChannel.soft(rng), rng)
    if OneChannel.specimen(rng):
        clean = as_rgb(specimen_scene(clean, rng))
    noise = sensor.develop(clean, OneChannel.gain(rng), rng, centred=True) - clean
    if OneChannel.sharpened(rng):
        noise = sharpen(noise, OneChannel.sharpening_radius, OneChannel.sharpening(rng))
    mix = np.eye(3)[rng.integers(3)] if OneChannel.unmixed(rng) else rng.dirichlet([1, 2, 1])
    clean, noise = (cv2.transform(image, mix[None]) for image in (clean, noise))
    return Pair(as_rgb((clean + noise).clip(0, 1)), as_rgb(_mean_after_clipping(clean, noise)))


def white_noise(photos: Squares, size: int, rng: Generator) -> Pair:
    clean = any_scene(photos, size, WhiteNoise.soft(rng), rng)
    if WhiteNoise.grey(rng):
        clean = as_grey(clean)
    noisy = clean + WhiteNoise.level(rng) * rng.standard_normal(clean.shape, np.float32)
    return Pair(as_rgb(noisy.clip(0, 1) if WhiteNoise.clipped(rng) else noisy), as_rgb(clean))


def _size_before_resizing(size: int, rng: Generator) -> int:
    return 2 * math.ceil(size / Resized.zoom(rng) / 2) if Resized.chance(rng) else size


def _edited_and_saved(pair: Pair, compressed: Chance, rng: Generator) -> Pair:
    if Edited.chance(rng):
        pair = finishing.raise_contrast(pair, rng)
    return Pair(finishing.compress(pair.noisy, rng), pair.clean) if compressed(rng) else pair


def _mean_after_clipping(clean: np.ndarray, noise: np.ndarray, width: float = 8) -> np.ndarray:
    """The expected value of a plane with such noise once it is clipped to 0..1, so that denoising keeps its flux."""
    return (clean + blur((clean + noise).clip(0, 1) - clean - noise, width)).clip(0, 1)


KINDS = OneOf(
    {
        nearly_clean: 3,
        heavy_compression: 2,
        developed_raw: 13,
        camera_jpeg: 41,
        film: 11,
        photon_counting: 18,
        one_channel: 7,
        white_noise: 5,
    }
)
