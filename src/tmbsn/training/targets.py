"""Crops of real noisy images, with targets made of their teachers' estimates."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from tmbsn.models.model import BORDER
from tmbsn.models.networks import takes_profile
from tmbsn.synthesis import Synthesizer
from tmbsn.training.anchoring import anchored
from tmbsn.training.crops import BatchMix, Crop, CropSource
from tmbsn.training.dataset import Dataset
from tmbsn.training.predictors import INSIDE_BORDER, Predictor, measured_levels
from tmbsn.training.recipe import Recipe
from tmbsn.training.synthetic import synthetic_crops

BLOCK = 256
# Targets cost more than steps, so a run takes in new blocks gradually and a short one never pays for them all.
_FIRST_BLOCKS = 16
_STEPS_PER_NEW_BLOCK = 3


def estimate(bordered: Tensor, predictors: Sequence[Predictor]) -> list[Crop]:
    """Each of NCHW images without its border. Its `targets` are every predictor's estimates, for `make_targets`."""
    estimates = torch.cat([predict(bordered).float() for predict in predictors])
    return [Crop(noisy, estimates[:, index]) for index, noisy in enumerate(bordered[INSIDE_BORDER])]


def make_targets(estimated: Crop, recipe: Recipe, weights: np.ndarray | None = None) -> Crop:
    """What a student is to give for real noisy pixels. Every such target, of `train` and of `fit`, is made here.

    The recharged loss takes each estimate. Any other takes their mean, or their sum with `weights`.
    """
    if takes_profile(recipe.architecture):
        estimated = replace(estimated, levels=measured_levels(estimated.noisy))
    if recipe.loss == "recharged":
        return estimated
    estimates = estimated.targets.float()
    if weights is None:
        target = estimates.mean(0, keepdim=True)
    else:
        target = (estimates.new_tensor(weights).view(-1, 1, 1, 1) * estimates).sum(0, keepdim=True)
    if recipe.anchored:
        target = anchored(target, estimated.noisy.float()[None])
    return replace(estimated, targets=target)


class TargetBlocks:
    """Large crops to cut a batch's from. `block(index)` gives one, and `count(step)` of them are in use."""

    def __init__(self, block: Callable[[int], Crop], count: Callable[[int], int]) -> None:
        self._block = block
        self._count = count

    def mix(self, recipe: Recipe, count: int, synthesize: Synthesizer, seed: int) -> BatchMix:
        """`count` crops of a batch. The recipe's `renoised` share of them is synthetic noise over the targets."""

        def real(step: int, rngs: list[Generator]) -> list[Crop]:
            return [self._square(recipe.crop, step, rng) for rng in rngs]

        renoised = round(count * recipe.renoised)
        blocks = self._all_on_cpu() if renoised and recipe.simulators else self

        def scenes(side: int, step: int, rng: Generator) -> Tensor:
            return blocks._square(side, step, rng).targets[0]

        return [(real, count - renoised), (synthetic_crops(synthesize, scenes, recipe, renoised, seed), renoised)]

    def _all_on_cpu(self) -> "TargetBlocks":
        """For other processes, which can neither run the teachers nor read a GPU's memory."""
        blocks = [self._block(index).to(torch.device("cpu")) for index in range(self._count(sys.maxsize))]
        return TargetBlocks(blocks.__getitem__, lambda step: len(blocks))

    def _square(self, side: int, step: int, rng: Generator) -> Crop:
        return self._block(int(rng.integers(self._count(step)))).random_square(side, rng)


def cached_blocks(dataset: Dataset, predictors: Sequence[Predictor], recipe: Recipe, seed: int) -> TargetBlocks:
    """A random choice of blocks, whose targets are made when they are first drawn."""
    side = max(BLOCK, recipe.crop)
    places = [
        (image, top, left, height, width)
        for image in dataset.images
        for top, height in _cover(image.height, side)
        for left, width in _cover(image.width, side)
    ]
    chosen = np.random.default_rng(seed).permutation(len(places))[: recipe.cached_blocks]

    @cache
    def block(index: int) -> Crop:
        image, top, left, height, width = places[chosen[index]]
        (estimated,) = estimate(image.cut(top, left, height, width, BORDER)[None], predictors)
        return make_targets(estimated, recipe).map(Tensor.half)

    return TargetBlocks(block, lambda step: min(len(chosen), _FIRST_BLOCKS + step // _STEPS_PER_NEW_BLOCK))


def fresh_crops(dataset: Dataset, predictors: Sequence[Predictor], recipe: Recipe, device: torch.device) -> CropSource:
    """Crops whose targets are made at every step, as in the paper."""

    def draw(step: int, rngs: list[Generator]) -> list[Crop]:
        noisy = torch.stack([dataset.square(recipe.crop, rng).to(device) for rng in rngs])
        bordered = F.pad(noisy, (BORDER,) * 4, "reflect")
        return [make_targets(estimated, recipe) for estimated in estimate(bordered, predictors)]

    return draw


def _cover(length: int, side: int) -> list[tuple[int, int]]:
    """The start and size of equal blocks that cover `length`."""
    size = min(side, length)
    return [(min(start, length - size), size) for start in range(0, length, size)]
