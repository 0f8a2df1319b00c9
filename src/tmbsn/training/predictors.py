"""Trained networks as functions from noisy pixels to estimates of the clean ones."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from tmbsn.atomic import atomic_write
from tmbsn.images.series import Series
from tmbsn.images.transform import IDENTITY
from tmbsn.models.model import BORDER
from tmbsn.models.networks import Network, evaluating
from tmbsn.nn import Teacher
from tmbsn.nn.devices import fast_precision
from tmbsn.noise.measurement import measure_curves
from tmbsn.training.recipe import Recipe
from tmbsn.training.views import to_array, undo_view, view

INSIDE_BORDER = (..., slice(BORDER, -BORDER), slice(BORDER, -BORDER))
# A teacher looks four ways by design. A student gains from being shown the image in several.
_STUDENT_VIEWS = (0, 3, 5, 6)

# From NCHW images with a border to their TNCHW estimates, without it.
Predictor = Callable[[Tensor], Tensor]


def predictor(
    network: Network, recipe: Recipe, views: Sequence[int] = _STUDENT_VIEWS, levels: Tensor | None = None
) -> Predictor:
    """A teacher gives the recharged loss an estimate for each shift. Otherwise there is one estimate.

    A student that takes a profile is told `levels`, or else those measured in each image.
    """
    device = next(network.parameters()).device

    def profile(image: Tensor) -> Tensor:
        return measured_levels(image) if levels is None else levels.to(device)

    def estimate(noisy: Tensor) -> Tensor:
        if not isinstance(network, Teacher):
            profiles = [torch.stack([profile(image) for image in noisy])] if "profile" in network.inputs else []
            return torch.stack([_seen_in(network, noisy, profiles, index) for index in views]).mean(0, keepdim=True)
        at_shifts = network.at_shifts(noisy, recipe.target_shifts).float()
        return at_shifts if recipe.loss == "recharged" else at_shifts.mean(0, keepdim=True)

    @torch.no_grad()
    def predict(bordered: Tensor) -> Tensor:
        height, width = bordered.shape[-2:]
        padding = (0, -width % network.alignment, 0, -height % network.alignment)
        aligned = F.pad(bordered.to(device), padding, "replicate")
        with fast_precision(device, recipe.precision == "auto"), evaluating(network):
            estimates = estimate(aligned)
        return estimates[..., :height, :width][INSIDE_BORDER].to(bordered.device)

    return predict


def measured_levels(noisy: Tensor) -> Tensor:
    """The profile that denoising would measure in a CHW image."""
    series = replace(Series.of_array(to_array(noisy), alpha=False), known_transform=IDENTITY)
    return torch.from_numpy(measure_curves(series.groups()[0]).to_unit(IDENTITY)).to(noisy.device)


def _seen_in(network: Network, noisy: Tensor, profiles: list[Tensor], index: int) -> Tensor:
    seen = view(noisy, index).contiguous(memory_format=torch.channels_last)
    return undo_view(network(seen, *profiles), index)


def stored(predict: Predictor, identity: object, folder: Path | None) -> Predictor:
    """Estimates in half precision, kept in `folder` for later runs. `identity` tells this predictor from others."""

    def recall(bordered: Tensor) -> Tensor:
        if folder is None:
            return predict(bordered).half()
        key = hashlib.sha256(repr((identity, bordered.shape)).encode() + bordered.cpu().numpy().tobytes())
        path = folder / f"targets-{key.hexdigest()[:32]}.npy"
        if not path.exists():
            with atomic_write(path) as file:
                np.save(file, predict(bordered).half().cpu().numpy())
        return torch.from_numpy(np.load(path)).to(bordered.device)

    return recall
