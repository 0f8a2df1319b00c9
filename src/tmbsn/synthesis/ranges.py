"""Ranges of random settings. Each kind of scene or noise names its own in one class, and draws by calling them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from numpy.random import Generator

T = TypeVar("T")


@dataclass(frozen=True)
class Uniform:
    low: float
    high: float

    def __call__(self, rng: Generator) -> float:
        return rng.uniform(self.low, self.high)

    def array(self, rng: Generator, *shape: int) -> np.ndarray:
        return rng.uniform(self.low, self.high, shape).astype(np.float32)


@dataclass(frozen=True)
class LogUniform:
    """Each doubling is as likely as any other."""

    low: float
    high: float

    def __call__(self, rng: Generator) -> float:
        return math.exp(rng.uniform(math.log(self.low), math.log(self.high)))


@dataclass(frozen=True)
class Chance:
    probability: float

    def __call__(self, rng: Generator) -> bool:
        return rng.random() < self.probability


@dataclass(frozen=True)
class OneOf(Generic[T]):
    """Each option is drawn in proportion to its weight."""

    weights: Mapping[T, float]

    def __call__(self, rng: Generator) -> T:
        ends = np.cumsum(list(self.weights.values()))
        return list(self.weights)[int(ends.searchsorted(rng.random() * ends[-1]))]
