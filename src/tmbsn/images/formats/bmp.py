"""BMP: uncompressed rows under a header that keeps the old one's resolution and colour space."""

import struct
from pathlib import Path
from typing import BinaryIO, NamedTuple

import imagecodecs
import numpy as np
from PIL.BmpImagePlugin import BmpImageFile

from tmbsn.errors import TmbsnError
from tmbsn.images.base import ImageFile, Metadata, Page, check_length, check_size, take
from tmbsn.images.compare import UnfaithfulResult
from tmbsn.images.formats.png import INCHES_PER_METRE

FILE_HEADER, OS2, V3, V3_WITH_ALPHA, OS2_V2, V4, V5 = 14, 12, 40, 56, 64, 108, 124
# Fields of the info header.
RESOLUTION, MASKS, COLOUR_SPACE, PROFILE = slice(24, 32), slice(40, 56), slice(56, 60), slice(112, 120)
EMBEDDED, LINKED, SRGB = b"DEBM", b"KNIL", b"BGRs"
UNCOMPRESSED, RLE8, RLE4, BIT_FIELDS, ALPHA_BIT_FIELDS = 0, 1, 2, 3, 6


class Layout(NamedTuple):
    """How a file stores its pixels. `masks` select red, green, blue and any alpha, if the file gives them."""

    start: int
    header_size: int
    width: int
    height: int
    bits: int
    compression: int = UNCOMPRESSED
    masks: tuple[int, ...] = ()

    @classmethod
    def of(cls, head: bytes) -> "Layout":
        start, size = struct.unpack("<II", take(head, FILE_HEADER - 4, 8))
        header = head[FILE_HEADER:]
        if size == OS2:
            return cls(start, size, *struct.unpack("<4xHH2xH", take(header, 0, OS2)))
        layout = cls(start, size, *struct.unpack("<4xii2xHI", take(header, 0, 20)))
        if layout.compression not in (BIT_FIELDS, ALPHA_BIT_FIELDS) or size == OS2_V2:
            return layout
        count = 4 if size >= V3_WITH_ALPHA or layout.compression == ALPHA_BIT_FIELDS else 3
        masks = struct.unpack(f"<{count}I", take(header, MASKS.start, 4 * count))
        return layout._replace(masks=masks if masks[-1] else masks[:3])

    @property
    def depth(self) -> int:
        """Of the decoded samples."""
        return 16 if any(mask.bit_count() > 8 for mask in self.masks) else 8


def can_save(path: Path) -> bool:
    """Fields of more than 8 bits are read, but few other programs would open them."""
    with path.open("rb") as file:
        return Layout.of(file.read(FILE_HEADER + V5)).depth == 8


class Bmp(ImageFile):
    holds = ("alpha", "icc", "dpi")
    is_lossless = True

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with path.open("rb") as file:
            head = file.read(FILE_HEADER + V5)
            layout = Layout.of(head)
            check_size(abs(layout.height), layout.width)
            check_length(abs(layout.height), layout.width, path.stat().st_size, 1024)
            self.pages = [_decode(file, layout)]

            header = head[FILE_HEADER:]
            size = layout.header_size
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
        if self.pages[0].depth > 8:
            raise UnfaithfulResult("BMP is written with at most 8 bits a channel; choose PNG or TIFF")
        _write(file, self.pages[0], self._header, self._profile)

    @classmethod
    def create(cls, file: BinaryIO, page: Page, metadata: Metadata) -> None:
        header = bytearray(V5 if metadata.icc else V3)
        header[RESOLUTION] = struct.pack("<ii", *(round(value * INCHES_PER_METRE) for value in metadata.dpi or (0, 0)))
        if metadata.icc:
            header[COLOUR_SPACE] = EMBEDDED
        _write(file, page, bytes(header), metadata.icc)


def _decode(file: BinaryIO, layout: Layout) -> Page:
    """Pillow reads all but 2-bit palettes and the rarer bit fields."""
    if any(layout.masks) and layout.bits in (16, 32):
        words = _rows(file, layout).view(f"<u{layout.bits // 8}")[:, : layout.width]
        return Page.of(np.dstack([_field(words, mask, layout.depth) for mask in layout.masks]))
    if layout.bits == 2 and layout.compression == UNCOMPRESSED:
        rows = _rows(file, layout)
        indices = imagecodecs.packints_decode(rows.tobytes(), np.uint8, layout.bits).reshape(len(rows), -1)
        entry = 3 if layout.header_size == OS2 else 4
        file.seek(FILE_HEADER + layout.header_size)
        palette = np.frombuffer(file.read(4 * entry).ljust(4 * entry, b"\0"), np.uint8).reshape(4, entry)
        return Page.of(palette[:, 2::-1][indices[:, : layout.width]])
    if layout.bits > 32:
        raise TmbsnError(f"BMP with {layout.bits} bits a pixel is not supported")
    if layout.compression not in (UNCOMPRESSED, RLE8, RLE4) and not layout.masks:
        raise TmbsnError("BMP with JPEG, PNG, Huffman or 24-bit run-length coding inside is not supported")

    file.seek(0)
    image = BmpImageFile(file)  # not Image.open, whose size limit is lower than ours
    mode = {"1": "L", "P": "RGB"}.get(image.mode, image.mode)
    samples = np.array(image.convert(mode))
    return Page.of(samples >> 7, bits=1) if image.mode == "1" else Page.of(samples)


def _rows(file: BinaryIO, layout: Layout) -> np.ndarray:
    """The bytes of each row with its padding, from the top."""
    stride = (layout.width * layout.bits + 31) // 32 * 4
    file.seek(layout.start)
    rows = np.frombuffer(take(file.read(), 0, stride * abs(layout.height)), np.uint8).reshape(-1, stride)
    return rows[::-1] if layout.height > 0 else rows


def _field(words: np.ndarray, mask: int, depth: int) -> np.ndarray:
    """The bits under a mask, stretched to `depth` bits."""
    width = min(mask.bit_count(), depth)
    shift = mask.bit_length() - width
    levels = np.rint(np.linspace(0, 2**depth - 1, 2**width)).astype(f"u{depth // 8}")
    return levels[(words >> shift) & (2**width - 1)]


def _write(file: BinaryIO, page: Page, old_header: bytes, profile: bytes) -> None:
    header = bytearray(old_header)
    samples = page.interleaved()[::-1]
    palette = b""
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

    compression = UNCOMPRESSED if page.alpha is None else BIT_FIELDS
    bits = page.depth * samples.shape[2]
    struct.pack_into("<IiiHHII", header, 0, len(header), width, height, 1, bits, compression, rows.size)
    struct.pack_into("<II", header, RESOLUTION.stop, len(palette) // 4, 0)
    start = FILE_HEADER + len(header) + len(palette)
    if profile:
        header[PROFILE] = struct.pack("<II", start + rows.size - FILE_HEADER, len(profile))
    file.write(struct.pack("<2sI4xI", b"BM", start + rows.size + len(profile), start) + header + palette)
    file.write(rows.tobytes())
    file.write(profile)
