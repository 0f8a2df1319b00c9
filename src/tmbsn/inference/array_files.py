"""Denoise the arrays of a file into a new file, without holding them in memory."""

import math
from dataclasses import replace
from pathlib import Path

from tmbsn.errors import TmbsnError
from tmbsn.images.array_file import ArrayFile
from tmbsn.images.axes import checked_axes, neighbour_axis
from tmbsn.images.layout import ImageArray
from tmbsn.inference.arrays import Advance
from tmbsn.inference.blocks import denoise_into
from tmbsn.inference.pages import Denoiser

NO_NEIGHBOURS = "it has no neighbouring frames or slices"


def rewrite(
    file: ArrayFile, target: Path, denoiser: Denoiser, history: list[str], advance: Advance = lambda values: None
) -> list[str]:
    """Gives notes on the result."""
    images = named_arrays(file, denoiser)
    with file.rewritten(target, denoiser.dtype, history) as results:
        for result, image in zip(results, images, strict=True):
            denoise_into(result, image, denoiser, advance)
    is_alone = denoiser.frames > 1 and not any(map(has_neighbours, images))
    return [*file.notes, *[NO_NEIGHBOURS] * is_alone]


def named_arrays(file: ArrayFile, denoiser: Denoiser) -> list[ImageArray]:
    """With the user's `axes` in place of the file's. If they move the channels, the file's word on those is dropped."""

    def named(image: ImageArray) -> ImageArray:
        array, layout = image
        if denoiser.axes is not None:
            axes = checked_axes(denoiser.axes, array.shape)
            is_moved = layout.axes is None or axes.find("C") != layout.axes.find("C")
            layout = replace(layout, axes=axes, rgb=None, alpha=None) if is_moved else replace(layout, axes=axes)
        return ImageArray(array, layout.with_axes(array, denoiser.engine.channels))

    return [named(image) for image in file.arrays]


def check_picture_axes(denoiser: Denoiser) -> None:
    """For an image that is not read as arrays."""
    if denoiser.axes not in (None, "YX", "YXC"):
        raise TmbsnError(f"its pages are pictures, to which the axes {denoiser.axes} cannot be given")


def has_neighbours(image: ImageArray) -> bool:
    return neighbour_axis(str(image.layout.axes), image.array.shape) is not None


def count_values(file: ArrayFile) -> int:
    return sum(math.prod(array.shape) for array, _ in file.arrays)
