"""Average a frame with its neighbours, aligned, wherever noise explains how they differ from it.

Differences are judged on the means of 2x2 squares, as multiples of the variance that noise alone would give them.
"""

from numbers import Integral

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images.filters import box_mean, doubled, halved, tent_mean
from tmbsn.images.series import ChannelGroup
from tmbsn.inference import alignment
from tmbsn.inference.filling import sliding
from tmbsn.noise.bands import variances_of_means
from tmbsn.noise.profile import NoiseCurves

MOST_FRAMES = 25
# A neighbour counts in full up to the first figure, and not at all from the second.
_AT_A_POINT = 12, 20
_AT_A_SPOT = 9, 15  # 6 pixels a side
_OVER_AN_AREA = 1.8, 3.2  # the mean for the spots around
_AREA_RADIUS = 3  # squares
_OWN_LIGHT_RADIUS = 24  # squares; over so wide an area, a frame keeps its own mean whatever its neighbours have
_MARGIN = 2 * (_AREA_RADIUS + 1 + _OWN_LIGHT_RADIUS)
REACH = _MARGIN + 2 + alignment.MOST_SHIFT
# Shares of the neighbours. The network is told of the noise that the first leaves, and that holds down to the second.
# From the third down, it is told of a single frame's.
_USUALLY_AGREE, _MANY_AGREE, _FEW_AGREE = 0.85, 0.6, 0.15


def checked_frames(frames: int) -> int:
    if not (isinstance(frames, Integral) and 1 <= frames <= MOST_FRAMES):
        raise TmbsnError(f"frames must be a whole number from 1 to {MOST_FRAMES}, not {frames}")
    return int(frames)


