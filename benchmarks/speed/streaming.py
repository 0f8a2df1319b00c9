"""Peak memory and CPU time for stacks larger than memory: `python -m benchmarks.speed.streaming FOLDER [GB ...]`.

It needs twice the largest size free in FOLDER. With `--instant`, the network is left out, and only streaming is timed.
"""

import argparse
import multiprocessing
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import tifffile
import zarr

import tmbsn
from benchmarks.speed.around_network import InstantEngine
from tmbsn.inference.batch import run_jobs
from tmbsn.inference.pages import Denoiser
from tmbsn.inference.plan import plan_jobs

SIDE = 2048
CHUNKS = 4, 512, 512


def write_stack(path: Path, gigabytes: float) -> None:
    plane = np.random.default_rng(0).poisson(50, (SIDE, SIDE)).astype(np.float32)
    shape = round(gigabytes * 1e9 / plane.nbytes), SIDE, SIDE
    if path.suffix == ".tif":
        planes = (plane for _ in range(shape[0]))
        tifffile.imwrite(path, planes, shape=shape, dtype=plane.dtype, bigtiff=True, metadata={"axes": "TYX"})
        return
    fast = zarr.codecs.BloscCodec(cname="lz4")
    array = zarr.create_array(path, shape=shape, dtype="f4", chunks=CHUNKS, compressors=fast, dimension_names=[*"tyx"])
    array[...] = np.broadcast_to(plane, shape)


def denoise(path: Path, is_instant: bool) -> tuple[float, float]:
    """CPU seconds and peak megabytes of this process."""
    if is_instant:
        engine = InstantEngine()
        engine.channels, engine.takes_profile = 1, False
        [result] = run_jobs(plan_jobs(path, path.with_stem("out")), Denoiser(engine, tile_pixels=engine.tile_pixels))
    else:
        [result] = tmbsn.denoise_files(path, path.with_stem("out"))
    assert result.status == "written", result.error
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("gigabytes", type=float, nargs="*", default=[1, 10])
    parser.add_argument("--instant", action="store_true")
    arguments = parser.parse_args()
    for name in ("stack.tif", "stack.zarr"):
        for size in arguments.gigabytes:
            fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
            with tempfile.TemporaryDirectory(dir=arguments.folder) as folder, fresh:
                fresh.submit(write_stack, Path(folder, name), size).result()
                seconds, peak = fresh.submit(denoise, Path(folder, name), arguments.instant).result()
            print(f"{name}, {size:g} GB: {seconds:.0f} CPU s, {peak:.0f} MB", flush=True)
