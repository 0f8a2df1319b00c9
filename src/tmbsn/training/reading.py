"""From files and arrays to a data set, in bounded memory."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from tmbsn.atomic import atomic_write
from tmbsn.errors import TmbsnError
from tmbsn.evaluation import dnd
from tmbsn.images.find import existing_paths, find_images, find_noisy_images
from tmbsn.images.sampling import Source
from tmbsn.images.series import Series, read_series
from tmbsn.images.transform import IDENTITY, nominal_transform
from tmbsn.noise import analyze
from tmbsn.training.dataset import Dataset, TrainingImage

HOST_BYTES = 1 << 30
_ANALYZED_DND_IMAGES = 3  # each is over 100 MB

Inputs = Source | Iterable[Source]


def listed(inputs: Inputs) -> list[Source]:
    """One path or array, or many, as a list."""
    return [inputs] if isinstance(inputs, str | os.PathLike | np.ndarray) else list(inputs)


def noisy_sources(inputs: Sequence[Source]) -> list[Path | np.ndarray]:
    """Each array, and each noisy image that the paths stand for, those of a DND or SIDD download included."""

    def find(paths: list[Path]) -> list[Path]:
        return list(dict.fromkeys(file for path in paths for file in dnd.image_files(path) or find_noisy_images(path)))

    return _sources(inputs, find)


def clean_sources(inputs: Sequence[Source]) -> list[Path | np.ndarray]:
    return _sources(inputs, find_images)


def _sources(inputs: Sequence[Source], find: Callable[[list[Path]], list[Path]]) -> list[Path | np.ndarray]:
    arrays = [each for each in inputs if isinstance(each, np.ndarray)]
    paths = [each for each in inputs if not isinstance(each, np.ndarray)]
    if arrays and not paths:
        return [*arrays]
    return [*arrays, *find(existing_paths(paths))]


def source_name(source: Path | np.ndarray, index: int) -> str:
    return str(source) if isinstance(source, Path) else f"array {index + 1}"


def origins(inputs: Sequence[Source]) -> list[str]:
    """Where the images are from. Cards get shared, so they name a folder and its parent but not the whole path."""
    names = set()
    for each in inputs:
        if isinstance(each, np.ndarray):
            names.add("arrays")
        else:
            path = Path(each).resolve()
            folder = path if path.is_dir() else path.parent
            names.add(f"{folder.parent.name}/{folder.name}")
    return sorted(names)


def recommended_loss(sources: Sequence[Path | np.ndarray], dataset: Dataset) -> str:
    """A teacher's loss, as `tmbsn analyze` recommends it for these images."""
    if dataset.channels != 3:
        return "l2"
    dnd_files = [source for source in sources if isinstance(source, Path) and _is_dnd(source)]
    others = [source for source in sources if not _is_dnd(source)]
    try:
        return analyze([*others, *map(dnd.read_image, dnd_files[:_ANALYZED_DND_IMAGES])]).loss
    except TmbsnError:  # too small or too flat to measure; 8-bit RGB is nearly always sRGB
        return "linear-light" if dataset.is_8_bit else "l2"


def read_dataset(sources: Sequence[Path | np.ndarray], crop: int, device: torch.device, cache: Path) -> Dataset:
    """Every frame of every source. What does not fit on `device` goes to the folder `cache`, for later runs too."""
    reader = _Reader(device, cache)
    images: list[TrainingImage] = []
    for index, source in enumerate(sources):
        name = source_name(source, index)
        own = reader.read(source)
        if not own:
            raise TmbsnError(f"{name} has no pixels")
        # A file may hold a small label or overview beside its images.
        large = [image for image in own if min(image.height, image.width) >= crop]
        if not large:
            raise TmbsnError(f"{name}: {own[0].width}x{own[0].height} is smaller than a training crop of {crop}x{crop}")
        images += large
        for image in large:
            if image.channels != images[0].channels:
                raise TmbsnError(
                    f"{name} has {image.channels} channels but {source_name(sources[0], 0)} has {images[0].channels}: "
                    "train them apart"
                )
    return Dataset(images)


