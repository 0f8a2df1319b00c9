"""TIFF: a copy of the old file in which only the strips or tiles, and the tags that describe them, are replaced.

Every other byte keeps its offset, so maker notes, stack descriptions and private tags survive without being understood.
"""

import math
import shutil
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import BinaryIO, Literal

import imagecodecs
import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TIFF

from tmbsn.errors import TmbsnError
from tmbsn.images.base import TRUNCATED, ImageFile, Metadata, Page, Space, check_size
from tmbsn.images.formats import exif, tiff_stacks
from tmbsn.images.formats.ifd import BYTE, LONG, SHORT, UNDEFINED, Directories, without

DEFLATE = COMPRESSION.ADOBE_DEFLATE
LOSSLESS = {COMPRESSION[name] for name in ("NONE", "LZW", "ADOBE_DEFLATE", "DEFLATE", "PACKBITS", "LZMA", "ZSTD")}
DECODED_TO_RGB = {COMPRESSION.OJPEG, COMPRESSION.JPEG}
SPACES: dict[int, Space] = {
    PHOTOMETRIC.MINISWHITE: "grey",
    PHOTOMETRIC.MINISBLACK: "grey",
    PHOTOMETRIC.RGB: "rgb",
    PHOTOMETRIC.SEPARATED: "cmyk",
}
TAG = TIFF.TAGS
# Tags that stop being true when a page is written as plain samples.
JPEG_TAGS = {TAG["JPEGTables"], *range(TAG["JPEGProc"], TAG["JPEGACTables"] + 1)}
YCBCR_TAGS = set(range(TAG["YCbCrCoefficients"], TAG["ReferenceBlackWhite"] + 1))
STRIP_BYTES = 1 << 18


@dataclass
class Layout:
    """How samples of shape (planes, depth, height, width, channels) are cut up and coded."""

    bits: int
    rows: int
    tile_width: int = 0
    compression: int = DEFLATE
    predictor: int = 1

    def encode(self, samples: np.ndarray, order: Literal["<", ">"]) -> Iterator[bytes]:
        planes, depth, height, width, _ = samples.shape
        columns = self.tile_width or width
        for plane, z, y, x in product(
            range(planes), range(depth), range(0, height, self.rows), range(0, width, columns)
        ):
            block = samples[plane, z, y : y + self.rows, x : x + columns]
            if self.tile_width:
                block = np.pad(block, [(0, self.rows - len(block)), (0, columns - block.shape[1]), (0, 0)])
            block = np.ascontiguousarray(block)
            if self.predictor != 1:
                block = TIFF.PREDICTORS[self.predictor](block, axis=-2)
            if self.bits != 8 * block.itemsize:
                block = np.frombuffer(imagecodecs.packints_encode(block, self.bits, runlen=block[0].size), np.uint8)
            elif self.predictor < 3:  # the float predictors have one byte order of their own
                block = block.astype(block.dtype.newbyteorder(order), copy=False)
            rows = block.view(np.uint8).reshape(self.rows if self.tile_width else min(self.rows, height - y), -1)
            if self.compression == COMPRESSION.PACKBITS:
                yield bytes(imagecodecs.packbits_encode(rows, axis=-1))
            else:
                yield bytes(TIFF.COMPRESSORS[self.compression](rows.tobytes()))


