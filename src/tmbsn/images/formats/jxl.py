"""JPEG XL: a new codestream, with the old one's orientation and colour space, among the old file's boxes."""

from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np

from tmbsn.errors import TmbsnError, needs_extra
from tmbsn.images.base import (
    MAX_METADATA_BYTES,
    TOO_MUCH_METADATA,
    ImageFile,
    Metadata,
    Page,
    check_size,
    cicp_unless_srgb,
    no_coarser,
)
from tmbsn.images.formats import boxes, exif
from tmbsn.images.formats.boxes import Box
from tmbsn.images.formats.jxl_header import DEFAULT_TONE, Header

START = [Box(b"JXL ", b"\r\n\x87\n"), Box(b"ftyp", b"jxl \0\0\0\0jxl ")]
# These describe the old codestream, or the JPEG that it could be turned back into.
REPLACED = (b"JXL ", b"ftyp", b"jxll", b"jxli", b"jxlc", b"jxlp", b"jbrd")
LOSSLESS = 100
QUALITIES = (95, 99, LOSSLESS)
EFFORT = 3
D65 = (0.3127, 0.329, 1)
SRGB_PRIMARIES = (0.64, 0.33, 1, 0.3, 0.6, 1, 0.15, 0.06, 1)


def split(data: bytes) -> tuple[bytes, list[Box]]:
    """The codestream, and the boxes around it."""
    if data.startswith(b"\xff\x0a"):
        return data, []
    found = boxes.parse(data)
    parts = (body[4:] if kind == b"jxlp" else body for kind, body in found if kind in (b"jxlc", b"jxlp"))
    return b"".join(parts), [box for box in found if box.kind not in REPLACED]


def can_save(path: Path) -> bool:
    """Whether the encoders can write all that a file's header describes."""
    header = Header(split(path.read_bytes())[0])
    fits_profile = header.depth == 8 and not (header.is_grey and header.has_alpha)
    return not header.premultiplied and (fits_profile or not header.has_icc)


class Jxl(ImageFile):
    depths = (8, 10, 12, 16)
    holds = ("alpha", "icc", "exif", "xmp")

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        codestream, self._boxes = split(path.read_bytes())
        self._header = header = Header(codestream)
        self._size, self._icc = len(codestream), b""
        check_size(header.height, header.width)
        if header.has_icc:
            with needs_extra("jxl", "reading JPEG XL files with an ICC profile"):
                import pylibjxl
            self._icc = pylibjxl.decode(codestream, metadata=True)[1]["icc"]
        if header.has_icc and header.is_xyb:
            samples = self._decode_to_profile(codestream)
        else:
            samples = imagecodecs.jpegxl_decode(codestream, keeporientation=True)
        self.pages = [Page.of(samples, None if header.is_float else header.depth, header.premultiplied)]

    def _decode_to_profile(self, codestream: bytes) -> np.ndarray:
        """The decoder gives a lossy image with a profile as linear sRGB. Only floats keep the colours outside that."""
        header = self._header
        floats = codestream if header.is_float else header.as_float()
        samples = np.atleast_3d(imagecodecs.jpegxl_decode(floats, keeporientation=True)).astype(np.float32, copy=False)
        colour = Page.of(samples).pixels
        space = "gray" if header.is_grey else "rgb"
        primaries = None if header.is_grey else SRGB_PRIMARIES
        linear = imagecodecs.cms_profile(space, whitepoint=D65, primaries=primaries, gamma=1.0)
        source = np.ascontiguousarray(colour[..., 0] if header.is_grey else colour)
        colour[...] = np.atleast_3d(
            imagecodecs.cms_transform(source, linear, self._icc, colorspace=space, outcolorspace=space)
        )
        white = 2**header.depth - 1
        return samples if header.is_float else np.rint(samples.clip(0, 1) * white).astype(np.min_scalar_type(white))

    def metadata(self) -> Metadata:
        bodies = dict(self._boxes)
        compressed = {body[:4]: body[4:] for kind, body in self._boxes if kind == b"brob"}
        bodies |= {kind: _unpacked(body) if kind in (b"Exif", b"xml ") else b"" for kind, body in compressed.items()}
        block = exif.unwrap(bodies.get(b"Exif", b""))
        return Metadata(
            icc=self._icc,
            exif=block,
            xmp=bodies.get(b"xml ", b""),
            dpi=exif.resolution(block),
            cicp=cicp_unless_srgb(*self._header.cicp),
            orientation=self._header.orientation,
            native=["gain map"] if b"jhgm" in bodies else [],
        )

    def save(self, file: BinaryIO) -> None:
        header, page = self._header, self.pages[0]

        def encode(quality: int) -> list[bytes]:
            fresh = _encode(page, self._icc, quality)
            return [fresh.with_display(header.orientation, "" if self._icc else header.colour, header.tone)]

        # The lossy encoder takes 8 bits for sRGB at the usual brightness, more bits for linear light, and would not
        # keep alpha exact. Lossless samples mean whatever the old header says.
        is_srgb = header.cicp == (1, 13) and header.tone == DEFAULT_TONE and not header.has_icc
        is_plain = is_srgb and header.depth == 8 and not header.has_alpha
        (codestream,) = no_coarser(encode, QUALITIES if header.is_xyb and is_plain else [LOSSLESS], self._size)
        _write(file, page, codestream, self._boxes)

    @classmethod
    def create(cls, file: BinaryIO, page: Page, metadata: Metadata) -> None:
        described = Box(b"Exif", metadata.exif and bytes(4) + metadata.exif), Box(b"xml ", metadata.xmp)
        codestream = _encode(page, metadata.icc, LOSSLESS).with_display(metadata.orientation)
        _write(file, page, codestream, [box for box in described if box.body])


def _unpacked(compressed: bytes) -> bytes:
    try:
        return bytes(imagecodecs.brotli_decode(compressed, out=MAX_METADATA_BYTES))
    except imagecodecs.BrotliError as error:
        raise TmbsnError(TOO_MUCH_METADATA) from error


def _encode(page: Page, icc: bytes, quality: int) -> Header:
    samples = page.interleaved()
    if not icc:
        bits = page.depth if samples.dtype.kind == "u" else None
        lossless = quality == LOSSLESS
        data = imagecodecs.jpegxl_encode(samples, quality, lossless=lossless, effort=EFFORT, bitspersample=bits)
    elif page.space == "grey" and page.alpha is not None:
        raise TmbsnError("JPEG XL cannot be written in grey with both alpha and an ICC profile; choose PNG or TIFF")
    elif page.depth == 8:
        with needs_extra("jxl", "writing JPEG XL files with an ICC profile"):
            import pylibjxl
        data = pylibjxl.encode(samples[..., 0] if samples.shape[2] == 1 else samples, EFFORT, lossless=True, icc=icc)
    else:
        raise TmbsnError("JPEG XL cannot be written with an ICC profile at more than 8 bits; choose PNG or TIFF")
    return Header(split(bytes(data))[0])


def _write(file: BinaryIO, page: Page, codestream: bytes, described: list[Box]) -> None:
    height, width = page.pixels.shape[:2]
    needs_level_10 = page.depth > 12 or height * width > 2**28 or max(height, width) > 2**18
    level = [Box(b"jxll", b"\x0a")] if needs_level_10 else []
    file.write(boxes.pack([*START, *level, *described, Box(b"jxlc", codestream)]) if level or described else codestream)
