"""JPEG: new scans between the old file's metadata segments and whatever followed its end."""

import io
import re
import struct
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import imagecodecs
import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from tmbsn.errors import TmbsnError
from tmbsn.images.base import TRUNCATED, ImageFile, Metadata, Page, check_length, check_size, take
from tmbsn.images.compare import require, require_alike
from tmbsn.images.formats import exif, trailers
from tmbsn.images.formats.ifd import Directories
from tmbsn.images.formats.jpeg_scans import BLOCK, Scan, check_scans, zero_symbols

APP0, APP1, APP2, APP13, APP14, COMMENT = 0xE0, 0xE1, 0xE2, 0xED, 0xEE, 0xFE
DHT, DQT, DRI, SOS, EOI = 0xC4, 0xDB, 0xDD, 0xDA, 0xD9
FRAMES = {0xC0, 0xC1, 0xC2, 0xC3, 0xC9, 0xCA, 0xCB}
XMP, EXTENDED_XMP = b"http://ns.adobe.com/xap/1.0/\0", b"http://ns.adobe.com/xmp/extension/\0"
ICC, MPF, PHOTOSHOP, IPTC_RESOURCE = b"ICC_PROFILE\0", b"MPF\0", b"Photoshop 3.0\0", b"8BIM\x04\x04\0\0"
MP_ENTRIES = 0xB002
MAX_SEGMENT = 65533
MIN_QUALITY = 95  # below this, a denoised sky shows blocks that its noise used to hide
MIN_SHRUNK_SIDE = 256  # a smaller picture is as quickly read back whole
# Any marker with a length, or the end of the image. Stuffed zeros, restarts and fill bytes do not match.
MARKER = re.compile(rb"\xff([\xc0-\xcf\xd9-\xfe])")


class Segment(NamedTuple):
    marker: int
    body: bytes

    def __bytes__(self) -> bytes:
        if len(self.body) > MAX_SEGMENT:
            raise TmbsnError("its metadata is too large for JPEG; choose another format")
        return struct.pack(">BBH", 0xFF, self.marker, len(self.body) + 2) + self.body

    @property
    def is_metadata(self) -> bool:
        return self.marker >> 4 == 0xE or self.marker == COMMENT


def parse(data: bytes, until: int = EOI) -> list[tuple[int, Segment]]:
    """Each segment with its offset, up to and including the first with marker `until`."""
    segments, position = [], 2
    while found := MARKER.search(data, position):
        marker, position = found[1][0], found.end()
        body = b"" if marker == EOI else take(data, position + 2, int.from_bytes(data[position : position + 2]) - 2)
        segments.append((found.start(), Segment(marker, body)))
        if marker in (until, EOI):
            return segments
        position += 2 + len(body)
    raise TmbsnError(TRUNCATED)


def joined(segments: list[Segment], marker: int, prefix: bytes, skip: int = 0) -> bytes:
    """The payload of the segments of one kind."""
    return b"".join(body[len(prefix) + skip :] for m, body in segments if m == marker and body.startswith(prefix))


