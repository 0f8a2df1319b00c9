"""Measuring noise levels from noisy pixels alone, with the bundled `nn.NoiseEstimator`."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from tmbsn.images.series import ChannelGroup
from tmbsn.noise.bands import COMPONENTS
from tmbsn.noise.cells import sample_cells
from tmbsn.onnx_runtime import open_session

ESTIMATOR = Path(__file__).with_name("estimator.onnx")


def measure_levels(group: ChannelGroup) -> np.ndarray:
    """The levels of one channel or of RGB, over all the frames of its series."""
    return levels_of_cells(sample_cells(group))


def levels_of_cells(cells: np.ndarray) -> np.ndarray:
    levels: np.ndarray = _estimator().run(None, {"cells": cells})[0]
    if (cells == cells[:, :1]).all():
        levels[COMPONENTS.index("chroma")] = 0
    return levels


@cache
def _estimator() -> Any:
    return open_session(ESTIMATOR.read_bytes(), threads=1, weights={})
