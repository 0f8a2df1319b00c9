"""What one training step minimises, for a teacher and for a student."""

from collections.abc import Callable, Sequence
from typing import Protocol

import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from tmbsn.errors import TmbsnError
from tmbsn.models.networks import Network
from tmbsn.nn import linear_light_loss, psnr_loss, recharged_distillation_loss, rms_loss
from tmbsn.training.crops import Pictures, random_views, to_tensor
from tmbsn.training.recipe import Recipe

# The loss of a step's batch. It depends on nothing but its arguments, so a resumed run repeats an unbroken one.
Objective = Callable[[Network, int, Generator], Tensor]

_BLIND_SPOT_LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "l1": F.l1_loss,
    "l2": rms_loss,
    "linear-light": linear_light_loss,
}
# Zero padding disturbs a crop's rim, and denoising never keeps one, so the PSNR loss leaves it out.
_INTERIOR = (..., slice(4, -4), slice(4, -4))


class Crops(Protocol):
    def draw(self, step: int, rng: Generator) -> Tensor:
        """A noisy crop followed by its targets, (1 + T)CHW."""


def teacher_objective(pictures: Pictures, recipe: Recipe, device: torch.device) -> Objective:
    """Predict each noisy pixel from outside its blind spot."""
    if recipe.loss not in _BLIND_SPOT_LOSSES:
        raise TmbsnError(f"a teacher's loss must be one of {', '.join(_BLIND_SPOT_LOSSES)}, not {recipe.loss!r}")

    def objective(network: Network, step: int, rng: Generator) -> Tensor:
        noisy = random_views([to_tensor(pictures.square(recipe.crop, rng)) for _ in range(recipe.batch)], rng)
        noisy = noisy.to(device)
        return _BLIND_SPOT_LOSSES[recipe.loss](network(noisy, recipe.shift), noisy)

    return objective


def student_objective(sources: Sequence[tuple[Crops, int]], recipe: Recipe, device: torch.device) -> Objective:
    """Match the targets of a batch that takes so many crops from each source."""
    if recipe.loss not in ("recharged", "psnr"):
        raise TmbsnError(f"a student's loss must be recharged or psnr, not {recipe.loss!r}")

    def objective(network: Network, step: int, rng: Generator) -> Tensor:
        crops = [source.draw(step, rng) for source, count in sources for _ in range(count)]
        batch = random_views(crops, rng).to(device).transpose(0, 1)
        noisy, targets = batch[0].contiguous(memory_format=torch.channels_last), batch[1:]
        if recipe.loss == "recharged":
            generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
            return recharged_distillation_loss(network(noisy), targets, noisy, generator)
        return psnr_loss(network(noisy)[_INTERIOR], targets[0][_INTERIOR])

    return objective