class Jpeg(ImageFile):
    spaces = ("grey", "rgb", "cmyk")
    holds = ("icc", "exif", "xmp", "iptc", "dpi")

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        data = path.read_bytes()
        self._parsed = parse(data)
        self._segments = segments = [segment for _, segment in self._parsed]
        self._end = self._parsed[-1][0] + 2
        self._trailer = data[self._end :]  # a gain map, a preview or a motion photo's video

        frame = next((segment for segment in segments if segment.marker in FRAMES), None)
        if frame is None:
            raise TmbsnError("it has no picture, or one in a coding that is not supported")
        bits, height, width, components = struct.unpack_from(">BHHB", frame.body)
        check_size(height, width)
        if frame.marker < 0xC9:  # Huffman coding needs a bit for each block
            check_length(height, width, self._end, 512)

        # The old JFIF and Adobe segments are kept, so the new scans must be in the colour space that they declare.
        transform = joined(segments, APP14, b"Adobe")[6:7]
        is_rgb = not joined(segments, APP0, b"JFIF") and (transform == b"\0" or frame.body[6::3] == b"RGB")
        stored = {1: "gray", 3: "rgb" if is_rgb else "ycbcr", 4: "cmyk"}[components]
        self._options: dict = {"bitspersample": bits}
        if frame.marker & 3 == 3:
            self._options["lossless"] = True
        else:
            sampling = {b"\x22\x11": "420", b"\x21\x11": "422", b"\x12\x11": "440"}.get(frame.body[7:11:3], "444")
            self._options |= {"outcolorspace": stored, "subsampling": sampling if stored == "ycbcr" else "444"}

        self._inverted = components == 4 and bool(transform)  # Adobe stores the absence of ink
        samples = np.atleast_3d(imagecodecs.jpeg8_decode(data))
        check_scans(data, frame.marker, frame.body, _scans(self._parsed), samples)
        if self._inverted:
            np.invert(samples, out=samples)
        self.pages = [Page(samples, "cmyk") if components == 4 else Page.of(samples, bits)]

    def metadata(self) -> Metadata:
        segments = self._segments
        block, resources = joined(segments, APP1, exif.PREFIX), joined(segments, APP13, PHOTOSHOP)
        iptc = resources.partition(IPTC_RESOURCE)[2]
        unit, *density = struct.unpack_from(">2xBHH", joined(segments, APP0, b"JFIF\0").ljust(7, b"\0"))
        per_inch = {1: 1, 2: 2.54}.get(unit)
        native = {
            "extended XMP": joined(segments, APP1, EXTENDED_XMP),
            "comment": joined(segments, COMMENT, b""),
            "gain map, preview or video": self._trailer.strip(b"\0\xff"),
        }
        return Metadata(
            icc=joined(segments, APP2, ICC, skip=2),
            exif=block,
            xmp=joined(segments, APP1, XMP),
            iptc=iptc[4 : 4 + int.from_bytes(iptc[:4])],
            dpi=(density[0] * per_inch, density[1] * per_inch) if per_inch else exif.resolution(block),
            orientation=exif.orientation(block),
            native=[name for name, present in native.items() if present],
        )

    def save(self, file: BinaryIO) -> None:
        scans = _encode(self.pages[0], self._inverted, level=_matching_quality(self._segments), **self._options)
        kept = [(offset, segment) for offset, segment in self._parsed if segment.is_metadata]
        end = 2 + sum(4 + len(segment.body) for _, segment in kept) + len(scans)
        position = file.write(b"\xff\xd8")
        for offset, segment in kept:
            if segment.marker == APP2 and segment.body.startswith(MPF):
                moved = (end - position) - (self._end - offset)
                segment = Segment(APP2, MPF + _updated_index(segment.body[len(MPF) :], end, moved))
            elif segment.marker == APP1 and segment.body.startswith(exif.PREFIX):
                header = 4 + len(exif.PREFIX)
                block = trailers.with_moved_previews(
                    segment.body[len(exif.PREFIX) :],
                    self._trailer,
                    old_block=offset + header,
                    new_block=position + header,
                    old_trailer=self._end,
                    new_trailer=end,
                )
                segment = Segment(APP1, exif.PREFIX + block)
            elif segment.marker == APP14 and self._inverted:  # not YCCK, whose colours the encoder would subsample
                segment = Segment(APP14, segment.body[:11] + b"\0" + segment.body[12:])
            position += file.write(bytes(segment))
        file.write(scans)
        file.write(trailers.relocated(self._trailer, self._end, lambda offset: offset + end - self._end))

    def verify_saved(self, path: Path) -> None:
        if "lossless" in self._options:  # which has no blocks to shrink
            super().verify(path, self.pages)
        else:
            self.verify(path, self.pages)

    @classmethod
    def verify(cls, path: Path, pages: Sequence[Page]) -> None:
        """The mean of each block is enough, and decodes in a fraction of the time and memory."""
        (page,) = pages
        height, width, channels = page.pixels.shape
        if page.depth != 8 or min(height, width) < MIN_SHRUNK_SIDE or not _pillow_opens(height, width):
            super().verify(path, pages)
            return
        image = JpegImageFile(io.BytesIO(_without_metadata(path.read_bytes())))
        require((image.height, image.width, image.layers) == (height, width, channels), "size and channels")
        image.draft(None, (1, 1))
        means = np.atleast_3d(np.asarray(image))
        if channels == 4 and "adobe" not in image.info:  # Pillow takes all ink for inverted
            means = ~means
        require_alike(page.pixels, means, white=255, shrink=BLOCK)

    @classmethod
    def create(cls, file: BinaryIO, page: Page, metadata: Metadata) -> None:
        segments = []
        if page.space != "cmyk":
            density = (min(max(round(value), 1), 65535) for value in metadata.dpi or (1, 1))
            segments.append(Segment(APP0, struct.pack(">7sBHH2x", b"JFIF\0\1\2", bool(metadata.dpi), *density)))
        for prefix, payload in ((exif.PREFIX, metadata.exif), (XMP, metadata.xmp)):
            if payload:
                segments.append(Segment(APP1, prefix + payload))
        step = MAX_SEGMENT - len(ICC) - 2
        parts = [metadata.icc[start : start + step] for start in range(0, len(metadata.icc), step)]
        segments += [Segment(APP2, ICC + bytes([number, len(parts)]) + part) for number, part in enumerate(parts, 1)]
        if iptc := metadata.iptc:
            resource = IPTC_RESOURCE + len(iptc).to_bytes(4) + iptc + bytes(len(iptc) % 2)
            segments.append(Segment(APP13, PHOTOSHOP + resource))
        stored = {"grey": "gray", "rgb": "ycbcr", "cmyk": "cmyk"}[page.space]
        if stored == "cmyk":
            segments.append(Segment(APP14, b"Adobe\0\x64\0\0\0\0\0"))
        file.write(b"\xff\xd8" + b"".join(map(bytes, segments)))
        file.write(_encode(page, stored == "cmyk", level=MIN_QUALITY, outcolorspace=stored, subsampling="444"))


