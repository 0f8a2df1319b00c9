"""Training images in bounded memory, and squares cut from them."""

import hashlib
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from tmbsn.atomic import atomic_write
from tmbsn.errors import TmbsnError
from tmbsn.evaluation import dnd
from tmbsn.images import read_pixels, value_scale

HOST_BYTES = 1 << 30
_CHECKED_ROWS = 64


@dataclass(frozen=True)
class Picture:
    """HWC pixels, as uint8 or in network units: a tensor, or a `.npy` file that is read a piece at a time."""

    store: Tensor | Path
    shape: tuple[int, ...]
    checksum: int

    @classmethod
    def of(cls, pixels: np.ndarray, place: torch.device | Path) -> "Picture":
        """`place` is the device to hold the pixels on, or the file that already holds them."""
        checksum = zlib.crc32(pixels[:: max(1, len(pixels) // _CHECKED_ROWS)].tobytes())
        return cls(place if isinstance(place, Path) else torch.from_numpy(pixels).to(place), pixels.shape, checksum)

    def cut(self, top: int, left: int, height: int, width: int, margin: int = 0) -> Tensor:
        """A float32 CHW piece in network units, with a `margin` all round that is reflected beyond the edges."""
        index: tuple[slice | np.ndarray, ...] = np.s_[top : top + height, left : left + width]
        if margin:
            rows, columns = (np.pad(np.arange(length), margin, mode="reflect") for length in self.shape[:2])
            index = np.ix_(rows[top : top + height + 2 * margin], columns[left : left + width + 2 * margin])
        piece = torch.tensor(np.load(self.store, "r")[index]) if isinstance(self.store, Path) else self.store[index]
        return (piece / 255 if piece.dtype == torch.uint8 else piece).movedim(-1, 0)


class Pictures:
    """Images with one channel count."""

    def __init__(self, items: Iterable[Picture]) -> None:
        self.items = list(items)
        self.channels = self.items[0].shape[2]
        self.checksum = zlib.crc32(np.array([item.checksum for item in self.items], "<u4").tobytes())
        self._cumulative_area = np.cumsum([item.shape[0] * item.shape[1] for item in self.items])

    def summary(self) -> dict[str, int]:
        """What a card says of these images."""
        return {"images": len(self.items), "pixels": int(self._cumulative_area[-1]), "checksum": self.checksum}

    def square(self, side: int, rng: Generator) -> Tensor:
        """A random square of `side` pixels, or as many as its picture has. Larger pictures are drawn more often."""
        picture = self.items[self._cumulative_area.searchsorted(rng.integers(self._cumulative_area[-1]), "right")]
        side = min(side, *picture.shape[:2])
        top, left = (int(rng.integers(length - side + 1)) for length in picture.shape[:2])
        return picture.cut(top, left, side, side)


def read_pictures(files: list[Path], crop: int, device: torch.device, cache: Path) -> Iterator[Picture]:
    """Decode each file once. What does not fit on `device` goes to the folder `cache`, where a later run finds it."""
    room = torch.cuda.mem_get_info(device)[0] // 2 if device.type == "cuda" else HOST_BYTES
    channels = None
    for file in files:
        cached = cache / f"image-{_version(file)}.npy"
        pixels = np.load(cached, "r") if cached.exists() else _decode(file)
        height, width, count = pixels.shape
        if min(height, width) < crop:
            raise TmbsnError(f"{file}: {width}x{height} is smaller than a training crop of {crop}x{crop}")
        if count != (channels := channels or count):
            raise TmbsnError(f"{file} has {count} channels but {files[0]} has {channels}: train them apart")
        room -= pixels.nbytes
        if room < 0 and not cached.exists():
            with atomic_write(cached) as stream:
                np.save(stream, pixels)
        yield Picture.of(pixels, cached) if room < 0 else Picture.of(np.array(pixels), device)


def _decode(file: Path) -> np.ndarray:
    pixels = np.ascontiguousarray(dnd.read_image(file) if file.suffix == ".mat" else read_pixels(file))
    return pixels if pixels.dtype == np.uint8 else value_scale(pixels).to_bounded_unit(pixels)


def _version(file: Path) -> str:
    status = file.stat()
    return hashlib.sha256(repr((file.resolve(), status.st_size, status.st_mtime_ns)).encode()).hexdigest()[:32]
