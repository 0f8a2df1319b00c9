"""Random settings."""

import math

from numpy.random import Generator


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def chance(rng: Generator, probability: float) -> bool:
    return rng.random() < probability
