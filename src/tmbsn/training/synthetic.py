"""Crops with synthetic noise, over clean photos or over teachers' estimates."""

from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from tmbsn.synthesis import Synthesizer
from tmbsn.training.crops import Crop, CropSource
from tmbsn.training.views import to_array, to_tensor

# Making a pair costs a good part of training on it, so each is drawn about `_USES` times while it is in the pool.
_POOL = 600
_USES = 3
_JPEG_BLOCK = 8
# Most JPEGs reach the network with their blocks on its grid, but cropped ones do not.
_OFF_GRID_CHANCE = 0.5

# Given a side and a step, a random CHW square that stands for a clean scene.
SceneSquares = Callable[[int, int, Generator], Tensor]


def synthetic_crops(synthesize: Synthesizer, squares: SceneSquares, side: int, per_step: int, seed: int) -> CropSource:
    """Crops of `side` pixels from a pool of pairs, which is renewed at a pace that suits `per_step` crops a step."""
    cv2.setNumThreads(torch.get_num_threads())

    @lru_cache(2 * _POOL)
    def pair(index: int) -> Crop:
        rng = np.random.default_rng([seed, index, 0, 1])  # the last number keeps these apart from a step's generators
        first_step = index * _USES // per_step
        made = synthesize(lambda side: to_array(squares(side, first_step, rng)), side + _JPEG_BLOCK, rng)
        return Crop(to_tensor(made.noisy), to_tensor(made.clean)[None])

    def draw(step: int, rng: Generator) -> Crop:
        newest = (step + 1) * per_step // _USES
        chosen = pair(int(rng.integers(max(0, newest - _POOL), newest + 1)))
        top, left = rng.integers(_JPEG_BLOCK, size=2) if rng.random() < _OFF_GRID_CHANCE else (0, 0)
        return chosen.square(top, left, side)

    return lambda step, rngs: [draw(step, rng) for rng in rngs]
