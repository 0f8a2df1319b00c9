"""Crops with simulated noise, over clean photos or over a teacher's estimates."""

from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from tmbsn.synthesis import sharp_scene, simulate_pair
from tmbsn.training.objectives import Crops
from tmbsn.training.pictures import Pictures
from tmbsn.training.targets import TargetBlocks
from tmbsn.training.views import to_array, to_tensor

# Simulating a pair costs a good part of training on it, so each is drawn about `_USES` times while it is in the pool.
_POOL, _USES = 600, 3
_JPEG_BLOCK = 8

# Makes a noisy and a clean image of a size, for use from a step on.
Simulator = Callable[[int, int, Generator], tuple[np.ndarray, np.ndarray]]
# Makes a noisy version of a clean image.
Noise = Callable[[np.ndarray, Generator], np.ndarray]


def photo_crops(photos: Pictures, crop: int, per_step: int, seed: int) -> Crops:
    """Every kind of simulated noise, over clean photos."""

    def simulate(size: int, step: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        return simulate_pair(lambda side: to_array(photos.square(side, rng)), size, rng)

    return _pooled(simulate, crop, per_step, seed)


def renoised_crops(
    blocks: TargetBlocks, add_noise: Noise, crop: int, per_step: int, seed: int, detail: float = 0
) -> Crops:
    """New noise over the teachers' estimates, which needs no clean image."""

    def simulate(size: int, step: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        scene = sharp_scene(lambda side: to_array(blocks.square(side, step, rng)[1]), size, rng, detail)
        return add_noise(scene, rng), scene

    return _pooled(simulate, crop, per_step, seed)


def _pooled(simulate: Simulator, crop: int, per_step: int, seed: int) -> Crops:
    cv2.setNumThreads(torch.get_num_threads())

    @lru_cache(2 * _POOL)
    def pair(index: int) -> Tensor:
        rng = np.random.default_rng([seed, index, 0, 1])
        return to_tensor(np.stack(simulate(crop + _JPEG_BLOCK, index * _USES // per_step, rng)))

    def draw(step: int, rng: Generator) -> Tensor:
        newest = (step + 1) * per_step // _USES
        chosen = pair(int(rng.integers(max(0, newest - _POOL), newest + 1)))
        # Most JPEGs reach the network with their blocks on its grid, but cropped ones do not.
        top, left = rng.integers(_JPEG_BLOCK, size=2) if rng.random() < 0.5 else (0, 0)
        return chosen[..., top : top + crop, left : left + crop]

    return lambda step, rngs: [draw(step, rng) for rng in rngs]
