"""AVIF and HEIC: the old file's items, with only the coded colour pictures replaced.

Alpha, depth and gain maps, rotation, colour descriptions and metadata are items or properties of their own, and stay.
"""

import copy
import io
import struct
from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, ClassVar, NamedTuple

import imagecodecs
import numpy as np

from tmbsn.errors import TmbsnError, needs_extra
from tmbsn.images.base import ANIMATED, ImageFile, Metadata, Page, check_size, cicp_unless_srgb, no_coarser
from tmbsn.images.formats import exif
from tmbsn.images.formats.boxes import Box, Item, Items, Reference

CODED, TRANSFORMS = (b"av01", b"hvc1"), (b"clap", b"irot", b"imir")
XMP_TYPE = b"application/rdf+xml"
LOSSLESS = 100
NCLX = struct.Struct(">4sHHHB")
# EXIF orientation by (quarter turns anticlockwise, then no mirror, top to bottom or left to right).
ORIENTATIONS = {
    (turns, mirror): orientation
    for mirror, row in ((b"", (1, 8, 3, 6)), (b"\0", (4, 5, 2, 7)), (b"\1", (2, 7, 4, 5)))
    for turns, orientation in enumerate(row)
}


class Coding(NamedTuple):
    """A picture's depth and chroma subsampling, and its colour space as ITU-T H.273 codes."""

    bits: int
    chroma: str = "444"
    primaries: int = 1
    transfer: int = 13
    matrix: int = 6
    is_grey: bool = False


