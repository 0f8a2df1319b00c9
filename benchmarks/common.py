"""What the benchmarks share."""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

LONG_SECONDS = 15


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    data = os.environ.get("TMBSN_TEST_DATA")
    parser.add_argument("--data", type=Path, default=data, required=not data, help="see docs/models.md#test-data")
    return parser


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median_of(measure: Callable[[], float], repeats: int = 5) -> float:
    """The median of several measures, or of fewer once they have taken long."""
    times = [measure()]
    while len(times) < repeats and sum(times) < LONG_SECONDS:
        times.append(measure())
    return statistics.median(times)


def timed(work: Callable[[], object]) -> float:
    """Median seconds, after a run that warms up."""
    work()
    return median_of(lambda: seconds_of(work), 3)


def non_local_means(pixels: np.ndarray, strength: float = 8) -> np.ndarray:
    import cv2

    if pixels.shape[2] == 1:
        return cv2.fastNlMeansDenoising(pixels, h=strength)[..., None]
    return cv2.fastNlMeansDenoisingColored(np.ascontiguousarray(pixels[..., ::-1]), h=strength, hColor=strength)[
        ..., ::-1
    ]
