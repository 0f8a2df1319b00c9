"""Training images, and random crops of them."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from tmbsn.errors import TmbsnError
from tmbsn.images import ValueScale, read_pixels, value_scale


@dataclass(frozen=True)
class Picture:
    """HWC pixels, kept in their stored type to save memory."""

    pixels: np.ndarray
    scale: ValueScale

    def cut(self, top: int, left: int, height: int, width: int, margin: int = 0) -> np.ndarray:
        """A float32 HWC piece in network units, with a `margin` all round that is reflected beyond the edges."""
        starts, stops = np.array([top, left]) - margin, np.array([top + height, left + width]) + margin
        piece = self.scale.to_unit(self.pixels[max(starts[0], 0) : stops[0], max(starts[1], 0) : stops[1]])
        if self.pixels.itemsize > 1:  # hot pixels and NaN would swamp the loss
            piece = np.nan_to_num(piece).clip(-0.25, 1.25)
        beyond = np.stack([-starts, stops - self.pixels.shape[:2]], 1).clip(0)
        return np.pad(piece, [*beyond, (0, 0)], mode="reflect") if beyond.any() else piece


class Pictures:
    """Images with one channel count, each at least `crop` pixels a side."""

    def __init__(self, files: Sequence[Path], crop: int) -> None:
        self.items: list[Picture] = []
        self.checksum = 0
        for file in files:
            pixels = np.ascontiguousarray(read_pixels(file))
            height, width, channels = pixels.shape
            if min(height, width) < crop:
                raise TmbsnError(f"{file}: {width}x{height} is smaller than a training crop of {crop}x{crop}")
            if self.items and channels != self.channels:
                raise TmbsnError(f"{file} has {channels} channels but {files[0]} has {self.channels}: train them apart")
            self.items.append(Picture(pixels, value_scale(pixels)))
            self.checksum = zlib.crc32(pixels.data, self.checksum)
        self._cumulative_area = np.cumsum([item.pixels.shape[0] * item.pixels.shape[1] for item in self.items])

    @property
    def channels(self) -> int:
        return self.items[0].pixels.shape[2]

    def summary(self) -> dict[str, int]:
        """What a card says of these images. It tells a resumed run whether they are still the same."""
        return {"images": len(self.items), "pixels": int(self._cumulative_area[-1]), "checksum": self.checksum}

    def square(self, side: int, rng: Generator) -> np.ndarray:
        """A random square of `side` pixels, or as many as its picture has. Larger pictures are drawn more often."""
        picture = self.items[self._cumulative_area.searchsorted(rng.integers(self._cumulative_area[-1]), "right")]
        side = min(side, *picture.pixels.shape[:2])
        top, left = (int(rng.integers(length - side + 1)) for length in picture.pixels.shape[:2])
        return picture.cut(top, left, side, side)


def to_tensor(pixels: np.ndarray) -> Tensor:
    """A ...HWC array as a ...CHW tensor on the same memory."""
    return torch.from_numpy(pixels).movedim(-1, -3)


def view(images: Tensor, index: int) -> Tensor:
    """One of the eight flips and turns of ...HW images. Odd ones are mirrored."""
    return (images.flip(-1) if index % 2 else images).rot90(index // 2, (-2, -1))


def undo_view(images: Tensor, index: int) -> Tensor:
    turned_back = images.rot90(-(index // 2), (-2, -1))
    return turned_back.flip(-1) if index % 2 else turned_back


def random_views(crops: Sequence[Tensor], rng: Generator) -> Tensor:
    """The crops stacked on a new first axis, each flipped and turned at random."""
    return torch.stack([view(crop, int(rng.integers(8))) for crop in crops])
