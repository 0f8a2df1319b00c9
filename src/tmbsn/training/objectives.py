"""What one training step minimises, for a teacher and for a student."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from tmbsn.errors import TmbsnError
from tmbsn.nn import linear_light_loss, psnr_loss, recharged_distillation_loss, rms_loss
from tmbsn.training.crops import BatchMix, Crop
from tmbsn.training.dataset import Dataset
from tmbsn.training.recipe import Recipe
from tmbsn.training.views import VIEWS, view

# The random numbers of each crop that this worker takes, by the crop's place in the whole batch.
Draws = dict[int, Generator]
# A step's loss. It depends on nothing but its arguments, so resuming or adding workers changes no update.
Objective = Callable[[Callable[..., Tensor], int, Draws], Tensor]

_BLIND_SPOT_LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "l1": F.l1_loss,
    "l2": rms_loss,
    "linear-light": linear_light_loss,
}
# Zero padding disturbs a crop's rim, and denoising never keeps one, so the PSNR loss leaves it out.
_INTERIOR = (..., slice(4, -4), slice(4, -4))
_IMITATION_FLOOR = 0.25 / 255


def teacher_objective(dataset: Dataset, recipe: Recipe, device: torch.device) -> Objective:
    """Predict each noisy pixel from outside its blind spot."""
    if recipe.loss not in _BLIND_SPOT_LOSSES:
        raise TmbsnError(f"a teacher's loss must be one of auto, {', '.join(_BLIND_SPOT_LOSSES)}, not {recipe.loss!r}")
    loss = _BLIND_SPOT_LOSSES[recipe.loss]

    def objective(network: Callable[..., Tensor], step: int, draws: Draws) -> Tensor:
        squares = []
        for rng in draws.values():
            square = dataset.square(recipe.crop, rng)
            squares.append(_random_view(rng, device)(square))
        noisy = torch.stack(squares)
        return loss(network(noisy, recipe.shift), noisy)

    return objective


def student_objective(mix: BatchMix, recipe: Recipe, device: torch.device, views: int = VIEWS) -> Objective:
    """Match the targets of a batch that takes so many crops from each source, each in one of so many `views`."""
    if recipe.loss not in ("recharged", "psnr"):
        raise TmbsnError(f"a student's loss must be recharged or psnr, not {recipe.loss!r}")

    def objective(network: Callable[..., Tensor], step: int, draws: Draws) -> Tensor:
        batch = _batch(mix, step, draws, device, views)
        noisy = batch.noisy
        targets = batch.targets.transpose(0, 1)
        prediction = network(*batch.inputs())
        if recipe.loss == "psnr":
            return psnr_loss(prediction[_INTERIOR], targets[0][_INTERIOR])
        owners = np.stack([rng.integers(len(targets), size=(1, *noisy.shape[2:])) for rng in draws.values()])
        return recharged_distillation_loss(prediction, targets, noisy, torch.from_numpy(owners).to(device))

    return objective


def imitation_objective(
    mix: BatchMix, original: Callable[..., Tensor], device: torch.device, views: int = VIEWS
) -> Objective:
    """Match what the `original` network gives for such a batch."""

    def objective(network: Callable[..., Tensor], step: int, draws: Draws) -> Tensor:
        inputs = _batch(mix, step, draws, device, views).inputs()
        with torch.no_grad():
            target = original(*inputs)
        return psnr_loss(network(*inputs)[_INTERIOR], target[_INTERIOR], _IMITATION_FLOOR)

    return objective


def _batch(mix: BatchMix, step: int, draws: Draws, device: torch.device, views: int) -> Crop:
    crops = []
    first = 0
    for source, count in mix:
        rngs = [rng for place, rng in draws.items() if first <= place < first + count]
        first += count
        if rngs:
            drawn = zip(source(step, rngs), rngs, strict=True)
            crops += [crop.to(device).map(_random_view(rng, device, views)) for crop, rng in drawn]
    return Crop.stack(crops)


def _random_view(rng: Generator, device: torch.device, views: int = VIEWS) -> Callable[[Tensor], Tensor]:
    """One flip and turn, which also brings images to `device` as float32."""
    index = int(rng.integers(views))
    return lambda images: view(images.to(device).float(), index)
