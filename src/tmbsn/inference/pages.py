"""Denoise series, and the pages of a decoded file, in place."""

from collections import deque
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from tmbsn.images import Page, Series
from tmbsn.images.axes import checked_axes
from tmbsn.images.depth import Depth, result_type, retype
from tmbsn.images.stacks import stack_pages
from tmbsn.inference.arrays import TILE_PIXELS, Advance, SeriesDenoiser
from tmbsn.inference.concurrency import map_ahead
from tmbsn.inference.engine import Engine, open_engine, runs_in_onnx
from tmbsn.inference.measuring import Channels, Measurement, checked_channels, measure
from tmbsn.inference.merging import checked_frames
from tmbsn.inference.noise_setting import AS_MEASURED, NoiseSetting
from tmbsn.inference.strength import FULL_STRENGTH, Strength
from tmbsn.models import ModelSource, load_model
from tmbsn.models.model import BORDER
from tmbsn.resources import usable_cpus

# Larger tiles waste less on overlap. With this much for the network, a 24 MP photo stays under 700 MB.
TILE_BYTES = 380_000_000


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
    most_workers: int = 1  # how many threads may run the network at once
    channels: Channels = "auto"
    dtype: np.dtype | None = None  # of results; by default each input's own
    frames: int = 1
    axes: str | None = None  # in place of those that a file or a shape gives

    @classmethod
    def open(
        cls, source: ModelSource, strength: Strength, noise: NoiseSetting, device: str, threads: int | None
    ) -> "Denoiser":
        model = load_model(source)
        tile_pixels = max(TILE_PIXELS, TILE_BYTES // model.card.bytes_per_pixel)
        engine = open_engine(model, device, threads)
        noise.check(engine)
        most_workers = (threads or usable_cpus()) if runs_in_onnx(model, device) else 1
        return cls(engine, strength, tile_pixels, noise, model, device, threads, most_workers)

    def shared_out(self, count: int, height: int, width: int) -> tuple[int, "Denoiser"]:
        """How many of `count` pictures of this size to denoise at once, and what with. Together they fit in a tile."""
        fitting = self.tile_pixels // ((height + 2 * BORDER) * (width + 2 * BORDER))
        workers = min(self.most_workers, count, fitting)
        if workers < 2 or self.source is None:
            return 1, self
        threads = self.most_workers // workers
        engine = open_engine(load_model(self.source), self.device, threads)
        return workers, replace(self, engine=engine, threads=threads, most_workers=1)

    def with_options(self, channels: Channels, dtype: DTypeLike | None, frames: int, axes: str | None) -> "Denoiser":
        """With these as a caller gave them, checked."""
        return replace(
            self,
            channels=checked_channels(channels),
            dtype=result_type(dtype),
            frames=checked_frames(frames),
            axes=None if axes is None else checked_axes(axes),
        )

    def clean(self, pages: list[Page], advance: Advance = lambda values: None) -> None:
        """Pages whose sample type changes get new arrays."""
        for stack in stack_pages(pages):
            series = Series.of_stack(stack.snapshot())
            retype(stack.pages, Depth.of(series, self.dtype))
            self.clean_series(series, advance, Series.of_stack(stack))

    def clean_series(self, series: Series, advance: Advance = lambda values: None, out: Series | None = None) -> None:
        """Into `out`, or else in place."""
        measurements = self.measure(series)
        workers, each = self.shared_out(series.frame_count, series.height, series.width)
        denoiser = each.for_series(series, measurements, Depth.of(series, self.dtype))
        frames = series.lines.ravel().tolist()
        work = denoiser.region if workers > 1 else partial(denoiser.region, advance=advance)
        waiting: deque[tuple[int, np.ndarray]] = deque()  # a frame is not replaced while a later one may read it
        for frame, result in zip(frames, map_ahead(work, frames, workers), strict=True):
            if workers > 1:
                advance(result.size)
            waiting.append((frame, result))
            if len(waiting) == self.frames:
                (out or series).write(*waiting.popleft())
        while waiting:
            (out or series).write(*waiting.popleft())

    def measure(self, series: Series) -> list[Measurement]:
        return measure(series, self.engine, self.strength, self.noise, self.channels, self.frames)

    def for_series(self, series: Series, measurements: list[Measurement], depth: Depth) -> SeriesDenoiser:
        return SeriesDenoiser(series, measurements, self.engine, self.strength, depth, self.tile_pixels, self.frames)
