"""PNG: new image data among the old file's chunks."""

import re
import struct
import zlib
from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images.base import (
    ANIMATED,
    MAX_METADATA_BYTES,
    TOO_MUCH_METADATA,
    ImageFile,
    Metadata,
    Page,
    check_length,
    check_size,
    cicp_unless_srgb,
    take,
)
from tmbsn.images.formats import exif

SIGNATURE = b"\x89PNG\r\n\x1a\n"
HEADER = struct.Struct(">IIBB3x")
PALETTE = 3
XMP = b"XML:com.adobe.xmp"
INCHES_PER_METRE = 1 / 0.0254
LEVEL = 3  # within a few percent of the default's size on photos, in a third of its time

Chunk = tuple[bytes, bytes]


def parse(data: bytes) -> tuple[list[Chunk], bytes]:
    """The chunks up to IEND, and the bytes after it."""
    chunks: list[Chunk] = []
    position = len(SIGNATURE)
    while not chunks or chunks[-1][0] != b"IEND":
        length, kind = struct.unpack(">I4s", take(data, position, 8))
        chunks.append((kind, take(data, position + 8, length)))
        checksum = int.from_bytes(take(data, position + 8 + length, 4))
        if kind[:1].isupper() and checksum != zlib.crc32(chunks[-1][1], zlib.crc32(kind)):
            raise TmbsnError("the file is damaged: a checksum is wrong")
        position += 12 + length
    if chunks[0][0] != b"IHDR":
        raise TmbsnError("the file is damaged: it does not start with a header")
    return chunks, data[position:]


def pack(chunks: list[Chunk]) -> bytes:
    parts = [SIGNATURE]
    for kind, body in chunks:
        parts += [len(body).to_bytes(4), kind, body, zlib.crc32(body, zlib.crc32(kind)).to_bytes(4)]
    return b"".join(parts)


