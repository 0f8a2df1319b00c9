"""Any part of an image, denoised at once and at any strength."""

import hashlib
import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images import ChannelGroup, Series, read_image
from tmbsn.images.base import upright
from tmbsn.images.files import naming
from tmbsn.images.find import StrPath
from tmbsn.images.formats.raw import Raw
from tmbsn.images.thumbnails import reduced
from tmbsn.images.transform import IDENTITY
from tmbsn.inference.arrays import denoise_region
from tmbsn.inference.engine import Engine
from tmbsn.inference.noise_setting import NoiseSetting, ProfileSource
from tmbsn.inference.pages import Denoiser
from tmbsn.inference.raws import RawPreview, sensor_denoiser
from tmbsn.inference.recent import RecentArrays
from tmbsn.inference.strength import Strength
from tmbsn.models import ModelSource
from tmbsn.noise.measurement import measure_curves
from tmbsn.noise.profile import NoiseCurves

_REMEMBERED_BYTES = 100 << 20  # of a network's outputs: a 4K screen's worth
_OVERVIEW_AVERAGING = 3  # an overview's pixel is the mean of at most this many a side, which is quick at any size
_INKS = ("cyan", "magenta", "yellow", "black")


class _Remembering:
    """An engine that does not run its network again on an input that it had lately."""

    def __init__(self, engine: Engine, outputs: RecentArrays) -> None:
        self._engine = engine
        self._outputs = outputs

    def __getattr__(self, name: str) -> Any:
        return getattr(self._engine, name)

    def run(self, batch: np.ndarray, levels: np.ndarray | None = None) -> np.ndarray:
        digest = hashlib.sha1(np.ascontiguousarray(batch).data, usedforsecurity=False).digest()
        key: tuple[Any, ...] = self._engine, batch.shape, digest, None if levels is None else levels.tobytes()
        return self._outputs.get(key, lambda: self._engine.run(batch, levels))


@dataclass(frozen=True)
class _Channel:
    """What is shown together: RGB, one channel, or the four inks."""

    name: str
    groups: list[ChannelGroup]


