"""TIFF: a copy of the old file in which only the strips or tiles, and the tags that describe them, are replaced.

Every other byte keeps its offset, so maker notes, stack descriptions and private tags survive without being understood.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE

from tmbsn.images.base import ImageFile, Metadata, Page, check_total
from tmbsn.images.compare import require
from tmbsn.images.formats import exif, tiff_stacks
from tmbsn.images.formats.ifd import BYTE, LONG, SHORT, UNDEFINED, Directories
from tmbsn.images.formats.tiff_directory import SPACES, TAG, Directory
from tmbsn.images.formats.tiff_segments import Layout, overlapping, require_samples, stored_dtype
from tmbsn.images.formats.tiff_survey import Survey, all_pages, open_tiff

STRIP_BYTES = 1 << 18


class Tiff(ImageFile):
    spaces = ("grey", "rgb", "cmyk")
    holds = ("alpha", "icc", "exif", "xmp", "iptc", "dpi")
    depths = (8, 16)

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with open_tiff(path) as tiff:
            survey = Survey.of(tiff, path)
            check_total(sum(count * page.nbytes for page, count in survey.counted()))
            self._structure = survey.structure
            self._is_described = survey.is_described
            self._directories = []
            sources = []
            for page, count in survey.counted():
                samples = _read_samples(page, count)
                self._directories.append(Directory(page, samples, survey.is_scientific))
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
        with open_tiff(path) as tiff:
            pages = list(all_pages(tiff))
            require(len(pages) == len(self._directories), "number of pages")
            for page, directory in zip(pages, self._directories, strict=True):
                if directory.samples.dtype != bool:
                    with directory.as_stored() as samples:
                        require_samples(page, samples)

    @classmethod
    def verify(cls, path: Path, pages: Sequence[Page]) -> None:
        with open_tiff(path) as tiff:
            require(len(tiff.pages) == len(pages), "number of pages")
            for found, meant in zip(all_pages(tiff), pages, strict=True):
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


def _read_samples(page: tifffile.TiffPage, planes: int) -> np.ndarray:
    """Of shape (planes, depth, height, width, channels). Implied planes add to the depth."""
    if planes == 1:
        return page.asarray(maxworkers=1).reshape(page.shaped)
    file = page.parent.filehandle
    file.seek(page.dataoffsets[0])
    stored = file.read_array(stored_dtype(page), planes * page.size)
    return stored.reshape(planes, *page.shaped).swapaxes(0, 1).reshape(page.shaped[0], -1, *page.shaped[2:])
