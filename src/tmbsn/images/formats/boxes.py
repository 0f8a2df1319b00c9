"""The boxes of the ISO base media format, which HEIC, AVIF and JPEG XL share, and the items that HEIF keeps in them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tmbsn.errors import TmbsnError
from tmbsn.images.base import take
from tmbsn.images.formats import trailers


class Box(NamedTuple):
    kind: bytes
    body: bytes

    def __bytes__(self) -> bytes:
        return (8 + len(self.body)).to_bytes(4) + self.kind + self.body


class Cursor:
    """Reads big-endian fields one after another."""

    def __init__(self, data: bytes) -> None:
        self.data, self.position = data, 0

    def read(self, size: int) -> bytes:
        self.position += size
        return take(self.data, self.position - size, size)

    def number(self, size: int) -> int:
        return int.from_bytes(self.read(size))


def located(data: bytes) -> Iterator[tuple[range, Box]]:
    """Each box, and the offsets that it covers with its header."""
    cursor = Cursor(data)
    while cursor.position + 8 <= len(data):
        start = cursor.position
        size, kind = cursor.number(4), cursor.read(4)
        size = cursor.number(8) if size == 1 else size or len(data) - start
        yield range(start, start + size), Box(kind, cursor.read(start + size - cursor.position))


def parse(data: bytes) -> list[Box]:
    return [box for _, box in located(data)]


def pack(boxes: list[Box]) -> bytes:
    return b"".join(map(bytes, boxes))


@dataclass
class Item:
    """`details` is what follows the type in the item's entry. `properties` says of each whether it is essential."""

    kind: bytes
    data: bytes = b""
    details: bytes = b"\0"
    hidden: bool = False
    inline: bool = False
    properties: dict[Box, bool] = field(default_factory=dict)

    def find(self, kind: bytes, prefix: bytes = b"") -> bytes:
        """The body of a property, or nothing."""
        return next((box.body for box in self.properties if box.kind == kind and box.body.startswith(prefix)), b"")

    def drop(self, *kinds: bytes) -> None:
        self.properties = {box: essential for box, essential in self.properties.items() if box.kind not in kinds}


class Reference(NamedTuple):
    kind: bytes
    source: int
    targets: list[int]


