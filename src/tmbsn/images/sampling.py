"""A bounded random sample of blocks from any number of images of any size."""

import heapq
import math
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, product
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images.files import identify, naming
from tmbsn.images.find import StrPath, find_noisy_images
from tmbsn.images.formats.raw import Raw
from tmbsn.images.sensor import Sensor
from tmbsn.images.series import Series, read_series

BLOCK = 256  # the longest side of a block
SMALLEST = 64  # the shortest side of a usable frame
_JPEG_GRID = 16

Source = StrPath | np.ndarray
Sources = Source | Sequence[Source]
Reader = Callable[[Path | np.ndarray], list[Series]]


@dataclass(frozen=True, eq=False)
class Block:
    """A rectangle of one frame: float32 HWC `pixels` in network units. Blocks of one frame share a `page` number."""

    pixels: np.ndarray
    page: int

    def planes(self) -> list["Block"]:
        """A grey block for each channel, as if each were a frame of its own."""
        count = self.pixels.shape[2]
        return [Block(self.pixels[..., channel : channel + 1], self.page * count + channel) for channel in range(count)]


class Place(NamedTuple):
    """Where in its series a block is."""

    frame: int
    rows: slice
    columns: slice


class Visit(NamedTuple):
    """A series while it is open: the `number`th of its `source`, with those of its `blocks` that may be kept."""

    source: Path | np.ndarray
    number: int
    series: Series
    blocks: dict[Block, Place]


@dataclass
class Sample:
    """`blocks` come from `read` of the `found` images. `skipped` has a line for each that was of no use."""

    found: int
    read: int = 0
    blocks: list[Block] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    rgb: bool = False
    types: set[np.dtype] = field(default_factory=set)


def list_sources(sources: Sources) -> list[Path | np.ndarray]:
    """Each array, and each image file that the paths stand for."""
    listed = [sources] if isinstance(sources, str | os.PathLike | np.ndarray) else list(sources)
    arrays = [source for source in listed if isinstance(source, np.ndarray)]
    paths = [source for source in listed if not isinstance(source, np.ndarray)]
    files = find_noisy_images(paths) if paths or not arrays else []
    return [*arrays, *files]


def read_mosaic(path: Path) -> Sensor | None:
    """The sensor of a raw that is not yet demosaiced. Any other file is not decoded."""
    with naming(path, "read"):
        sensor = Raw(path).sensor if identify(path) == "raw" else None
    return sensor if sensor and sensor.colour_filter else None


def sample_blocks(
    sources: Sources,
    max_values: int,
    max_bytes: int,
    on_series: Callable[[Visit], None] = lambda visit: None,
    read: Reader = read_series,
) -> Sample:
    """Blocks that hold about `max_values` values, from images opened in a fixed random order up to `max_bytes`.

    `on_series` is shown each series that is used, while it is open.
    """
    listed = list_sources(sources)
    rng = np.random.default_rng(0)
    sample = Sample(len(listed))
    reservoir = _Reservoir(max_values, rng)
    first_name = first_kind = ""
    decoded_bytes = 0
    for index in rng.permutation(len(listed)):
        if decoded_bytes >= max_bytes:
            break
        source = listed[index]
        name = str(source) if isinstance(source, Path) else f"array {index + 1}"
        try:
            frames = _usable_frames(read(source), name)
        except TmbsnError as error:
            sample.skipped.append(str(error))
            continue
        sample.read += 1
        for series, frame in frames:
            kind = f"{series.channels}-channel{' RGB' if series.rgb else ''}"
            if not first_kind:
                first_name, first_kind = name, kind
            if kind != first_kind:
                raise TmbsnError(
                    f"{name} is {kind} but {first_name} is {first_kind}: give images with one channel count at a time"
                )
            sample.rgb = series.rgb
            sample.types.add(series.dtype)
            decoded_bytes += series.height * series.width * series.channels * series.dtype.itemsize
            reservoir.offer(series, frame)
        for number, series in enumerate(dict.fromkeys(series for series, _ in frames)):
            on_series(Visit(source, number, series, reservoir.take_places(series)))
    sample.blocks = reservoir.blocks()
    if not sample.blocks:
        raise TmbsnError(sample.skipped[0])
    return sample


class _Reservoir:
    """Every block gets a random key, and those with the highest stay: a fair sample in bounded memory."""

    def __init__(self, max_values: int, rng: np.random.Generator) -> None:
        self._max_values = max_values
        self._rng = rng
        self._heap: list[tuple[float, Block]] = []
        self._frames = 0
        self._places: dict[Series, WeakKeyDictionary[Block, Place]] = defaultdict(WeakKeyDictionary)

    def offer(self, series: Series, frame: int) -> None:
        """Offer every block of a frame. Only those that are kept are read."""
        self._frames += 1
        groups = series.groups()[:1] if series.rgb else series.groups()  # not the channels after RGB
        channels = groups[-1].channels.stop
        room = max(1, self._max_values // (BLOCK**2 * channels))
        places = list(product(_divide(series.height), _divide(series.width)))
        keys = self._rng.random(len(places))
        for index in np.argsort(-keys)[:room]:
            is_full = len(self._heap) == room
            if is_full and keys[index] < self._heap[0][0]:
                return
            pixels = np.ascontiguousarray(series.read_unit(frame, *places[index])[..., :channels])
            enter = heapq.heapreplace if is_full else heapq.heappush
            block = Block(pixels, self._frames)
            self._places[series][block] = Place(frame, *places[index])
            enter(self._heap, (float(keys[index]), block))

    def take_places(self, series: Series) -> dict[Block, Place]:
        """Those of a series' blocks that are kept so far."""
        return dict(self._places.pop(series, {}))

    def blocks(self) -> list[Block]:
        """In a random order."""
        return [block for _, block in sorted(self._heap, key=lambda entry: entry[0])]


def _usable_frames(found: list[Series], name: str) -> list[tuple[Series, int]]:
    large = [series for series in found if min(series.height, series.width) >= SMALLEST]
    if not large:
        raise TmbsnError(f"{name}: too small to show its noise; each side needs {SMALLEST} pixels")
    frames = [(series, frame) for series in large for frame in range(series.frame_count) if _varies(series, frame)]
    if not frames:
        raise TmbsnError(f"{name}: the image is constant, so it has no noise to learn from")
    return frames


def _varies(series: Series, frame: int) -> bool:
    corner = series.read(frame, slice(1), slice(1))
    for top in range(0, series.height, SMALLEST):
        strip = series.read(frame, slice(top, top + SMALLEST))
        if ((strip != corner) & np.isfinite(strip)).any():
            return True
    return False


def _divide(length: int) -> list[slice]:
    """Parts of about equal length up to `BLOCK`, which start on JPEG's grid."""
    count = math.ceil(length / BLOCK)
    starts = [part * length // count // _JPEG_GRID * _JPEG_GRID for part in range(count)]
    return [slice(*ends) for ends in pairwise([*starts, length])]
