"""A bounded random sample of the mosaics of camera raws, as a mosaic model sees them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images.colour_filters import RGGB
from tmbsn.images.sampling import BLOCK, read_mosaic
from tmbsn.noise.mosaic import MeasuredMosaic
from tmbsn.noise.sensor_noise import SensorNoise

_MOST_FILES = 12  # each takes about two seconds to decode and measure


@dataclass(frozen=True, eq=False)
class MosaicBlock:
    """A square of the raw at `path`, without banding and defects. A Bayer pattern starts with red.

    `deviations` and `colours` are HxW, and are what `images.anscombe.network_input` takes.
    """

    path: Path
    deviations: np.ndarray
    colours: np.ndarray
    noise: SensorNoise
    region: tuple[range, range]


def sample_mosaics(
    paths: Sequence[Path], count: int, side: int = BLOCK, skipped: list[str] | None = None
) -> Iterator[MosaicBlock]:
    """About `count` squares that do not overlap, file by file. A file that holds no mosaic gives none.

    An unreadable file is an error, or else gets a line in `skipped`.
    """
    rng = np.random.default_rng(0)
    chosen = [paths[number] for number in rng.permutation(len(paths))[:_MOST_FILES]]
    for path in chosen:
        try:
            sensor = read_mosaic(path)
        except TmbsnError as error:
            if skipped is None:
                raise
            skipped.append(str(error))
            continue
        if sensor is None:
            continue
        mosaic = MeasuredMosaic.of(sensor)
        top, left = mosaic.colour_filter.offset_of(RGGB) or (0, 0)
        corners = list(product(_starts(sensor.rows[top:], side), _starts(sensor.columns[left:], side)))
        for row, column in rng.permutation(corners)[: math.ceil(count / len(chosen))]:
            region = range(row, row + side), range(column, column + side)
            deviations = mosaic.noise.to_deviations(mosaic.light(*region))
            yield MosaicBlock(path, deviations, mosaic.colours(*region), mosaic.noise, region)


def _starts(extent: range, side: int) -> range:
    """An even number apart, so that every square has the same Bayer pattern."""
    return range(extent.start, extent.stop - side + 1, side + side % 2)
