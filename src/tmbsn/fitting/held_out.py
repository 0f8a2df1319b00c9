"""The strip of each block that is kept out of tuning, and how a denoiser responds to it."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from tmbsn.fitting.interface import Camera, Example, as_network_input
from tmbsn.models.model import BORDER
from tmbsn.training.predictors import INSIDE_BORDER

_TUNED_SHARE = 3 / 4  # of a block's longer side
_GRID = 16  # a strip starts on JPEG's grid, as its block does
_FEWEST_STRIPS = 8
_MOST_STRIPS = 48
_PROBE_STRENGTH = 0.2  # of the noise's

# From NCHW images of an example, with a border, to NCHW estimates without the border.
Denoiser = Callable[[Tensor, Example], Tensor]
Region = tuple[slice, slice]


def split(example: Example) -> tuple[Region, Region]:
    """The rows and columns to tune on, and those of the strip. All frames of a stack hold out the same places."""
    height, width = example.block.pixels.shape[:2]
    cut = int(max(height, width) * _TUNED_SHARE) // _GRID * _GRID
    if height > width:
        return np.s_[:cut, :width], np.s_[cut:height, :width]
    return np.s_[:height, :cut], np.s_[:height, cut:width]


def bordered(pixels: np.ndarray, region: Region) -> Tensor:
    """A `region` of ...HWC pixels, as ...CHW with a border. That is reflected where the pixels end."""
    rows, columns = (slice(part.start or 0, part.stop + 2 * BORDER) for part in region)
    return F.pad(as_network_input(pixels), (BORDER,) * 4, "reflect")[..., rows, columns]


@dataclass(frozen=True)
class Strip:
    """CHW `noisy` pixels, and a `probe`, which is a draw of noise like theirs. Both have a border.

    Where the HW mask `still` is 1, the CHW `repeat` shows the same scene with other noise.
    """

    example: Example
    noisy: Tensor
    probe: Tensor
    repeat: Tensor
    still: Tensor

    @classmethod
    def of(cls, example: Example, camera: Camera, rng: Generator) -> "Strip":
        _, region = split(example)
        pixels = example.block.pixels
        noise = camera.probe(example, rng)
        noisy, probe = (bordered(each, region).clone() for each in (pixels, noise))
        return cls(example, noisy, probe, *repeat_in(example, region, camera))


def repeat_in(example: Example, region: Region, camera: Camera) -> tuple[Tensor, Tensor]:
    """A `region` of an example's repeat as CHW, and an HW mask of where it can be used."""
    pixels = example.repeat.pixels if example.repeat else example.block.pixels
    return as_network_input(pixels[region]), torch.from_numpy(camera.still(example)[region]).float()


class StripResponse(NamedTuple):
    """A denoiser's CHW `estimate` of a strip, and what it `passed` on of the probe."""

    estimate: Tensor
    passed: Tensor


Response = list[StripResponse]  # for the first so many strips


class HeldOut:
    """The `strips` of the first `examples`."""

    def __init__(self, examples: Sequence[Example], camera: Camera, seed: int) -> None:
        rng = np.random.default_rng([seed, 1])  # not the draws that the camera's noise was measured on
        self.strips = [Strip.of(example, camera, rng) for example in examples[:_MOST_STRIPS]]

    def respond(self, denoise: Denoiser, seconds: float = math.inf, count: int | None = None) -> Response:
        """For `count` strips, or for as many as it takes about so many `seconds`."""
        end = time.monotonic() + seconds
        response: Response = []
        for strip in self.strips[:count]:
            if len(response) >= _FEWEST_STRIPS and time.monotonic() > end:
                break
            with_probe = strip.noisy + _PROBE_STRENGTH * strip.probe
            estimate, probed = denoise(torch.stack([strip.noisy, with_probe]), strip.example)
            response.append(StripResponse(estimate, (probed - estimate) / _PROBE_STRENGTH))
        return response

    def noise_leakage(self, response: Response) -> float:
        """The share of the noise that a denoiser passes on."""
        shares = []
        for strip, (_, passed) in zip(self.strips, response, strict=False):
            probe = strip.probe[INSIDE_BORDER]
            shares.append((passed * probe).sum() / probe.square().sum().clamp(min=1e-12))
        return float(np.mean(shares))
