"""Small image operations that scenes and noises share."""

import cv2
import numpy as np
from numpy.random import Generator


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(np.ascontiguousarray(image), (0, 0), sigma)


def sharpen(image: np.ndarray, radius: float, amount: float) -> np.ndarray:
    """An unsharp mask."""
    return image + amount * (image - blur(image, radius))


def gaussian_field(shape: tuple[int, ...], sigma: float, rng: Generator) -> np.ndarray:
    """White noise, blurred by `sigma` and brought back to unit variance."""
    field = blur(rng.standard_normal(shape, np.float32), sigma).reshape(shape)
    return field / field.std()


def smooth_field(size: int, knots: int, rng: Generator) -> np.ndarray:
    """A square of about unit variance that changes `knots` times along each side."""
    coarse = rng.standard_normal((knots, knots), np.float32)
    return cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC)


def as_grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def as_rgb(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 3 else cv2.merge([image] * 3)


def to_8_bits(image: np.ndarray) -> np.ndarray:
    """Rounded to 255ths, as most files are."""
    return np.rint(image * 255) / 255
