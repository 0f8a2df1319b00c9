"""Fine surface shading, which is easily taken for noise and must survive. Each has about unit variance."""

import cv2
import numpy as np
from numpy.random import Generator

from tmbsn.synthesis.filters import blur, gaussian_field, smooth_field
from tmbsn.synthesis.ranges import Chance, LogUniform, OneOf, Uniform


class Fibres:
    width = Uniform(0.5, 1.3)  # pixels
    elongation = Uniform(1.6, 5)
    reach = 8


class Weave:
    period = LogUniform(3, 14)  # pixels
    weft_period = LogUniform(0.7, 1.4)  # of the warp's
    weft_angle = Uniform(1.0, 2.1)  # radians from the warp
    upright = Chance(0.3)
    drape = LogUniform(0.3, 6)  # pixels by which threads wander
    drape_knots = 5
    harmonics = Uniform(-1, 1)
    irregularity = Uniform(0.15, 0.9)


class Grit:
    width = LogUniform(0.6, 2.2)  # pixels
    embossed = Chance(0.4)
    skew = Uniform(-0.35, 0.35)


class Cover:
    contrast = LogUniform(0.015, 0.2)
    knots = 4
    # A texture without direction or period that fills the picture cannot be told from grain, so it has an edge.
    threshold = Uniform(-0.7, 0.6)
    whole = Chance(0.3)
    sharpness = LogUniform(2, 60)
    plain_ground = Chance(0.4)
    colour = Uniform(0.05, 0.8)


def textured(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """The scene with fur, cloth or stone over a part of it."""
    size = len(scene)
    make = _TEXTURES(rng)
    if make is not _grit and Cover.whole(rng):
        cover = np.ones((size, size, 1), np.float32)
    else:
        height = smooth_field(size, Cover.knots, rng) - Cover.threshold(rng)
        cover = (height * Cover.sharpness(rng)).clip(0, 1)[..., None]
    if Cover.plain_ground(rng):
        colour = (scene.mean((0, 1)) + Cover.colour(rng)) / 2
        scene = scene + cover * (colour - scene)
    return (scene * (1 + Cover.contrast(rng) * make(size, rng)[..., None] * cover)).clip(0, 1)


def _fibres(size: int, rng: Generator) -> np.ndarray:
    """Fur, hair or wood."""
    angle = rng.uniform(0, np.pi)
    y, x = np.mgrid[-Fibres.reach : Fibres.reach + 1, -Fibres.reach : Fibres.reach + 1]
    width = Fibres.width(rng)
    along = (x * np.cos(angle) + y * np.sin(angle)) / (width * Fibres.elongation(rng))
    across = (y * np.cos(angle) - x * np.sin(angle)) / width
    kernel = np.exp(-(along**2 + across**2) / 2)
    return cv2.filter2D(rng.standard_normal((size, size), np.float32), -1, kernel / np.linalg.norm(kernel))


def _weave(size: int, rng: Generator) -> np.ndarray:
    """Two sets of threads that cross, as in canvas, knitwear or a printed screen."""
    drape = Weave.drape(rng)
    y, x = (axis + drape * smooth_field(size, Weave.drape_knots, rng) for axis in np.indices((size, size), np.float32))

    def threads(angle: float, period: float) -> np.ndarray:
        return np.sin((x * float(np.cos(angle)) + y * float(np.sin(angle))) * (2 * np.pi / period))

    angle = 0 if Weave.upright(rng) else rng.uniform(0, np.pi)
    period = Weave.period(rng)
    warp = threads(angle, period)
    weft = threads(angle + Weave.weft_angle(rng), period * Weave.weft_period(rng))
    weft_share, crossing_share = Weave.harmonics.array(rng, 2)
    cloth = warp + weft_share * weft + 2 * crossing_share * warp * weft
    flaws = Weave.irregularity(rng) * gaussian_field((size, size), period / 4, rng)
    cloth = cloth / cloth.std() * (1 + flaws / 2) + flaws
    return cloth / cloth.std()


def _grit(size: int, rng: Generator) -> np.ndarray:
    """Plaster, gravel, paper or skin."""
    grit = gaussian_field((size, size), Grit.width(rng), rng)
    grit += Grit.skew(rng) * (grit**2 - 1)
    if Grit.embossed(rng):  # lit from one side
        grit = blur(grit - np.roll(grit, rng.choice([-1, 1], 2), (0, 1)), Grit.width.low)
    return grit / grit.std()


_TEXTURES = OneOf({_fibres: 3, _weave: 4, _grit: 3})
