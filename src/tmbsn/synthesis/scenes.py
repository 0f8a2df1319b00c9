"""Clean scenes: pieces of clean photos, varied in scale, focus, colour and exposure. All are float32 HWC sRGB."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from tmbsn.synthesis.draws import chance, log_uniform


def photo_scene(photo: Callable[[int], np.ndarray], size: int, softness: float, rng: Generator) -> np.ndarray:
    """A square from `photo(side)`. `softness` is its chance of the blur that a camera's own pixels show."""
    soft = chance(rng, softness)
    zoom = log_uniform(rng, 1, 3) if soft else log_uniform(rng, 0.5, 1) if chance(rng, 0.4) else 1
    piece = _busy_piece(photo, round(size / zoom))
    scene = cv2.resize(piece, (size, size), interpolation=cv2.INTER_CUBIC if len(piece) < size else cv2.INTER_AREA)
    if soft and chance(rng, 0.4):
        scene = cv2.GaussianBlur(scene, (0, 0), log_uniform(rng, 0.5, 2))
    if chance(rng, 0.15):  # faint texture, as of cloth or skin, which is easily taken for noise
        scene = (scene - scene.mean((0, 1))) * log_uniform(rng, 0.2, 0.7) + rng.uniform(0.2, 0.9) * scene.mean(
            (0, 1)
        ).clip(0) ** 0.2
    if chance(rng, 0.12):
        scene = scene * _fibres(size, rng)[..., None]
    return _regrade(scene, rng)


def _fibres(size: int, rng: Generator) -> np.ndarray:
    """The shading of fur or wood over part of a scene. Unlike noise, it has a direction and no colour of its own."""
    angle, (y, x) = rng.uniform(0, np.pi), np.mgrid[-6:7, -6:7]
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    width = rng.uniform(0.5, 1.2)
    kernel = np.exp(-((along / (width * rng.uniform(1.6, 4))) ** 2 + (across / width) ** 2) / 2)
    fibres = cv2.filter2D(rng.standard_normal((size, size), np.float32), -1, kernel / np.linalg.norm(kernel))
    cover = cv2.resize(rng.uniform(-0.5, 1.5, (3, 3)).astype(np.float32), (size, size)).clip(0, 1)
    return 1 + log_uniform(rng, 0.02, 0.12) * fibres * cover


def sharp_scene(estimate: Callable[[int], np.ndarray], size: int, rng: Generator, detail: float = 0) -> np.ndarray:
    """A square from a teacher's `estimate(side)`, to stand in for a clean photo.

    Shrinking the estimate gives it back the sharpness that the blind spot took, and hides what noise it has left.
    Where heavy noise hid `detail`, it is shrunk further, and made-up detail of at most that strength is added.
    """
    side = round(size * rng.uniform(*(1.3, 3.8) if detail else (1, 2.4)))
    piece = _busy_piece(estimate, side)
    mirrored = cv2.copyMakeBorder(piece, 0, side - len(piece), 0, side - len(piece), cv2.BORDER_REFLECT)
    scene = cv2.resize(mirrored, (size, size), interpolation=cv2.INTER_AREA)
    return scene + detail * np.tanh(_likely_detail(scene, rng) / detail) if detail else scene


def _likely_detail(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """More of the scene's own detail, and a fine grey texture wherever it has some."""
    own = scene - cv2.GaussianBlur(scene, (0, 0), rng.uniform(1, 3))
    busyness = cv2.GaussianBlur(np.abs(own.mean(2)), (0, 0), 2)
    texture = cv2.GaussianBlur(rng.standard_normal(busyness.shape, np.float32), (0, 0), rng.uniform(0.4, 1))
    return rng.uniform(0, 1) * own + (rng.uniform(0, 1.4) * busyness * texture / texture.std())[..., None]


def _busy_piece(photo: Callable[[int], np.ndarray], side: int) -> np.ndarray:
    """The busier of two pieces, because most of a photo is smooth and teaches little."""
    return max(photo(side), photo(side), key=lambda piece: float(piece[::4, ::4, 1].std()))


def _regrade(scene: np.ndarray, rng: Generator) -> np.ndarray:
    colour = np.eye(3)
    if chance(rng, 0.5):
        saturation = rng.uniform(0.6, 1.8)
        colour = (saturation * colour + (1 - saturation) / 3)[rng.permutation(3)] * rng.uniform(0.7, 1.15, (3, 1))
    exposure = log_uniform(rng, 0.2, 1.3) if chance(rng, 0.5) else 1
    haze = rng.uniform(-0.05, 0.1) if chance(rng, 0.3) else 0
    return cv2.transform(scene, np.column_stack([colour * exposure, np.full(3, haze)])).clip(0, 1)


def plain_scene(size: int, rng: Generator) -> np.ndarray:
    """A constant colour or a gentle ramp, often at black or white, where photos give too few examples."""
    colour = rng.uniform(-0.25, 1.2, 3) if chance(rng, 0.5) else rng.uniform(-0.1, 1.1) + rng.normal(0, 0.03, 3)
    slopes = rng.normal(0, log_uniform(rng, 0.01, 0.3), (2, 1)) * rng.uniform(0.5, 1, 3) * chance(rng, 0.5)
    positions = np.moveaxis(np.mgrid[:size, :size], 0, -1) / size - 0.5
    return (colour + positions @ slopes).clip(0, 1).astype(np.float32)


def specimen_scene(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """One channel of a scene as a microscope or telescope might show it: bright structure on a dark ground."""
    plane = scene[..., rng.integers(3)]
    if chance(rng, 0.3):
        plane = cv2.GaussianBlur(np.abs(plane - cv2.GaussianBlur(plane, (0, 0), rng.uniform(2, 6))), (0, 0), 1)
    low, high = float(np.quantile(plane[::4, ::4], rng.uniform(0, 0.6))), float(plane.max())
    plane = ((plane - low) / max(high - low, 0.05)).clip(0, 1) ** rng.uniform(1, 2)
    plane = cv2.GaussianBlur(plane, (0, 0), log_uniform(rng, 0.4, 1.5))
    return (plane * log_uniform(rng, 0.1, 0.9) + log_uniform(rng, 0.002, 0.15)).clip(0, 1)
