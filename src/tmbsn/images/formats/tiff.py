"""TIFF: a copy of the old file in which only the strips or tiles, and the tags that describe them, are replaced.

Every other byte keeps its offset, so maker notes, stack descriptions and private tags survive without being understood.
"""

import math
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE

from tmbsn.errors import TmbsnError
from tmbsn.images.base import TRUNCATED, ImageFile, Metadata, Page, check_size, check_total
from tmbsn.images.compare import require
from tmbsn.images.formats import exif, tiff_stacks
from tmbsn.images.formats.ifd import BYTE, LONG, SHORT, UNDEFINED, Directories
from tmbsn.images.formats.tiff_directory import SPACES, TAG, Directory
from tmbsn.images.formats.tiff_segments import FreeSpace, Layout, overlapping, require_samples, slots_of, stored_dtype

STRIP_BYTES = 1 << 18
FREE_TILE_BYTES = 64 << 20  # tiles of 4096x4096 with four channels
MAX_PADDING = 256  # a stack of 32x32 pictures in tiles of 512x512
MAX_SLACK = 1.1  # planes: more than the padding that follows a lone one


class Tiff(ImageFile):
    spaces = ("grey", "rgb", "cmyk")
    holds = ("alpha", "icc", "exif", "xmp", "iptc", "dpi")
    depths = (8, 16)

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with path.open("rb") as file:
            _check_chain(Directories(file))
            structure = list(Directories(file).extents())
        with _open(path) as tiff:
            pages = _all_pages(tiff)
            for page in pages:
                check_size(page.imagelength, page.imagewidth)
                _check_readable(page)
            _check_tiles(pages)
            starts = [(page.dataoffsets[0], 0) for page in pages]
            space = FreeSpace(structure + starts, tiff.filehandle.size)
            counts = [_count_planes(tiff, page, space) for page in pages]
            check_total(sum(count * page.nbytes for count, page in zip(counts, pages, strict=True)))
            self._structure = structure

            is_scientific = tiff.is_imagej or tiff.pages.first.is_ome
            self._is_described = is_scientific or tiff.is_geotiff
            self._directories = []
            sources = []
            for page, count in zip(pages, counts, strict=True):
                samples = _read_samples(page, count)
                self._directories.append(Directory(page, samples, is_scientific))
                sources += [page] * samples.shape[1]
            self.pages = self._placed_pages(tiff_stacks.places(tiff, sources))

    def _placed_pages(self, places: list[tiff_stacks.Place | None]) -> list[Page]:
        planes = [plane for directory in self._directories for plane in directory.pages()]
        numbers: dict[tuple[int, int], int] = {}
        for plane, place in zip(planes, places, strict=True):
            if place is not None:
                for part, page in enumerate(plane):
                    page.series = numbers.setdefault((place.series, part), len(numbers))
                    page.position = dict(place.position)
        return [page for plane in planes for page in plane]

    def metadata(self) -> Metadata:
        with self.path.open("rb") as file:
            metadata = exif.tiff_metadata(file)
        metadata.native = ["scientific or geographic tags"] if self._is_described else []
        return metadata

    def save(self, file: BinaryIO) -> None:
        with self.path.open("rb") as source:
            shutil.copyfileobj(source, file)
        slots = [slot for directory in self._directories for slot in directory.slots]
        contested = overlapping(slots + self._structure)
        target = Directories(file)
        for directory in self._directories:
            if directory.samples.dtype != bool:  # bilevel pages are never changed
                directory.write(target, contested)

    def verify_saved(self, path: Path) -> None:
        with _open(path) as tiff:
            pages = _all_pages(tiff)
            require(len(pages) == len(self._directories), "number of pages")
            for page, directory in zip(pages, self._directories, strict=True):
                if directory.samples.dtype != bool:
                    with directory.as_stored() as samples:
                        require_samples(page, samples)

    @classmethod
    def verify(cls, path: Path, pages: Sequence[Page]) -> None:
        with _open(path) as tiff:
            require(len(tiff.pages) == len(pages), "number of pages")
            for found, meant in zip(_all_pages(tiff), pages, strict=True):
                require_samples(found, meant.interleaved()[None, None])

    @classmethod
    def create(cls, file: BinaryIO, page: Page, metadata: Metadata) -> None:
        # An EXIF block is a TIFF file without pixels, so the picture is added to it and its offsets stay right.
        file.write(Directories.in_memory(metadata.exif).getvalue())
        target = Directories(file)
        entries = {code: entry for code, entry in target.read(target.first)[0].items() if code in exif.DESCRIPTIVE}

        samples = page.interleaved()
        height, width, channels = samples.shape
        is_float = samples.dtype.kind == "f"
        layout = Layout(8 * samples.itemsize, max(1, STRIP_BYTES // samples[0].nbytes), predictor=3 if is_float else 2)
        strips = [(target.append(strip), len(strip)) for strip in layout.encode(samples[None, None], target.order)]
        photometric = {space: code for code, space in SPACES.items()}[page.space]
        alpha = [EXTRASAMPLE.ASSOCALPHA if page.premultiplied else EXTRASAMPLE.UNASSALPHA] * (page.alpha is not None)
        tags: dict[str, tuple[int, bytes | list[int]]] = {
            "ImageWidth": (LONG, [width]),
            "ImageLength": (LONG, [height]),
            "BitsPerSample": (SHORT, [layout.bits] * channels),
            "Compression": (SHORT, [layout.compression]),
            "PhotometricInterpretation": (SHORT, [photometric]),
            "StripOffsets": (LONG, [offset for offset, _ in strips]),
            "SamplesPerPixel": (SHORT, [channels]),
            "RowsPerStrip": (LONG, [layout.rows]),
            "StripByteCounts": (LONG, [size for _, size in strips]),
            "PlanarConfiguration": (SHORT, [1]),
            "Predictor": (SHORT, [layout.predictor]),
            "ExtraSamples": (SHORT, list(alpha)),
            "SampleFormat": (SHORT, [3] * channels * is_float),
            "XMP": (BYTE, metadata.xmp),
            "IPTCNAA": (UNDEFINED, metadata.iptc),
            "InterColorProfile": (UNDEFINED, metadata.icc),
        }
        target.replace_first(entries | {TAG[name]: target.store(*tag) for name, tag in tags.items() if tag[1]})


def _open(path: Path) -> tifffile.TiffFile:
    # With these on, tifffile would look into the other files of a set.
    return tifffile.TiffFile(path, is_ome=False, is_mmstack=False, is_ndtiff=False)


def _check_chain(directories: Directories) -> None:
    """tifffile would take a broken chain of directories for a shorter stack."""
    seen = set()
    offset = directories.first
    while offset:
        if offset in seen:
            raise TmbsnError(TRUNCATED)
        seen.add(offset)
        offset = directories.read(offset)[1]


def _all_pages(tiff: tifffile.TiffFile) -> list[tifffile.TiffPage]:
    """The chain of directories, each followed by its sub-directories. Some files reach a directory both ways."""
    pages = {}
    for frame in tiff.pages:
        page = frame.aspage()
        pages[page.offset] = page
        pages |= {child.offset: child.aspage() for child in page.pages or ()}
    return list(pages.values())


def _count_planes(tiff: tifffile.TiffFile, page: tifffile.TiffPage, space: FreeSpace) -> int:
    """How many planes a directory stands for. Those that it only implies must lie where nothing else does."""
    claimed = tiff_stacks.claimed_planes(tiff, page)
    if claimed == 1:
        return 1
    if not page.is_final:
        if tiff.is_stk:
            raise TmbsnError("compressed MetaMorph stacks are not supported")
        return 1
    room = space.room_at(page.dataoffsets[0])
    if room >= claimed * page.nbytes:
        return claimed
    # A plane that another program took out of a stack may keep its description, but then no more pixels follow it.
    if room > MAX_SLACK * page.nbytes and page.dataoffsets[0] + room == tiff.filehandle.size:
        raise TmbsnError(TRUNCATED)
    return 1


def _read_samples(page: tifffile.TiffPage, planes: int) -> np.ndarray:
    """Of shape (planes, depth, height, width, channels). Implied planes add to the depth."""
    if planes == 1:
        return page.asarray(maxworkers=1).reshape(page.shaped)
    file = page.parent.filehandle
    file.seek(page.dataoffsets[0])
    stored = file.read_array(stored_dtype(page), planes * page.size)
    return stored.reshape(planes, *page.shaped).swapaxes(0, 1).reshape(page.shaped[0], -1, *page.shaped[2:])


def _check_tiles(pages: Sequence[tifffile.TiffPage]) -> None:
    """Each tile is decoded and coded whole, however little of it the picture covers."""
    tiled = [page for page in pages if page.is_tiled]
    sizes = [math.prod(page.chunks) * page.nbytes // page.size for page in tiled]
    padded = sum(size * math.prod(page.chunked) for size, page in zip(sizes, tiled, strict=True))
    is_one_too_large = any(size > FREE_TILE_BYTES + 2 * page.nbytes for size, page in zip(sizes, tiled, strict=True))
    if is_one_too_large or padded > FREE_TILE_BYTES + MAX_PADDING * sum(page.nbytes for page in pages):
        raise TmbsnError("its tiles are far larger than its picture")


def _check_readable(page: tifffile.TiffPage) -> None:
    """tifffile would fill whatever is missing with zeros."""
    if page.dtype is None or page.dtype.kind == "c" or not isinstance(page.bitspersample, int):
        raise TmbsnError("its samples are not plain integers or real numbers")
    end = max(map(sum, slots_of(page)))
    if end > page.parent.filehandle.size or (len(page.dataoffsets) < np.prod(page.chunked) and not page.is_contiguous):
        raise TmbsnError(TRUNCATED)
