"""BMP: uncompressed rows under a header that keeps the old one's resolution and colour space."""

import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL.BmpImagePlugin import BmpImageFile

from tmbsn.images.base import ImageFile, Metadata, Page, check_length, check_size, take
from tmbsn.images.formats.png import INCHES_PER_METRE

FILE_HEADER, V3, V4, V5 = 14, 40, 108, 124
# Fields of the info header.
RESOLUTION, MASKS, COLOUR_SPACE, PROFILE = slice(24, 32), slice(40, 56), slice(56, 60), slice(112, 120)
EMBEDDED, LINKED, SRGB = b"DEBM", b"KNIL", b"BGRs"


class Bmp(ImageFile):
    holds = ("alpha", "icc", "dpi")

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            image = BmpImageFile(file)  # not Image.open, whose size limit is lower than ours
            check_size(image.height, image.width)
            check_length(image.height, image.width, path.stat().st_size, 1024)
            mode = "L" if image.mode == "1" else "RGB" if image.mode == "P" else image.mode
            self.pages = [Page.of(np.array(image.convert(mode)))]
            if image.mode == "1":
                self.pages[0].pixels >>= 7
                self.pages[0].bits = 1

            file.seek(FILE_HEADER)
            header = file.read(V5)
            size = int.from_bytes(header[:4], "little")
            self._header = header[:size] if size in (V4, V5) else header[: min(size, V3)].ljust(V3, b"\0")
            self._profile = b""
            if size == V5 and header[COLOUR_SPACE] in (EMBEDDED, LINKED):
                offset, length = struct.unpack("<II", header[PROFILE])
                file.seek(FILE_HEADER + offset)
                self._profile = take(file.read(), 0, length)

    def metadata(self) -> Metadata:
        x, y = struct.unpack("<ii", self._header[RESOLUTION])
        return Metadata(
            icc=self._profile if self._header[COLOUR_SPACE] == EMBEDDED else b"",
            dpi=(x / INCHES_PER_METRE, y / INCHES_PER_METRE) if min(x, y) > 0 else None,
        )

    def save(self, file: BinaryIO) -> None:
        _write(file, self.pages[0], self._header, self._profile)

    @classmethod
    def create(cls, file: BinaryIO, page: Page, metadata: Metadata) -> None:
        header = bytearray(V5 if metadata.icc else V3)
        header[RESOLUTION] = struct.pack("<ii", *(round(value * INCHES_PER_METRE) for value in metadata.dpi or (0, 0)))
        if metadata.icc:
            header[COLOUR_SPACE] = EMBEDDED
        _write(file, page, bytes(header), metadata.icc)


def _write(file: BinaryIO, page: Page, old_header: bytes, profile: bytes) -> None:
    header = bytearray(old_header)
    samples, palette = page.interleaved()[::-1], b""
    height, width, channels = samples.shape
    if channels == 1:
        palette = np.linspace([0] * 4, [255, 255, 255, 0], 2**page.depth).astype(np.uint8).tobytes()
    else:
        samples = samples[..., {2: [0, 0, 0, 1], 3: [2, 1, 0], 4: [2, 1, 0, 3]}[channels]]
    if page.alpha is not None:  # only the newer headers can say that the fourth byte is alpha
        header = header.ljust(V4, b"\0")
        header[MASKS] = struct.pack("<4I", 0xFF0000, 0xFF00, 0xFF, 0xFF000000)
        if len(old_header) == V3:
            header[COLOUR_SPACE] = SRGB
    rows = samples.reshape(height, -1)
    rows = np.packbits(rows, axis=1) if page.depth == 1 else rows
    rows = np.pad(rows, [(0, 0), (0, -rows.shape[1] % 4)])

    compression = 0 if page.alpha is None else 3
    bits = page.depth * samples.shape[2]
    struct.pack_into("<IiiHHII", header, 0, len(header), width, height, 1, bits, compression, rows.size)
    struct.pack_into("<II", header, RESOLUTION.stop, len(palette) // 4, 0)
    start = FILE_HEADER + len(header) + len(palette)
    if profile:
        header[PROFILE] = struct.pack("<II", start + rows.size - FILE_HEADER, len(profile))
    file.write(struct.pack("<2sI4xI", b"BM", start + rows.size + len(profile), start) + header + palette)
    file.write(rows.tobytes())
    file.write(profile)
