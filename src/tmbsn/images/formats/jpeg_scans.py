"""Find scans of a JPEG that stop short. libjpeg fills in what is missing, and its bindings drop its warnings."""

import math
import re
import struct
from collections.abc import Sequence
from typing import NamedTuple

import imagecodecs
import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images.compare import identical

DAMAGED = "the file is damaged: part of its picture is missing"
BLOCK = 8
SEQUENTIAL = (0xC0, 0xC1)
FIRST_ARITHMETIC = 0xC9
RESTART = re.compile(rb"\xff[\xd0-\xd7]")
# Any marker, from the first of its fill bytes.
ANY_MARKER = re.compile(rb"\xff(?<!\xff\xff)\xff*+(?!\0)")
FILLER = bytes(range(1, 255, 5))  # varied bits that hold no marker
BLANK_SECTOR = bytes(512)
TAIL = 64  # bytes, which is more than a decoder reads ahead


class Scan(NamedTuple):
    """The body of a scan's header, where its coded data lie in the file, and the number of units between restarts."""

    header: bytes
    start: int
    stop: int
    restart_interval: int

    @property
    def components(self) -> bytes:
        return self.header[1:-3:2]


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

    # The second decoding is spared where missing blocks would have shown as grey ones.
    shows_grey = frame_marker in SEQUENTIAL and len(scans) == 1 and samples.shape[2] != 4
    if (not shows_grey or _has_grey_block(samples, frame[0])) and not _decodes_to(_with_filler(data, scans), samples):
        raise TmbsnError(DAMAGED)
    if shows_grey and _was_blanked(data, scans[0], samples):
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


def _was_blanked(data: bytes, scan: Scan, samples: np.ndarray) -> bool:
    """Whether a run of zeros was taken for so many blocks that the scan's true end was never read."""
    coded = data[scan.start : scan.stop].rstrip(b"\0\xff")
    if BLANK_SECTOR not in coded[:-TAIL]:
        return False
    return _decodes_to(data[: scan.start + len(coded) - TAIL] + FILLER + data[scan.stop :], samples)


def _decodes_to(data: bytes, samples: np.ndarray) -> bool:
    return identical(np.atleast_3d(imagecodecs.jpeg8_decode(data)), samples)
