"""What `--frames` gains on a real movie, and what it costs: `python -m benchmarks.frames MOVIE.tif`.

Each frame is compared with the mean of those outside its window. That mean's own noise is taken out of the error.
"""

import sys
import time

import numpy as np
import tifffile
from scipy.ndimage import gaussian_filter

import tmbsn

WINDOW = 5
BLURS = np.arange(0, 3.01, 0.25)


def error(results: np.ndarray, movie: np.ndarray) -> float:
    half = WINDOW // 2
    noise_variance = np.diff(movie, axis=0).var() / 2
    errors = []
    for frame in range(half, len(movie) - half):
        outside = np.delete(movie, range(frame - half, frame + half + 1), axis=0)
        errors.append(np.mean((results[frame] - outside.mean(axis=0)) ** 2) - noise_variance / len(outside))
    return float(np.mean(errors))


def cpu_seconds(movie: np.ndarray, frames: int) -> float:
    started = time.process_time()
    tmbsn.denoise(movie, axes="TYX", frames=frames, threads=1)
    return time.process_time() - started


if __name__ == "__main__":
    stored = tifffile.imread(sys.argv[1])
    movie = stored.astype(float)
    means = np.stack([movie[max(0, at - WINDOW // 2) : at + WINDOW // 2 + 1].mean(axis=0) for at in range(len(movie))])
    errors = {
        f"--frames {count}": error(tmbsn.denoise(stored, axes="TYX", frames=count), movie) for count in (1, WINDOW)
    }
    errors["a mean"] = error(means, movie)
    errors["a mean and the best blur"] = min(error(gaussian_filter(means, (0, blur, blur)), movie) for blur in BLURS)
    for name, value in errors.items():
        print(f"{name}: {10 * np.log10(error(movie, movie) / value):.1f} dB over the noisy frames")
    cpu_seconds(stored[:2], 1)
    print(f"nine frames take {cpu_seconds(stored, 9) / cpu_seconds(stored, 1):.1f} times as long as one")
