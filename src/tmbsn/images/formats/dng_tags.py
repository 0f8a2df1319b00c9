"""The tags of a DNG, as numbers."""

from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike
from tifffile import TIFF

from tmbsn.errors import TmbsnError
from tmbsn.images.formats.ifd import LONG, RATIONAL, SIGNED_RATIONAL, Directories, Directory, Entry


class Tag(IntEnum):
    NEW_SUBFILE_TYPE = 254
    IMAGE_WIDTH = 256
    IMAGE_LENGTH = 257
    BITS_PER_SAMPLE = 258
    COMPRESSION = 259
    PHOTOMETRIC = 262
    FILL_ORDER = 266
    MAKE = 271
    MODEL = 272
    STRIP_OFFSETS = 273
    ORIENTATION = 274
    SAMPLES_PER_PIXEL = 277
    ROWS_PER_STRIP = 278
    STRIP_BYTE_COUNTS = 279
    PLANAR_CONFIGURATION = 284
    PREDICTOR = 317
    TILE_WIDTH = 322
    TILE_LENGTH = 323
    TILE_OFFSETS = 324
    TILE_BYTE_COUNTS = 325
    SUB_IFDS = 330
    JPEG_TABLES = 347
    YCBCR_SUBSAMPLING = 530
    CFA_REPEAT_PATTERN_DIM = 33421
    CFA_PATTERN = 33422
    DNG_VERSION = 50706
    DNG_BACKWARD_VERSION = 50707
    UNIQUE_CAMERA_MODEL = 50708
    CFA_PLANE_COLOR = 50710
    CFA_LAYOUT = 50711
    LINEARIZATION_TABLE = 50712
    BLACK_LEVEL_REPEAT_DIM = 50713
    BLACK_LEVEL = 50714
    BLACK_LEVEL_DELTA_H = 50715
    BLACK_LEVEL_DELTA_V = 50716
    WHITE_LEVEL = 50717
    DEFAULT_CROP_ORIGIN = 50719
    DEFAULT_CROP_SIZE = 50720
    COLOR_MATRIX_1 = 50721
    COLOR_MATRIX_2 = 50722
    CAMERA_CALIBRATION_1 = 50723
    CAMERA_CALIBRATION_2 = 50724
    ANALOG_BALANCE = 50727
    AS_SHOT_NEUTRAL = 50728
    AS_SHOT_WHITE_XY = 50729
    BASELINE_EXPOSURE = 50730
    CALIBRATION_ILLUMINANT_1 = 50778
    CALIBRATION_ILLUMINANT_2 = 50779
    RAW_DATA_UNIQUE_ID = 50781
    ACTIVE_AREA = 50829
    NOISE_REDUCTION_APPLIED = 50935
    PREVIEW_COLOR_SPACE = 50970
    RAW_IMAGE_DIGEST = 50972
    SUB_TILE_BLOCK_SIZE = 50974
    ROW_INTERLEAVE_FACTOR = 50975
    OPCODE_LIST_1 = 51008
    OPCODE_LIST_2 = 51009
    OPCODE_LIST_3 = 51022
    NOISE_PROFILE = 51041
    NEW_RAW_IMAGE_DIGEST = 51111
    COLUMN_INTERLEAVE_FACTOR = 52547
    JXL_DISTANCE = 52553
    JXL_EFFORT = 52554
    JXL_DECODE_SPEED = 52555


D65 = 21  # as a calibration illuminant
_DENOMINATOR = 10_000


class Tags:
    """The values of a directory's `entries`."""

    def __init__(self, file: Directories, entries: Directory) -> None:
        self._file = file
        self._entries = entries

    def __contains__(self, tag: Tag) -> bool:
        return tag in self._entries

    def data(self, tag: Tag) -> bytes:
        return self._file.value(self._entries[tag]) if tag in self else b""

    def numbers(self, tag: Tag, default: ArrayLike = ()) -> np.ndarray:
        """As floats. `default` is for a tag that is missing, or is not a number, as 0/0 is."""
        layout = TIFF.DATA_FORMATS.get(self._entries[tag].type, "s") if tag in self else "s"
        if not layout.endswith("s"):
            values = np.frombuffer(self.data(tag), self._file.order + layout[-1]).astype(float)
            if self._entries[tag].type in (RATIONAL, SIGNED_RATIONAL):
                with np.errstate(all="ignore"):
                    values = values[::2] / values[1::2]
            if values.size and np.isfinite(values).all():
                return values
        return np.array(default, float).ravel()

    def integers(self, tag: Tag, default: ArrayLike = ()) -> list[int]:
        return self.numbers(tag, default).round().astype(int).tolist()

    def shaped(self, tag: Tag, shape: tuple[int, ...], default: ArrayLike) -> np.ndarray:
        """`numbers` in a `shape`, all of which a single one may stand for."""
        values = self.numbers(tag, default)
        if values.size not in (1, np.prod(shape)):
            raise TmbsnError(f"its {tag.name.lower().replace('_', ' ')} has the wrong number of values")
        return np.resize(values, shape)


def ratios(target: Directories, values: ArrayLike, type: int = RATIONAL) -> Entry:
    """An entry of rationals."""
    numerators = np.rint(np.ravel(values) * _DENOMINATOR).astype(int).tolist()
    return target.store(type, [part for numerator in numerators for part in (numerator, _DENOMINATOR)])


def levels(target: Directories, values: np.ndarray) -> Entry:
    """An entry of integers where the values are whole, and else of rationals."""
    is_whole = np.array_equal(values, values.round())
    return target.store(LONG, values.astype(int).ravel().tolist()) if is_whole else ratios(target, values)
