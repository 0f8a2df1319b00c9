"""Crops of real noisy images with their teachers' predictions for them."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from tmbsn.inference.tiles import BORDER
from tmbsn.models.networks import Network
from tmbsn.nn import Teacher
from tmbsn.training.crops import Pictures, to_tensor, undo_view, view
from tmbsn.training.recipe import Recipe

BLOCK = 256
# Targets cost more than steps, so a run takes in new blocks gradually and a short one never pays for them all.
_FIRST_BLOCKS, _STEPS_PER_NEW_BLOCK = 16, 3
_STUDENT_VIEWS = (0, 3, 5, 6)
_AROUND = ((BORDER, BORDER), (BORDER, BORDER), (0, 0))


class DistilledCrops:
    """Gives (1 + T)CHW stacks: a noisy crop, then its targets.

    The recharged loss gets a target for each teacher and shift. Other losses get one: the mean over the teachers.
    """

    def __init__(self, pictures: Pictures, teachers: Sequence[Network], recipe: Recipe, seed: int) -> None:
        self._pictures, self._teachers, self._recipe = pictures, teachers, recipe
        self._device = next(teachers[0].parameters()).device
        side = max(BLOCK, recipe.crop)
        blocks = [
            (picture, top, left, height, width)
            for picture in pictures.items
            for top, height in _cover(picture.pixels.shape[0], side)
            for left, width in _cover(picture.pixels.shape[1], side)
        ]
        chosen = np.random.default_rng(seed).permutation(len(blocks))[: recipe.cached_blocks]
        self._blocks = [blocks[index] for index in chosen]
        self._block = cache(self._make_block)

    def draw(self, step: int, rng: Generator) -> Tensor:
        crop = self._recipe.crop
        if not self._blocks:
            return self._with_targets(np.pad(self._pictures.square(crop, rng), _AROUND, mode="reflect"))
        return self.square(crop, step, rng)

    def square(self, side: int, step: int, rng: Generator) -> Tensor:
        """A random square of a cached block, of `side` pixels or as many as the block has."""
        block = self._block(int(rng.integers(min(len(self._blocks), _FIRST_BLOCKS + step // _STEPS_PER_NEW_BLOCK))))
        side = min(side, *block.shape[-2:])
        top, left = (rng.integers(length - side + 1) for length in block.shape[-2:])
        return block[..., top : top + side, left : left + side].float()

    def _make_block(self, index: int) -> Tensor:
        picture, top, left, height, width = self._blocks[index]
        return self._with_targets(picture.cut(top, left, height, width, BORDER)).half()

    @torch.no_grad()
    def _with_targets(self, bordered: np.ndarray) -> Tensor:
        noisy = to_tensor(bordered)[None]
        height, width = noisy.shape[-2:]
        alignment = max(teacher.alignment for teacher in self._teachers)
        aligned = F.pad(noisy, (0, -width % alignment, 0, -height % alignment), "replicate").to(self._device)
        targets = torch.cat([self._predict(teacher, aligned) for teacher in self._teachers])
        if self._recipe.loss != "recharged":
            targets = targets.mean(0, keepdim=True)
        return torch.cat([noisy, targets.cpu()[..., :height, :width]])[..., BORDER:-BORDER, BORDER:-BORDER]

    def _predict(self, teacher: Network, noisy: Tensor) -> Tensor:
        if isinstance(teacher, Teacher):
            by_shift = teacher.at_shifts(noisy, self._recipe.target_shifts)[:, 0].float()
            return by_shift if self._recipe.loss == "recharged" else by_shift.mean(0, keepdim=True)
        # A teacher looks four ways by design; a student gains from being shown the image in several.
        views = (view(noisy, index).contiguous(memory_format=torch.channels_last) for index in _STUDENT_VIEWS)
        outputs = [undo_view(teacher(seen), index) for seen, index in zip(views, _STUDENT_VIEWS, strict=True)]
        return torch.stack(outputs).mean(0)


def _cover(length: int, side: int) -> list[tuple[int, int]]:
    """The start and size of equal blocks that cover `length`."""
    size = min(side, length)
    return [(min(start, length - size), size) for start in range(0, length, size)]
