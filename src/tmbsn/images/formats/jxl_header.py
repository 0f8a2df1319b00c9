"""The header of a JPEG XL codestream (ISO/IEC 18181-1, annex D), whose orientation and colour no library exposes.

Fields are kept as strings of bits in reading order, so that they can be spliced into another header.
"""

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images.base import ANIMATED, take

# A variable-length number picks one of four (base, extra bits) by its first two bits.
Choices = tuple[tuple[int, int], ...]
SIDE = (1, 9), (1, 13), (1, 18), (1, 30)
ENUM = (0, 0), (1, 0), (2, 4), (18, 6)
CHROMATICITY = (0, 19), (0, 19), (0, 20), (0, 21)
RATIOS = (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1)
ALPHA, GREY, CUSTOM, D65, SRGB_TRANSFER = 0, 1, 2, 1, 13
WINDOW = 2048  # more bytes than these fields can take

DEFAULT_SAMPLES = "0001001"  # 8-bit integers, no extra channel, XYB
DEFAULT_COLOUR = "1"
# 255 nits, spelled out: with the 6 bits that an orientation needs, its 50 make whole bytes.
DEFAULT_TONE = "0" + f"{0x5BF8:016b}"[::-1] + "0" * 33
# Float, then 32 bits by their short code or as a number, then 8 of them for the exponent.
FLOAT32_SPELLINGS = ("1" + "00" + "1110", "1" + "11" + "111110" + "1110")
ZERO_SPELLINGS = ("00", *("11" + "0" * 12 + "100000000" * count + "0" for count in range(7)))


def _packed(bits: str) -> bytes:
    return np.packbits(np.frombuffer(bits.encode(), np.uint8) - ord("0"), bitorder="little").tobytes()


class Header:
    def __init__(self, codestream: bytes) -> None:
        self._codestream = codestream
        bits = np.unpackbits(np.frombuffer(codestream[:WINDOW], np.uint8), bitorder="little")
        self._bits, self._position = (bits + ord("0")).tobytes(), 16
        self.height, self.width = self._size()
        self._start = self._bits[: self._position].decode()

        self.orientation, self.depth, self.is_float, self.has_alpha, self.premultiplied = 1, 8, False, False, False
        self.is_xyb, self.has_icc, self.is_grey, self.cicp = True, False, False, (1, SRGB_TRANSFER)
        self._samples, self.colour, self.tone = DEFAULT_SAMPLES, DEFAULT_COLOUR, DEFAULT_TONE
        if self._read(1):
            self._end = self._position
            return

        if has_extra_fields := self._read(1):
            self._extra_fields()
        self._depth_position = self._position
        self._sample_format()
        self._samples = self._since(self._depth_position)
        start = self._position
        if not self._read(1):
            self._colour_encoding()
        self.colour, start = self._since(start), self._position
        if has_extra_fields and not self._read(1):
            self._read(49)
            self.tone = self._since(start)
        self._end = self._position + 2  # after the extensions, of which an encoder's own output has none

    def with_display(self, orientation: int, colour: str = "", tone: str = DEFAULT_TONE) -> bytes:
        """An encoder's own codestream, shown another way up and, unless it has a profile, in another colour space."""
        extra_fields = "01" + f"{orientation - 1:03b}"[::-1] + "000"
        head = self._start + extra_fields + self._samples + (colour or self.colour) + tone + "00"
        # A profile follows the header with no padding, and whole bytes were added. Frames start on a byte.
        end = len(self._bits) if self.has_icc else self._end + 1
        head += self._bits[self._end : end].decode()
        return _packed(head) + self._codestream[(end + 7) // 8 :]

    def as_float(self) -> bytes:
        """The codestream of an XYB image with a profile, asking to be decoded to floats. For XYB, depth is only a hint.

        The profile follows with no padding, so the header must grow by whole bytes. Its empty list of extensions has
        spellings of many lengths, and one of them makes up the difference.
        """
        if self._bits[self._end - 2 : self._end] != b"00":
            raise TmbsnError("JPEG XL with extensions in its header is not supported")
        bits = self._bits.decode()
        heads = (
            bits[: self._depth_position] + depth + bits[self._depth_end : self._end - 2] + extensions
            for depth in FLOAT32_SPELLINGS
            for extensions in ZERO_SPELLINGS
        )
        head = next(head for head in heads if (len(head) - self._end) % 8 == 0)
        return _packed(head + bits[self._end :]) + self._codestream[WINDOW:]

    def _read(self, count: int) -> int:
        self._position += count
        return int(take(self._bits, self._position - count, count)[::-1] or b"0", 2)

    def _number(self, choices: Choices) -> int:
        base, count = choices[self._read(2)]
        return base + self._read(count)

    def _since(self, start: int) -> str:
        return self._bits[start : self._position].decode()

    def _size(self, side: Choices = SIDE, eighths: Choices = ()) -> tuple[int, int]:
        is_small = self._read(1)

        def length() -> int:
            if is_small:
                return 8 * (self._number(eighths) if eighths else self._read(5) + 1)
            return self._number(side)

        height, ratio = length(), self._read(3)
        return height, height * RATIOS[ratio - 1][0] // RATIOS[ratio - 1][1] if ratio else length()

    def _extra_fields(self) -> None:
        self.orientation = 1 + self._read(3)
        if self._read(1):  # a size to show it at
            self._size()
        if self._read(1):  # a preview
            self._size(((1, 6), (65, 8), (321, 10), (1345, 12)), ((16, 0), (32, 0), (1, 5), (33, 9)))
        if self._read(1):
            raise TmbsnError(ANIMATED)

    def _bit_depth(self) -> tuple[int, bool]:
        is_float = bool(self._read(1))
        depth = self._number(((32, 0), (16, 0), (24, 0), (1, 6)) if is_float else ((8, 0), (10, 0), (12, 0), (1, 6)))
        self._read(4 * is_float)
        return depth, is_float

    def _sample_format(self) -> None:
        self.depth, self.is_float = self._bit_depth()
        self._depth_end = self._position
        self._read(1)
        extra_channels = self._number(((0, 0), (1, 0), (2, 4), (1, 12)))
        self.has_alpha = extra_channels > 0
        is_described = extra_channels == 1 and not self._read(1)
        if extra_channels > 1 or (is_described and self._number(ENUM) != ALPHA):
            raise TmbsnError("JPEG XL with channels other than colour and alpha is not supported")
        if is_described:
            self._bit_depth()
            self._number(((0, 0), (3, 0), (4, 0), (1, 3)))
            self._read(8 * self._number(((0, 0), (0, 4), (16, 5), (48, 10))))  # its name
            self.premultiplied = bool(self._read(1))
        self.is_xyb = bool(self._read(1))

    def _colour_encoding(self) -> None:
        self.has_icc, self.is_grey = bool(self._read(1)), self._number(ENUM) == GREY
        if self.has_icc:
            return
        white = self._named_or_custom(2)
        primaries = 1 if self.is_grey else self._named_or_custom(6)
        is_gamma = self._read(1)
        self._read(24 * is_gamma)
        transfer = 0 if is_gamma else self._number(ENUM)
        self._number(ENUM)  # rendering intent
        # The codes are H.273's, except that P3 with a D65 white has one of its own there, and 0 stands for no code.
        self.cicp = {(D65, 11): 12, (D65, 1): 1, (D65, 9): 9, (11, 11): 11}.get((white, primaries), 0), transfer

    def _named_or_custom(self, coordinates: int) -> int:
        name = self._number(ENUM)
        for _ in range(coordinates if name == CUSTOM else 0):
            self._number(CHROMATICITY)
        return name