class Directory:
    """One directory's decoded samples, and what must change in it to store them again."""

    def __init__(self, page: tifffile.TiffPage, samples: np.ndarray, has_lookup_table: bool) -> None:
        self.offset = page.offset
        self.reduced = tiff_stacks.is_reduced(page)
        self.slots = list(zip(page.dataoffsets, page.databytecounts, strict=True))
        self.extras = page.extrasamples
        self.implies_planes = samples.size > page.size
        if self.implies_planes:
            self.slots = [(page.dataoffsets[0], samples.nbytes)]
        self.changed: dict[str, list[int]] = {}
        self.removed: set[int] = set()
        self.layout = Layout(page.bitspersample, page.tilelength or page.rowsperstrip, page.tilewidth)
        self.photometric = page.photometric

        if page.compression in LOSSLESS:
            self.layout.compression, self.layout.predictor = page.compression, page.predictor
        else:  # lossless, since no lossy encoder could promise to be as fine
            self.changed["Compression"] = [DEFLATE]
            self.removed |= JPEG_TAGS | {TAG["Predictor"], TAG["LercParameters"]}
            self.layout.bits = 8 * samples.itemsize
            self.changed["BitsPerSample"] = [self.layout.bits] * page.samplesperpixel
        if page.fillorder != 1:
            self.removed.add(TAG["FillOrder"])
        if page.tiledepth > 1:
            self.changed["TileDepth"] = [1]

        if page.photometric == PHOTOMETRIC.YCBCR and page.compression in DECODED_TO_RGB and len(samples) == 1:
            self.photometric = PHOTOMETRIC.RGB
            self.removed |= YCBCR_TAGS
        elif page.photometric == PHOTOMETRIC.PALETTE and has_lookup_table:  # intensities, shown in false colour
            self.photometric = PHOTOMETRIC.MINISBLACK
        elif page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
            samples = self._expand_palette(page.colormap, samples)
        if self.photometric == PHOTOMETRIC.RGB != page.photometric:
            self.changed["PhotometricInterpretation"] = [PHOTOMETRIC.RGB]
        self.samples = samples
        self._flip()
        self.no_data = None if TAG["ColorMap"] in self.removed else _no_data(page)
        if self.no_data is not None and self.photometric == PHOTOMETRIC.MINISWHITE and samples.dtype.kind == "u":
            self.no_data = 2**self.layout.bits - 1 - self.no_data

    def _expand_palette(self, colormap: np.ndarray, indices: np.ndarray) -> np.ndarray:
        colours = colormap.T
        if indices.itemsize == 1:  # some writers store 8-bit colours unscaled
            colours = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
        if len(indices) > 1:
            self.changed["PlanarConfiguration"] = [1]
        indices = np.concatenate(indices.view(np.uint8) if indices.dtype == bool else indices, axis=-1)
        samples = np.concatenate([colours[indices[..., 0]], indices[..., 1:].astype(colours.dtype)], axis=-1)[None]
        self.photometric, self.layout.bits = PHOTOMETRIC.RGB, 8 * samples.itemsize
        self.changed |= {"SamplesPerPixel": [samples.shape[4]], "BitsPerSample": [self.layout.bits] * samples.shape[4]}
        self.removed |= {TAG["ColorMap"], TAG["SampleFormat"]}
        return samples

    def _flip(self) -> None:
        """Between stored values and ones that rise steadily with light. It is its own inverse."""
        if self.samples.dtype.kind not in "ub":
            return
        for plane in self._planes():
            if self.photometric == PHOTOMETRIC.MINISWHITE:
                plane[..., 0] ^= True if plane.dtype == bool else 2**self.layout.bits - 1
            elif self.photometric == PHOTOMETRIC.CIELAB:  # a and b are signed
                plane[..., 1:3] ^= 1 << self.layout.bits - 1

    def _planes(self) -> np.ndarray:
        """A view of shape (depth, height, width, channels)."""
        return self.samples[0] if len(self.samples) == 1 else np.moveaxis(self.samples[..., 0], 0, -1)

    def pages(self) -> Iterator[list[Page]]:
        """For each plane, its page, and one more for each channel that follows its alpha."""
        bits = self.layout.bits if self.samples.dtype.kind in "iu" else None
        for plane in self._planes():
            channels = plane.shape[2]
            kinds = dict(enumerate(self.extras, channels - len(self.extras)))
            alphas = [index for index, kind in kinds.items() if index and kind != EXTRASAMPLE.UNSPECIFIED]
            colours = min(alphas, default=channels)
            space = SPACES.get(self.photometric, "other")
            page = Page(plane[..., :colours], space, bits=bits, reduced=self.reduced, no_data=self.no_data)
            others = [index for index in range(colours, channels) if index not in alphas]
            more = [replace(page, pixels=plane[..., index : index + 1], space="grey") for index in others]
            if alphas:
                page.alpha = plane[..., alphas[0]]
                page.premultiplied = kinds[alphas[0]] == EXTRASAMPLE.ASSOCALPHA
            yield [page, *more]

    def write(self, target: Directories, shared: set[int]) -> None:
        self._flip()
        room = deque(_merged([slot for slot in self.slots if slot[0] not in shared]))
        offsets, sizes = [], []
        for segment in self.layout.encode(self.samples, target.order):
            while room and room[0][1] < len(segment):
                _erase(target, *room.popleft())
            if room:
                offset, size = room.popleft()
                target.write(offset, segment)
                room.appendleft((offset + len(segment), size - len(segment)))
            offsets.append(offset if room else target.append(segment))
            sizes.append(len(segment))
        for slot in room:
            _erase(target, *slot)
        self._flip()

        if not self.implies_planes:
            self._describe(target, offsets, sizes)

    def _describe(self, target: Directories, offsets: list[int], sizes: list[int]) -> None:
        """The directory never gains entries, so it is rewritten where it is and whatever points to it stays right."""
        entries, following = target.read(self.offset)
        entries = without(entries, self.removed)
        entries |= {TAG[name]: target.store(SHORT, value) for name, value in self.changed.items()}
        if self.slots != list(zip(offsets, sizes, strict=True)):
            kind = "Tile" if TAG["TileOffsets"] in entries else "Strip"
            entries[TAG[kind + "Offsets"]] = target.store(target.offset_type, offsets)
            entries[TAG[kind + "ByteCounts"]] = target.store(target.offset_type, sizes)
        elif not self.changed and not self.removed:
            return
        target.write(self.offset, target.pack(entries, following))


