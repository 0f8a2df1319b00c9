"""Crops of simulated camera raws, over clean photos."""

from functools import lru_cache

import cv2
import numpy as np
import torch
from numpy.random import Generator

from tmbsn.images.anscombe import network_input
from tmbsn.synthesis.mosaics import expose, sensed_light
from tmbsn.training.crops import Crop, CropSource
from tmbsn.training.dataset import Dataset
from tmbsn.training.views import to_array

# A scene costs more than its noise, so each is drawn about `_USES` times from a pool, for another sensor each time.
_POOL = 800
_USES = 8
_MARGIN = 48  # of a scene, beyond a crop's side


def mosaic_crops(photos: Dataset, side: int, per_step: int, seed: int) -> CropSource:
    """Crops of `side` pixels, from scenes that are renewed to suit `per_step` crops a step."""
    cv2.setNumThreads(torch.get_num_threads())

    @lru_cache(2 * _POOL)
    def scene(index: int) -> np.ndarray:
        rng = np.random.default_rng([seed, index, 0, 1])  # the last number keeps these apart from a step's generators
        return sensed_light(lambda side: to_array(photos.square(side, rng)), side + _MARGIN, rng)

    def draw(step: int, rng: Generator) -> Crop:
        newest = (step + 1) * per_step // _USES
        light = scene(int(rng.integers(max(0, newest - _POOL), newest + 1)))
        top, left = rng.integers(_MARGIN, size=2)
        light = np.rot90(light[top : top + side, left : left + side], int(rng.integers(4)))
        pair = expose(light[:: rng.choice([-1, 1])], rng)
        noisy = torch.from_numpy(network_input(pair.noisy, pair.colours)).permute(2, 0, 1)
        clean = torch.from_numpy(network_input(pair.clean, pair.colours)).permute(2, 0, 1)
        return Crop(noisy, clean[None])

    return lambda step, rngs: [draw(step, rng) for rng in rngs]