class Heif(ImageFile):
    depths = (8, 10, 12)
    holds = ("alpha", "icc", "exif", "xmp", "cicp")
    qualities: ClassVar[tuple[int, ...]]

    @staticmethod
    @abstractmethod
    def decode(data: bytes) -> np.ndarray: ...

    @staticmethod
    @abstractmethod
    def encode(samples: np.ndarray, coding: Coding, quality: int) -> bytes: ...

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._items = items = Items(path.read_bytes())
        if b"moov" in dict(items.boxes):
            raise TmbsnError(ANIMATED)
        parts = {target for ref in items.references if ref.kind == b"dimg" for target in ref.targets}
        parts |= {ref.source for ref in items.references if ref.kind in (b"thmb", b"auxl")}
        others = [n for n, item in items.items.items() if item.kind in (*CODED, b"grid") and not item.hidden]
        numbers = dict.fromkeys([self._base(items.primary), *(number for number in others if number not in parts)])
        for number in numbers:
            height, width = _size(items[number])
            check_size(height, width, 6 * height * width * len(numbers))

        # Decoders disagree on applying rotation and cropping, so they are given a file without either.
        plain = copy.deepcopy(items)
        plain.references = [ref for ref in plain.references if ref.kind not in (b"prem", b"cdsc")]
        for item in plain.items.values():
            item.drop(*TRANSFORMS)
        self._samples, self.pages = {}, []
        for number in numbers:
            plain.primary, plain[number].hidden = number, False
            samples = np.atleast_3d(self.decode(bytes(plain)))
            if self._coding(number).is_grey and samples.shape[2] > 2:  # libheif gives grey with alpha as RGBA
                samples = samples[..., ::3]
            self._samples[number] = samples
            premultiplied = bool(items.targets(b"prem", number))
            self.pages.append(Page.of(samples[_crop(items[number])], self._coding(number).bits, premultiplied))

    def _base(self, number: int) -> int:
        """The picture that a rotated or tone-mapped one is derived from."""
        if self._items[number].kind in (b"iden", b"tmap"):
            number = self._items.targets(b"dimg", number)[0]
        if self._items[number].kind not in (*CODED, b"grid"):
            raise TmbsnError("its picture is in a coding that is not supported")
        return number

    def _tiles(self, number: int) -> list[Item]:
        return [self._items[tile] for tile in self._items.targets(b"dimg", number) or [number]]

    def _colour(self, number: int, kind: bytes) -> bytes:
        return self._items[number].find(b"colr", kind) or self._tiles(number)[0].find(b"colr", kind)

    def _coding(self, number: int) -> Coding:
        tile = self._tiles(number)[0]
        if config := tile.find(b"av1C"):
            bits = 12 if config[2] & 0x20 else 10 if config[2] & 0x40 else 8
            chroma = ("444", "444", "422", "420")[config[2] >> 2 & 3]
            is_grey = bool(config[2] & 0x10)
        else:
            config = tile.find(b"hvcC")
            bits, chroma = 8 + (config[17] & 7), ("420", "420", "422", "444")[config[16] & 3]
            is_grey = config[16] & 3 == 0
        nclx = self._colour(number, b"nclx")
        _, primaries, transfer, matrix, _ = NCLX.unpack_from(nclx) if nclx else (b"", 2, 2, 6, 0)
        return Coding(bits, chroma, primaries, transfer, matrix if matrix in (0, 1, 5, 6, 9) else 6, is_grey)

    def metadata(self) -> Metadata:
        items, number = self._items, next(iter(self._samples))
        picture, coding = items[items.primary], self._coding(number)
        others = list(items.items.values())
        block = next((exif.unwrap(item.data) for item in others if item.kind == b"Exif"), b"")
        icc = (self._colour(number, b"prof") or self._colour(number, b"rICC"))[4:]
        # A gain or depth map may have XMP of its own.
        described = [items[ref.source] for ref in items.references if ref.kind == b"cdsc" and number in ref.targets]
        maps = sum(ref.kind == b"auxl" for ref in items.references) - (self.pages[0].alpha is not None)
        return Metadata(
            icc=icc,
            exif=block,
            xmp=next((item.data for item in described if XMP_TYPE in item.details), b""),
            dpi=exif.resolution(block),
            cicp=None if icc else cicp_unless_srgb(coding.primaries, coding.transfer),
            orientation=ORIENTATIONS.get((int.from_bytes(picture.find(b"irot")) & 3, picture.find(b"imir")), 1),
            native=["gain or depth map"] if maps > 0 or any(item.kind == b"tmap" for item in others) else [],
        )

    def save(self, file: BinaryIO) -> None:
        for number, samples in self._samples.items():
            self._replace(number, Page.of(samples).pixels)
        file.write(bytes(self._items))

    def _replace(self, number: int, pixels: np.ndarray) -> None:
        picture, tiles, coding = self._items[number], self._tiles(number), self._coding(number)
        height, width = _size(tiles[0])
        columns = picture.data[3] + 1 if picture.kind == b"grid" else 1
        missing = len(tiles) // columns * height - pixels.shape[0], columns * width - pixels.shape[1], 0
        pixels = np.pad(pixels, [(0, extra) for extra in missing], mode="edge")
        corners = [divmod(index, columns) for index in range(len(tiles))]
        blocks = [pixels[y * height : (y + 1) * height, x * width : (x + 1) * width] for y, x in corners]
        fresh: list[Item] = []

        def encode(quality: int) -> list[bytes]:
            files = (Items(self.encode(np.ascontiguousarray(block), coding, quality)) for block in blocks)
            fresh[:] = (file[(file.targets(b"dimg", file.primary) or [file.primary])[0]] for file in files)
            return [item.data for item in fresh]

        no_coarser(encode, self.qualities if coding.matrix else [LOSSLESS], sum(len(tile.data) for tile in tiles))
        for tile, new in zip(tiles, fresh, strict=True):
            tile.data = new.data
            tile.drop(b"a1lx", b"a1op", b"lsel")  # about the old bitstream's layers
            if _size(new) != _size(tile):  # the encoder padded the picture
                _crop_to(tile, _crop(tile), *_size(new))
            _take_coding(tile, new)
        _take_coding(picture, fresh[0])

    @classmethod
    def create(cls, file: BinaryIO, page: Page, metadata: Metadata) -> None:
        primaries, transfer = metadata.cicp or ((2, 2) if metadata.icc else (1, 13))
        coding = Coding(page.depth, "444", primaries, transfer, 9 if primaries == 9 else 6)
        # The encoders have one quality for colour and alpha, and alpha must be exact.
        items = Items(cls.encode(page.interleaved(), coding, cls.qualities[1] if page.alpha is None else LOSSLESS))
        picture = items[items.primary]
        if metadata.icc:
            picture.properties = {Box(b"colr", b"prof" + metadata.icc): False} | picture.properties
        turns, mirror = next(key for key, value in ORIENTATIONS.items() if value == metadata.orientation)
        for item in (picture, *(items[ref.source] for ref in items.references if ref.kind == b"auxl")):
            transforms = (Box(b"irot", bytes([turns] if turns else [])), Box(b"imir", mirror))
            item.properties |= {box: True for box in transforms if box.body}
        described = (
            Item(b"Exif", metadata.exif and bytes(4) + metadata.exif),
            Item(b"mime", metadata.xmp, b"\0" + XMP_TYPE + b"\0"),
        )
        for item in described:
            if item.data:
                number = max(items.items) + 1
                items.items[number] = replace(item, hidden=True)
                items.references.append(Reference(b"cdsc", number, [items.primary]))
        file.write(bytes(items))


