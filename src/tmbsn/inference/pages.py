"""Denoise series, and the pages of a decoded file, in place."""

from dataclasses import dataclass

from tmbsn.images import Page, Series
from tmbsn.inference.arrays import TILE_PIXELS, Advance, denoise_region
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

    @classmethod
    def open(
        cls, source: ModelSource, strength: Strength, noise: NoiseSetting, device: str, threads: int | None
    ) -> "Denoiser":
        model = load_model(source)
        tile_pixels = max(TILE_PIXELS, TILE_BYTES // model.card.bytes_per_pixel)
        engine = open_engine(model, device, threads)
        noise.check(engine)
        return cls(engine, strength, tile_pixels, noise, model, device, threads)

    def clean(self, pages: list[Page], advance: Advance = lambda values: None) -> None:
        for series in Series.of_pages(pages):
            self.clean_series(series, advance)

    def clean_series(self, series: Series, advance: Advance = lambda values: None) -> None:
        # Each channel group is measured for the first frame, and so before any frame has changed.
        for frame in range(series.frame_count):
            result = denoise_region(
                series,
                self.engine,
                self.strength,
                noise=self.noise,
                frame=frame,
                tile_pixels=self.tile_pixels,
                advance=advance,
            )
            series.write(frame, result)
