"""SIDD's files of blocks, and submissions to its benchmark."""

import base64
from collections.abc import Callable
from pathlib import Path

import numpy as np

from tmbsn.atomic import atomic_write
from tmbsn.errors import TmbsnError, needs_extra
from tmbsn.evaluation.matlab import expecting
from tmbsn.images.find import StrPath
from tmbsn.inference.arrays import denoise_array
from tmbsn.inference.engine import open_engine
from tmbsn.models import ModelSource, load_model
from tmbsn.outputs import refuse_existing

NOISY, CLEAN, BENCHMARK = "ValidationNoisyBlocksSrgb", "ValidationGtBlocksSrgb", "BenchmarkNoisyBlocksSrgb"


def read_blocks(path: Path, variable: str) -> np.ndarray:
    """The uint8 blocks of a `.mat` file: image, block, row, column, channel."""
    with needs_extra("analysis", "Reading SIDD's .mat files"):
        from scipy.io import loadmat

    with expecting(path, f"a MATLAB file with {variable}, uint8 of 40x32x256x256x3"):
        blocks = loadmat(path, variable_names=[variable]).get(variable)
        if blocks is None:
            raise ValueError("it has no such variable")
        if blocks.dtype != np.uint8 or blocks.ndim != 5 or blocks.shape[4] != 3 or not blocks.size:
            raise ValueError(f"it is {blocks.dtype} of {'x'.join(map(str, blocks.shape))}")
    return blocks


def submit_sidd(
    blocks: StrPath,
    output: StrPath = "SubmitSrgb.csv",
    model: ModelSource = "sidd",
    *,
    device: str = "auto",
    overwrite: bool = False,
    on_progress: Callable[[float, int], None] = lambda done, total: None,
) -> Path:
    """Denoise `BenchmarkNoisyBlocksSrgb.mat` into the CSV file that the benchmark takes. Either may be its folder."""
    source = Path(blocks, f"{BENCHMARK}.mat") if Path(blocks).is_dir() else Path(blocks)
    is_folder = Path(output).is_dir() or not Path(output).suffix
    target = Path(output, "SubmitSrgb.csv") if is_folder else Path(output)
    if target.suffix.lower() != ".csv":
        raise TmbsnError(f"{target}: a SIDD submission is a .csv file")
    refuse_existing(target, overwrite)
    noisy = read_blocks(source, BENCHMARK)
    engine = open_engine(load_model(model), device)
    places = list(np.ndindex(noisy.shape[:2]))
    with atomic_write(target) as file:
        file.write(b"ID,BLOCK\n")
        for number, place in enumerate(places):
            result = denoise_array(noisy[place], engine)
            file.write(b"%d,%s\n" % (number, base64.b64encode(result.tobytes())))
            on_progress(number + 1, len(places))
    return target
