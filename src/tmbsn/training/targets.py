"""Crops of real noisy images with their teachers' predictions for them."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from tmbsn.atomic import atomic_write
from tmbsn.models.model import BORDER
from tmbsn.models.networks import Network
from tmbsn.nn import Teacher
from tmbsn.nn.devices import fast_precision
from tmbsn.training.objectives import Crops
from tmbsn.training.pictures import Pictures
from tmbsn.training.recipe import Recipe
from tmbsn.training.views import undo_view, view

BLOCK = 256
# Targets cost more than steps, so a run takes in new blocks gradually and a short one never pays for them all.
_FIRST_BLOCKS, _STEPS_PER_NEW_BLOCK = 16, 3
_STUDENT_VIEWS = (0, 3, 5, 6)
INSIDE_BORDER = (..., slice(BORDER, -BORDER), slice(BORDER, -BORDER))

# From NCHW images with a border to their TNCHW targets, without it.
Predictor = Callable[[Tensor], Tensor]


def predictor(network: Network, recipe: Recipe, views: Sequence[int] = _STUDENT_VIEWS) -> Predictor:
    """A teacher gives the recharged loss a target for each shift. Otherwise there is one target."""
    device = next(network.parameters()).device

    @torch.no_grad()
    def predict(bordered: Tensor) -> Tensor:
        height, width = bordered.shape[-2:]
        noisy = F.pad(bordered.to(device), (0, -width % network.alignment, 0, -height % network.alignment), "replicate")
        with fast_precision(device, recipe.precision == "auto"):
            if isinstance(network, Teacher):
                targets = network.at_shifts(noisy, recipe.target_shifts).float()
                targets = targets if recipe.loss == "recharged" else targets.mean(0, keepdim=True)
            else:  # a teacher looks four ways by design; a student gains from being shown the image in several
                targets = torch.stack([_seen_in(network, noisy, index) for index in views]).mean(0)[None]
        return targets[..., :height, :width][INSIDE_BORDER].to(bordered.device)

    return predict


def _seen_in(network: Network, noisy: Tensor, index: int) -> Tensor:
    return undo_view(network(view(noisy, index).contiguous(memory_format=torch.channels_last)), index)


def remembered(predict: Predictor, identity: object, folder: Path | None) -> Predictor:
    """Targets in half precision, kept in `folder` for later runs. `identity` tells this predictor from others."""

    def recall(bordered: Tensor) -> Tensor:
        if folder is None:
            return predict(bordered).half()
        key = hashlib.sha256(repr((identity, bordered.shape)).encode() + bordered.cpu().numpy().tobytes())
        if not (path := folder / f"targets-{key.hexdigest()[:32]}.npy").exists():
            with atomic_write(path) as file:
                np.save(file, predict(bordered).half().cpu().numpy())
        return torch.from_numpy(np.load(path)).to(bordered.device)

    return recall


class TargetBlocks:
    """`block(index)` is a (1 + T)CHW stack: noisy pixels, then their targets. `count(step)` of them are in use."""

    def __init__(self, block: Callable[[int], Tensor], count: Callable[[int], int]) -> None:
        self._block, self._count = block, count

    def square(self, side: int, step: int, rng: Generator) -> Tensor:
        """A random square of `side` pixels, or as many as its block has."""
        block = self._block(int(rng.integers(self._count(step))))
        side = min(side, *block.shape[-2:])
        top, left = (rng.integers(length - side + 1) for length in block.shape[-2:])
        return block[..., top : top + side, left : left + side]

    def crops(self, side: int) -> Crops:
        return lambda step, rngs: [self.square(side, step, rng) for rng in rngs]


def cached_blocks(pictures: Pictures, predictors: Sequence[Predictor], recipe: Recipe, seed: int) -> TargetBlocks:
    """A random choice of blocks, whose targets are made when they are first drawn."""
    side = max(BLOCK, recipe.crop)
    places = [
        (picture, top, left, height, width)
        for picture in pictures.items
        for top, height in _cover(picture.shape[0], side)
        for left, width in _cover(picture.shape[1], side)
    ]
    chosen = np.random.default_rng(seed).permutation(len(places))[: recipe.cached_blocks]

    @cache
    def block(index: int) -> Tensor:
        picture, top, left, height, width = places[chosen[index]]
        return _with_targets(picture.cut(top, left, height, width, BORDER)[None], predictors, recipe)[0].half()

    return TargetBlocks(block, lambda step: min(len(chosen), _FIRST_BLOCKS + step // _STEPS_PER_NEW_BLOCK))


def fresh_crops(pictures: Pictures, predictors: Sequence[Predictor], recipe: Recipe, device: torch.device) -> Crops:
    """Crops whose targets are made at every step, as in the paper."""

    def draw(step: int, rngs: list[Generator]) -> Sequence[Tensor]:
        noisy = torch.stack([pictures.square(recipe.crop, rng).to(device) for rng in rngs])
        return _with_targets(F.pad(noisy, (BORDER,) * 4, "reflect"), predictors, recipe).unbind()

    return draw


def _with_targets(bordered: Tensor, predictors: Sequence[Predictor], recipe: Recipe) -> Tensor:
    """N(1 + T)CHW. Except for the recharged loss, the one target is the mean over the teachers."""
    targets = torch.cat([predict(bordered).float() for predict in predictors])
    if recipe.loss != "recharged":
        targets = targets.mean(0, keepdim=True)
    return torch.cat([bordered[INSIDE_BORDER][None], targets]).transpose(0, 1)


def _cover(length: int, side: int) -> list[tuple[int, int]]:
    """The start and size of equal blocks that cover `length`."""
    size = min(side, length)
    return [(min(start, length - size), size) for start in range(0, length, size)]
