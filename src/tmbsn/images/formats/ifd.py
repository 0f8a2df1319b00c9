"""TIFF directories, read and written as raw entries. EXIF is a TIFF file too.

Maker notes hold offsets that no general reader understands, so values stay where they are and new ones go at the end.
"""

import io
import struct
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from typing import BinaryIO, Literal, NamedTuple

from tifffile import TIFF

from tmbsn.errors import TmbsnError

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, SIGNED_RATIONAL, LONG8 = 1, 2, 3, 4, 5, 7, 10, 16
CHILD_TAGS = (330, 34665, 34853, 40965)  # SubIFDs, EXIF, GPS and interoperability
EMPTY = b"II*\0\x08\0\0\0\0\0\0\0\0\0"


class Entry(NamedTuple):
    """`field` holds the value if it fits, and otherwise its offset."""

    type: int
    length: int
    field: bytes

    @property
    def size(self) -> int:
        """Of the value, in bytes."""
        return self.length * struct.calcsize("<" + TIFF.DATA_FORMATS.get(self.type, "0B"))


Directory = dict[int, Entry]


class Directories:
    """The directories of an open TIFF or BigTIFF file."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        header = self._read(0, 8)
        if header[:2] not in (b"II", b"MM"):
            raise TmbsnError("its EXIF block is damaged")
        self.order: Literal["<", ">"] = "<" if header[:2] == b"II" else ">"
        big = b"+" in header[2:4]
        self.offset_type = LONG8 if big else LONG
        self._offset = struct.Struct(self.order + ("Q" if big else "I"))
        self._count = struct.Struct(self.order + ("Q" if big else "H"))
        self._entry = struct.Struct(self.order + ("HHQ8s" if big else "HHI4s"))

    @classmethod
    def in_memory(cls, data: bytes = b"") -> "Directories":
        return cls(io.BytesIO(data or EMPTY))

    def getvalue(self) -> bytes:
        return self._read(0, self.file.seek(0, io.SEEK_END))

    @property
    def first(self) -> int:
        """The offset of the first directory."""
        return self._offset.unpack(self._read(self._offset.size, self._offset.size))[0]

    def read(self, offset: int) -> tuple[Directory, int]:
        """A directory, and the offset of the next."""
        (count,) = self._count.unpack(self._read(offset, self._count.size))
        table = self._read(offset + self._count.size, count * self._entry.size)
        following = self.file.read(self._offset.size).ljust(self._offset.size, b"\0")
        entries = {code: Entry(*rest) for code, *rest in self._entry.iter_unpack(table)}
        return entries, self._offset.unpack(following)[0]

    def extents(self) -> Iterator[tuple[int, int]]:
        """The (offset, size) of the header, of every directory that can be reached, and of their values."""
        end = self.file.seek(0, io.SEEK_END)
        yield 0, 2 * self._offset.size
        waiting = [self.first]
        seen = {0}
        while waiting:
            offset = waiting.pop()
            if offset in seen:
                continue
            seen.add(offset)
            with suppress(TmbsnError):  # a damaged pointer leads to nothing
                entries, following = self.read(offset)
                waiting.append(following)
                yield offset, self._count.size + len(entries) * self._entry.size + self._offset.size
                for entry in entries.values():
                    if len(entry.field) < entry.size <= end - self.location(entry):
                        yield self.location(entry), entry.size
                for code in CHILD_TAGS:
                    waiting += [child for child in self.numbers(entries.get(code)) if child > 0]

    def value(self, entry: Entry) -> bytes:
        size = entry.size
        return entry.field[:size] if size <= len(entry.field) else self._read(self.location(entry), size)

    def location(self, entry: Entry) -> int:
        """Where a value that does not fit in its entry lies."""
        return self._offset.unpack(entry.field)[0]

    def numbers(self, entry: Entry | None) -> tuple[int, ...]:
        """The integers in an entry, if there is one. A rational gives two."""
        code = TIFF.DATA_FORMATS.get(entry.type, "s")[-1] if entry else "s"
        if entry is None or code in "sfd":
            return ()
        return tuple(number for (number,) in struct.iter_unpack(self.order + code, self.value(entry)))

    def store(self, type: int, value: bytes | Sequence[int]) -> Entry:
        """An entry for a value, which is appended to the file if it does not fit."""
        layout = TIFF.DATA_FORMATS[type]
        data = value if isinstance(value, bytes) else struct.pack(f"{self.order}{len(value)}{layout[-1]}", *value)
        fits = len(data) <= self._offset.size
        field = data.ljust(self._offset.size, b"\0") if fits else self._offset.pack(self.append(data))
        return Entry(type, len(data) // struct.calcsize("<" + layout), field)

    def append(self, data: bytes) -> int:
        """Write at the next even offset past the end, and return it."""
        end = self.file.seek(0, io.SEEK_END)
        if end + len(data) + 1 >= 1 << 8 * self._offset.size:
            raise TmbsnError("the result is over the 4 GiB that a classic TIFF can hold; give it as a BigTIFF")
        self.file.write(bytes(end % 2))
        self.file.write(data)
        return end + end % 2

    def pack(self, entries: Directory, following: int = 0) -> bytes:
        table = b"".join(self._entry.pack(code, *entries[code]) for code in sorted(entries))
        return self._count.pack(len(entries)) + table + self._offset.pack(following)

    def replace_first(self, entries: Directory, following: int = 0) -> None:
        """Append a directory, and make it the first."""
        self.write(self._offset.size, self._offset.pack(self.append(self.pack(entries, following))))

    def write(self, offset: int, data: bytes) -> None:
        self.file.seek(offset)
        self.file.write(data)

    def _read(self, offset: int, size: int) -> bytes:
        if offset + size > self.file.seek(0, io.SEEK_END):
            raise TmbsnError("a TIFF or EXIF directory is truncated or damaged")
        self.file.seek(offset)
        return self.file.read(size)


def without(entries: Directory, codes: Container[int]) -> Directory:
    return {code: entry for code, entry in entries.items() if code not in codes}
