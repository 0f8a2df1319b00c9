"""What every kind of synthesis takes and gives. Images are float32 HWC RGB in about 0..1."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

# Gives a random square of a side from the pictures that stand for clean scenes, or as large a square as they have.
Squares = Callable[[int], np.ndarray]


class Pair(NamedTuple):
    noisy: np.ndarray
    clean: np.ndarray


class Synthesizer(Protocol):
    """Makes a scene of an even `size` out of `squares`, and noise over it. `rng` decides everything else."""

    def __call__(self, squares: Squares, size: int, rng: Generator) -> Pair: ...
