"""A fit's sample of the user's images: blocks to train on, blocks to compare models on, and their noise."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch

from tmbsn.errors import TmbsnError
from tmbsn.images.sampling import BLOCK, Block, Sources
from tmbsn.noise.analysis import MAX_BYTES, MAX_SAMPLES, describe, survey
from tmbsn.noise.patches import cut_patches, noise_patches
from tmbsn.synthesis.measured import MeasuredNoise, rough_brightness
from tmbsn.training.dataset import Dataset, TrainingImage

FEWEST_BLOCKS = 4  # one in so many is a validation block
_MOST_VALIDATION_BLOCKS = 36
_MEASURED_BLOCKS = 200
# A fit of the usual length keeps as many blocks as `analyze`. A longer one can use more, up to half a gigabyte.
_USUAL_MINUTES = 5
_SAMPLE_FACTOR_RANGE = (0.5, 3.2)
_DECODING_FACTOR = 3  # it decodes this much more to choose them from
_LIGHT_NOISE = 0.15  # of the images' contrast; it hides next to no detail


class FitSample:
    """Networks here have three channels, so any image but an RGB one counts as a grey image for each channel."""

    def __init__(self, inputs: Sources, minutes: float) -> None:
        factor = float(np.clip(minutes / _USUAL_MINUTES, *_SAMPLE_FACTOR_RANGE))
        sample, profiles = survey(inputs, round(MAX_SAMPLES * factor), round(_DECODING_FACTOR * MAX_BYTES * factor))
        if len(sample.blocks) < FEWEST_BLOCKS:
            raise TmbsnError(
                f"the images are too small to fit on: they make {len(sample.blocks)} of the {FEWEST_BLOCKS} blocks of "
                f"up to {BLOCK}x{BLOCK} that are needed; one 512x512 image is enough"
            )
        self.rgb = sample.rgb
        self.is_8_bit = sample.types == {np.dtype(np.uint8)}
        self._blocks = sample.blocks
        self._validation_count = min(len(sample.blocks) // FEWEST_BLOCKS, _MOST_VALIDATION_BLOCKS)
        self.validation = self._as_networks_see(sample.blocks[: self._validation_count])[:_MOST_VALIDATION_BLOCKS]

        measured = replace(sample, blocks=sample.blocks[:_MEASURED_BLOCKS])
        self._patches = cut_patches(measured.blocks)
        self._flat = noise_patches(self._patches)
        self.analysis = describe(measured, profiles, self._flat)
        if self._has_channels_apart:
            self._patches = self._patches.channels_apart()
            self._flat = noise_patches(self._patches)
        self.deviation = float(np.median(self._flat.spread))

    def dataset(self, device: torch.device, hold_out: bool) -> Dataset:
        """The blocks to train on: all, or with `hold_out` all but the validation blocks."""
        blocks = self._blocks[self._validation_count :] if hold_out else self._blocks
        return Dataset(TrainingImage.of(block.pixels, device).as_rgb() for block in self._as_networks_see(blocks))

    @cached_property
    def noise(self) -> MeasuredNoise:
        contrast = np.median([rough_brightness(block.pixels).std((0, 1)).mean() for block in self.validation])
        noise = MeasuredNoise(
            self._as_networks_see(self._blocks[:_MEASURED_BLOCKS]),
            self._patches,
            self._flat,
            is_srgb=self.analysis.loss == "linear-light",
            hidden_detail=max(0, self.deviation - _LIGHT_NOISE * float(contrast)),
        )
        del self._patches, self._flat  # they are as large as the blocks
        return noise

    @property
    def _has_channels_apart(self) -> bool:
        return not self.rgb and self._blocks[0].pixels.shape[2] > 1

    def _as_networks_see(self, blocks: list[Block]) -> list[Block]:
        return [plane for block in blocks for plane in block.planes()] if self._has_channels_apart else blocks
