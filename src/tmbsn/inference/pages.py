"""Denoise the pages of a decoded file in place."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tmbsn.images import Page
from tmbsn.inference.arrays import TILE_PIXELS, denoise_array
from tmbsn.inference.correction import FULL_STRENGTH, Strength
from tmbsn.inference.engine import Engine, open_engine
from tmbsn.models import ModelSource, load_model

# Larger tiles waste less on overlap. This network works at half resolution, and needs about 130 bytes a pixel.
LARGER_TILES = {"CompactStudent": 3_300_000}


@dataclass(frozen=True)
class Denoiser:
    engine: Engine
    strength: Strength = FULL_STRENGTH
    tile_pixels: int = TILE_PIXELS

    @classmethod
    def open(cls, source: ModelSource, strength: Strength, device: str, threads: int | None) -> "Denoiser":
        model = load_model(source)
        return cls(
            open_engine(model, device, threads), strength, LARGER_TILES.get(model.card.architecture, TILE_PIXELS)
        )

    def clean(self, pages: list[Page], advance: Callable[[int], None] = lambda samples: None) -> None:
        for page in pages:
            result = denoise_array(
                page.pixels,
                self.engine,
                self.strength,
                rgb=page.is_rgb,
                bits=page.bits,
                tile_pixels=self.tile_pixels,
                advance=advance,
            )
            if page.premultiplied and page.alpha is not None:  # colour must not rise above its alpha
                for new, old, alpha in zip(result, page.pixels, page.alpha, strict=True):
                    np.minimum(new, np.maximum(old, alpha[:, None]), out=new)
            page.pixels[...] = result
