"""Measuring a noise profile from noisy pixels alone, with the bundled `nn.NoiseEstimator`."""

from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from tmbsn.images.series import ChannelGroup, Series
from tmbsn.noise.bands import COMPONENTS
from tmbsn.noise.cells import sample_cells
from tmbsn.noise.profile import NoiseCurves, NoiseProfile

ESTIMATOR = Path(__file__).with_name("estimator.onnx")

# A series is denoised in place, so only its first measurement is of the noise.
_measured: WeakKeyDictionary[ChannelGroup, NoiseCurves] = WeakKeyDictionary()


def measure_profile(series: Series) -> NoiseProfile:
    return NoiseProfile(series.dtype.name, series.rgb, tuple(map(measure_curves, series.groups())))


def measure_curves(group: ChannelGroup, sample: tuple[np.ndarray, np.ndarray] | None = None) -> NoiseCurves:
    """The noise of one channel or of RGB, over all the frames of its series. It is measured once.

    `sample` is what `sample_cells` gave for the group, if the caller has it.
    """
    if group not in _measured:
        cells, counts = sample or sample_cells(group)
        levels = _estimator().run(None, {"cells": cells})[0]
        if (cells == cells[:, :1]).all():
            levels[COMPONENTS.index("chroma")] = 0
        _measured[group] = NoiseCurves.from_unit(levels, counts, group.transform)
    return _measured[group]


@cache
def _estimator() -> Any:
    from tmbsn.onnx_runtime import open_session  # here, since importing it takes a while

    return open_session(ESTIMATOR.read_bytes(), threads=1, weights={}, keeps_memory=False)
