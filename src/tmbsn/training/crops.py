"""What a student learns from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from numpy.random import Generator
from torch import Tensor


@dataclass(frozen=True)
class Crop:
    """CHW `noisy` pixels, their TCHW `targets` and, for a student that takes them, the `levels` of their noise profile.

    A batch is a `Crop` too, with one more axis in front of each.
    """

    noisy: Tensor
    targets: Tensor
    levels: Tensor | None = None

    def map(self, change: Callable[[Tensor], Tensor]) -> "Crop":
        """The same cut, turn or conversion of the pixels and of their targets."""
        return replace(self, noisy=change(self.noisy), targets=change(self.targets))

    def square(self, top: int, left: int, side: int) -> "Crop":
        return self.map(lambda images: images[..., top : top + side, left : left + side])

    def inputs(self) -> list[Tensor]:
        """What a network takes of a batch."""
        noisy = self.noisy.contiguous(memory_format=torch.channels_last)
        return [noisy] if self.levels is None else [noisy, self.levels]

    def tensors(self) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in vars(self).items() if tensor is not None}

    def to(self, device: torch.device) -> "Crop":
        # Only CUDA keeps the source of a copy alive until the copy is done.
        without_waiting = device.type == "cuda"
        return Crop(**{name: each.to(device, non_blocking=without_waiting) for name, each in self.tensors().items()})

    def random_square(self, side: int, rng: Generator, grid: int = 1) -> "Crop":
        """Of `side` pixels, or as many as there are. It starts at a multiple of `grid`."""
        height, width = self.noisy.shape[-2:]
        side = min(side, height, width)
        top = int(rng.integers(height - side + 1))
        left = int(rng.integers(width - side + 1))
        return self.square(top - top % grid, left - left % grid, side)

    @staticmethod
    def stack(crops: Sequence["Crop"]) -> "Crop":
        return Crop(**{name: torch.stack([getattr(crop, name) for crop in crops]) for name in crops[0].tensors()})


# For a step, one crop for each generator.
CropSource = Callable[[int, list[Generator]], Sequence[Crop]]
# A batch's sources, each with the number of crops that it gives.
BatchMix = list[tuple[CropSource, int]]
