"""Denoise series, and the pages of a decoded file, in place."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from tmbsn.images import Page, Series
from tmbsn.images.depth import Depth, result_type, retype
from tmbsn.images.series import ALL
from tmbsn.images.stacks import stack_pages
from tmbsn.inference.arrays import TILE_PIXELS, Advance, denoise_region
from tmbsn.inference.channels import Channels, checked_channels
from tmbsn.inference.correction import FULL_STRENGTH, Strength
from tmbsn.inference.engine import Engine, open_engine
from tmbsn.inference.noise_setting import AS_MEASURED, NoiseSetting
from tmbsn.models import ModelSource, load_model

# Larger tiles waste less on overlap. With this much for the network, a 24 MP photo stays under 1 GB.
TILE_BYTES = 430_000_000


@dataclass(frozen=True)
class Denoiser:
    """An engine and the settings to run it with."""

    engine: Engine
    strength: Strength = FULL_STRENGTH
    tile_pixels: int = TILE_PIXELS
    noise: NoiseSetting = AS_MEASURED
    # What `engine` was opened from, for a file that needs another model, as a raw does.
    source: ModelSource | None = None
    device: str = "auto"
    threads: int | None = None
    channels: Channels = "auto"
    dtype: np.dtype | None = None  # of results; by default each input's own

    @classmethod
    def open(
        cls, source: ModelSource, strength: Strength, noise: NoiseSetting, device: str, threads: int | None
    ) -> "Denoiser":
        model = load_model(source)
        tile_pixels = max(TILE_PIXELS, TILE_BYTES // model.card.bytes_per_pixel)
        engine = open_engine(model, device, threads)
        noise.check(engine)
        return cls(engine, strength, tile_pixels, noise, model, device, threads)

    def with_options(self, channels: Channels, dtype: DTypeLike | None) -> "Denoiser":
        """With these as a caller gave them, checked."""
        return replace(self, channels=checked_channels(channels), dtype=result_type(dtype))

    def clean(self, pages: list[Page], advance: Advance = lambda values: None) -> None:
        """Pages whose sample type changes get new arrays."""
        for stack in stack_pages(pages):
            series = Series.of_stack(stack.snapshot())
            retype(stack.pages, Depth.of(series, self.dtype))
            self.clean_series(series, advance, Series.of_stack(stack))

    def clean_series(self, series: Series, advance: Advance = lambda values: None, out: Series | None = None) -> None:
        """Into `out`, or else in place."""
        # Each channel group is measured for the first frame, and so before any frame has changed.
        for frame in range(series.frame_count):
            (out or series).write(frame, self.region(series, frame, advance=advance))

    def region(
        self,
        series: Series,
        frame: int,
        rows: slice = ALL,
        columns: slice = ALL,
        advance: Advance = lambda values: None,
    ) -> np.ndarray:
        """`denoise_region` with these settings."""
        return denoise_region(
            series,
            self.engine,
            self.strength,
            noise=self.noise,
            channels=self.channels,
            dtype=self.dtype,
            frame=frame,
            rows=rows,
            columns=columns,
            tile_pixels=self.tile_pixels,
            advance=advance,
        )
