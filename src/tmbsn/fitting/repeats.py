"""Second looks at the same scene: reference images, and the neighbouring frames of a stack."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from operator import eq
from pathlib import Path

import cv2
import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images.find import find_images
from tmbsn.images.sampling import Block, Place, Sources, Visit
from tmbsn.images.series import Series, read_series
from tmbsn.images.transform import HEADROOM, nominal_transform
from tmbsn.training.reading import listed

_REACH = 3  # frames on each side

# A change of scene shows against the noise once the difference is blurred, and averaged over a window.
_BLUR = 1.5
_WINDOW = 32
# The blurred difference may have this many times the energy that noise explains. The user vouches for a reference.
_MOST_CHANGE = 2.5
_MOST_CHANGE_IN_REFERENCE = 5.0
_LEAST_DIFFERENCE = 0.3  # of the noise's energy; a copy of the image has the same noise, and would teach keeping it
_MOST_SHIFT = 0.25  # pixels
_SHIFT_SCATTERS = 3  # a smaller shift than this many times its own scatter is no sign of movement

Input = Path | np.ndarray


@dataclass(frozen=True)
class Repeat:
    """HWC `pixels` of a block's scene with other noise: the mean of so many frames, or else a reference."""

    pixels: np.ndarray
    frames: int | None

    def of_channels(self, channels: slice) -> "Repeat":
        return Repeat(self.pixels[..., channels], self.frames)

    def still(self, noisy: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """HW: where it differs from the `noisy` block by noise alone. `noise` is a draw of noise like the block's."""
        difference = noisy - self.pixels
        if _is_shifted(noisy, self.pixels):
            return np.zeros(noisy.shape[:2], bool)
        allowed = _MOST_CHANGE * (1 + 1 / self.frames) if self.frames else _MOST_CHANGE_IN_REFERENCE * 2
        is_unchanged = _energy(_blurred(difference)) <= allowed * _energy(_blurred(noise))
        return is_unchanged & (_energy(difference) >= _LEAST_DIFFERENCE * _energy(noise))


class RepeatReader:
    """Reads the repeats of `sources`. A source without a `reference` has its neighbouring frames, if any."""

    def __init__(self, sources: Sequence[Input], reference: Sources | None) -> None:
        self._references = {} if reference is None else _match(sources, reference)
        unmatched = 0 if reference is None else len(sources) - len(self._references)
        self.notes = [f"{unmatched} image(s) have no reference of the same name"] if unmatched else []

    def reference_of(self, source: Input) -> Input | None:
        return self._references.get(_key(source))

    def read(self, visit: Visit) -> dict[Block, Repeat]:
        series = visit.series
        reference = self.reference_of(visit.source)
        if reference is not None:
            other = _counterpart(visit, reference)
            return {block: _in_reference(series, other, place) for block, place in visit.blocks.items()}
        if series.frame_count > 1 and series.store.shape[-4] > 1:
            return {block: _neighbours(series, place) for block, place in visit.blocks.items()}
        return {}


def reference_files(reference: Sources | None) -> set[Path]:
    paths = [each for each in listed([] if reference is None else reference) if not isinstance(each, np.ndarray)]
    return {file.resolve() for file in find_images(paths)} if paths else set()


def without_references(sources: list[Input], references: set[Path]) -> list[Input]:
    """The `sources` less the references among them, as when their folder lies inside the inputs'."""
    kept = [each for each in sources if isinstance(each, np.ndarray) or each.resolve() not in references]
    if not kept:
        raise TmbsnError("the references are the inputs themselves; give second shots or clean images")
    return kept


def _key(source: Input) -> Path | int:
    return source if isinstance(source, Path) else id(source)


def _match(sources: Sequence[Input], reference: Sources) -> dict[Path | int, Input]:
    """Each source's reference, by its `_key`: by name in a folder, and otherwise in order."""
    given = [each if isinstance(each, np.ndarray) else Path(each) for each in listed(reference)]
    if len(given) == 1 and isinstance(given[0], Path) and given[0].is_dir():
        return _match_names(sources, given[0])
    if len(given) != len(sources):
        raise TmbsnError(f"{len(given)} reference(s) for {len(sources)} image(s): give a folder, or one for each")
    return {_key(source): each for source, each in zip(sources, given, strict=True)}


def _match_names(sources: Sequence[Input], folder: Path) -> dict[Path | int, Input]:
    namesakes = defaultdict(list)
    for file in find_images(folder):
        namesakes[file.stem].append(file)
    matched: dict[Path | int, Input] = {}
    for source in sources:
        if isinstance(source, Path) and source.stem in namesakes:
            matched[_key(source)] = max(namesakes[source.stem], key=lambda file: _likeness(file, source))
    if not matched:
        raise TmbsnError(f"{folder}: no image there has the name of an input; name each reference as its noisy image")
    return matched


def _likeness(file: Path, source: Path) -> tuple[int, bool]:
    """How many of the innermost folders have the same names, and whether the suffix is the same."""
    folders = [path.absolute().parent.parts[::-1] for path in (file, source)]
    return len(list(takewhile(bool, map(eq, *folders)))), file.suffix == source.suffix


def _counterpart(visit: Visit, reference: Input) -> Series:
    """The reference's series for the one that is visited. One picture may stand for all the frames of a stack."""
    series = visit.series
    name = reference if isinstance(reference, Path) else "a reference array"
    candidates = read_series(reference)
    other = candidates[min(visit.number, len(candidates) - 1)]
    if _size(other) != _size(series):
        raise TmbsnError(f"{name} is {_size(other)}, but its noisy image is {_size(series)}")
    if other.frame_count not in (1, series.frame_count):
        raise TmbsnError(f"{name} has {other.frame_count} frames, but its noisy image has {series.frame_count}")
    return other


def _size(series: Series) -> str:
    return f"{series.width}x{series.height} with {series.channels} channel(s)"


def _in_reference(series: Series, reference: Series, place: Place) -> Repeat:
    stored = reference.read(place.frame % reference.frame_count, place.rows, place.columns)
    # Another type may have the same units, as a mean of counts does, or the same white, as a deeper file does.
    readings = [stored]
    if (reference.dtype, reference.bits) != (series.dtype, series.bits):
        share_of_white = nominal_transform(reference.dtype, reference.bits).to_unit(stored)
        readings.append(nominal_transform(series.dtype, series.bits).from_unit(share_of_white))
    brightness = series.read_unit(*place).mean()
    candidates = (_in_units_of(series, reading) for reading in readings)
    return Repeat(min(candidates, key=lambda pixels: abs(pixels.mean() - brightness)), None)


def _in_units_of(series: Series, stored: np.ndarray) -> np.ndarray:
    unit = np.dstack([group.to_unit(stored[..., group.channels]) for group in series.groups()])
    return np.nan_to_num(unit).clip(-HEADROOM, 1 + HEADROOM)


def _neighbours(series: Series, place: Place) -> Repeat:
    """Along the innermost axis of the stack."""
    length = series.store.shape[-4]
    position = place.frame % length
    offsets = [offset for offset in range(-_REACH, _REACH + 1) if offset and 0 <= position + offset < length]
    frames = [series.read_unit(place.frame + offset, place.rows, place.columns) for offset in offsets]
    return Repeat(np.mean(frames, 0), len(frames))


def _blurred(pixels: np.ndarray) -> np.ndarray:
    return np.atleast_3d(cv2.GaussianBlur(pixels, (0, 0), _BLUR))


def _energy(pixels: np.ndarray) -> np.ndarray:
    return cv2.blur(np.square(pixels).mean(2), (_WINDOW, _WINDOW))


def _is_shifted(first: np.ndarray, second: np.ndarray) -> bool:
    """Lucas and Kanade's estimate. Even a slight shift would teach a model to blur or to move the picture."""
    first, second = (_blurred(pixels).mean(2) for pixels in (first, second))
    difference = (first - second).ravel()
    middle = (first + second) / 2
    slopes = np.stack([slope.ravel() for slope in np.gradient(middle)], 1)
    exposure = np.stack([middle.ravel(), np.ones(middle.size, np.float32)], 1)  # a change of it is no shift
    shift = np.linalg.lstsq(np.hstack([slopes, exposure]), difference, rcond=None)[0][:2]
    independent_pixels = difference.size / (4 * np.pi * _BLUR**2)
    is_clear = np.mean((slopes @ shift) ** 2) * independent_pixels > _SHIFT_SCATTERS**2 * difference.var()
    return bool(is_clear and np.hypot(*shift) > _MOST_SHIFT)
