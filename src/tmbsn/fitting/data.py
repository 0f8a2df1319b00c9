"""A fit's sample of the user's pictures: blocks, their noise, and their repeats."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from tmbsn.errors import TmbsnError
from tmbsn.fitting.interface import CHANNELS, FEWEST_BLOCKS, Example
from tmbsn.fitting.repeats import Input, Repeat, RepeatReader
from tmbsn.images.sampling import BLOCK, Block, Sources, Visit
from tmbsn.images.series import Series, read_series
from tmbsn.noise.analysis import MAX_BYTES, MAX_SAMPLES, describe, survey
from tmbsn.noise.measurement import measure_curves
from tmbsn.noise.patches import cut_patches, noise_patches
from tmbsn.noise.stains import apart_if_stains
from tmbsn.synthesis.measured import MeasuredNoise, rough_brightness
from tmbsn.training.dataset import Dataset, TrainingImage

_MEASURED_BLOCKS = 200
_CONTRAST_BLOCKS = 36
# A fit of the usual length keeps as many blocks as `analyze`. A longer one can use more, up to half a gigabyte.
_USUAL_MINUTES = 5
_SAMPLE_FACTOR_RANGE = (0.5, 3.2)
_DECODING_FACTOR = 3  # it decodes this much more to choose them from
_LIGHT_NOISE = 0.15  # of the images' contrast; it hides next to no detail


class FitSample:
    """Networks here have three channels, so any image but an RGB one gives grey `examples` for each channel."""

    bundled = "default"

    def __init__(
        self,
        sources: list[Input],
        minutes: float,
        reference: Sources | None = None,
        on_image: Callable[[str], None] = lambda name: None,
    ) -> None:
        factor = float(np.clip(minutes / _USUAL_MINUTES, *_SAMPLE_FACTOR_RANGE))
        repeats = RepeatReader(sources, reference)
        visits: WeakKeyDictionary[Block, tuple[str, list[Tensor], Repeat | None]] = WeakKeyDictionary()

        def remember(visit: Visit) -> None:
            name = "an array" if isinstance(visit.source, np.ndarray) else visit.source.name
            on_image(name)
            groups = visit.series.groups()
            levels = [torch.from_numpy(measure_curves(group).to_unit(group.transform)) for group in groups]
            found = repeats.read(visit)
            visits.update({block: (name, levels, found.get(block)) for block in visit.blocks})

        most_values = round(MAX_SAMPLES * factor)
        most_bytes = round(_DECODING_FACTOR * MAX_BYTES * factor)
        sample, profiles = survey(sources, most_values, most_bytes, remember, _StainReader())
        if len(sample.blocks) < FEWEST_BLOCKS:
            raise TmbsnError(
                f"the images are too small to fit on: they make {len(sample.blocks)} of the {FEWEST_BLOCKS} blocks of "
                f"up to {BLOCK}x{BLOCK} that are needed; one 512x512 image is enough"
            )
        self.rgb = sample.rgb
        self.is_8_bit = sample.types == {np.dtype(np.uint8)}
        self.examples = [example for block in sample.blocks for example in self._examples(block, *visits[block])]
        self._planes = len(self.examples) // len(sample.blocks)

        measured = replace(sample, blocks=sample.blocks[:_MEASURED_BLOCKS])
        self._patches = cut_patches(measured.blocks)
        self._flat = noise_patches(self._patches)
        self.analysis = describe(measured, profiles, self._flat)
        self.images_found, self.images_read = sample.found, sample.read
        self.notes = [*self.analysis.notes, *repeats.notes]
        if self._planes > 1:
            self._patches = self._patches.channels_apart()
            self._flat = noise_patches(self._patches)
        self._deviation = float(np.median(self._flat.spread))

    def viewable(self, pixels: np.ndarray) -> np.ndarray:
        return pixels

    def dataset(self, device: torch.device) -> Dataset:
        return Dataset(TrainingImage.of(example.block.pixels, device).as_rgb() for example in self.examples)

    @cached_property
    def noise(self) -> MeasuredNoise:
        """The noise of all the images together."""
        blocks = [example.block for example in self.examples]
        some = blocks[: len(blocks) // FEWEST_BLOCKS][:_CONTRAST_BLOCKS]
        contrast = np.median([rough_brightness(block.pixels).std((0, 1)).mean() for block in some])
        noise = MeasuredNoise(
            blocks[: _MEASURED_BLOCKS * self._planes],
            self._patches,
            self._flat,
            is_srgb=self.analysis.loss == "linear-light",
            hidden_detail=max(0, self._deviation - _LIGHT_NOISE * float(contrast)),
        )
        del self._patches, self._flat  # they are as large as the blocks
        return noise

    def _examples(self, block: Block, name: str, levels: list[Tensor], repeat: Repeat | None) -> list[Example]:
        if self.rgb:
            return [Example(block, name, levels[0], repeat and repeat.of_channels(slice(CHANNELS)))]
        return [
            Example(plane, name, levels[index], repeat and repeat.of_channels(slice(index, index + 1)))
            for index, plane in enumerate(block.planes())
        ]


class _StainReader:
    """Denoising takes the channels of an RGB image apart if they are stains. The first such image decides for all."""

    def __init__(self) -> None:
        self._rgb: bool | None = None

    def __call__(self, source: Input) -> list[Series]:
        return [self._as_decided(series) if series.rgb else series for series in read_series(source)]

    def _as_decided(self, series: Series) -> Series:
        if self._rgb is None:
            self._rgb = apart_if_stains(series).rgb
        return series.with_rgb(self._rgb)
