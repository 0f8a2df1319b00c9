"""Drawn scenes, which photos give too few examples of: plain colours, text and line art, shapes, and overlays."""

import string

import cv2
import numpy as np
from numpy.random import Generator

from tmbsn.synthesis.interface import Pair
from tmbsn.synthesis.ranges import Chance, LogUniform, Uniform

_CHARACTERS = list(string.ascii_letters + string.digits + "  .,:-")
_FONTS = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_COMPLEX, cv2.FONT_HERSHEY_TRIPLEX)
_FONT_HEIGHT = 30  # pixels from line to line at a scale of 1


class Colour:
    saturated = Chance(0.5)
    channel = Uniform(-0.2, 1.15)  # beyond the range, so that black and white are common
    tint = Uniform(-0.05, 0.05)


class Ramp:
    present = Chance(0.5)
    slope = LogUniform(0.01, 0.3)
    by_channel = Uniform(0.5, 1)


class Drawing:
    text_scale = LogUniform(0.3, 1.6)
    characters = 40
    marks = LogUniform(3, 120)  # in each 256x256
    mark_radius = LogUniform(1, 70)
    line = Chance(0.35)
    box = Chance(0.3)
    line_width = LogUniform(1, 4)


class Overlay:
    border = Chance(0.3)
    border_width = Uniform(0.05, 0.5)  # of the side
    text_scale = LogUniform(0.5, 1.5)
    black_or_white = Chance(0.7)


def plain_scene(size: int, rng: Generator) -> np.ndarray:
    """A constant colour or a gentle ramp."""
    slopes = rng.normal(0, Ramp.slope(rng), (2, 1)) * Ramp.by_channel.array(rng, 3) * Ramp.present(rng)
    positions = np.moveaxis(np.indices((size, size)), 0, -1) / size - 0.5
    return (_colour(rng) + positions @ slopes).clip(0, 1).astype(np.float32)


def text_scene(size: int, rng: Generator) -> np.ndarray:
    """Lines of print on a plain ground."""
    scale = Drawing.text_scale(rng)
    ink = np.zeros((size, size), np.uint8)
    spacing = round(_FONT_HEIGHT * scale) + 2
    for baseline in range(spacing, int(rng.integers(size // 2, 2 * size)), spacing):
        _write(ink, int(rng.integers(-size // 4, size // 4)), baseline, scale, rng)
    turned = np.rot90(ink, int(rng.integers(2)))
    return _painted(plain_scene(size, rng), turned, _colour(rng))


def shapes_scene(size: int, rng: Generator) -> np.ndarray:
    """Discs, boxes and lines of every size and colour, over each other."""
    canvas = cv2.convertScaleAbs(plain_scene(size, rng), alpha=255)
    for _ in range(1 + round(Drawing.marks(rng) * (size / 256) ** 2)):
        colour = (255 * _colour(rng)).tolist()
        centre = rng.integers(size, size=2)
        radius = Drawing.mark_radius(rng)
        corner = (centre + rng.normal(0, 2 * radius, 2)).astype(int).tolist()
        if Drawing.line(rng):
            cv2.line(canvas, centre.tolist(), corner, colour, int(Drawing.line_width(rng)), cv2.LINE_AA)
        elif Drawing.box(rng):
            cv2.rectangle(canvas, centre.tolist(), corner, colour, cv2.FILLED)
        else:
            cv2.circle(canvas, centre.tolist(), round(radius), colour, cv2.FILLED, cv2.LINE_AA)
    return canvas.astype(np.float32) / 255


def with_overlay(pair: Pair, is_grey: bool, rng: Generator) -> Pair:
    """A border or a caption that was added after the noise, and so has none."""
    size = len(pair.clean)
    ink = np.zeros((size, size), np.uint8)
    if Overlay.border(rng):
        ink[: round(size * Overlay.border_width(rng))] = 255
        ink = np.rot90(ink, int(rng.integers(4)))
    else:
        for baseline in rng.integers(size, size=3):
            _write(ink, int(rng.integers(-size // 2, size // 2)), int(baseline), Overlay.text_scale(rng), rng)
    colour = np.full(3, rng.integers(2), np.float32) if Overlay.black_or_white(rng) else _colour(rng)
    if is_grey:
        colour[:] = colour[0]
    return Pair(*(_painted(image, ink, colour) for image in pair))


def _colour(rng: Generator) -> np.ndarray:
    if Colour.saturated(rng):
        return Colour.channel.array(rng, 3).clip(0, 1)
    return (Colour.channel(rng) + Colour.tint.array(rng, 3)).clip(0, 1)


def _write(ink: np.ndarray, left: int, baseline: int, scale: float, rng: Generator) -> None:
    text = "".join(rng.choice(_CHARACTERS, Drawing.characters))
    thickness = int(rng.integers(1, int(2 + 2 * scale)))
    cv2.putText(ink, text, (left, baseline), int(rng.choice(_FONTS)), scale, (255,), thickness, cv2.LINE_AA)


def _painted(image: np.ndarray, ink: np.ndarray, colour: np.ndarray) -> np.ndarray:
    opacity = ink[..., None].astype(np.float32) / 255
    return image * (1 - opacity) + colour * opacity