class Preview:
    """A file, decoded once. Positions and results are upright, as a viewer shows the file.

    It shows one of its `page_count` pages, and one of that page's `channel_names`: the first, until `select` is called.
    """

    def __init__(self, path: StrPath) -> None:
        image = read_image(Path(path))
        with naming(Path(path), "read"):
            self._metadata = image.metadata()
        self._image = image
        self._is_cmyk = image.pages[0].space == "cmyk"
        self._raw: RawPreview | None = None
        if isinstance(image, Raw) and image.sensor and image.rendering:
            self._raw = RawPreview(image.sensor, image.rendering)
        self._all_series = [self._raw.as_series()] if self._raw else self._decoded
        self._outputs = RecentArrays(_REMEMBERED_BYTES)
        self.page_count = sum(series.frame_count for series in self._all_series)
        self.select()

    @cached_property
    def _decoded(self) -> list[Series]:
        """A raw is developed whole only for a model that cannot denoise its sensor's data."""
        return Series.of_pages(self._image.full_pages)

    def select(self, page: int = 0, channel: int = 0) -> None:
        """Show another page or channel, counted from 0. Pages may differ in their size and their channels."""
        if not 0 <= page < self.page_count:
            raise TmbsnError(f"no page {page} among {self.page_count}, counted from 0")
        frame = page
        for series in self._all_series:
            if frame < series.frame_count:
                break
            frame -= series.frame_count
        channels = _channels(series, self._is_cmyk)
        if not 0 <= channel < len(channels):
            raise TmbsnError(f"no channel {channel} among {len(channels)}, counted from 0")

        self._series = series
        self._frame = frame
        self._shown = channels[channel].groups
        self.channel_names = [each.name for each in channels]
        self.is_rgb = self._shown[0].channel_count == 3
        self.icc = self._metadata.icc if self.is_rgb else b""
        # For each upright pixel, its row and its column among the stored ones.
        grids = np.broadcast_arrays(*np.indices((series.height, series.width), sparse=True))
        self._rows, self._columns = map(self._upright, grids)
        self.height, self.width = self._rows.shape

    @property
    def position(self) -> dict[str, int]:
        """Of the page, along the T and Z axes of its stack."""
        indices = self._series.position(self._frame)
        return {axis: index for axis, index in zip(self._series.axes, indices, strict=False) if axis in "TZ"}

    def measured_noise(self) -> NoiseCurves:
        """Of what is shown, in units in which the network's white is 1."""
        group = self._raw_sample.groups()[0] if self._raw else self._shown[0]
        curves = measure_curves(group)
        return NoiseCurves.from_unit(curves.to_unit(group.transform), curves.cells, IDENTITY)

    @cached_property
    def _raw_sample(self) -> Series:
        assert self._raw is not None
        return self._raw.sample()

    def overview(self, side: int) -> np.ndarray:
        """The whole input at no more than `side` pixels, as `for_display` gives it."""
        if self._raw:
            return self.for_display(self._upright(self._raw.overview(side)))
        reduction = math.ceil(max(self.height, self.width) / side)
        every = slice(None, None, math.ceil(reduction / _OVERVIEW_AVERAGING))
        sampled = self.for_display(self._upright(self._series.read(self._frame, every, every)))
        return reduced(sampled, math.ceil(max(sampled.shape[:2]) / side))

    def original(self, top: int, left: int, height: int, width: int) -> np.ndarray:
        """A region of the input."""
        rows, columns = self._stored(top, left, height, width)
        return self._upright(self._series.read(self._frame, rows, columns)).copy()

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
        rows, columns = self._stored(top, left, height, width)
        amounts = Strength.of(strength, luma, chroma)
        denoiser = Denoiser.open(model, amounts, NoiseSetting.of(noise, profile), device, None)
        after = self._denoised(rows, columns, denoiser)
        return self.original(top, left, height, width), self._upright(after).copy()

    def _denoised(self, rows: slice, columns: slice, denoiser: Denoiser) -> np.ndarray:
        of_sensor = sensor_denoiser(self._image, denoiser) if isinstance(self._image, Raw) else None
        denoiser = of_sensor or denoiser
        denoiser = replace(denoiser, engine=_Remembering(denoiser.engine, self._outputs))
        if self._raw and of_sensor:
            return self._raw.denoised(rows, columns, denoiser)
        return denoise_region(
            self._decoded[0] if self._raw else self._series,
            denoiser.engine,
            denoiser.strength,
            noise=denoiser.noise,
            frame=self._frame,
            rows=rows,
            columns=columns,
            tile_pixels=denoiser.tile_pixels,
        )

    def for_display(self, pixels: np.ndarray) -> np.ndarray:
        """Pixels of this image as floats, 0 for black and 1 for white: RGB, or else the one channel that is shown."""
        parts = [group.to_unit(pixels[..., group.channels]) for group in self._shown]
        if len(parts) == len(_INKS):  # roughly, with no profile
            paper = 1 - np.dstack(parts)
            parts = [paper[..., :3] * paper[..., 3:]]
        return parts[0] if pixels.dtype.kind != "f" and self._series.no_data is None else np.nan_to_num(parts[0])

    def _stored(self, top: int, left: int, height: int, width: int) -> tuple[slice, slice]:
        """The stored rows and columns of an upright region."""
        if not (0 <= top < self.height and 0 <= left < self.width and min(height, width) > 0):
            raise TmbsnError(f"no region of {width}x{height} at ({left}, {top}) in {self.width}x{self.height} pixels")
        shown = np.s_[top : top + height, left : left + width]
        return _extent(self._rows[shown]), _extent(self._columns[shown])

    def _upright(self, pixels: np.ndarray) -> np.ndarray:
        return upright(pixels, self._metadata.orientation)


def _channels(series: Series, is_cmyk: bool) -> list[_Channel]:
    groups = series.groups()
    if is_cmyk and len(groups) == len(_INKS):
        return [_Channel("CMYK", groups), *(_Channel(ink, [group]) for ink, group in zip(_INKS, groups, strict=True))]
    if series.channels == 1:
        return [_Channel("grey", groups)]
    names = ["RGB" if group.channel_count == 3 else f"channel {group.channels.stop}" for group in groups]
    return [_Channel(name, [group]) for name, group in zip(names, groups, strict=True)]


def _extent(positions: np.ndarray) -> slice:
    """From one corner's position to the opposite one's."""
    first, last = sorted([int(positions[0, 0]), int(positions[-1, -1])])
    return slice(first, last + 1)