class Tiff(ImageFile):
    spaces = ("grey", "rgb", "cmyk")
    holds = ("alpha", "icc", "exif", "xmp", "iptc", "dpi")
    depths = (8, 16)

    def __init__(self, path: Path) -> None:
        self._path = path
        _check_chain(path)
        # With these on, tifffile would look into the other files of a set.
        with tifffile.TiffFile(path, is_ome=False, is_mmstack=False, is_ndtiff=False) as tiff:
            pages = list({page.offset: page for page in _all_pages(tiff)}.values())
            planes = _implied_planes(tiff)
            total = planes * sum(page.nbytes for page in pages)
            for page in pages:
                check_size(page.imagelength, page.imagewidth, total)
                _check_readable(page)

            is_scientific = tiff.is_imagej or tiff.pages.first.is_ome
            self._is_described = is_scientific or tiff.is_geotiff
            self._directories = []
            sources = []
            for page in pages:
                stored = tiff.series[0].asarray() if planes > 1 else page.asarray(maxworkers=1)
                samples = stored.reshape(page.shaped[0], -1, *page.shaped[2:])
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
        with self._path.open("rb") as file:
            metadata = exif.tiff_metadata(file)
        metadata.native = ["scientific or geographic tags"] if self._is_described else []
        return metadata

    def save(self, file: BinaryIO) -> None:
        with self._path.open("rb") as source:
            shutil.copyfileobj(source, file)
        uses = Counter(offset for directory in self._directories for offset, _ in directory.slots)
        shared = {offset for offset, count in uses.items() if count > 1 or not offset}
        target = Directories(file)
        for directory in self._directories:
            if directory.samples.dtype != bool:  # bilevel pages are never changed
                directory.write(target, shared)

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


def _check_chain(path: Path) -> None:
    """tifffile would take a broken chain of directories for a shorter stack."""
    with path.open("rb") as file:
        directories, seen = Directories(file), set()
        offset = directories.first
        while offset:
            if offset in seen:
                raise TmbsnError(TRUNCATED)
            seen.add(offset)
            offset = directories.read(offset)[1]


def _all_pages(tiff: tifffile.TiffFile) -> Iterator[tifffile.TiffPage]:
    """The chain of directories, each followed by its sub-directories."""
    for page in (frame.aspage() for frame in tiff.pages):
        yield page
        yield from (child.aspage() for child in page.pages or ())


def _implied_planes(tiff: tifffile.TiffFile) -> int:
    """ImageJ and MetaMorph describe a long stack by one directory, whose pixels the other planes follow."""
    page = tiff.pages.first
    if len(tiff.pages) > 1 or not page.is_contiguous or not (tiff.is_imagej or tiff.is_stk or tiff.is_shaped):
        return 1
    planes = tiff.series[0].size // page.size
    # A plane that another program took out of a stack may keep its description, but then no more pixels follow it.
    more_follow = page.offset < page.dataoffsets[0] < tiff.filehandle.size - 1.1 * page.nbytes
    if more_follow and planes < (tiff.imagej_metadata or {}).get("images", 1):
        raise TmbsnError(TRUNCATED)
    return planes


def _no_data(page: tifffile.TiffPage) -> float | None:
    """GDAL's mark for missing values, as the samples hold it. It need be stated only on the first page."""
    text = page.tags.valueof("GDAL_NODATA") or page.parent.pages.first.tags.valueof("GDAL_NODATA")
    try:
        value = float(str(text).replace(",", "."))
    except ValueError:
        return None
    if page.dtype is None or page.dtype.kind != "f":
        return value if value.is_integer() else None
    # Writers round the most negative float, their usual mark, to as few as six digits.
    largest = float(np.finfo(page.dtype).max)
    if math.isclose(abs(value), largest, rel_tol=1e-5):
        return math.copysign(largest, value)
    with np.errstate(over="ignore"):
        return float(page.dtype.type(value))


def _check_readable(page: tifffile.TiffPage) -> None:
    """tifffile would fill whatever is missing with zeros."""
    if page.dtype is None or page.dtype.kind == "c" or not isinstance(page.bitspersample, int):
        raise TmbsnError("its samples are not plain integers or real numbers")
    end = max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)))
    if end > page.parent.filehandle.size or (len(page.dataoffsets) < np.prod(page.chunked) and not page.is_contiguous):
        raise TmbsnError(TRUNCATED)


def _merged(slots: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """(offset, size) pairs, with each joined to the one before if it starts where that ends."""
    merged: list[tuple[int, int]] = []
    for offset, size in slots:
        if merged and sum(merged[-1]) == offset:
            merged[-1] = (merged[-1][0], merged[-1][1] + size)
        else:
            merged.append((offset, size))
    return merged


def _erase(target: Directories, offset: int, size: int) -> None:
    """Give up space that held old pixels."""
    if offset + size == target.file.seek(0, 2):
        target.file.truncate(offset)
    else:
        target.write(offset, bytes(size))