class Png(ImageFile):
    depths = (8, 16)
    is_lossless = True
    holds = ("alpha", "icc", "exif", "xmp", "iptc", "dpi", "cicp")

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        chunks, self._trailer = parse(path.read_bytes())
        self._chunks = [(kind, b"" if kind == b"IDAT" else body) for kind, body in chunks]
        self._named = dict(self._chunks)
        width, height, bits, colour_type = HEADER.unpack(chunks[0][1])
        check_size(height, width)
        if b"acTL" in self._named:
            raise TmbsnError(ANIMATED)
        check_length(height, width, sum(len(body) for _, body in chunks), 1032 * 8 / bits)  # deflate's best ratio

        self._is_palette = colour_type == PALETTE
        needed = (b"IHDR", b"IDAT", b"IEND", *((b"PLTE", b"tRNS") if self._is_palette else ()))
        samples = np.atleast_3d(imagecodecs.png_decode(pack([chunk for chunk in chunks if chunk[0] in needed])))
        bits = 8 if self._is_palette else bits
        if bits < 8:
            samples >>= 8 - bits  # undo the decoder's scaling
        page = Page.of(samples, bits)
        self._key = None
        if page.alpha is None and len(self._named.get(b"tRNS", b"")) == 2 * samples.shape[2]:
            self._key = np.frombuffer(self._named[b"tRNS"], ">u2")
            page.alpha = (samples != self._key).any(axis=2) * samples.dtype.type(2**bits - 1)
        self.pages = [page]

    def metadata(self) -> Metadata:
        texts = _texts(self._chunks)

        def raw_profile(name: bytes) -> bytes:
            """ImageMagick's form: a name, a length and hexadecimal digits."""
            found = re.search(rb"\n *(\d+)\n(.*)", texts.pop(b"Raw profile type " + name, b""), re.DOTALL)
            return bytes.fromhex(b"".join(found[2].split())[: 2 * int(found[1])].decode()) if found else b""

        block = (raw_profile(b"exif") or raw_profile(b"APP1") or self._named.get(b"eXIf", b"")).removeprefix(
            exif.PREFIX
        )
        x, y, in_metres = struct.unpack(">IIB", self._named.get(b"pHYs", bytes(9)))
        metadata = Metadata(
            icc=texts.pop(b"iCCP", b""),
            exif=block,
            xmp=raw_profile(b"xmp") or texts.pop(XMP, b""),
            iptc=raw_profile(b"iptc"),
            dpi=(x / INCHES_PER_METRE, y / INCHES_PER_METRE) if in_metres else None,
            cicp=cicp_unless_srgb(*self._named.get(b"cICP", b"\1\x0d")[:2]),
            orientation=exif.orientation(block),
        )
        own_colour = not metadata.icc and b"sRGB" not in self._named and {b"gAMA", b"cHRM"} & self._named.keys()
        metadata.native = [name for name, present in (("text", texts), ("gamma", own_colour)) if present]
        return metadata

    def save(self, file: BinaryIO) -> None:
        page = self.pages[0]
        if self._key is not None and page.alpha is not None:
            # Transparency is one exact colour: keep it where it was, and let no other pixel become it.
            page.pixels[(page.pixels == self._key).all(axis=2), -1] ^= 1
            page.pixels[page.alpha == 0] = self._key
            page = Page.of(page.pixels, page.bits)
        header, *data = _encode(page)
        chunks = [header]
        for kind, body in self._chunks[1:]:
            if kind == b"IDAT":
                chunks, data = chunks + data, []
            elif kind != b"iDOT" and not (self._is_palette and kind in (b"PLTE", b"tRNS", b"hIST")):
                chunks.append((kind, self._for_true_colour(kind, body) if self._is_palette else body))
        file.write(pack(chunks))
        file.write(self._trailer)

    def _for_true_colour(self, kind: bytes, body: bytes) -> bytes:
        if kind == b"bKGD" and body:
            return np.frombuffer(self._named[b"PLTE"][3 * body[0] :][:3], "u1").astype(">u2").tobytes()
        return body + b"\x08" if kind == b"sBIT" and self.pages[0].alpha is not None else body

    @classmethod
    def create(cls, file: BinaryIO, page: Page, metadata: Metadata) -> None:
        header, *data = _encode(page)
        iptc = f"\niptc\n{len(metadata.iptc):8}\n{metadata.iptc.hex()}\n".encode()
        optional = {
            b"cICP": metadata.cicp and bytes([*metadata.cicp, 0, 1]),
            b"iCCP": metadata.icc and b"ICC profile\0\0" + zlib.compress(metadata.icc),
            b"pHYs": metadata.dpi and struct.pack(">IIB", *(round(v * INCHES_PER_METRE) for v in metadata.dpi), 1),
            b"eXIf": metadata.exif,
            b"iTXt": metadata.xmp and XMP + bytes(5) + metadata.xmp,
            b"zTXt": metadata.iptc and b"Raw profile type iptc\0\0" + zlib.compress(iptc),
        }
        file.write(pack([header, *((kind, body) for kind, body in optional.items() if body), *data, (b"IEND", b"")]))


def _encode(page: Page) -> list[Chunk]:
    """IHDR, then the IDAT chunks."""
    samples = page.interleaved()
    if page.depth >= 8:
        return parse(bytes(imagecodecs.png_encode(samples, LEVEL)))[0][:-1]
    height, width = samples.shape[:2]
    rows = np.frombuffer(imagecodecs.packints_encode(samples, page.depth, runlen=width), np.uint8).reshape(height, -1)
    unfiltered = np.pad(rows, [(0, 0), (1, 0)])
    return [(b"IHDR", HEADER.pack(width, height, page.depth, 0)), (b"IDAT", zlib.compress(unfiltered.tobytes()))]


def _texts(chunks: list[Chunk]) -> dict[bytes, bytes]:
    """The content of each text chunk by its keyword, and the profile's under iCCP."""
    texts = {}
    room = MAX_METADATA_BYTES
    for kind, body in chunks:
        if kind not in (b"tEXt", b"zTXt", b"iTXt", b"iCCP"):
            continue
        keyword, _, content = body.partition(b"\0")
        is_compressed = kind != b"tEXt"
        if kind == b"iTXt":
            is_compressed = content[:1] == b"\1"
            content = content[2:].split(b"\0", 2)[-1]  # after the language and the translated keyword
        elif is_compressed:
            content = content[1:]
        if is_compressed:
            content = zlib.decompressobj().decompress(content, room + 1)
            room -= len(content)
            if room < 0:
                raise TmbsnError(TOO_MUCH_METADATA)
        texts[kind if kind == b"iCCP" else keyword] = content
    return texts
