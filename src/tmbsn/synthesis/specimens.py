"""What microscopes and telescopes see: bright structure on a dark ground, in one channel."""

import cv2
import numpy as np
from numpy.random import Generator

from tmbsn.synthesis.filters import blur, gaussian_field, smooth_field
from tmbsn.synthesis.ranges import Chance, LogUniform, OneOf, Uniform

_AREA = 256 * 256  # counts are for this many pixels
_SUBPIXEL_BITS = 4


class Specimen:
    layers = OneOf({1: 5, 2: 4, 3: 1})
    layer_brightness = LogUniform(0.25, 1)
    focus = LogUniform(0.6, 2.2)  # the sigma of the point-spread function, in pixels
    haze = Uniform(0, 0.7)  # light from other planes
    haze_width = LogUniform(3, 10)
    peak = LogUniform(0.12, 1.2)
    ground = LogUniform(0.002, 0.2)
    with_spots = Chance(0.3)


class FromPhoto:
    edges = Chance(0.3)
    edge_width = Uniform(2, 6)
    black_share = Uniform(0, 0.6)
    gamma = Uniform(1, 2)


class Filaments:
    count = LogUniform(10, 500)
    segments = 12
    segment_length = LogUniform(0.7, 14)
    bend = LogUniform(0.02, 0.4)  # radians from segment to segment
    spread = LogUniform(0.1, 3)  # radians between filaments
    brightness = LogUniform(30, 255)


class Cells:
    width = LogUniform(8, 45)  # pixels
    threshold = Uniform(0, 1.5)
    membranes = Chance(0.35)
    membrane_width = LogUniform(0.04, 0.2)
    mottling = Uniform(0.05, 0.4)
    mottle_width = LogUniform(1, 4)


class Tissue:
    cell_radius = LogUniform(2.5, 12)  # pixels
    crowding = Uniform(0, 0.6)  # the share of the field that cells would cover without overlap
    cell_brightness = Uniform(0.1, 1.3)  # beside the neuropil's
    brightness_spread = 0.4  # of the logarithms
    mottling = Uniform(0.08, 0.35)
    mottle_width = LogUniform(1, 5)
    shading = Uniform(0, 0.3)


class Spots:
    count = LogUniform(4, 400)
    width = LogUniform(0.8, 2.2)
    peak = LogUniform(0.03, 0.6)
    spread = Uniform(0.2, 1)  # of the peaks' logarithms


def specimen_scene(photo: np.ndarray, rng: Generator) -> np.ndarray:
    """An HxW scene in 0..1. Some take their structure from the RGB `photo`."""
    size = len(photo)
    scene = np.zeros((size, size), np.float32)
    focus = Specimen.focus(rng)
    for _ in range(Specimen.layers(rng)):
        layer = blur(_LAYERS(rng)(photo, rng), focus)
        scene += Specimen.layer_brightness(rng) * _normalised(layer)
    scene += Specimen.haze(rng) * blur(scene, Specimen.haze_width(rng))
    scene = _normalised(scene) * Specimen.peak(rng) + Specimen.ground(rng)
    if Specimen.with_spots(rng):
        scene += spots(size, rng)
    return scene.clip(0, 1)


def spots(size: int, rng: Generator) -> np.ndarray:
    """Stars, beads or single molecules, many of them near the limit of detection."""
    count = _count(Spots.count, size, rng)
    width = Spots.width(rng)
    peaks = Spots.peak(rng) * np.exp(Spots.spread(rng) * rng.standard_normal(count))
    # A Gaussian is the product of its profiles down and across, so all spots are one matrix product.
    centres = rng.uniform(0, size, (2, count, 1))
    down, across = np.exp(-(np.minimum((np.arange(size) - centres) / width, 8).clip(-8) ** 2) / 2)
    return ((down.T * peaks) @ across).astype(np.float32)


def _from_photo(photo: np.ndarray, rng: Generator) -> np.ndarray:
    plane = photo[..., rng.integers(3)]
    if FromPhoto.edges(rng):
        plane = np.abs(plane - blur(plane, FromPhoto.edge_width(rng)))
    black = float(np.quantile(plane[::4, ::4], FromPhoto.black_share(rng)))
    return (plane - black).clip(0) ** FromPhoto.gamma(rng)


def _filaments(photo: np.ndarray, rng: Generator) -> np.ndarray:
    """Actin, microtubules or neurites; the short ones are like mitochondria."""
    size = len(photo)
    count = _count(Filaments.count, size, rng)
    directions = rng.normal(rng.uniform(0, np.pi), Filaments.spread(rng), (count, 1))
    angles = directions + rng.normal(0, Filaments.bend(rng), (count, Filaments.segments)).cumsum(1)
    steps = np.stack([np.cos(angles), np.sin(angles)], -1) * Filaments.segment_length(rng)
    paths = rng.uniform(0, size, (count, 1, 2)) + steps.cumsum(1) - steps.sum(1, keepdims=True) / 2
    canvas = np.zeros((size, size), np.uint8)
    for path in (paths * 2**_SUBPIXEL_BITS).astype(np.int32):
        cv2.polylines(canvas, [path], False, (Filaments.brightness(rng),), 1, cv2.LINE_AA, _SUBPIXEL_BITS)
    labelling = (smooth_field(size, 5, rng) + 1).clip(0)
    return canvas * labelling


def _cells(photo: np.ndarray, rng: Generator) -> np.ndarray:
    """Mottled nuclei, or membranes."""
    size = len(photo)
    height = smooth_field(size, 2 + round(size / Cells.width(rng)), rng)
    if Cells.membranes(rng):
        shapes = (1 - np.abs(height) / Cells.membrane_width(rng) / 2).clip(0)
    else:
        shapes = ((height - Cells.threshold(rng)) * 8).clip(0, 1)
    return shapes * np.exp(Cells.mottling(rng) * gaussian_field((size, size), Cells.mottle_width(rng), rng))


def _tissue(photo: np.ndarray, rng: Generator) -> np.ndarray:
    """Stained from edge to edge, with cell bodies that are darker or brighter than what lies between them."""
    size = len(photo)
    radius = Tissue.cell_radius(rng)
    usual_brightness = Tissue.cell_brightness(rng)
    plane = np.ones((size, size), np.float32)
    for _ in range(round(Tissue.crowding(rng) * size**2 / (np.pi * radius**2))):
        half_axes = (radius * rng.uniform(0.7, 1.3, 2)).round().astype(int).tolist()
        brightness = usual_brightness * rng.lognormal(0, Tissue.brightness_spread)
        centre = rng.integers(size, size=2).tolist()
        cv2.ellipse(plane, centre, half_axes, rng.uniform(0, 180), 0, 360, (brightness,), cv2.FILLED)
    mottles = Tissue.mottling(rng) * gaussian_field((size, size), Tissue.mottle_width(rng), rng)
    return plane * np.exp(mottles + Tissue.shading(rng) * smooth_field(size, 5, rng))


def _puncta(photo: np.ndarray, rng: Generator) -> np.ndarray:
    return spots(len(photo), rng)


def _count(density: LogUniform, size: int, rng: Generator) -> int:
    return 1 + round(density(rng) * size**2 / _AREA)


def _normalised(plane: np.ndarray) -> np.ndarray:
    return plane / max(float(plane.max()), 1e-3)


_LAYERS = OneOf({_from_photo: 3, _filaments: 3, _cells: 2.5, _tissue: 2.5, _puncta: 1.5})
