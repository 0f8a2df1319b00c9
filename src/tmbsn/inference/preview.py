"""Any part of an image, denoised at once and at any strength."""

import hashlib
import math
from pathlib import Path

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images import Series, read_image
from tmbsn.images.base import upright
from tmbsn.images.files import naming
from tmbsn.images.find import StrPath
from tmbsn.inference.arrays import denoise_region
from tmbsn.inference.correction import Strength
from tmbsn.inference.engine import Engine, open_engine
from tmbsn.inference.noise_setting import NoiseSetting, ProfileSource
from tmbsn.models import ModelSource, load_model


class _Remembering:
    """An engine that runs its network once for each input."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.batch_pixels = engine, engine.batch_pixels
        self.channels, self.alignment, self.radius = engine.channels, engine.alignment, engine.radius
        self.takes_profile = engine.takes_profile
        self._outputs: dict[bytes, np.ndarray] = {}

    def run(self, batch: np.ndarray, levels: np.ndarray | None = None) -> np.ndarray:
        key = hashlib.sha1(batch.tobytes() + (b"" if levels is None else levels.tobytes())).digest()
        if key not in self._outputs:
            self._outputs[key] = self.engine.run(batch, levels)
        return self._outputs[key]


class Preview:
    """The first frame of a file, decoded once. Positions and results are upright, as a viewer shows the file."""

    def __init__(self, path: StrPath) -> None:
        image = read_image(Path(path))
        self._series = Series.of_pages(image.full_pages)[0]
        self._shown = self._series.groups()[0]
        with naming(Path(path), "read"):
            metadata = image.metadata()
        self.icc = metadata.icc if self._series.rgb else b""
        self._orientation = metadata.orientation
        # For each upright pixel, its row and its column among the stored ones.
        grids = np.broadcast_arrays(*np.indices((self._series.height, self._series.width), sparse=True))
        self._rows, self._columns = (upright(grid, self._orientation) for grid in grids)
        self.height, self.width = self._rows.shape
        self._last: tuple[object, _Remembering] | None = None

    def overview(self, side: int) -> np.ndarray:
        """The whole input at no more than `side` pixels, as `for_display` gives it."""
        step = math.ceil(max(self.height, self.width) / side)
        return self.for_display(upright(self._shown.read(), self._orientation)[::step, ::step])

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
        noise: float = 1.0,
        profile: ProfileSource = None,
        device: str = "auto",
    ) -> tuple[np.ndarray, np.ndarray]:
        """A region before and after, as in the whole image's result. Changing only a strength runs no network."""
        if not (0 <= top < self.height and 0 <= left < self.width and min(height, width) > 0):
            raise TmbsnError(f"no region of {width}x{height} at ({left}, {top}) in {self.width}x{self.height} pixels")
        engine = open_engine(load_model(model), device)
        told = NoiseSetting.of(noise, profile)
        asked = engine, told, top, left, height, width
        if self._last is None or self._last[0] != asked:
            self._last = asked, _Remembering(engine)

        shown = np.s_[top : top + height, left : left + width]
        rows = _extent(self._rows[shown])
        columns = _extent(self._columns[shown])
        amounts = Strength.of(strength, luma, chroma)
        before = self._series.read(rows=rows, columns=columns)
        after = denoise_region(self._series, self._last[1], amounts, noise=told, rows=rows, columns=columns)
        return upright(before, self._orientation).copy(), upright(after, self._orientation).copy()

    def for_display(self, pixels: np.ndarray) -> np.ndarray:
        """Pixels of this image as floats, 0 for black and 1 for white: RGB, or else the first channel."""
        return np.nan_to_num(self._shown.to_unit(pixels[..., self._shown.channels]))


def _extent(positions: np.ndarray) -> slice:
    return slice(int(positions.min()), int(positions.max()) + 1)
