"""A bounded random sample of blocks from any number of images of any size."""

import heapq
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, product
from pathlib import Path

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images.base import Page
from tmbsn.images.files import read_image
from tmbsn.images.find import StrPath, find_noisy_images
from tmbsn.images.scale import channel_groups, value_scale

BLOCK = 256
SMALLEST = 64

Source = StrPath | np.ndarray
Sources = Source | Sequence[Source]


@dataclass(frozen=True, eq=False)
class Block:
    """Float32 HWC `pixels` in network units. `pixels * span + offset` is in the image's own, channel by channel.

    Blocks of one image, or of one page of a stack, share a `page` number.
    """

    pixels: np.ndarray
    offset: np.ndarray
    span: np.ndarray
    page: int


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
    return [*arrays, *(find_noisy_images(paths) if paths or not arrays else [])]


def sample_blocks(sources: Sources, max_samples: int, max_bytes: int) -> Sample:
    """Blocks that hold about `max_samples` values, from images opened in a fixed random order up to `max_bytes`."""
    listed = list_sources(sources)
    rng, sample = np.random.default_rng(0), Sample(len(listed))
    # Every block draws a lot, and those with the highest stay: a fair sample that never holds more than its share.
    kept: list[tuple[float, Block]] = []
    first: tuple[str, int, bool] | None = None
    decoded = pages = 0
    for index in rng.permutation(len(listed)):
        if decoded >= max_bytes:
            break
        source = listed[index]
        name = str(source) if isinstance(source, Path) else f"array {index + 1}"
        try:
            usable = _usable_pages(source, name)
        except TmbsnError as error:
            sample.skipped.append(str(error))
            continue
        sample.read += 1
        for page in usable:
            channels, sample.rgb = page.pixels.shape[2], page.is_rgb
            first = first or (name, channels, sample.rgb)
            if (channels, sample.rgb) != first[1:]:
                raise TmbsnError(
                    f"{name} is {_kind(channels, sample.rgb)} but {first[0]} is {_kind(*first[1:])}: "
                    "give images with one channel count at a time"
                )
            sample.types.add(page.pixels.dtype)
            decoded, pages = decoded + page.pixels.nbytes, pages + 1
            _enter(kept, page, pages, max(1, max_samples // (BLOCK**2 * (3 if sample.rgb else channels))), rng)
    if not kept:
        raise TmbsnError(sample.skipped[0])
    sample.blocks = [block for _, block in sorted(kept, key=lambda entry: entry[0])]
    return sample


def _kind(channels: int, rgb: bool) -> str:
    return f"{channels}-channel{' RGB' * rgb}"


def _usable_pages(source: Path | np.ndarray, name: str) -> list[Page]:
    pages = read_image(source).full_pages if isinstance(source, Path) else Page.all_of(source)
    if not (large := [page for page in pages if min(page.pixels.shape[:2]) >= SMALLEST]):
        raise TmbsnError(f"{name}: too small to show its noise; each side needs {SMALLEST} pixels")
    if not (varied := [page for page in large if any(_varies(page))]):
        raise TmbsnError(f"{name}: the image is constant, so it has no noise to learn from")
    return varied


def _varies(page: Page) -> Iterator[bool]:
    for row in page.pixels:
        yield bool(((row != page.pixels[0, 0]) & np.isfinite(row)).any())


def _enter(kept: list[tuple[float, Block]], page: Page, number: int, room: int, rng: np.random.Generator) -> None:
    rgb = page.is_rgb
    pixels = page.pixels[..., :3] if rgb else page.pixels
    places = list(product(*(_divide(length) for length in pixels.shape[:2])))
    lots = rng.random(len(places))
    scales = None
    for index in np.argsort(-lots)[:room]:
        if len(kept) == room and lots[index] < kept[0][0]:
            return
        groups = channel_groups(pixels.shape[2], rgb)
        scales = scales or [value_scale(pixels[..., group], page.bits) for group in groups]
        piece = pixels[places[index]]
        unit = np.dstack([scale.to_bounded_unit(piece[..., at]) for scale, at in zip(scales, groups, strict=True)])
        offset, span = np.repeat([(scale.offset, scale.span) for scale in scales], 3 if rgb else 1, axis=0).T
        block = Block(unit, offset, span, number)
        (heapq.heappush if len(kept) < room else heapq.heapreplace)(kept, (float(lots[index]), block))


def _divide(length: int) -> list[slice]:
    """Parts of about equal length up to `BLOCK`, which start on JPEG's grid."""
    count = -(-length // BLOCK)
    return [slice(*ends) for ends in pairwise([*(part * length // count // 16 * 16 for part in range(count)), length])]