def clear_cache(folder: Path) -> None:
    """Remove what `read_dataset` wrote there, and the folder if that was all."""
    with suppress(OSError):
        for file in [*folder.glob("image-*.count"), *folder.glob("image-*.npy")]:
            file.unlink()
        folder.rmdir()


class _Reader:
    """Keeps sources on a device while it has room, and the others in the cache, a file for each image."""

    def __init__(self, device: torch.device, cache: Path) -> None:
        self._device = device
        self._cache = cache
        self._room = torch.cuda.mem_get_info(device)[0] // 2 if device.type == "cuda" else HOST_BYTES

    def read(self, source: Path | np.ndarray) -> list[TrainingImage]:
        if isinstance(source, Path) and self._count_file(_version(source)).exists():
            return self._from_cache(_version(source))
        all_series = _open(source)
        images = (image for series in all_series for image in _images(series))
        if self._take_room(sum(map(_held_bytes, all_series))):
            return [TrainingImage.of(np.array(pixels, order="C"), self._device) for pixels in images]
        version = _version(source)
        self._to_cache(version, images)
        return self._from_cache(version)

    def _take_room(self, size: int) -> bool:
        fits = size <= self._room
        if fits:
            self._room -= size
        return fits

    def _to_cache(self, version: str, images: Iterator[np.ndarray]) -> None:
        count = 0
        for pixels in images:
            with atomic_write(self._image_file(version, count)) as file:
                np.save(file, np.ascontiguousarray(pixels))
            count += 1
        with atomic_write(self._count_file(version)) as file:  # last, so that it vouches for the rest
            file.write(str(count).encode())

    def _from_cache(self, version: str) -> list[TrainingImage]:
        images = []
        for index in range(int(self._count_file(version).read_text())):
            file = self._image_file(version, index)
            pixels = np.load(file, "r")
            fits = self._take_room(pixels.nbytes)
            images.append(TrainingImage.of(np.array(pixels), self._device) if fits else TrainingImage.of(pixels, file))
        return images

    def _image_file(self, version: str, index: int) -> Path:
        return self._cache / f"image-{version}-{index}.npy"

    def _count_file(self, version: str) -> Path:
        return self._cache / f"image-{version}.count"


def _is_dnd(source: Path | np.ndarray) -> bool:
    return isinstance(source, Path) and source.suffix == ".mat"


def _open(source: Path | np.ndarray) -> list[Series]:
    if isinstance(source, Path) and _is_dnd(source):
        return [replace(Series.of_array(dnd.read_image(source)), known_transform=IDENTITY)]
    return read_series(source)


def _images(series: Series) -> Iterator[np.ndarray]:
    """HWC pixels, as uint8 or in network units. Channels that a file keeps on pages of their own stay apart."""
    channels = series.interleaved_channels
    if not series.frame_count * series.height * series.width * channels:
        return
    groups = series.groups(channels)
    if len(groups) == 1:  # all channels share a transform, as when a network with so many denoises them
        series = replace(series, known_transform=groups[0].transform)
    for frame in range(series.frame_count):
        pixels = series.read(frame) if _is_8_bit(series) else series.read_unit(frame)
        yield from np.split(pixels, series.channels // channels, axis=2)


def _is_8_bit(series: Series) -> bool:
    """Whether the stored values are 255ths of network units, so that they can be held as they are."""
    is_plain = series.dtype == np.uint8 and series.bits in (None, 8) and series.no_data is None
    return is_plain and all(group.transform == nominal_transform(series.dtype) for group in series.groups())


def _held_bytes(series: Series) -> int:
    sample_bytes = 1 if _is_8_bit(series) else 4
    return series.frame_count * series.height * series.width * series.channels * sample_bytes


def _version(source: Path | np.ndarray) -> str:
    """A name that changes whenever the source does."""
    if isinstance(source, Path):
        status = source.stat()
        digest = hashlib.sha256(repr((source.resolve(), status.st_size, status.st_mtime_ns)).encode())
    else:
        digest = hashlib.sha256(repr((source.shape, source.dtype)).encode())
        for part in source:  # not all at once, since the array may be larger than memory
            digest.update(part.tobytes())
    return digest.hexdigest()[:32]
