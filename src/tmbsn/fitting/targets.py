"""What a student is tuned on: measured noise over estimates of the scenes, and real crops with their repeats."""

from collections.abc import Sequence
from functools import cache

import cv2
import torch
from numpy.random import Generator
from torch import Tensor

from tmbsn.fitting.held_out import Denoiser, bordered, repeat_in, split
from tmbsn.fitting.interface import Camera, Example, as_network_input
from tmbsn.training.crops import BatchMix, Crop, CropSource
from tmbsn.training.recipe import Recipe
from tmbsn.training.views import to_array

# Estimates cost more than steps, so examples are taken in gradually and a short round never pays for them all.
_FIRST_EXAMPLES = 24
_STEPS_PER_NEW_EXAMPLE = 4
_COARSE_SIGMA = 16  # pixels


class Estimator:
    """A denoiser that remembers its estimate of the part of each example that is tuned on."""

    def __init__(self, denoise: Denoiser) -> None:
        self.denoise = denoise
        self._estimates: dict[Example, Tensor] = {}

    def estimate(self, example: Example) -> Tensor:
        if example not in self._estimates:
            region, _ = split(example)
            self._estimates[example] = self.denoise(bordered(example.block.pixels, region)[None], example).half()
        return self._estimates[example][0].float()


def tuning_mix(
    examples: Sequence[Example], camera: Camera, weighted: Sequence[tuple[Estimator, float]], recipe: Recipe
) -> BatchMix:
    """Scenes are the `weighted` sum of estimates. The recipe's `renoised` share of a batch is synthetic."""
    repeated = [example for example in examples if example.repeat]

    @cache
    def scene_of(example: Example) -> Tensor:
        return torch.stack([weight * estimator.estimate(example) for estimator, weight in weighted]).sum(0).half()

    @cache
    def with_repeat(example: Example) -> Crop:
        """Where the scene has moved, its estimate stands in. A repeat's own exposure is not to be learned."""
        region, _ = split(example)
        scene = scene_of(example).float()
        target = scene.lerp(*repeat_in(example, region, camera))
        target += _blurred(scene - target)
        return Crop(as_network_input(example.block.pixels[region]), target[None].half())

    def real(step: int, rng: Generator) -> Crop:
        example = _chosen(repeated, step, rng)
        return camera.real_crop(example, with_repeat(example), recipe.crop, rng)

    def synthetic(step: int, rng: Generator) -> Crop:
        example = _chosen(examples, step, rng)
        return camera.synthetic_crop(example, scene_of(example), recipe.crop, rng)

    synthetic_count = round(recipe.batch * recipe.renoised)
    return [
        (lambda step, rngs: [real(step, rng) for rng in rngs], recipe.batch - synthetic_count),
        (lambda step, rngs: [synthetic(step, rng) for rng in rngs], synthetic_count),
    ]


def estimated_crops(examples: Sequence[Example], camera: Camera, estimator: Estimator, side: int) -> CropSource:
    """Real crops, with the `estimator`'s results as their targets."""

    def crop(step: int, rng: Generator) -> Crop:
        example = _chosen(examples, step, rng)
        noisy = as_network_input(example.block.pixels[split(example)[0]])
        return camera.real_crop(example, Crop(noisy, estimator.estimate(example)[None]), side, rng)

    return lambda step, rngs: [crop(step, rng) for rng in rngs]


def _chosen(examples: Sequence[Example], step: int, rng: Generator) -> Example:
    return examples[int(rng.integers(min(len(examples), _FIRST_EXAMPLES + step // _STEPS_PER_NEW_EXAMPLE)))]


def _blurred(image: Tensor) -> Tensor:
    return as_network_input(cv2.GaussianBlur(to_array(image), (0, 0), _COARSE_SIGMA))
