"""Crops with simulated noise, over clean photos or over a teacher's estimates."""

from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from tmbsn.training.crops import Pictures, to_tensor
from tmbsn.training.simulation import renoise, simulate_pair
from tmbsn.training.targets import DistilledCrops

# Simulating a pair costs a good part of training on it, so each is drawn about `_USES` times while it is in the pool.
_POOL, _USES = 600, 3
_JPEG_BLOCK = 8

# Makes a noisy and a clean image of a size, for use from a step on.
Simulator = Callable[[int, int, Generator], tuple[np.ndarray, np.ndarray]]


class SimulatedCrops:
    """Gives 2CHW stacks: a noisy crop, then its clean original."""

    def __init__(self, simulate: Simulator, crop: int, per_step: int, seed: int) -> None:
        self._simulate, self._crop, self._per_step, self._seed = simulate, crop, per_step, seed
        self._pair = lru_cache(2 * _POOL)(self._make_pair)
        cv2.setNumThreads(torch.get_num_threads())

    def draw(self, step: int, rng: Generator) -> Tensor:
        newest = (step + 1) * self._per_step // _USES
        pair = self._pair(int(rng.integers(max(0, newest - _POOL), newest + 1)))
        # Most JPEGs reach the network with their blocks on its grid, but cropped ones do not.
        top, left = rng.integers(_JPEG_BLOCK, size=2) if rng.random() < 0.5 else (0, 0)
        return pair[..., top : top + self._crop, left : left + self._crop]

    def _make_pair(self, index: int) -> Tensor:
        rng = np.random.default_rng([self._seed, index, 1])
        return to_tensor(np.stack(self._simulate(self._crop + _JPEG_BLOCK, index * _USES // self._per_step, rng)))


def photo_crops(photos: Pictures, crop: int, per_step: int, seed: int) -> SimulatedCrops:
    """Every kind of simulated noise, over clean photos."""

    def simulate(size: int, step: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        return simulate_pair(lambda side: photos.square(side, rng), size, rng)

    return SimulatedCrops(simulate, crop, per_step, seed)


def renoised_crops(distilled: DistilledCrops, crop: int, per_step: int, seed: int) -> SimulatedCrops:
    """Sensor noise over the teachers' estimates, which needs no clean image."""

    def simulate(size: int, step: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        return renoise(lambda side: distilled.square(side, step, rng)[1].movedim(0, -1).contiguous().numpy(), size, rng)

    return SimulatedCrops(simulate, crop, per_step, seed)
