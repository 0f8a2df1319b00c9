"""Networks as denoisers of a fit's examples."""

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor

from tmbsn.fitting.held_out import Denoiser
from tmbsn.fitting.interface import Example
from tmbsn.inference.flux import restored_flux
from tmbsn.models import Model
from tmbsn.models.networks import Network, on_device, to_network
from tmbsn.noise.bands import raised_to
from tmbsn.training.predictors import INSIDE_BORDER, predictor
from tmbsn.training.recipe import NAMED_RECIPES, Recipe


def denoiser(network: Network, recipe: Recipe, floor: np.ndarray | None = None) -> Denoiser:
    """The network as it is now, however it is trained later. It is told the image's noise, or else the `floor`."""
    frozen = deepcopy(network)

    def denoise(bordered: Tensor, example: Example) -> Tensor:
        levels = torch.from_numpy(raised_to(floor, example.levels.numpy()))
        (estimates,) = predictor(frozen, recipe, [0], levels)(bordered).float()
        if example.block.pixels.shape[2] > 1:
            return estimates
        grey = restored_flux(estimates.mean(1).numpy(), bordered[:, 0][INSIDE_BORDER].numpy(), None)
        return torch.from_numpy(grey)[:, None].expand_as(estimates)

    return denoise


def model_denoiser(model: Model, device: torch.device) -> Denoiser:
    """As users run it."""
    card = model.card
    recipe = NAMED_RECIPES["cpu"][card.role]
    recipe = recipe.updated(target_shifts=card.shifts or recipe.target_shifts)
    return denoiser(on_device(to_network(model), device), recipe, card.floor_levels)
