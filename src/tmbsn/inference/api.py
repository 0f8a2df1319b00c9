"""The front door: denoise an array, a Pillow image or a file."""

import os
from pathlib import Path
from typing import TypedDict, Unpack, overload

import numpy as np
from numpy.typing import DTypeLike
from PIL import Image

from tmbsn.errors import TmbsnError
from tmbsn.images import Page, Series, read_image
from tmbsn.images.axes import check_samples, name_axes
from tmbsn.images.depth import Depth
from tmbsn.images.find import StrPath
from tmbsn.inference.images import clean_image
from tmbsn.inference.measuring import Channels
from tmbsn.inference.noise_setting import NoiseSetting, ProfileSource
from tmbsn.inference.pages import Denoiser
from tmbsn.inference.strength import Strength
from tmbsn.models import ModelSource, in_precision, load_model


class Options(TypedDict, total=False):
    luma: float | None
    chroma: float | None
    noise: float
    profile: ProfileSource
    channels: Channels
    frames: int
    dtype: DTypeLike | None
    axes: str | None
    alpha: bool | None
    precision: str
    device: str
    threads: int | None


@overload
def denoise(
    image: Image.Image, model: ModelSource = ..., strength: float = ..., **options: Unpack[Options]
) -> Image.Image: ...
@overload
def denoise(
    image: np.ndarray | StrPath, model: ModelSource = ..., strength: float = ..., **options: Unpack[Options]
) -> np.ndarray: ...
def denoise(
    image: np.ndarray | Image.Image | StrPath,
    model: ModelSource = "default",
    strength: float = 1.0,
    *,
    luma: float | None = None,
    chroma: float | None = None,
    noise: float = 1.0,
    profile: ProfileSource = None,
    channels: Channels = "auto",
    frames: int = 1,
    dtype: DTypeLike | None = None,
    axes: str | None = None,
    alpha: bool | None = None,
    precision: str = "auto",
    device: str = "auto",
    threads: int | None = None,
) -> np.ndarray | Image.Image:
    """A denoised copy of an image, which is itself never changed.

    An array comes back in the same shape, dtype and units. `axes` names its axes, such as "TYX" or "CZYX", unless it
    is HxW or ...xHxWxC with a few channels. The last of two or four is left alone if it looks like `alpha`. A Pillow
    image comes back as one, with its `info`. A path comes back as an array of its values as stored.

    `channels` is "rgb" for a photo's colours, or "separate". `dtype` is the result's; floats keep the input's units.
    `strength` runs from 0 (the input) to 1. `luma` and `chroma` replace it for brightness and for colour.
    The noise is taken to be `noise` times what is measured in the image, or times a `profile` from `analyze`.
    """
    loaded = in_precision(load_model(model), precision)
    denoiser = Denoiser.open(
        loaded, Strength.of(strength, luma, chroma), NoiseSetting.of(noise, profile), device, threads
    ).with_options(channels, dtype, frames)
    if isinstance(image, str | os.PathLike):
        return _from_path(Path(image), denoiser)
    if isinstance(image, Image.Image):
        return _from_pillow(image, denoiser)

    return _from_array(np.asarray(image), denoiser, axes, alpha)


def _from_array(values: np.ndarray, denoiser: Denoiser, axes: str | None, alpha: bool | None) -> np.ndarray:
    check_samples(values)
    network_channels = denoiser.engine.channels
    axes = name_axes(values.shape, axes, network_channels)
    if alpha is None and axes.endswith("C") and values.shape[-1] == network_channels:
        alpha = False
    series = Series.of_array(values, alpha, axes)
    depth = Depth.of(series, denoiser.dtype)
    result = np.empty(values.shape, depth.dtype)
    out = Series.of_array(result, series.alpha is not None, axes)
    if out.alpha is not None and series.alpha is not None:
        out.alpha[...] = depth.converted(series.alpha[...])
    denoiser.clean_series(series, out=out)
    return result


def _from_path(path: Path, denoiser: Denoiser) -> np.ndarray:
    image = read_image(path)
    clean_image(image, denoiser)
    pages = image.full_pages
    if len({(page.pixels.shape, page.pixels.dtype, page.alpha is None) for page in pages}) > 1:
        raise TmbsnError(f"{path}: its pages differ in size or type and make no one array; use denoise_files")
    values = pages[0].interleaved() if len(pages) == 1 else np.stack([page.interleaved() for page in pages])
    return values[..., 0] if values.shape[-1] == 1 else values


def _from_pillow(image: Image.Image, denoiser: Denoiser) -> Image.Image:
    if denoiser.dtype is not None:
        raise TmbsnError("a Pillow image keeps its mode; for another `dtype`, pass `numpy.asarray(image)`")
    if image.mode == "1":
        return image.copy()
    if image.mode in ("YCbCr", "HSV"):
        return _from_pillow(image.convert("RGB"), denoiser).convert(image.mode)
    if image.mode in ("P", "PA") or (image.mode in ("L", "RGB") and image.has_transparency_data):
        colours = "L" if image.mode == "L" else "RGB"
        image = image.convert(f"{colours}A" if image.has_transparency_data else colours)

    values = np.array(image)
    if image.mode == "LAB":  # a and b are signed
        denoiser.clean([Page(values[..., :1], "grey"), Page(values[..., 1:].view(np.int8), "other")])
    elif image.mode == "CMYK":
        denoiser.clean([Page(values, "cmyk")])
    else:
        denoiser.clean([Page.of(values, premultiplied="a" in image.mode)])
    result = Image.frombytes(image.mode, image.size, values.tobytes())
    result.info = image.info.copy()
    return result
