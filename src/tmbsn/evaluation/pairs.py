"""Scoring a model on pairs of noisy and clean images."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.evaluation.metrics import SSIM_WINDOW, psnr, ssim
from tmbsn.images import find_images, read_pixels
from tmbsn.images.find import StrPath
from tmbsn.images.scale import nominal_scale
from tmbsn.inference.arrays import denoise_array
from tmbsn.inference.engine import open_engine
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


def evaluate(noisy: StrPath, clean: StrPath, model: ModelSource = "default", device: str = "auto") -> Scores:
    """Denoise each image under `noisy` and compare it with the one of the same name, less its suffix, under `clean`."""
    pairs = list(_pair_files(Path(noisy), Path(clean)))
    engine = open_engine(load_model(model), device)
    images = []
    for name, noisy_file, clean_file in pairs:
        before, truth = read_pixels(noisy_file), read_pixels(clean_file)
        if (before.shape, before.dtype) != (truth.shape, truth.dtype):
            raise TmbsnError(
                f"{noisy_file} is {before.dtype} {before.shape}, but {clean_file} is {truth.dtype} {truth.shape}"
            )
        if min(truth.shape[:2]) < SSIM_WINDOW:
            raise TmbsnError(f"{noisy_file}: SSIM needs at least {SSIM_WINDOW} pixels a side")
        if not (np.isfinite(before).all() and np.isfinite(truth).all()):
            raise TmbsnError(f"{name}: images with NaN or infinite pixels cannot be scored")
        after, peak = denoise_array(before, engine), nominal_scale(truth.dtype).span
        error = float(after.mean(dtype=np.float64) - truth.mean(dtype=np.float64)) * 255 / peak
        images.append(
            ImageScore(name, psnr(after, truth, peak), ssim(after, truth, peak), psnr(before, truth, peak), error)
        )
    fields = ("psnr", "ssim", "noisy_psnr", "brightness_error")
    means = {field: fmean(getattr(image, field) for image in images) for field in fields}
    return Scores(**means, count=len(images), images=images)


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
