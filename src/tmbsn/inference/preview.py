"""Any part of an image, denoised at once and at any strength."""

import hashlib
from functools import cache
from pathlib import Path

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images import ValueScale, read_image, value_scale
from tmbsn.images.base import upright
from tmbsn.images.files import naming
from tmbsn.images.find import StrPath
from tmbsn.inference.arrays import denoise_array, overlap
from tmbsn.inference.correction import Strength
from tmbsn.inference.engine import Engine, open_engine
from tmbsn.models import ModelSource, load_model


class _Remembering:
    """An engine that runs its network once for each input."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.batch_pixels = engine, engine.batch_pixels
        self.channels, self.alignment, self.radius = engine.channels, engine.alignment, engine.radius
        self._outputs: dict[bytes, np.ndarray] = {}

    def run(self, batch: np.ndarray) -> np.ndarray:
        if (key := hashlib.sha1(batch.tobytes()).digest()) not in self._outputs:
            self._outputs[key] = self.engine.run(batch)
        return self._outputs[key]


class Preview:
    """The first page of a file, decoded once. Positions and results are upright, as a viewer shows the file."""

    def __init__(self, path: StrPath) -> None:
        image = read_image(Path(path))
        self._page = page = image.full_pages[0]
        with naming(Path(path), "read"):
            metadata = image.metadata()
        self.icc, self._orientation = metadata.icc if page.is_rgb else b"", metadata.orientation
        self.height, self.width = upright(page.pixels, self._orientation).shape[:2]
        self._scale = cache(lambda start, stop: value_scale(page.pixels[..., start:stop], page.bits))
        self._last: tuple[object, _Remembering] | None = None

    def overview(self, side: int) -> np.ndarray:
        """The whole input at no more than `side` pixels, as `for_display` gives it."""
        step = -(-max(self.height, self.width) // side)
        return self.for_display(upright(self._page.pixels, self._orientation)[::step, ::step])

    def region(
        self,
        top: int,
        left: int,
        height: int,
        width: int,
        model: ModelSource = "default",
        strength: float = 1.0,
        *,
        luma: float | None = None,
        chroma: float | None = None,
        device: str = "auto",
    ) -> tuple[np.ndarray, np.ndarray]:
        """A region before and after, as in the whole image's result. Changing only a strength runs no network."""
        if not (0 <= top < self.height and 0 <= left < self.width and min(height, width) > 0):
            raise TmbsnError(f"no region of {width}x{height} at ({left}, {top}) in {self.width}x{self.height} pixels")
        engine = open_engine(load_model(model), device)
        if self._last is None or self._last[0] != (engine, top, left, height, width):
            self._last = (engine, top, left, height, width), _Remembering(engine)

        # Find each pixel of the region among the stored ones, and take enough around them, on the whole image's grid.
        page, margin = self._page, overlap(engine)
        grids = np.broadcast_arrays(*np.indices(page.pixels.shape[:2], sparse=True))
        rows, columns = (upright(grid, self._orientation)[top : top + height, left : left + width] for grid in grids)
        first_row, first_column = (
            max(0, at.min() - margin) // engine.alignment * engine.alignment for at in (rows, columns)
        )
        before = page.pixels[first_row : rows.max() + 1 + margin, first_column : columns.max() + 1 + margin]
        amounts = Strength.of(strength, luma, chroma)
        after = denoise_array(before, self._last[1], amounts, rgb=page.is_rgb, bits=page.bits, scale_of=self._scale_of)
        inside = rows - first_row, columns - first_column
        return before[inside], after[inside]

    def for_display(self, pixels: np.ndarray) -> np.ndarray:
        """Pixels of this image as floats, 0 for black and 1 for white: RGB, or else the first channel."""
        shown = slice(0, 3 if self._page.is_rgb else 1)
        return np.nan_to_num(self._scale_of(shown).to_unit(pixels[..., shown]))

    def _scale_of(self, channels: slice) -> ValueScale:
        return self._scale(channels.start, channels.stop)
