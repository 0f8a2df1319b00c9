"""Find scans of a JPEG that have lost data. libjpeg fills in what is missing, and its bindings drop its warnings."""

import math
import re
import struct
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import imagecodecs
import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images.compare import identical

DAMAGED = "the file is damaged: part of its picture is missing"
BLOCK = 8
SEQUENTIAL = (0xC0, 0xC1)
PROGRESSIVE = 0xC2
FIRST_ARITHMETIC = 0xC9
AC_CLASS = 0x10
STANDARD_ZERO = 0x01  # in the luminance table that a file without any of its own uses
TABLE_HEADER = 17  # its class and number, then how many codes it has of each length
RESTART = re.compile(rb"\xff[\xd0-\xd7]")
# Any marker, from the first of its fill bytes.
ANY_MARKER = re.compile(rb"\xff(?<!\xff\xff)\xff*+(?!\0)")
FILLER = bytes(range(1, 255, 5))  # varied bits that hold no marker
BLANK_SECTOR = bytes(512)
MIN_BAND = 5  # coefficients: fewer can all be alike in a drawn pattern


class Scan(NamedTuple):
    """The body of a scan's header, where its coded data lie in the file, and the number of units between restarts.

    `zero_symbols` has, for each Huffman table by its class and number, the symbol whose code is all zero bits.
    """

    header: bytes
    start: int
    stop: int
    restart_interval: int
    zero_symbols: dict[int, int]

    @property
    def components(self) -> bytes:
        return self.header[1:-3:2]

    @property
    def band(self) -> range:
        """The coefficients that it codes."""
        return range(self.header[-3], self.header[-2] + 1)

    @property
    def precision(self) -> tuple[int, int]:
        """How many low bits of those coefficients were still missing before it (0 in their first scan), and after."""
        return divmod(self.header[-1], 16)

    @property
    def can_be_blank(self) -> bool:
        """Whether a long run of zero bits could be part of a picture. It must then stand for "end of block"."""
        if self.precision[0] or len(self.band) < MIN_BAND:
            return True
        symbols = (self.zero_symbols.get(AC_CLASS | tables & 15, STANDARD_ZERO) for tables in self.header[2:-3:2])
        return all(symbol & 15 == 0 for symbol in symbols)


def zero_symbols(tables: bytes) -> dict[int, int]:
    """From the body of a segment that defines Huffman tables. Each lists its symbols in the order of their codes."""
    found = {}
    position = 0
    while position + TABLE_HEADER < len(tables):
        found[tables[position]] = tables[position + TABLE_HEADER]
        position += TABLE_HEADER + sum(tables[position + 1 : position + TABLE_HEADER])
    return found


def check_scans(data: bytes, frame_marker: int, frame: bytes, scans: Sequence[Scan], samples: np.ndarray) -> None:
    """Refuse a file whose scans do not hold all of the HxWxC `samples` that were decoded from it."""
    if not set(frame[6::3]) <= {component for scan in scans for component in scan.components}:
        raise TmbsnError(DAMAGED)
    block = 1 if frame_marker & 3 == 3 else BLOCK  # lossless coding has no blocks
    for scan in scans:
        if scan.restart_interval:
            intervals = math.ceil(_count_units(frame, scan, block) / scan.restart_interval)
            if len(RESTART.findall(data, scan.start, scan.stop)) < intervals - 1:
                raise TmbsnError(DAMAGED)
    if frame_marker >= FIRST_ARITHMETIC:  # where running out of data is a legal way to end
        return

    if frame_marker == PROGRESSIVE:
        _check_progression(scans)

    # The second decoding is spared where missing blocks would have shown as grey ones.
    shows_grey = frame_marker in SEQUENTIAL and len(scans) == 1 and samples.shape[2] != 4
    if (not shows_grey or _has_grey_block(samples, frame[0])) and not _decodes_to(_with_filler(data, scans), samples):
        raise TmbsnError(DAMAGED)
    if any(_has_blank_sector(data, scan, samples) for scan in scans):
        raise TmbsnError(DAMAGED)


def _check_progression(scans: Sequence[Scan]) -> None:
    """A scan that refines coefficients starts where the last one of them stopped, and some scan finishes them."""
    missing_bits: dict[tuple[int, int], int] = {}
    for scan in scans:
        before, after = scan.precision
        for coefficient in product(scan.components, scan.band):
            if before and missing_bits.get(coefficient) != before:
                raise TmbsnError(DAMAGED)
            missing_bits[coefficient] = after
    # An encoder may leave out the finest detail of a colour, but not of every component.
    if any(missing_bits.values()) or not any(index == BLOCK**2 - 1 for _, index in missing_bits):
        raise TmbsnError(DAMAGED)


def _count_units(frame: bytes, scan: Scan, block: int) -> int:
    """The number of minimum coded units in a scan (ITU-T T.81, A.2)."""
    height, width = struct.unpack_from(">HH", frame, 1)
    sampling = {component: divmod(factors, 16) for component, factors in zip(frame[6::3], frame[7::3], strict=True)}
    most_across, most_down = map(max, zip(*sampling.values(), strict=True))
    across, down = sampling[scan.components[0]] if len(scan.components) == 1 else (1, 1)
    return math.ceil(width * across / most_across / block) * math.ceil(height * down / most_down / block)


def _has_grey_block(samples: np.ndarray, bits: int) -> bool:
    """Whether the middle of any block, or the last pixel, is exactly the grey that stands in for missing data."""
    grey = 1 << bits - 1
    middle = BLOCK // 2
    rows, columns = np.nonzero(samples[middle::BLOCK, middle::BLOCK, 0] == grey)
    is_grey = np.ones(len(rows), bool)
    for down, across in np.ndindex(3, 3):
        is_grey &= (samples[rows * BLOCK + middle - down, columns * BLOCK + middle - across] == grey).all(axis=1)
    return bool(is_grey.any() or (samples[-1, -1] == grey).all())


def _with_filler(data: bytes, scans: Sequence[Scan]) -> bytes:
    """The file with more bits wherever coded data end. Only a decoder that had run out of data will read them."""
    parts, position = [], 0
    for scan in scans:
        coded = data[scan.start : scan.stop].rstrip(b"\xff")
        parts += [data[position : scan.start], ANY_MARKER.sub(lambda found: FILLER + found[0], coded), FILLER]
        position = scan.stop
    return b"".join([*parts, data[position:]])


def _has_blank_sector(data: bytes, scan: Scan, samples: np.ndarray) -> bool:
    """Whether zeros that no encoder would write were decoded as picture. Those that only pad a scan go unread."""
    start = -1 if scan.can_be_blank else data.find(BLANK_SECTOR, scan.start, scan.stop)
    if start < 0:
        return False
    inside = start + len(FILLER)  # the first few zeros may be the true end of the data
    return not _decodes_to(data[:inside] + FILLER + data[inside + len(FILLER) :], samples)


def _decodes_to(data: bytes, samples: np.ndarray) -> bool:
    return identical(np.atleast_3d(imagecodecs.jpeg8_decode(data)), samples)
