"""Scoring a model on pairs of noisy and clean images."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, starmap
from pathlib import Path
from statistics import fmean

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.evaluation import sidd
from tmbsn.evaluation.metrics import SSIM_WINDOW, psnr, ssim
from tmbsn.evaluation.peaks import Peaks
from tmbsn.evaluation.shifts import shift_engines
from tmbsn.images import Series, find_images, read_series
from tmbsn.images.find import StrPath
from tmbsn.inference.arrays import denoise_region
from tmbsn.inference.engine import Engine, open_engine
from tmbsn.models import ModelSource, load_model


@dataclass(frozen=True)
class ImageScore:
    """`brightness_error` is the mean of result minus clean, in 255ths of `peak`, the value that counts as white."""

    name: str
    psnr: float
    ssim: float
    noisy_psnr: float
    brightness_error: float
    peak: float


@dataclass(frozen=True)
class Scores:
    """Means over `count` images, and each image's own score.

    Each frame of a stack counts as an image, and so does each channel that is not part of RGB.
    """

    psnr: float
    ssim: float
    noisy_psnr: float
    brightness_error: float
    count: int
    images: list[ImageScore]


@dataclass(frozen=True)
class Frame:
    """One frame of a series."""

    series: Series
    number: int

    def read(self) -> np.ndarray:
        return self.series.read(self.number)


@dataclass(frozen=True)
class Pair:
    """A noisy frame and its clean version, in which `peak` counts as white."""

    name: str
    noisy: Frame
    clean: Frame
    peak: float = 255


Pairs = Callable[[], Iterator[Pair]]  # each call goes through the pairs afresh


def evaluate(
    noisy: StrPath, clean: StrPath, model: ModelSource = "default", device: str = "auto", *, bits: int | None = None
) -> Scores:
    """Denoise each image under `noisy` and compare it with the one of the same name, less its suffix, under `clean`.

    The two may also be SIDD's validation `.mat` files. `bits` is the depth of integer images, in place of the one
    that their files declare or their values show.
    """
    return score(read_pairs(noisy, clean, bits), [open_engine(load_model(model), device)])[0]


def evaluate_shifts(
    noisy: StrPath,
    clean: StrPath,
    teacher: ModelSource,
    shifts: Sequence[int],
    device: str = "auto",
    *,
    bits: int | None = None,
) -> dict[int, Scores]:
    """Like `evaluate`, for a teacher at each of several shifts, in one pass."""
    pairs = read_pairs(noisy, clean, bits)
    return dict(zip(shifts, score(pairs, shift_engines(load_model(teacher), shifts, device)), strict=True))


def score(pairs: Pairs, engines: Sequence[Engine]) -> list[Scores]:
    """Each engine's scores."""
    rows = [[_scores(pair, engine) for engine in engines] for pair in pairs()]
    return [_mean(list(chain.from_iterable(column))) for column in zip(*rows, strict=True)]


def _mean(images: list[ImageScore]) -> Scores:
    return Scores(
        psnr=fmean(image.psnr for image in images),
        ssim=fmean(image.ssim for image in images),
        noisy_psnr=fmean(image.noisy_psnr for image in images),
        brightness_error=fmean(image.brightness_error for image in images),
        count=len(images),
        images=images,
    )


def _scores(pair: Pair, engine: Engine) -> list[ImageScore]:
    """One for each channel group."""
    noisy = pair.noisy.read()
    clean = pair.clean.read()
    if min(clean.shape[:2]) < SSIM_WINDOW:
        raise TmbsnError(f"{pair.name}: SSIM needs at least {SSIM_WINDOW} pixels a side")
    missing = pair.noisy.series.is_no_data(noisy) | pair.clean.series.is_no_data(clean)
    if not (missing | (np.isfinite(noisy) & np.isfinite(clean))).all():
        raise TmbsnError(f"{pair.name}: images with NaN or infinite pixels cannot be scored")
    result = denoise_region(pair.noisy.series, engine, frame=pair.noisy.number)
    groups = [group.channels for group in pair.noisy.series.groups()]
    scores = []
    for channels in groups:
        name = pair.name if len(groups) == 1 else f"{pair.name} channel {channels.start + 1}"
        parts = (image[..., channels] for image in (noisy, result, clean, missing))
        scores.append(_compare(name, pair.peak, *parts))
    return scores


