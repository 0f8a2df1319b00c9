"""Read and write pixels with their metadata."""

from pathlib import Path

import imagecodecs
import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images.find import find_images
from tmbsn.images.scale import ValueScale, value_scale

__all__ = ["ValueScale", "find_images", "read_pixels", "value_scale"]


def read_pixels(path: Path) -> np.ndarray:
    """The first page's HxWxC colour planes, without alpha, in the stored dtype."""
    try:
        samples = np.atleast_3d(imagecodecs.imread(path))
    except ValueError as error:
        raise TmbsnError(f"{path}: not a readable image") from error
    return samples[..., :-1] if samples.shape[2] in (2, 4) else samples
