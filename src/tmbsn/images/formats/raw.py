"""Camera raw files, developed by LibRaw to 16-bit sRGB. They are read only."""

import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import tifffile
from PIL import ImageCms

from tmbsn.errors import TmbsnError, needs_extra
from tmbsn.images.base import ImageFile, Metadata, Page, check_size
from tmbsn.images.formats import exif, jpeg
from tmbsn.images.formats.ifd import UNDEFINED, Directories, Entry
from tmbsn.images.signatures import RAW_SUFFIXES

DNG_VERSION, MAKE = 50706, 271
MOSAICS = (tifffile.PHOTOMETRIC.CFA, tifffile.PHOTOMETRIC.LINEAR_RAW)
ORIENTATION_OF_FLIP = (1, 2, 4, 3, 5, 8, 6, 7)
SRGB_GAMMA = (2.4, 12.92)
MIN_RECORDED_WHITE = 0.75  # of the nominal level, as in LibRaw: a lower one is on another scale
HEAD = 4 << 20  # raws keep their EXIF at the start
READ_ONLY = "camera raw files cannot be written; choose another format"


def is_raw_tiff(path: Path) -> bool:
    """Whether a TIFF container holds a camera's raw data, which a TIFF reader would pass over for its thumbnail."""
    with tifffile.TiffFile(path) as tiff:
        first = tiff.pages.first
        if DNG_VERSION in first.tags or (MAKE in first.tags and path.suffix.lower() in RAW_SUFFIXES):
            return True
        return MAKE in first.tags and any(
            page.keyframe.photometric in MOSAICS for page in (first, *(first.pages or ()))
        )


class Raw(ImageFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with needs_extra("raw", "reading camera raw files"):
            import rawpy
        with rawpy.imread(str(path)) as raw:
            check_size(raw.sizes.raw_height, raw.sizes.raw_width)
            self._orientation = ORIENTATION_OF_FLIP[raw.sizes.flip & 7]
            # The camera's own exposure and white balance, so that a series of shots stays alike and nothing is clipped.
            samples = raw.postprocess(
                use_camera_wb=True,
                no_auto_bright=True,
                adjust_maximum_thr=0,  # or the brightest pixel would set the exposure
                user_sat=white_level(raw.white_level, raw.camera_white_level_per_channel),
                gamma=SRGB_GAMMA,
                output_bps=16,
                user_flip=0,
            )
        self.pages = [Page.of(samples)]

    def metadata(self) -> Metadata:
        with self.path.open("rb") as file:
            head = file.read(HEAD)
            if re.match(rb"II\*\0|MM\0\*|IIR[OS]|MMOR", head):
                metadata = exif.tiff_metadata(file)
            else:
                metadata = Metadata(exif=canon_exif(head) or preview_exif(head))
        metadata.orientation = self._orientation
        is_colour = self.pages[0].space == "rgb"
        metadata.icc = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes() if is_colour else b""
        return metadata

    def save(self, file: BinaryIO) -> None:
        raise TmbsnError(READ_ONLY)

    @classmethod
    def create(cls, file: BinaryIO, page: Page, metadata: Metadata) -> None:
        raise TmbsnError(READ_ONLY)


def white_level(nominal: int, recorded: Sequence[int] | None) -> int:
    """Where the sensor saturates. Highlights turn pink unless a lower level that the camera records is used."""
    lowest = min(recorded or [nominal])
    return lowest if MIN_RECORDED_WHITE * nominal <= lowest < nominal else nominal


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
