"""The share of a spot's light that denoising keeps, by its brightness: `python -m benchmarks.spots`."""

import numpy as np

import tmbsn

CELL = 32  # each spot has a square of this side to itself
SPOT_SIGMA = 1.3
GROUND = 50  # photons a pixel
APERTURE, SKY = 3.5, (6, 10)  # radii


def flux_kept(peaks: list[float], count: int = 256) -> list[float]:
    """For `count` spots at each of these `peaks`, in deviations of the ground's noise, by aperture photometry."""
    radius = np.hypot(*np.mgrid[:CELL, :CELL] - CELL / 2)
    heights = np.repeat(peaks, count).reshape(-1, 16) * np.sqrt(GROUND)
    spots = np.kron(heights, np.exp(-((radius / SPOT_SIGMA) ** 2) / 2))
    noisy = np.random.default_rng(0).poisson(GROUND + spots).astype(np.uint16)

    def flux(image: np.ndarray) -> np.ndarray:
        cells = image.reshape(-1, CELL, 16, CELL).swapaxes(1, 2).reshape(len(peaks), count, CELL, CELL)
        sky = cells[..., (radius > SKY[0]) & (radius <= SKY[1])].mean(axis=-1, keepdims=True)
        return (cells[..., radius <= APERTURE] - sky).sum(axis=(1, 2))

    return (flux(tmbsn.denoise(noisy)) / flux(spots)).tolist()


if __name__ == "__main__":
    peaks = [1, 2, 3, 4, 6, 10, 30]
    for peak, kept in zip(peaks, flux_kept(peaks), strict=True):
        print(f"a peak of {peak} deviations keeps {kept:.0%}")