class Avif(Heif):
    qualities = (85, 93, 98, LOSSLESS)

    @staticmethod
    def decode(data: bytes) -> np.ndarray:
        return imagecodecs.avif_decode(data)

    @staticmethod
    def encode(samples: np.ndarray, coding: Coding, quality: int) -> bytes:
        is_plain_rgb = quality == LOSSLESS and samples.shape[2] > 2
        data = imagecodecs.avif_encode(
            samples,
            quality,
            speed=8,
            bitspersample=coding.bits,
            pixelformat=imagecodecs.AVIF.PIXEL_FORMAT["YUV444" if is_plain_rgb else "YUV" + coding.chroma],
            primaries=coding.primaries,
            transfer=coding.transfer,
            matrix=0 if is_plain_rgb else coding.matrix or 6,
        )
        return bytes(data)


class Heic(Heif):
    qualities = (65, 80, 95, LOSSLESS)

    @staticmethod
    def decode(data: bytes) -> np.ndarray:
        with needs_extra("heic", "reading HEIC files"):
            import pillow_heif
        return np.array(pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False, hdr_to_16bit=False))

    @staticmethod
    def encode(samples: np.ndarray, coding: Coding, quality: int) -> bytes:
        with needs_extra("heic", "writing HEIC files"):
            import pillow_heif
        height, width, channels = samples.shape
        lossless = quality == LOSSLESS
        buffer = io.BytesIO()
        pillow_heif.encode(
            ("L", "LA", "RGB", "RGBA")[channels - 1] + (f";{coding.bits}" if coding.bits > 8 else ""),
            (width, height),
            samples.tobytes(),
            buffer,
            bit_depth=coding.bits,
            quality=-1 if lossless else quality,
            chroma="444" if lossless else coding.chroma,
            color_primaries=coding.primaries,
            transfer_characteristics=coding.transfer,
            matrix_coefficients=0 if lossless and channels > 2 else coding.matrix or 6,
            full_range_flag=1,
            tile_size=0,
            enc_params={"preset": "faster"},
        )
        return buffer.getvalue()


def _size(item: Item) -> tuple[int, int]:
    width, height = struct.unpack_from(">4xII", item.find(b"ispe"))
    return height, width


def _crop(item: Item) -> tuple[slice, slice]:
    """The rows and columns inside the clean aperture, which is given as fractions and from the centre."""
    height, width = _size(item)
    if not item.find(b"clap"):
        return slice(0, height), slice(0, width)
    numbers = struct.unpack_from(">8i", item.find(b"clap"))
    across, down, x, y = (
        numerator / denominator for numerator, denominator in zip(numbers[::2], numbers[1::2], strict=True)
    )
    top, left = max(int(y + (height - down) / 2), 0), max(int(x + (width - across) / 2), 0)
    return slice(top, top + round(down)), slice(left, left + round(across))


def _crop_to(item: Item, crop: tuple[slice, slice], height: int, width: int) -> None:
    """Give an item a larger coded size, and show the same rows and columns of it."""
    rows, columns = crop
    size = columns.stop - columns.start, 1, rows.stop - rows.start, 1
    centre = columns.start + columns.stop - width, 2, rows.start + rows.stop - height, 2
    item.drop(b"ispe", b"clap")
    turned = {box: True for box in item.properties if box.kind in TRANSFORMS}
    item.drop(*TRANSFORMS)
    item.properties[Box(b"ispe", struct.pack(">4xII", width, height))] = False
    item.properties |= {Box(b"clap", struct.pack(">8i", *size, *centre)): True} | turned


def _take_coding(item: Item, new: Item) -> None:
    """Bring the properties that describe a bitstream into line with the `new` one's."""
    nclx = new.find(b"colr", b"nclx")

    def updated(box: Box) -> Box:
        if box.kind in (b"av1C", b"hvcC", b"pixi") or (box.kind == b"colr" and box.body.startswith(b"nclx")):
            return Box(box.kind, (nclx if box.kind == b"colr" else new.find(box.kind)) or box.body)
        return box

    item.properties = {updated(box): essential for box, essential in item.properties.items()}
