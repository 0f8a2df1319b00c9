"""What tuning needs to know of the user's images, be they pictures or the mosaics of raws."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.random import Generator
from torch import Tensor

from tmbsn.fitting.repeats import Repeat
from tmbsn.images.sampling import Block
from tmbsn.noise import Analysis
from tmbsn.training.crops import Crop
from tmbsn.training.views import to_tensor

CHANNELS = 3  # of the networks
FEWEST_BLOCKS = 4


@dataclass(frozen=True, eq=False)
class Example:
    """A `block` of the image called `name`, with the noise `levels` that denoising measures in that."""

    block: Block
    name: str
    levels: Tensor
    repeat: Repeat | None


class Sample(Protocol):
    """`examples` in a random order. `bundled` names the model that denoises such images unless a fit does better."""

    examples: list[Example]
    images_found: int
    images_read: int
    notes: list[str]
    bundled: str

    @property
    def analysis(self) -> Analysis | None: ...

    def viewable(self, pixels: np.ndarray) -> np.ndarray:
        """NHWC pixels of one place, as pictures in 0..1."""


@dataclass(frozen=True)
class Doubt:
    """How far a camera's noise may be from what is drawn for it.

    It may have these `variances`, as multiples. An `unseen_error` is left by any denoiser, and a `processing_error`
    works against a change. Both are deviations.
    """

    variances: tuple[float, float]
    unseen_error: float = 0.0
    processing_error: float = 0.0


class Camera(Protocol):
    """The noise of a sample. A fitted model takes no image's noise for less than the `floor`."""

    floor: np.ndarray | None
    doubt: Doubt
    is_unfamiliar: bool

    def still(self, example: Example) -> np.ndarray:
        """HW: where an example's repeat differs from it by noise alone."""

    def probe(self, example: Example, rng: Generator) -> np.ndarray:
        """Zero-mean HWC noise like an example's own."""

    def real_crop(self, example: Example, whole: Crop, side: int, rng: Generator) -> Crop:
        """A random piece of an example's noisy pixels and targets."""

    def synthetic_crop(self, example: Example, estimate: Tensor, side: int, rng: Generator) -> Crop:
        """Noise like an example's, over a scene that is made of its CHW `estimate`."""


def as_network_input(pixels: np.ndarray) -> Tensor:
    """...HWC grey or RGB pixels as a ...CHW tensor of three channels."""
    planes = to_tensor(pixels)
    return planes.expand(*planes.shape[:-3], CHANNELS, -1, -1)