def _compare(
    name: str, peak: float, noisy: np.ndarray, result: np.ndarray, clean: np.ndarray, missing: np.ndarray
) -> ImageScore:
    if missing.any():
        has_data = np.asarray(~missing.any(axis=2))
        if not has_data.any():
            raise TmbsnError(f"{name}: every pixel is marked as no data")
        # Made the same in both, no data is no difference to the windows of SSIM that reach it.
        similarity = ssim(np.where(missing, 0, result), np.where(missing, 0, clean), peak, has_data)
        noisy, result, clean = (image[has_data] for image in (noisy, result, clean))
    else:
        similarity = ssim(result, clean, peak)
    brightness_error = float(result.mean(dtype=np.float64) - clean.mean(dtype=np.float64))
    return ImageScore(
        name=name,
        psnr=psnr(result, clean, peak),
        ssim=similarity,
        noisy_psnr=psnr(noisy, clean, peak),
        brightness_error=brightness_error * 255 / peak,
        peak=peak,
    )


def read_pairs(noisy: StrPath, clean: StrPath, bits: int | None = None) -> Pairs:
    """Match two folders, two images or two files of SIDD blocks. Images are decoded only as they are scored."""
    noisy, clean = Path(noisy), Path(clean)
    if ".mat" in (noisy.suffix.lower(), clean.suffix.lower()):
        return _sidd_pairs(noisy, clean)
    files = list(_pair_files(noisy, clean))
    peaks = Peaks(lambda: (series for _, _, clean_file in files for series in read_series(clean_file)))
    return lambda: (pair for each in files for pair in _file_pairs(*each, peaks, bits))


def _sidd_pairs(noisy_file: Path, clean_file: Path) -> Pairs:
    noisy = sidd.read_blocks(noisy_file, sidd.NOISY)
    clean = sidd.read_blocks(clean_file, sidd.CLEAN)
    if noisy.shape != clean.shape:
        raise TmbsnError(f"{noisy_file} is {noisy.shape}, but {clean_file} is {clean.shape}")

    def pair(image: int, block: int) -> Pair:  # each block has a noise profile of its own
        noisy_block, clean_block = (Frame(Series.of_array(blocks[image, block]), 0) for blocks in (noisy, clean))
        return Pair(f"{image}_{block}", noisy_block, clean_block)

    return lambda: starmap(pair, np.ndindex(noisy.shape[:2]))


def _file_pairs(name: str, noisy_file: Path, clean_file: Path, peaks: Peaks, bits: int | None) -> Iterator[Pair]:
    noisy_frames = _frames(read_series(noisy_file))
    clean_frames = _frames(read_series(clean_file))
    if len(noisy_frames) != len(clean_frames):
        raise TmbsnError(f"{noisy_file} has {len(noisy_frames)} frames, but {clean_file} has {len(clean_frames)}")
    with_depth: dict[Series, Series] = {}  # to denoise each as if its file declared the depth
    for number, (noisy, clean) in enumerate(zip(noisy_frames, clean_frames, strict=True), 1):
        if _layout(noisy.series) != _layout(clean.series):
            raise TmbsnError(f"{noisy_file} is {_layout(noisy.series)}, but {clean_file} is {_layout(clean.series)}")
        dtype = clean.series.dtype
        if bits is not None and not (dtype.kind in "iu" and 1 <= bits <= 8 * dtype.itemsize):
            raise TmbsnError(f"{clean_file}: its {dtype.name} values cannot have {bits} bits")
        depth = bits or peaks.bits(noisy.series, clean.series)
        series = with_depth.setdefault(noisy.series, replace(noisy.series, bits=depth))
        frame_name = name if len(noisy_frames) == 1 else f"{name} frame {number}"
        yield Pair(frame_name, Frame(series, noisy.number), clean, peaks.peak(dtype, depth))


def _frames(all_series: list[Series]) -> list[Frame]:
    return [Frame(series, number) for series in all_series for number in range(series.frame_count)]


def _layout(series: Series) -> str:
    return f"{series.dtype.name} {series.height, series.width, series.channels}"


def _pair_files(noisy: Path, clean: Path) -> Iterator[tuple[str, Path, Path]]:
    if noisy.is_file() and clean.is_file():
        yield noisy.stem, noisy, clean
        return
    noisy_files, clean_files = _by_name(noisy), _by_name(clean)
    for name, file in noisy_files.items():
        if name not in clean_files:
            raise TmbsnError(f"{file} has no clean image of the same name in {clean}")
        yield name, file, clean_files[name]


def _by_name(root: Path) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for file in find_images(root):
        name = file.relative_to(root if root.is_dir() else root.parent).with_suffix("").as_posix()
        if named.setdefault(name, file) != file:
            raise TmbsnError(f"{named[name]} and {file} share a name, so it is unclear how to pair them")
    return named
