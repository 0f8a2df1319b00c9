"""Keeping a tuned student's brightness and colour where the bundled one has them.

A shift of a level or two costs next to no PSNR beside the noise that is left, so nothing else would hold it.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from tmbsn.training.crops import Crop, CropSource
from tmbsn.training.objectives import Draws, Objective

DARKEST = 0.1  # a change in anything darker is held against this brightness
_SEARCHED_CROPS = 24
_SHIFTED_CROPS = 2
_STEPS_APART = 3  # it takes a pass of its own through the network
_CELLS_A_SIDE = 2
_RIM = 4  # pixels, which zero padding disturbs
_COST = 0.1 / 0.01**2  # 0.1 dB for a shift of 1%


def keeping_brightness(objective: Objective, real: CropSource, device: torch.device) -> Objective:
    """The `objective`, plus the cost of moving the coarse means of `real` crops from their targets'."""

    def total(network: Callable[..., Tensor], step: int, draws: Draws) -> Tensor:
        if step % _STEPS_APART:
            return objective(network, step, draws)
        any_crop, *others = real(step, draws[0].spawn(_SEARCHED_CROPS))
        # Where noise is clipped, the bundled model rightly shifts the mean. Such places are rare and soon forgotten.
        others.sort(key=lambda crop: -float(_shift(crop.noisy, crop.targets[0])))
        batch = Crop.stack([any_crop, *others[:_SHIFTED_CROPS]]).to(device)
        shift = _shift(network(*batch.inputs()).float(), batch.targets[:, 0])
        return objective(network, step, draws) + _STEPS_APART * _COST * shift

    return total


def _shift(found: Tensor, wanted: Tensor) -> Tensor:
    """The mean square of the relative change in the coarse means of ...CHW images."""
    inner = (each[..., _RIM:-_RIM, _RIM:-_RIM] for each in (found, wanted))
    found, wanted = (F.adaptive_avg_pool2d(each, _CELLS_A_SIDE) for each in inner)
    return ((found - wanted) / wanted.mean(-3, keepdim=True).clamp(min=DARKEST)).square().mean()
