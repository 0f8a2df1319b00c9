"""The images that a stage trains on, and squares cut from them."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

_CHECKED_ROWS = 64  # enough to tell images apart without reading a cached one whole


@dataclass(frozen=True)
class TrainingImage:
    """HWC pixels, as uint8 or in network units: a tensor, or a `.npy` file that is read a piece at a time."""

    store: Tensor | Path
    height: int
    width: int
    channels: int
    is_8_bit: bool
    checksum: int

    @classmethod
    def of(cls, pixels: np.ndarray, place: torch.device | Path) -> "TrainingImage":
        """`place` is the device to hold the pixels on, or the file that already holds them."""
        height, width, channels = pixels.shape
        checked = pixels[:: max(1, height // _CHECKED_ROWS)]
        store = place if isinstance(place, Path) else torch.from_numpy(pixels).to(place)
        return cls(store, height, width, channels, pixels.dtype == np.uint8, zlib.crc32(checked.tobytes()))

    def as_rgb(self) -> "TrainingImage":
        """A grey image in memory as three equal channels. An RGB one stays as it is."""
        assert isinstance(self.store, Tensor)
        return replace(self, store=self.store.expand(-1, -1, 3), channels=3)

    def cut(self, top: int, left: int, height: int, width: int, margin: int = 0) -> Tensor:
        """A float32 CHW piece in network units, with a `margin` all round that is reflected beyond the edges."""
        index: tuple[slice | np.ndarray, ...] = np.s_[top : top + height, left : left + width]
        if margin:
            rows = np.pad(np.arange(self.height), margin, mode="reflect")
            columns = np.pad(np.arange(self.width), margin, mode="reflect")
            index = np.ix_(rows[top : top + height + 2 * margin], columns[left : left + width + 2 * margin])
        piece = torch.tensor(np.load(self.store, "r")[index]) if isinstance(self.store, Path) else self.store[index]
        if self.is_8_bit:
            piece = piece / 255
        return piece.movedim(-1, 0)

    def whole(self, margin: int = 0) -> Tensor:
        return self.cut(0, 0, self.height, self.width, margin)


class Dataset:
    """Images with one channel count: whole ones for `train`, sampled blocks for `fit`."""

    def __init__(self, images: Iterable[TrainingImage]) -> None:
        self.images = list(images)
        self.channels = self.images[0].channels
        self.is_8_bit = all(image.is_8_bit for image in self.images)
        self.checksum = zlib.crc32(np.array([image.checksum for image in self.images], "<u4").tobytes())
        self.smallest_side = min(min(image.height, image.width) for image in self.images)
        self._cumulative_area = np.cumsum([image.height * image.width for image in self.images])

    def summary(self) -> dict[str, int]:
        """What a card says of these images."""
        return {"images": len(self.images), "pixels": int(self._cumulative_area[-1]), "checksum": self.checksum}

    def square(self, side: int, rng: Generator) -> Tensor:
        """A random square of `side` pixels, or as many as its image has. Larger images are drawn more often."""
        pixel = rng.integers(self._cumulative_area[-1])
        image = self.images[self._cumulative_area.searchsorted(pixel, "right")]
        side = min(side, image.height, image.width)
        top = int(rng.integers(image.height - side + 1))
        left = int(rng.integers(image.width - side + 1))
        return image.cut(top, left, side, side)
