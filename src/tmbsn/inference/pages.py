"""Denoise the pages of a decoded file in place."""

from collections.abc import Callable

import numpy as np

from tmbsn.images import Page
from tmbsn.inference.arrays import Strength, denoise_array
from tmbsn.inference.engine import Engine


def denoise_pages(
    pages: list[Page], engine: Engine, strength: Strength, advance: Callable[[int], None] = lambda samples: None
) -> None:
    for page in pages:
        rgb = page.space == "rgb" and page.pixels.shape[2] >= 3
        result = denoise_array(page.pixels, engine, strength, rgb=rgb, bits=page.bits, advance=advance)
        if page.premultiplied and page.alpha is not None:  # colour must not rise above its alpha
            for new, old, alpha in zip(result, page.pixels, page.alpha, strict=True):
                np.minimum(new, np.maximum(old, alpha[:, None]), out=new)
        page.pixels[...] = result
