"""Offsets that count from the start of a file and point past its picture, and so change with the picture's size."""

import re
import struct
from collections.abc import Callable, Iterator

from tmbsn.images.formats import exif

# Samsung's motion photo: the video's offset and length follow. Its Sound & Shot: the sound's start and end follow.
VIDEO_POINTER = re.compile(rb"MotionPhoto_Datampv2(.{8})", re.DOTALL)
SOUND_POINTER = re.compile(rb"QDIO.{8}(.{8})\x14\0\0\0QDIO", re.DOTALL)
# AFCP ends with its own offset, where a header of 12 bytes is followed by a (name, size, offset) for each record.
AFCP_END = re.compile(rb"AXS([!*])(.{4}).{4}", re.DOTALL)
AFCP_FIELDS = 12

# Sony blanks the first byte of a preview's start marker, and points at a header of 32 bytes before it.
PREVIEW_START = re.compile(rb"\xd8\xff[\xc4\xdb\xe0-\xef]")
SONY_HEADER = 32
MAX_PREVIEWS = 8  # a video of JPEG frames may follow them
NIKON_HEADER = 10  # Nikon's offsets count from this far into its maker note
LENGTH_REACH = 24  # a preview's length is stored within two directory entries of its offset
MAX_PADDING = 1 << 16  # some cameras round that length up


def video_ranges(trailer: bytes) -> list[tuple[int, int]]:
    """The (offset, length) of each video that a trailer points to."""
    return [struct.unpack(">II", found[1]) for found in VIDEO_POINTER.finditer(trailer)]


def relocated(trailer: bytes, start: int, move: Callable[[int], int]) -> bytes:
    """A trailer that began at `start`, with each offset in it passed through `move`."""
    data = bytearray(trailer)
    for position, layout in _offset_fields(trailer, start):
        if 0 <= position <= len(data) - 4:
            (offset,) = struct.unpack_from(layout, data, position)
            struct.pack_into(layout, data, position, move(offset) % 2**32)
    return bytes(data)


def _offset_fields(trailer: bytes, start: int) -> Iterator[tuple[int, str]]:
    for found in VIDEO_POINTER.finditer(trailer):
        yield found.start(1), ">I"
    for found in SOUND_POINTER.finditer(trailer):
        yield found.start(1), "<I"
        yield found.start(1) + 4, "<I"
    end = AFCP_END.fullmatch(trailer, max(0, len(trailer) - AFCP_FIELDS))
    if end:
        order = ">" if end[1] == b"!" else "<"
        header = struct.unpack(order + "I", end[2])[0] - start
        if 0 <= header < end.start() and trailer.startswith(b"AXS", header):
            yield end.start(2), order + "I"
            (count,) = struct.unpack_from(order + "H", trailer, header + 6)
            yield from ((header + AFCP_FIELDS * (1 + record) + 8, order + "I") for record in range(count))


def with_moved_previews(
    block: bytes, trailer: bytes, *, old_block: int, new_block: int, old_trailer: int, new_trailer: int
) -> bytes:
    """An EXIF block whose pointers to previews in the trailer are right once both have moved to their new offsets.

    Each maker has its own tags and its own origin for offsets. So a pointer is known by what it holds: where a preview
    starts, counted from one of the usual origins, next to a length that reaches a JPEG's end.
    """
    origins = {0: 0}  # old to new
    note = exif.maker_note_offset(block)
    for inside in (0,) if note is None else (0, note, note + NIKON_HEADER):
        origins[old_block + inside] = new_block + inside

    data = bytearray(block)
    for start in _preview_starts(trailer):
        for old_origin, new_origin in origins.items():
            old, new = old_trailer + start - old_origin, new_trailer + start - new_origin
            for layout in ("<I", ">I"):
                for found in re.finditer(re.escape(struct.pack(layout, old)), block):
                    if _has_length_nearby(block, found.start(), layout, trailer, start):
                        struct.pack_into(layout, data, found.start(), new)
    return bytes(data)


def _preview_starts(trailer: bytes) -> list[int]:
    markers = [
        found.start() - 1 for found, _ in zip(PREVIEW_START.finditer(trailer), range(MAX_PREVIEWS), strict=False)
    ]
    return [start for marker in markers for start in (marker, marker - SONY_HEADER) if start >= 0]


def _has_length_nearby(block: bytes, position: int, layout: str, trailer: bytes, start: int) -> bool:
    for at in range(position - LENGTH_REACH, position + LENGTH_REACH + 1, 4):
        if at != position and 0 <= at <= len(block) - 4:
            end = start + struct.unpack_from(layout, block, at)[0]
            if end <= len(trailer) and trailer.find(b"\xff\xd9", max(start, end - MAX_PADDING), end) >= 0:
                return True
    return False
