"""Clean scenes from pieces of photos or of a teacher's estimates. All are float32 HWC sRGB."""

import cv2
import numpy as np
from numpy.random import Generator

from tmbsn.synthesis.filters import blur, gaussian_field
from tmbsn.synthesis.graphics import plain_scene, shapes_scene, text_scene
from tmbsn.synthesis.interface import Squares
from tmbsn.synthesis.ranges import Chance, LogUniform, OneOf, Uniform
from tmbsn.synthesis.specimens import spots
from tmbsn.synthesis.textures import textured


class Scene:
    drawn = Chance(0.14)
    drawing = OneOf({plain_scene: 3, text_scene: 4, shapes_scene: 7})
    textured = Chance(0.3)
    starry = Chance(0.03)
    star_colour = Uniform(0.7, 1.3)


class Focus:
    """The clean photos were reduced, so they are sharper than what a camera's own pixels show."""

    soft_zoom = LogUniform(1, 2.6)
    shrunk = Chance(0.3)
    shrunk_zoom = LogUniform(0.5, 1)
    defocused = Chance(0.33)
    defocus = LogUniform(0.5, 2)
    lens_blur = LogUniform(0.5, 1.5)  # of a drawn scene


class Grade:
    faint = Chance(0.12)
    faint_contrast = LogUniform(0.2, 0.7)
    faint_brightness = Uniform(0.15, 0.8)
    recoloured = Chance(0.5)
    saturation = Uniform(0.6, 1.9)
    channel_gain = Uniform(0.7, 1.15)
    exposed = Chance(0.5)
    exposure = LogUniform(0.2, 1.3)
    hazy = Chance(0.3)
    haze = Uniform(-0.05, 0.1)


class Estimate:
    """Shrinking a teacher's estimate gives back the sharpness that the blind spot took, and hides leftover noise."""

    shrink = Uniform(1, 2.4)
    shrink_under_heavy_noise = Uniform(1.3, 3.8)
    own_detail = Uniform(0, 1)
    own_detail_width = Uniform(1, 3)
    texture = Uniform(0, 1.4)
    texture_width = Uniform(0.4, 1)


def any_scene(photos: Squares, size: int, is_soft: bool, rng: Generator) -> np.ndarray:
    """A piece of a photo or a drawing, varied in scale, focus, texture, colour and exposure."""
    if Scene.drawn(rng):
        scene = Scene.drawing(rng)(size, rng)
        scene = blur(scene, Focus.lens_blur(rng)) if is_soft else scene
    else:
        scene = _regraded(_photo_scene(photos, size, is_soft, rng), rng)
    if Scene.textured(rng):
        scene = textured(scene, rng)
    if Scene.starry(rng):
        night = scene * Grade.exposure.low
        scene = night + spots(size, rng)[..., None] * Scene.star_colour.array(rng, 3)
    return scene.clip(0, 1)


def sharp_scene(estimates: Squares, size: int, rng: Generator, detail: float = 0) -> np.ndarray:
    """A piece of a teacher's estimate, to stand in for a clean photo.

    Where heavy noise hid `detail`, it is shrunk further, and made-up detail of at most that strength is added.
    """
    shrink = Estimate.shrink_under_heavy_noise if detail else Estimate.shrink
    side = round(size * shrink(rng))
    piece = _busy_piece(estimates, side)
    mirrored = cv2.copyMakeBorder(piece, 0, side - len(piece), 0, side - len(piece), cv2.BORDER_REFLECT)
    scene = cv2.resize(mirrored, (size, size), interpolation=cv2.INTER_AREA)
    return scene + detail * np.tanh(_likely_detail(scene, rng) / detail) if detail else scene


def _photo_scene(photos: Squares, size: int, is_soft: bool, rng: Generator) -> np.ndarray:
    zoom = 1.0
    if is_soft:
        zoom = Focus.soft_zoom(rng)
    elif Focus.shrunk(rng):
        zoom = Focus.shrunk_zoom(rng)
    piece = _busy_piece(photos, round(size / zoom))
    scene = cv2.resize(piece, (size, size), interpolation=cv2.INTER_CUBIC if len(piece) < size else cv2.INTER_AREA)
    if is_soft and Focus.defocused(rng):
        scene = blur(scene, Focus.defocus(rng))
    return scene


def _likely_detail(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """More of the scene's own detail, and a fine grey texture wherever it has some."""
    own = scene - blur(scene, Estimate.own_detail_width(rng))
    busyness = blur(np.abs(own.mean(2)), 2)
    texture = busyness * gaussian_field(busyness.shape, Estimate.texture_width(rng), rng)
    return Estimate.own_detail(rng) * own + Estimate.texture(rng) * texture[..., None]


def _busy_piece(squares: Squares, side: int) -> np.ndarray:
    """The busier of two pieces, because most of a photo is smooth and teaches little."""
    return max(squares(side), squares(side), key=lambda piece: float(piece[::4, ::4, 1].std()))


def _regraded(scene: np.ndarray, rng: Generator) -> np.ndarray:
    if Grade.faint(rng):
        mean = scene[::4, ::4].mean((0, 1))
        scene = (scene - mean) * Grade.faint_contrast(rng) + (mean + Grade.faint_brightness(rng)) / 2
    colour = np.eye(3)
    if Grade.recoloured(rng):
        saturation = Grade.saturation(rng)
        colour = saturation * colour + (1 - saturation) / 3
        colour = colour[rng.permutation(3)] * Grade.channel_gain.array(rng, 3, 1)
    exposure = Grade.exposure(rng) if Grade.exposed(rng) else 1
    haze = Grade.haze(rng) if Grade.hazy(rng) else 0
    return cv2.transform(scene, np.column_stack([colour * exposure, np.full(3, haze)])).clip(0, 1)
