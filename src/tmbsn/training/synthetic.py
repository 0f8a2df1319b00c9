"""Crops with synthetic noise, over clean photos or over teachers' estimates."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from tmbsn.models.networks import takes_profile
from tmbsn.noise.bands import SHAPE, true_levels
from tmbsn.synthesis import Synthesizer
from tmbsn.synthesis.ranges import Chance
from tmbsn.training.crops import Crop, CropSource
from tmbsn.training.recipe import Recipe
from tmbsn.training.simulators import simulated_ahead
from tmbsn.training.views import to_array, to_tensor

_POOL = 600
_JPEG_BLOCK = 8
# Most JPEGs reach the network with their blocks on its grid, but cropped ones do not.
_OFF_GRID = Chance(0.5)

# Given a side and a step, a random CHW square that stands for a clean scene.
SceneSquares = Callable[[int, int, Generator], Tensor]


class _PairSize(NamedTuple):
    """Making a pair costs a good part of training on it, so each is drawn about `uses` times from the pool."""

    margin: int  # pixels beyond a crop's side
    uses: int


_SMALL = _PairSize(_JPEG_BLOCK, 3)
_LARGE = _PairSize(64, 8)  # a profile is of a whole picture, and should not describe one crop exactly


class ProfileError:
    """The deviations of the logarithms by which a measured profile is off, which a student must bear with."""

    overall = 0.12
    by_band = 0.1
    by_knot = 0.07


def synthetic_crops(
    synthesize: Synthesizer, squares: SceneSquares, recipe: Recipe, per_step: int, seed: int
) -> CropSource:
    """The recipe's crops, of which a step takes `per_step`."""
    with_levels = takes_profile(recipe.architecture)
    pooled = partial(_pooled_crops, synthesize, squares, recipe.crop, per_step, with_levels)
    return simulated_ahead(pooled, recipe.simulators, seed)


def _pooled_crops(
    synthesize: Synthesizer, squares: SceneSquares, side: int, per_step: int, with_levels: bool, seed: int
) -> CropSource:
    """Crops of `side` pixels from a pool of pairs, which is renewed at a pace that suits `per_step` crops a step."""
    cv2.setNumThreads(torch.get_num_threads())
    margin, uses = _LARGE if with_levels else _SMALL

    @lru_cache(2 * _POOL)
    def pair(index: int) -> Crop:
        rng = np.random.default_rng([seed, index, 0, 1])  # the last number keeps these apart from a step's generators
        first_step = index * uses // per_step
        made = synthesize(lambda side: to_array(squares(side, first_step, rng)), side + margin, rng)
        levels = torch.from_numpy(true_levels(*made)) if with_levels else None
        return Crop(to_tensor(made.noisy), to_tensor(made.clean)[None], levels)

    def draw(step: int, rng: Generator) -> Crop:
        newest = (step + 1) * per_step // uses
        chosen = pair(int(rng.integers(max(0, newest - _POOL), newest + 1)))
        if _OFF_GRID(rng):
            top, left = rng.integers(margin, size=2)
        else:
            top, left = rng.integers(margin // _JPEG_BLOCK, size=2) * _JPEG_BLOCK
        crop = chosen.square(top, left, side)
        return crop if crop.levels is None else replace(crop, levels=crop.levels * _profile_error(rng))

    return lambda step, rngs: [draw(step, rng) for rng in rngs]


def _profile_error(rng: Generator) -> Tensor:
    by_band = rng.normal(0, ProfileError.by_band, (*SHAPE[:2], 1))
    by_knot = rng.normal(0, ProfileError.by_knot, SHAPE[2])
    return torch.from_numpy(np.exp(rng.normal(0, ProfileError.overall) + by_band + by_knot)).float()