def _pillow_opens(height: int, width: int) -> bool:
    """It warns of a larger picture or refuses it, by a limit that belongs to the program that we run in."""
    return Image.MAX_IMAGE_PIXELS is None or height * width <= Image.MAX_IMAGE_PIXELS


def _scans(parsed: list[tuple[int, Segment]]) -> list[Scan]:
    scans = []
    restart_interval = 0
    symbols: dict[int, int] = {}
    for (offset, segment), (following, _) in pairwise(parsed):
        if segment.marker == DRI:
            restart_interval = int.from_bytes(segment.body[:2])
        elif segment.marker == DHT:
            symbols = symbols | zero_symbols(segment.body)
        elif segment.marker == SOS:
            scans.append(Scan(segment.body, offset + len(bytes(segment)), following, restart_interval, symbols))
    return scans


def _without_metadata(data: bytes) -> bytes:
    """Pillow parses metadata, and may warn of it or give up. Only the segments that name the colour space stay."""
    *tables, (first_scan, _) = parse(data, SOS)
    kept = [segment for _, segment in tables if not segment.is_metadata or segment.body.startswith((b"JFIF", b"Adobe"))]
    return b"".join([b"\xff\xd8", *map(bytes, kept), memoryview(data)[first_scan:]])


def _encode(page: Page, inverted: bool, **options: Any) -> memoryview:
    """A JPEG from its first table to its end."""
    if max(page.pixels.shape) > 65500:
        raise TmbsnError("JPEG holds at most 65,500 pixels a side; choose another format")
    space = "gray" if page.space == "grey" else page.space
    samples = ~page.pixels if inverted else page.interleaved()
    data = bytes(imagecodecs.jpeg8_encode(samples, colorspace=space, **options))
    return memoryview(data)[next(offset for offset, segment in parse(data, SOS) if not segment.is_metadata) :]


def _quantisers(segments: list[Segment]) -> np.ndarray:
    """The 64 steps of each component."""
    tables = {}
    for body in (segment.body for segment in segments if segment.marker == DQT):
        while body:
            size = 128 if body[0] >> 4 else 64
            tables[body[0] & 15] = np.frombuffer(take(body, 1, size), ">u2" if size == 128 else "u1")
            body = body[1 + size :]
    frame = next(segment for segment in segments if segment.marker in FRAMES)
    return np.array([tables.get(table, np.ones(64)) for table in frame.body[8::3]])


def _matching_quality(segments: list[Segment]) -> int:
    """The lowest quality none of whose steps is coarser than the source's."""
    source = _quantisers(segments)
    for quality in range(MIN_QUALITY, 100):
        trial = bytes(imagecodecs.jpeg8_encode(np.zeros((8, 8, 3), np.uint8), quality))
        steps = _quantisers([segment for _, segment in parse(trial, SOS)])
        if (steps.max(axis=0) <= source).all() or (len(source) == 3 and (steps <= source).all()):
            return quality
    return 100


def _updated_index(index: bytes, size: int, moved: int) -> bytes:
    """A multi-picture index for a first picture of `size` bytes, after which the others have `moved`."""
    block = Directories.in_memory(index)
    entry = block.read(block.first)[0].get(MP_ENTRIES)
    if entry and entry.length >= 16:
        pictures = np.frombuffer(block.value(entry), block.order + "u4", entry.length // 16 * 4).reshape(-1, 4)
        updated = pictures.astype(np.int64)
        updated[0, 1] = size
        updated[pictures[:, 2] > 0, 2] += moved
        block.write(block.location(entry), updated.astype(pictures.dtype).tobytes())
    return block.getvalue()