def window(index: int, length: int, frames: int) -> range:
    """The `frames` places around one on an axis. Near an end, more come from the other side."""
    start = max(0, min(index - frames // 2, length - frames))
    return range(start, min(start + frames, length))


class FrameMerger:
    """A merged pixel does not depend on the region in which it is read."""

    def __init__(self, group: ChannelGroup, noise: NoiseCurves, frames: int) -> None:
        self._group = group
        self._noise = noise
        self._frames = min(frames, group.series.lines.shape[1])
        # A frame's shifts serve its other tiles, and its spectrum the next frames.
        self._shifts: dict[int, dict[int, list[alignment.Shift]]] = {}
        self._spectra: dict[int, np.ndarray] = {}
        self.noise_share = self._noise_share(_USUALLY_AGREE)

    def read(self, frame: int, rows: slice, columns: slice) -> np.ndarray:
        """An HxW(C+1) region: the merged values in stored units, and then how far each pixel stands alone."""
        series = self._group.series
        region = _on_grid(rows, series.height), _on_grid(columns, series.width)
        own = self._planes(frame, *region)
        limits = self._inverse_deviations(own)
        total = np.zeros_like(own)
        weights = np.ones(limits[0].shape, np.float32)  # with this frame's own
        squared_weights = weights.copy()
        for other, shifts in self._neighbours(frame).items():
            unmatched = np.float32(1)
            for shift in shifts:
                difference = self._planes(other, *region, shift)
                with np.errstate(invalid="ignore", over="ignore"):
                    difference -= own
                    weight, area_weight = _agreement(difference, *limits)
                weight *= unmatched
                unmatched = 1 - area_weight
                difference *= doubled(weight)
                total += difference
                weights += weight
                squared_weights += weight**2
                if not unmatched.any():
                    break

        many, few = self._noise_share(_MANY_AGREE), self._noise_share(_FEW_AGREE)
        alone = ((np.sqrt(squared_weights) / weights - many) / (few - many)).clip(0, 1)
        total /= doubled(weights)
        total -= doubled(tent_mean(halved(total), _OWN_LIGHT_RADIUS))
        merged = np.concatenate([own + total, doubled(alone)[None]])
        top, left = rows.start - region[0].start, columns.start - region[1].start
        return np.moveaxis(merged[:, top:, left:], 0, -1)[: rows.stop - rows.start, : columns.stop - columns.start]

    def _noise_share(self, agreeing: float) -> float:
        return (1 + agreeing * (self._frames - 1)) ** -0.5

    def _neighbours(self, frame: int) -> dict[int, list[alignment.Shift]]:
        """Each one's likely shifts. Threads may ask at once, so what is remembered is replaced and never changed."""
        shifts = self._shifts.get(frame)
        if shifts is not None:
            return shifts
        series = self._group.series
        line, index = series.place_in_lines(frame)
        members = series.lines[line, window(index, series.lines.shape[1], self._frames)].tolist()
        rows, columns = alignment.centre(series.height), alignment.centre(series.width)
        spectra = {number: spectrum for number, spectrum in self._spectra.items() if number in members}
        for number in set(members) - set(spectra):
            spectra[number] = alignment.detail_spectrum(self._group.to_unit(self._group.read(number, rows, columns)))
        members.remove(frame)
        width = columns.stop - columns.start
        shifts = {each: alignment.likely_shifts(spectra[frame], spectra[each], width) for each in members}
        self._spectra, self._shifts = spectra, {frame: shifts}
        return shifts

    def _planes(self, frame: int, rows: range, columns: range, shift: alignment.Shift = (0, 0)) -> np.ndarray:
        """CxHxW floats, with NaN for what is missing or beyond the frame."""
        series = self._group.series
        planes = np.empty(
            (self._group.channel_count, len(rows), len(columns)), np.result_type(series.dtype, np.float32)
        )
        source_rows, target_rows = _shifted(rows, shift[0], series.height)
        source_columns, target_columns = _shifted(columns, shift[1], series.width)
        inside = planes[:, target_rows, target_columns]
        if inside.shape != planes.shape:
            planes.fill(np.nan)
        if inside.size:
            inside[...] = np.moveaxis(self._group.read_data(frame, source_rows, source_columns), -1, 0)
        return planes

    def _inverse_deviations(self, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of a difference of two frames, at points and at spots, for the brightness around each square."""
        with np.errstate(invalid="ignore", over="ignore"):
            squares = halved(own).mean(axis=0)
            brightness = box_mean(np.nan_to_num(squares, nan=self._noise.brightness[0]), 1)
        of_2, of_4, of_8 = (variances_of_means(self._noise.levels, side) for side in (2, 4, 8))
        of_6 = np.sqrt(of_4 * of_8) * (4 * 8 / 6**2)
        least = np.finfo(own.dtype).tiny
        at_points = np.sqrt(2 * np.interp(brightness, self._noise.brightness, of_2)) + least
        at_spots = np.sqrt(2 * np.interp(brightness, self._noise.brightness, of_6)) + least
        return (1 / at_points).astype(own.dtype), (1 / at_spots).astype(own.dtype)


def _agreement(difference: np.ndarray, at_points: np.ndarray, at_spots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A neighbour's weight in each square, and the weight by the area around alone. Clears missing differences."""
    squares = halved(difference)
    is_known = np.isfinite(squares).all(axis=0)
    if not is_known.all():
        np.copyto(difference, 0, where=~np.isfinite(difference))
        squares[:, ~is_known] = 0
    # Scaled first, since float32 cannot hold the square of a flux in an astronomer's units.
    points = np.square(squares * at_points).mean(axis=0)
    spots = np.square(box_mean(squares, 1) * at_spots).mean(axis=0)
    area_weight = _fading(box_mean(spots, _AREA_RADIUS), *_OVER_AN_AREA)
    local_weight = np.minimum(_fading(points, *_AT_A_POINT), _fading(spots, *_AT_A_SPOT))
    # The edge of what changed is too faint to be seen, so the squares around it are left out too.
    local_weight = sliding(np.minimum, np.pad(local_weight, 1, mode="edge")[None], 1)[0]
    return np.minimum(area_weight, local_weight) * is_known, area_weight


def _fading(figures: np.ndarray, full: float, none: float) -> np.ndarray:
    return ((none - figures) * (1 / (none - full))).clip(0, 1).astype(np.float32, copy=False)


def _on_grid(part: slice, length: int) -> range:
    """With a margin, in whole squares. Those of an odd `length` end one beyond it."""
    stop = min(part.stop + _MARGIN, length)
    return range(max(0, part.start - _MARGIN) // 2 * 2, stop + stop % 2)


def _shifted(part: range, shift: int, length: int) -> tuple[slice, slice]:
    """What lies within an axis of a `part` that was moved by `shift`: on that axis, and in the part."""
    first = part.start + shift
    start = max(first, 0)
    stop = max(start, min(part.stop + shift, length))
    return slice(start, stop), slice(start - first, stop - first)
