"""EXIF blocks: lift one out of a TIFF file, and read or set how the picture is shown."""

from contextlib import suppress
from typing import BinaryIO

from tifffile import TIFF

from tmbsn.errors import TmbsnError
from tmbsn.images.base import Metadata
from tmbsn.images.formats.ifd import LONG, RATIONAL, SHORT, Directories, Directory, Entry

PREFIX = b"Exif\0\0"
ORIENTATION, X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT = 274, 282, 283, 296
XMP, IPTC, EXIF, ICC, GPS, MAKER_NOTE, INTEROP = 700, 33723, 34665, 34675, 34853, 37500, 40965
# The tags of a first directory that describe the picture and not its encoding.
DESCRIPTIVE = frozenset(
    TIFF.TAGS[name]
    for name in (
        *("DocumentName", "ImageDescription", "Make", "Model", "Orientation", "XResolution", "YResolution", "PageName"),
        *("ResolutionUnit", "Software", "DateTime", "Artist", "HostComputer", "WhitePoint", "PrimaryChromaticities"),
        *("Copyright", "Rating", "RatingPercent", "XPTitle", "XPComment", "XPAuthor", "XPKeywords", "XPSubject"),
        *("UniqueCameraModel", "CameraSerialNumber", "LensInfo", "ExifTag", "GPSTag"),
    )
) | {50341}  # PrintIM
NEAR_START = 1 << 20


def tiff_metadata(file: BinaryIO) -> Metadata:
    """The metadata in a TIFF file's first directory."""
    source = Directories(file)
    entries = source.read(source.first)[0]
    icc, xmp, iptc = (source.value(entries[code]) if code in entries else b"" for code in (ICC, XMP, IPTC))
    exif = extract(file)
    return Metadata(icc, exif, xmp, iptc, resolution(exif), orientation=orientation(exif))


def extract(file: BinaryIO, maker_note: bool = True) -> bytes:
    """An EXIF block with the descriptive tags of a TIFF file."""
    source = Directories(file)
    first = {code: entry for code, entry in source.read(source.first)[0].items() if code in DESCRIPTIVE}
    target = Directories.in_memory(b"II*\0\0\0\0\0" if source.order == "<" else b"MM\0*\0\0\0\0")

    def child(entry: Entry | None) -> Directory:
        offsets = source.numbers(entry)
        return source.read(offsets[0])[0] if offsets else {}

    details = child(first.get(EXIF))
    note = details.pop(MAKER_NOTE, None)
    pinned = {}
    if note and maker_note and len(data := source.value(note)) > len(note.field):
        # Many maker notes point into themselves by offsets from the start of the file, so leave them at theirs.
        if 8 <= source.location(note) < NEAR_START:
            target.append(bytes(source.location(note) - 8))
        pinned[MAKER_NOTE] = target.store(note.type, data)

    interop, gps = (copy(source, child(pointer), target) for pointer in (details.get(INTEROP), first.get(GPS)))
    details = copy(source, details, target) | pinned | link(target, {INTEROP: interop})
    target.replace_first(copy(source, first, target) | link(target, {EXIF: details, GPS: gps}))
    return target.getvalue()


def copy(source: Directories, entries: Directory, target: Directories) -> Directory:
    """Entries stored again in another file of the same byte order, without those that point to directories."""
    return {
        code: target.store(entry.type, source.value(entry))
        for code, entry in entries.items()
        if entry.type in TIFF.DATA_FORMATS and code not in (EXIF, GPS, INTEROP)
    }


def link(target: Directories, children: dict[int, Directory]) -> Directory:
    """Append the directories that are not empty, and return entries that point to them."""
    return {code: target.store(LONG, [target.append(target.pack(child))]) for code, child in children.items() if child}


def maker_note_offset(exif: bytes) -> int | None:
    with suppress(TmbsnError, KeyError, IndexError):  # it has none, or is damaged
        block = Directories.in_memory(exif)
        details = block.numbers(block.read(block.first)[0][EXIF])[0]
        return block.location(block.read(details)[0][MAKER_NOTE])
    return None


def orientation(exif: bytes) -> int:
    return next((value for value in _numbers(exif, ORIENTATION) if 1 <= value <= 8), 1)


def resolution(exif: bytes) -> tuple[float, float] | None:
    """Pixels per inch."""
    x, y = _numbers(exif, X_RESOLUTION), _numbers(exif, Y_RESOLUTION)
    factor = {(): 1, (2,): 1, (3,): 2.54}.get(_numbers(exif, RESOLUTION_UNIT))
    if factor and len(x) == len(y) == 2 and min(x + y) > 0:
        return factor * x[0] / x[1], factor * y[0] / y[1]
    return None


def with_display(exif: bytes, turn: int, dpi: tuple[float, float] | None) -> bytes:
    """A block that gives orientation `turn`, and `dpi` if it had no resolution. Unchanged where it already does."""
    add_resolution = dpi and not resolution(exif)
    if turn == orientation(exif) and not add_resolution:
        return exif
    block = Directories.in_memory(exif)
    entries, following = block.read(block.first)
    entries[ORIENTATION] = block.store(SHORT, [turn])
    if dpi and add_resolution:
        for code, value in zip((X_RESOLUTION, Y_RESOLUTION), dpi, strict=True):
            entries[code] = block.store(RATIONAL, [min(round(value * 100), 2**32 - 1), 100])
        entries[RESOLUTION_UNIT] = block.store(SHORT, [2])
    block.replace_first(entries, following)
    return block.getvalue()


def unwrap(box: bytes) -> bytes:
    """The block inside a HEIF item or a JPEG XL box, which starts with the offset of the TIFF header."""
    return box[4 + int.from_bytes(box[:4]) :]


def _numbers(exif: bytes, code: int) -> tuple[int, ...]:
    with suppress(TmbsnError):  # a damaged block says nothing
        block = Directories.in_memory(exif)
        return block.numbers(block.read(block.first)[0].get(code))
    return ()
