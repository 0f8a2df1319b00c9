"""Scoring a model on pairs of noisy and clean images."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.evaluation import sidd
from tmbsn.evaluation.metrics import SSIM_WINDOW, psnr, ssim
from tmbsn.evaluation.shifts import shift_engines
from tmbsn.images import find_images, read_pixels
from tmbsn.images.find import StrPath
from tmbsn.images.transform import nominal_transform
from tmbsn.inference.arrays import denoise_array
from tmbsn.inference.engine import Engine, open_engine
from tmbsn.models import ModelSource, load_model


@dataclass(frozen=True)
class ImageScore:
    """`brightness_error` is the mean of result minus clean, in levels of 255."""

    name: str
    psnr: float
    ssim: float
    noisy_psnr: float
    brightness_error: float


@dataclass(frozen=True)
class Scores:
    """Means over `count` images, and each image's own score."""

    psnr: float
    ssim: float
    noisy_psnr: float
    brightness_error: float
    count: int
    images: list[ImageScore]


# Each call goes through the pairs afresh, giving a name, a noisy image and its clean version.
Pairs = Callable[[], Iterator[tuple[str, np.ndarray, np.ndarray]]]


def evaluate(noisy: StrPath, clean: StrPath, model: ModelSource = "default", device: str = "auto") -> Scores:
    """Denoise each image under `noisy` and compare it with the one of the same name, less its suffix, under `clean`.

    The two may also be SIDD's validation `.mat` files.
    """
    return score(read_pairs(noisy, clean), [open_engine(load_model(model), device)])[0]


def evaluate_shifts(
    noisy: StrPath, clean: StrPath, teacher: ModelSource, shifts: Sequence[int], device: str = "auto"
) -> dict[int, Scores]:
    """Like `evaluate`, for a teacher at each of several shifts, in one pass."""
    pairs = read_pairs(noisy, clean)
    return dict(zip(shifts, score(pairs, shift_engines(load_model(teacher), shifts, device)), strict=True))


def score(pairs: Pairs, engines: Sequence[Engine]) -> list[Scores]:
    """Each engine's scores."""
    rows = [[_score(name, before, truth, engine) for engine in engines] for name, before, truth in pairs()]
    fields = ("psnr", "ssim", "noisy_psnr", "brightness_error")
    return [
        Scores(
            **{field: fmean(getattr(image, field) for image in column) for field in fields},
            count=len(column),
            images=list(column),
        )
        for column in zip(*rows, strict=True)
    ]


def _score(name: str, before: np.ndarray, truth: np.ndarray, engine: Engine) -> ImageScore:
    if min(truth.shape[:2]) < SSIM_WINDOW:
        raise TmbsnError(f"{name}: SSIM needs at least {SSIM_WINDOW} pixels a side")
    if not (np.isfinite(before).all() and np.isfinite(truth).all()):
        raise TmbsnError(f"{name}: images with NaN or infinite pixels cannot be scored")
    after, peak = denoise_array(before, engine), nominal_transform(truth.dtype).span
    error = float(after.mean(dtype=np.float64) - truth.mean(dtype=np.float64)) * 255 / peak
    return ImageScore(name, psnr(after, truth, peak), ssim(after, truth, peak), psnr(before, truth, peak), error)


def read_pairs(noisy: StrPath, clean: StrPath) -> Pairs:
    """Match two folders, two images or two files of SIDD blocks. Images are decoded only as they are scored."""
    noisy, clean = Path(noisy), Path(clean)
    if ".mat" in (noisy.suffix.lower(), clean.suffix.lower()):
        befores, truths = sidd.read_blocks(noisy, sidd.NOISY), sidd.read_blocks(clean, sidd.CLEAN)
        _check_alike(noisy, befores, clean, truths)
        return lambda: ((f"{i}_{j}", befores[i, j], truths[i, j]) for i, j in np.ndindex(befores.shape[:2]))
    files = list(_pair_files(noisy, clean))

    def pairs() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        for name, noisy_file, clean_file in files:
            before, truth = read_pixels(noisy_file), read_pixels(clean_file)
            _check_alike(noisy_file, before, clean_file, truth)
            yield name, before, truth

    return pairs


def _check_alike(noisy: Path, before: np.ndarray, clean: Path, truth: np.ndarray) -> None:
    if (before.shape, before.dtype) != (truth.shape, truth.dtype):
        raise TmbsnError(f"{noisy} is {before.dtype} {before.shape}, but {clean} is {truth.dtype} {truth.shape}")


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
