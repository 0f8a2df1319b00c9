"""Camera raw files. They are saved as DNG, and developed for any other format."""

import io
import re
from pathlib import Path
from typing import BinaryIO

import numpy as np
import tifffile
from PIL import ImageCms

from tmbsn.errors import TmbsnError
from tmbsn.images.base import ImageFile, Metadata, Page
from tmbsn.images.colour_filters import MONOCHROME
from tmbsn.images.compare import UnfaithfulResult
from tmbsn.images.developing import Rendering, develop
from tmbsn.images.formats import exif, jpeg, raw_decoding
from tmbsn.images.formats.dng_reading import RAW_PHOTOMETRICS, DngSource, read_dng
from tmbsn.images.formats.dng_tags import Tag
from tmbsn.images.formats.dng_writing import create_dng, rewrite_dng, verify_dng
from tmbsn.images.formats.ifd import UNDEFINED, Directories, Entry
from tmbsn.images.sensor import Sensor
from tmbsn.images.signatures import RAW_SUFFIXES, format_of_signature

DNG_SUFFIX = ".dng"
HEAD = 4 << 20  # raws keep their EXIF at the start
NOT_A_RAW = "only a camera raw can become a DNG"


def is_raw_tiff(path: Path) -> bool:
    """Whether a TIFF container holds a camera's raw data, which a TIFF reader would pass over for its thumbnail."""
    with tifffile.TiffFile(path) as tiff:
        first = tiff.pages.first
        if Tag.DNG_VERSION in first.tags or (Tag.MAKE in first.tags and path.suffix.lower() in RAW_SUFFIXES):
            return True
        return Tag.MAKE in first.tags and any(
            page.keyframe.photometric in RAW_PHOTOMETRICS for page in (first, *(first.pages or ()))
        )


def is_dng(path: Path) -> bool:
    if format_of_signature(path) != "tiff":
        return False
    with path.open("rb") as file:
        directories = Directories(file)
        return Tag.DNG_VERSION in directories.read(directories.first)[0]


class Raw(ImageFile):
    """Its one page is the `sensor`'s samples, and `full_pages` is the picture that is developed from them.

    A rare kind of sensor is None, and has only the picture.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._reduction = 0.0
        self._picture: list[Page] = []
        self._why_no_dng = ""
        self._orientation: int | None = None
        self._source: DngSource | raw_decoding.CameraSource | None = read_dng(path) if is_dng(path) else None
        if self._source is None:
            self._orientation, self._source, picture = raw_decoding.decode(path, is_dng(path))
            if picture is not None:
                self._picture = [Page.of(picture)]
                self._why_no_dng = "no DNG is written for its kind of sensor"
        self.sensor: Sensor | None = self._source.sensor if self._source else None
        self.rendering: Rendering | None = self._source.rendering if self._source else None
        self.pages = [Page(self.sensor.samples, "other")] if self.sensor else self._picture

    @property
    def full_pages(self) -> list[Page]:
        if self.sensor and self.rendering and not self._picture:
            self._picture = [Page.of(develop(self.sensor, self.rendering, self.rendering.rows, self.rendering.columns))]
        return self._picture

    def replace_samples(self, samples: np.ndarray, reduction: float) -> None:
        """Give the sensor new samples, from which a share of the noise is gone."""
        self.pages[0].pixels[...] = samples
        self._reduction = reduction
        self._picture = []

    def picture_to_change(self, reason: str) -> list[Page]:
        """`full_pages`, for changes that no DNG can hold. `reason` is what `save` will say."""
        self._why_no_dng = self._why_no_dng or reason
        return self.full_pages

    def metadata(self) -> Metadata:
        with self.path.open("rb") as file:
            head = file.read(HEAD)
            if re.match(rb"II\*\0|MM\0\*|IIR[OS]|MMOR", head):
                metadata = exif.tiff_metadata(file)
            else:
                metadata = Metadata(exif=canon_exif(head) or preview_exif(head))
        metadata.orientation = self._orientation or metadata.orientation
        is_colour = self.sensor.colour_filter != MONOCHROME if self.sensor else self.pages[0].is_rgb
        metadata.icc = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes() if is_colour else b""
        return metadata

    def save(self, file: BinaryIO) -> None:
        if self._why_no_dng or self._source is None:
            raise UnfaithfulResult(self._why_no_dng)
        if isinstance(self._source, DngSource):
            rewrite_dng(file, self.path, self._source, self._reduction)
        else:
            create_dng(file, self._source, self.metadata(), self._reduction)

    def verify_saved(self, path: Path) -> None:
        assert self._source is not None
        verify_dng(path, self._source.samples)

    @classmethod
    def create(cls, file: BinaryIO, page: Page, metadata: Metadata) -> None:
        raise TmbsnError(NOT_A_RAW)


def preview_exif(head: bytes) -> bytes:
    """Fujifilm and Panasonic put the whole EXIF block in an embedded JPEG."""
    found = re.search(rb"\xff\xd8\xff\xe1..Exif", head, re.DOTALL)
    return jpeg.parse(head[found.start() :], jpeg.APP1)[0][1].body.removeprefix(exif.PREFIX) if found else b""


def canon_exif(head: bytes) -> bytes:
    """CR3 has a TIFF file for each directory, in boxes CMT1 to CMT4. Join them into one block."""
    boxes = {
        found[2]: Directories(io.BytesIO(head[found.end() : found.start() + int.from_bytes(found[1])]))
        for found in re.finditer(rb"(\0...)CMT([1-4])(?=II\*\0)", head, re.DOTALL)
    }
    if b"1" not in boxes:
        return b""
    # The maker note's offsets count from the start of its own file, so that file becomes the start of the block.
    note = boxes.get(b"3")
    target = Directories.in_memory(note.getvalue() if note else b"")
    first, details, gps = (
        exif.copy(boxes[name], boxes[name].read(boxes[name].first)[0], target) if name in boxes else {}
        for name in (b"1", b"2", b"4")
    )
    if note:
        length = len(note.getvalue()) - note.first
        details[exif.MAKER_NOTE] = Entry(UNDEFINED, length, note.first.to_bytes(4, "little"))
    target.replace_first(first | exif.link(target, {exif.EXIF: details, exif.GPS: gps}))
    return target.getvalue()