class Items:
    """A HEIF file as items that can be edited and packed again. Boxes that are not about items are kept as they are."""

    def __init__(self, data: bytes) -> None:
        self.boxes = []
        self._others: dict[range, bytes] = {}  # whole, by the offsets that they covered
        for span, (kind, body) in located(data):
            self.boxes.append(Box(kind, body if kind in (b"ftyp", b"meta") else b""))
            if span.start and kind not in (b"meta", b"mdat"):
                self._others[span] = data[span.start : span.stop]
        self._keep_videos(data)
        self._meta = parse(dict(self.boxes).get(b"meta", b"")[4:])
        meta = dict(self._meta)
        if not {b"pitm", b"iinf", b"iloc", b"iprp"} <= meta.keys():
            raise TmbsnError("it holds no still image")
        self.primary = int.from_bytes(meta[b"pitm"][4:])

        self.items: dict[int, Item] = {}
        for _, body in parse(meta[b"iinf"][6 if meta[b"iinf"][:1] == b"\0" else 8 :]):
            cursor = Cursor(body)
            version, flags = cursor.number(1), cursor.number(3)
            number, _, kind = cursor.number(4 if version > 2 else 2), cursor.read(2), cursor.read(4)
            self.items[number] = Item(kind, details=body[cursor.position :], hidden=bool(flags & 1))
        self._read_locations(Cursor(meta[b"iloc"]), data, meta.get(b"idat", b""))
        self._read_properties(parse(meta[b"iprp"]))

        self.references = []
        size = 4 if meta.get(b"iref", b"")[:1] == b"\1" else 2
        for kind, body in parse(meta.get(b"iref", b"")[4:]):
            cursor = Cursor(body)
            source, targets = cursor.number(size), [cursor.number(size) for _ in range(cursor.number(2))]
            self.references.append(Reference(kind, source, targets))

    def __getitem__(self, number: int) -> Item:
        if number not in self.items:
            raise TmbsnError("the file is damaged: it refers to an item that it does not have")
        return self.items[number]

    def targets(self, kind: bytes, source: int) -> list[int]:
        return [target for ref in self.references if ref[:2] == (kind, source) for target in ref.targets]

    def _keep_videos(self, data: bytes) -> None:
        """A motion photo's video that lies among the items' data, which are replaced, gets a box of its own."""
        videos = [video for box in self._others.values() for video in trailers.video_ranges(box)]
        for offset, length in videos[:1]:
            if offset + length <= len(data) and not any(offset in span for span in self._others):
                box = bytes(Box(b"mpvd", data[offset : offset + length]))
                self._others = {range(offset + length - len(box), offset + length): box} | self._others

    def _pack_others(self, start: int) -> bytes:
        """The boxes that are not about items, to follow at `start`."""
        shifts = {}
        for span in self._others:
            shifts[span] = start - span.start
            start += len(span)

        def move(offset: int) -> int:
            return offset + next((shift for span, shift in shifts.items() if offset in span), 0)

        return b"".join(trailers.relocated(box, span.start, move) for span, box in self._others.items())

    def _read_locations(self, cursor: Cursor, data: bytes, inline_data: bytes) -> None:
        version, _ = cursor.number(1), cursor.read(3)
        (offset_size, length_size), (base_size, index_size) = divmod(cursor.number(1), 16), divmod(cursor.number(1), 16)
        size, total = 4 if version > 1 else 2, 0
        for _ in range(cursor.number(size)):
            item = self[cursor.number(size)]
            item.inline = cursor.number(2 if version else 0) == 1
            source = inline_data if item.inline else data
            _, base, extents = cursor.read(2), cursor.number(base_size), []
            for _ in range(cursor.number(2)):
                cursor.read(index_size if version else 0)
                start = base + cursor.number(offset_size)
                extents.append(take(source, start, cursor.number(length_size) or len(source) - start))
                total += len(extents[-1]) + 1
                if total > 16 * len(data):
                    raise TmbsnError("the file is damaged: its items are far larger than it is")
            item.data = b"".join(extents)

    def _read_properties(self, boxes: list[Box]) -> None:
        self._properties = properties = parse(dict(boxes).get(b"ipco", b""))
        for cursor in (Cursor(body) for kind, body in boxes if kind == b"ipma"):
            version, size = cursor.number(1), 2 if cursor.number(3) & 1 else 1
            for _ in range(cursor.number(4)):
                item = self[cursor.number(4 if version else 2)]
                for _ in range(cursor.number(1)):
                    essential, index = divmod(cursor.number(size), 1 << 8 * size - 1)
                    if 0 < index <= len(properties):
                        item.properties[properties[index - 1]] = bool(essential)

    def __bytes__(self) -> bytes:
        if max(self.items) > 0xFFFF:
            raise TmbsnError("it has more items than can be written")
        media = Box(b"mdat", b"".join(item.data for item in self.items.values() if not item.inline))
        start = len(pack([self.boxes[0], self._pack_meta(0)])) + 8
        items = pack([self.boxes[0], self._pack_meta(start), media])
        return items + self._pack_others(len(items))

    def _pack_meta(self, media_start: int) -> Box:
        def words(*numbers: int) -> bytes:
            return b"".join(number.to_bytes(2) for number in numbers)

        used = dict.fromkeys(box for item in self.items.values() for box in item.properties)
        properties = [box for box in self._properties if box in used]
        properties += [box for box in used if box not in properties]
        index = {box: properties.index(box) + 1 for box in used}
        size = 2 if len(properties) > 127 else 1
        entries, locations, associations, offsets = [], [], [], [media_start, 0]
        for number, item in sorted(self.items.items()):
            entries.append(Box(b"infe", words(0x200, item.hidden, number, 0) + item.kind + item.details))
            if item.properties:
                links = [index[box] | essential << 8 * size - 1 for box, essential in item.properties.items()]
                associations.append(words(number) + bytes([len(links)]) + b"".join(n.to_bytes(size) for n in links))
        for number, item in self.items.items():
            if item.data:
                extent = offsets[item.inline].to_bytes(4) + len(item.data).to_bytes(4)
                locations.append(words(number, item.inline, 0, 1) + extent)
                offsets[item.inline] += len(item.data)

        ipma = Box(b"ipma", words(0, size - 1, 0, len(associations)) + b"".join(associations))
        references = [Box(kind, words(source, len(targets), *targets)) for kind, source, targets in self.references]
        meta = dict(self._meta) | {
            b"pitm": words(0, 0, self.primary),
            b"iinf": words(0, 0, len(entries)) + pack(entries),
            b"iloc": words(0x100, 0, 0x4400, len(locations)) + b"".join(locations),
            b"iprp": pack([Box(b"ipco", pack(properties)), ipma]),
            b"iref": bytes(4) + pack(references) if references else b"",
            b"idat": b"".join(item.data for item in self.items.values() if item.inline),
        }
        return Box(b"meta", bytes(4) + pack([Box(kind, body) for kind, body in meta.items() if body]))
