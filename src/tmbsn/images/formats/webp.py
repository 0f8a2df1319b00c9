"""WebP: a new bitstream among the old file's chunks."""

import io
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import imagecodecs
from PIL import Image

from tmbsn.errors import TmbsnError
from tmbsn.images.base import ANIMATED, ImageFile, Metadata, Page, no_coarser, take
from tmbsn.images.formats import exif

BITSTREAM = (b"ALPH", b"VP8 ", b"VP8L")
QUALITIES = (95, 100)
MAX_SIDE = 16383


def parse(data: bytes) -> list[bytes]:
    """Each chunk whole: its name, its length, its body and its padding."""
    chunks, position = [], 12
    end = 8 + int.from_bytes(take(data, 4, 4), "little")
    while position + 8 <= end:
        length = int.from_bytes(take(data, position + 4, 4), "little")
        chunks.append(take(data, position, 8 + length) + bytes(length % 2))
        position += len(chunks[-1])
    return chunks


class Webp(ImageFile):
    spaces = ("rgb",)
    holds = ("alpha", "icc", "exif", "xmp")

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        data = path.read_bytes()
        self._chunks = parse(data)
        self._trailer = data[8 + int.from_bytes(data[4:8], "little") :]
        self._bodies = {chunk[:4]: chunk[8 : 8 + struct.unpack_from("<I", chunk, 4)[0]] for chunk in self._chunks}
        if b"ANIM" in self._bodies:
            raise TmbsnError(ANIMATED)
        self.pages = [Page.of(imagecodecs.webp_decode(data))]

    def metadata(self) -> Metadata:
        icc, block, xmp = (self._bodies.get(name, b"") for name in (b"ICCP", b"EXIF", b"XMP "))
        block = block.removeprefix(exif.PREFIX)
        return Metadata(icc, block, xmp, dpi=exif.resolution(block), orientation=exif.orientation(block))

    def save(self, file: BinaryIO) -> None:
        page = self.pages[0]

        def encode(page: Page, **options: object) -> Sequence[bytes]:
            return [chunk for chunk in parse(_encode(page, **options)) if chunk.startswith(BITSTREAM)]

        if b"VP8L" in self._bodies:
            (bitstream,) = encode(page, lossless=True)
        else:  # alpha has a chunk of its own, which stays
            colour = Page.of(page.pixels)
            (bitstream,) = no_coarser(lambda q: encode(colour, quality=q), QUALITIES, len(self._bodies[b"VP8 "]))
        body = b"".join(
            bitstream if chunk.startswith(b"VP8 ") or chunk[:4] == b"VP8L" else chunk for chunk in self._chunks
        )
        file.write(b"RIFF" + struct.pack("<I", 4 + len(body)) + b"WEBP" + body)
        file.write(self._trailer)

    @classmethod
    def create(cls, file: BinaryIO, page: Page, metadata: Metadata) -> None:
        file.write(_encode(page, lossless=True, icc_profile=metadata.icc, exif=metadata.exif, xmp=metadata.xmp))


def _encode(page: Page, **options: object) -> bytes:
    if max(page.pixels.shape) > MAX_SIDE:
        raise TmbsnError(f"WebP holds at most {MAX_SIDE:,} pixels a side; choose another format")
    buffer = io.BytesIO()
    Image.fromarray(page.interleaved()).save(buffer, "WEBP", exact=True, **options)
    return buffer.getvalue()
