"""The front door: denoise an array, a Pillow image or a file."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import DTypeLike
from PIL import Image

from tmbsn.errors import TmbsnError
from tmbsn.images import Page
from tmbsn.images.array_file import ArrayFile
from tmbsn.images.depth import result_type
from tmbsn.images.files import naming, open_image
from tmbsn.images.find import StrPath
from tmbsn.images.layout import Array, ArrayLayout, ImageArray
from tmbsn.inference.array_files import check_picture_axes, has_neighbours, named_arrays
from tmbsn.inference.blocks import denoise_into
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
@overload
def denoise(
    image: Array | StrPath,
    model: ModelSource = ...,
    strength: float = ...,
    *,
    out: Any = ...,
    **options: Unpack[Options],
) -> Any: ...
def denoise(
    image: Array | Image.Image | StrPath,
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
    out: Any = None,
    precision: str = "auto",
    device: str = "auto",
    threads: int | None = None,
) -> Any:
    """A denoised copy of an image, which is itself never changed.

    An array comes back in the same shape, dtype and units. `axes` names its axes, such as "TYX" or "CZYX", unless it
    is HxW or ...xHxWxC with a few channels. The last of two or four is left alone if it looks like `alpha`. A Pillow
    image comes back as one, with its `info`. A path comes back as an array in the file's own shape. A Dask
    array comes back as a lazy one. Any other is read a block at a time, and written to `out` if that is given.

    `channels` is "rgb" for a photo's colours, or "separate". `dtype` is the result's; floats keep the input's units.
    `frames` is how many neighbouring frames or slices are used for each.
    `strength` runs from 0 (the input) to 1. `luma` and `chroma` replace it for brightness and for colour.
    The noise is taken to be `noise` times what is measured in the image, or times a `profile` from `analyze`.
    """
    loaded = in_precision(load_model(model), precision)
    denoiser = Denoiser.open(
        loaded, Strength.of(strength, luma, chroma), NoiseSetting.of(noise, profile), device, threads
    ).with_options(channels, dtype, frames, axes)
    if isinstance(image, Image.Image):
        if out is not None:
            raise TmbsnError("a Pillow image comes back as one; for `out`, pass `numpy.asarray(image)`")
        check_picture_axes(denoiser)
        return _from_pillow(image, denoiser)
    if isinstance(image, str | os.PathLike):
        return _from_path(Path(image), denoiser, out)

    array = image if isinstance(getattr(image, "dtype", None), np.dtype) else np.asarray(image)
    if np.isnan(array.shape).any():
        raise TmbsnError("the array's shape is not known; call its `compute_chunk_sizes` first")
    named = ImageArray(array, ArrayLayout(axes, alpha=alpha).with_axes(array, denoiser.engine.channels))
    if denoiser.frames > 1 and not has_neighbours(named):
        raise TmbsnError(
            f"an array of shape {array.shape}, as {named.layout.axes}, has no neighbouring frames or slices"
        )
    if out is None and type(array).__module__.startswith("dask."):
        from tmbsn.inference.dask_arrays import denoise_lazily

        return denoise_lazily(*named, denoiser)  # type: ignore[arg-type]
    return _from_array(named, denoiser, out)


def _from_array(image: ImageArray, denoiser: Denoiser, out: Any) -> Any:
    out = _checked_out(out, image.array, denoiser)
    has_own_type = out.dtype.name == image.array.dtype.name and denoiser.dtype is None
    denoise_into(out, image, replace(denoiser, dtype=None if has_own_type else result_type(out.dtype)))
    return out


def _checked_out(out: Any, array: Array, denoiser: Denoiser) -> Any:
    if out is None:
        return np.empty(array.shape, denoiser.dtype or array.dtype)
    if getattr(out, "shape", None) != array.shape:
        raise TmbsnError(f"`out` must be an array of shape {array.shape}")
    if denoiser.dtype is not None and denoiser.dtype.name != out.dtype.name:
        raise TmbsnError(f"`out` holds {out.dtype}, but `dtype` is {denoiser.dtype}")
    if _share_storage(out, array):
        raise TmbsnError("`out` must not be the input, which is still read while it is written")
    return out


def _share_storage(first: Any, second: Any) -> bool:
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return np.may_share_memory(first, second)
    # Zarr arrays have a `store_path`.
    return first is second or str(getattr(first, "store_path", 1)) == str(getattr(second, "store_path", 2))


def _from_path(path: Path, denoiser: Denoiser, out: Any) -> Any:
    file = open_image(path, as_arrays=True)
    with naming(path, "denoise"):
        if isinstance(file, ArrayFile):
            images = [image for image in named_arrays(file, denoiser) if not image.layout.is_reduced]
            if len(images) == 1:
                return _from_array(images[0], denoiser, out)
            parts = [_from_array(image, denoiser, None) for image in images]
        else:
            check_picture_axes(denoiser)
            clean_image(file, denoiser)
            parts = [page.interleaved() for page in file.full_pages]
            parts = [part[..., 0] if part.shape[-1] == 1 else part for part in parts]
        if len({(part.shape, part.dtype) for part in parts}) != 1:
            raise TmbsnError("its pages differ in size or type and make no one array; use denoise_files")
        values = parts[0] if len(parts) == 1 else np.stack(parts)
        if out is None:
            return values
        _checked_out(out, values, replace(denoiser, dtype=values.dtype))[...] = values
        return out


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
