"""The opcodes of a DNG that change brightness: shading maps, vignetting, and the curve of a lossy file."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyval

from tmbsn.images.base import take
from tmbsn.images.developing import Correction
from tmbsn.images.sensor import Sensor

FIX_VIGNETTE_RADIAL, MAP_TABLE, MAP_POLYNOMIAL, GAIN_MAP, DELTA_PER_ROW, DELTA_PER_COLUMN = 3, 7, 8, 9, 10, 11
_HEADER = struct.Struct(">4I")  # code, version, flags and length
_AREA = struct.Struct(">4i4I")
_GRID = struct.Struct(">2I4dI")
_VIGNETTE = struct.Struct(">7d")
_MOST_OPCODES = 64  # a phone's file has about six


def opcodes(data: bytes) -> Iterator[tuple[int, bytes]]:
    """The code and the parameters of each opcode in a list."""
    start = 4
    for _ in range(min(int.from_bytes(data[:start]), _MOST_OPCODES)):
        code, _, _, length = _HEADER.unpack(take(data, start, _HEADER.size))
        yield code, take(data, start + _HEADER.size, length)
        start += _HEADER.size + length


def depend_on_scale(data: bytes) -> bool:
    """Whether a list of opcodes on stored values would mean something else if those were multiplied."""
    return any(code in (MAP_TABLE, MAP_POLYNOMIAL, DELTA_PER_ROW, DELTA_PER_COLUMN) for code, _ in opcodes(data))


def corrections(data: bytes, on_colours: bool) -> Iterator[Correction]:
    """Those in a list. The planes of a list `on_colours` are those of the demosaiced picture."""
    for code, body in opcodes(data):
        if code == FIX_VIGNETTE_RADIAL:
            *terms, across, down = _VIGNETTE.unpack_from(body)
            yield _Vignette(np.array([1, *terms], np.float32), down, across)
        elif code == GAIN_MAP:
            rows, columns, *placement, planes = _GRID.unpack_from(body, _AREA.size)
            gains = np.frombuffer(body, ">f4", rows * columns * planes, _AREA.size + _GRID.size)
            yield _GainMap(_Area.of(body, on_colours), gains.reshape(rows, columns, planes), *placement)
        elif code == MAP_POLYNOMIAL:
            terms_start = _AREA.size + 4  # after the degree
            yield _Polynomial(_Area.of(body, on_colours), np.frombuffer(body[terms_start:], ">f8")[:9])


@dataclass(frozen=True)
class _Area:
    """The samples that an opcode applies to."""

    rows: range
    columns: range
    planes: range
    on_colours: bool

    @classmethod
    def of(cls, body: bytes, on_colours: bool) -> "_Area":
        top, left, bottom, right, plane, planes, row_pitch, column_pitch = _AREA.unpack_from(body)
        if bottom <= top or right <= left:  # which stands for the whole picture
            top, left, bottom, right = 0, 0, 2**31, 2**31
        rows, columns = range(top, bottom, row_pitch), range(left, right, column_pitch)
        return cls(rows, columns, range(plane, min(plane + planes, 3)), on_colours)

    def parts(
        self, light: np.ndarray, rows: range, columns: range, sensor: Sensor
    ) -> Iterator[tuple[int, np.ndarray, range, range, np.ndarray | bool]]:
        """For each plane: its number, a view of `light`, that view's rows and columns, and where in it the plane is."""
        own_rows, own_columns = _shared(self.rows, rows), _shared(self.columns, columns)
        if not (own_rows and own_columns):
            return
        region = _within(own_rows, rows), _within(own_columns, columns)
        for number, plane in enumerate(self.planes):
            if self.on_colours and sensor.colour_filter and sensor.colour_filter.shape != (1, 1):
                colours = sensor.colour_filter.starting_at(rows.start, columns.start).over(light.shape[:2])
                yield number, light[*region, 0], own_rows, own_columns, colours[region] == plane
            elif plane < light.shape[2]:
                yield number, light[*region, plane], own_rows, own_columns, True


def _shared(stepped: range, part: range) -> range:
    first, last = (max(0, -((stepped.start - end) // stepped.step)) for end in (part.start, part.stop))
    return stepped[first:last]


def _within(stepped: range, part: range) -> slice:
    return slice(stepped[0] - part.start, stepped[-1] - part.start + 1, stepped.step)


@dataclass(frozen=True, eq=False)
class _GainMap:
    """A grid of `gains`, placed in fractions of the picture's height and width."""

    area: _Area
    gains: np.ndarray
    row_spacing: float
    column_spacing: float
    top: float
    left: float

    def __call__(self, light: np.ndarray, rows: range, columns: range, sensor: Sensor) -> None:
        for number, values, own_rows, own_columns, where in self.area.parts(light, rows, columns, sensor):
            gains = self.gains[..., min(number, self.gains.shape[2] - 1)]
            across = _interpolated(gains.T, _fractions(own_columns, sensor.columns) - self.left, self.column_spacing)
            gains = _interpolated(across.T, _fractions(own_rows, sensor.rows) - self.top, self.row_spacing)
            np.multiply(values, gains, out=values, where=where)


def _fractions(part: range, whole: range) -> np.ndarray:
    """Where the pixels' centres lie."""
    return (np.asarray(part) + 0.5) / len(whole)


def _interpolated(grid: np.ndarray, positions: np.ndarray, spacing: float) -> np.ndarray:
    """The rows of `grid` at `positions`, linearly."""
    steps = (positions / (spacing or 1)).clip(0, len(grid) - 1)
    before = steps.astype(int)
    after = np.minimum(before + 1, len(grid) - 1)
    weights = (steps - before).astype(np.float32)[:, None]
    return grid[before] * (1 - weights) + grid[after] * weights


@dataclass(frozen=True, eq=False)
class _Polynomial:
    area: _Area
    terms: np.ndarray

    def __call__(self, light: np.ndarray, rows: range, columns: range, sensor: Sensor) -> None:
        for _, values, _, _, where in self.area.parts(light, rows, columns, sensor):
            np.copyto(values, polyval(values, self.terms.astype(np.float32)), where=where)


@dataclass(frozen=True, eq=False)
class _Vignette:
    """A gain that is a polynomial in the squared distance from a centre, where 1 is that of the furthest corner."""

    terms: np.ndarray
    down: float
    across: float

    def __call__(self, light: np.ndarray, rows: range, columns: range, sensor: Sensor) -> None:
        height, width = len(sensor.rows), len(sensor.columns)
        furthest = np.hypot(max(self.down, 1 - self.down) * height, max(self.across, 1 - self.across) * width)
        down = (_fractions(rows, sensor.rows) - self.down) * height / furthest
        across = (_fractions(columns, sensor.columns) - self.across) * width / furthest
        squared = np.add.outer(down**2, across**2, dtype=np.float32)
        light *= polyval(squared, self.terms)[..., None]
