"""What one training step minimises, for a teacher and for a student."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from tmbsn.errors import TmbsnError
from tmbsn.nn import linear_light_loss, psnr_loss, recharged_distillation_loss, rms_loss
from tmbsn.training.pictures import Pictures
from tmbsn.training.recipe import Recipe
from tmbsn.training.views import view

# The random numbers of each crop that this worker takes, by the crop's place in the whole batch.
Draws = dict[int, Generator]
# A step's loss. It depends on nothing but its arguments, so resuming or adding workers changes no update.
Objective = Callable[[Callable[..., Tensor], int, Draws], Tensor]
# For a step, one (1 + T)CHW stack for each generator: a noisy crop followed by its targets.
Crops = Callable[[int, list[Generator]], Sequence[Tensor]]

_BLIND_SPOT_LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "l1": F.l1_loss,
    "l2": rms_loss,
    "linear-light": linear_light_loss,
}
# Zero padding disturbs a crop's rim, and denoising never keeps one, so the PSNR loss leaves it out.
_INTERIOR = (..., slice(4, -4), slice(4, -4))


def teacher_objective(pictures: Pictures, recipe: Recipe, device: torch.device) -> Objective:
    """Predict each noisy pixel from outside its blind spot."""
    if recipe.loss not in _BLIND_SPOT_LOSSES:
        raise TmbsnError(f"a teacher's loss must be one of {', '.join(_BLIND_SPOT_LOSSES)}, not {recipe.loss!r}")

    def objective(network: Callable[..., Tensor], step: int, draws: Draws) -> Tensor:
        noisy = _batch([pictures.square(recipe.crop, rng) for rng in draws.values()], draws, device)
        return _BLIND_SPOT_LOSSES[recipe.loss](network(noisy, recipe.shift), noisy)

    return objective


def student_objective(sources: Sequence[tuple[Crops, int]], recipe: Recipe, device: torch.device) -> Objective:
    """Match the targets of a batch that takes so many crops from each source."""
    if recipe.loss not in ("recharged", "psnr"):
        raise TmbsnError(f"a student's loss must be recharged or psnr, not {recipe.loss!r}")
    source_at = [source for source, count in sources for _ in range(count)]

    def objective(network: Callable[..., Tensor], step: int, draws: Draws) -> Tensor:
        crops: list[Tensor] = []
        for source, _ in sources:
            if rngs := [rng for place, rng in draws.items() if source_at[place] is source]:
                crops += source(step, rngs)
        batch = _batch(crops, draws, device).transpose(0, 1)
        noisy, targets = batch[0].contiguous(memory_format=torch.channels_last), batch[1:]
        if recipe.loss == "recharged":
            owners = np.stack([rng.integers(len(targets), size=(1, *noisy.shape[2:])) for rng in draws.values()])
            return recharged_distillation_loss(network(noisy), targets, noisy, torch.from_numpy(owners).to(device))
        return psnr_loss(network(noisy)[_INTERIOR], targets[0][_INTERIOR])

    return objective


def _batch(crops: Sequence[Tensor], draws: Draws, device: torch.device) -> Tensor:
    """The crops stacked on a new first axis, each flipped and turned at random."""
    pairs = zip(crops, draws.values(), strict=True)
    return torch.stack([view(crop.to(device).float(), int(rng.integers(8))) for crop, rng in pairs])
