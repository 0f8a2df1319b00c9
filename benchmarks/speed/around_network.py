"""CPU time of the passes around the network: `python -m benchmarks.speed.around_network`."""

import time

import numpy as np

from tmbsn import load_model
from tmbsn.images import Series
from tmbsn.inference.pages import TILE_BYTES, Denoiser


class InstantEngine:
    """Has the default model's shape, and gives mid-grey at once."""

    batch_pixels = 0
    takes_profile = True
    takes_mosaic = False
    noise_floor = None

    def __init__(self) -> None:
        card = load_model().card
        self.channels, self.alignment, self.radius = card.channels, card.alignment, card.radius
        self.tile_pixels = TILE_BYTES // card.bytes_per_pixel

    def run(self, batch: np.ndarray, levels: np.ndarray | None = None) -> np.ndarray:
        return np.broadcast_to(np.full(batch.shape[-1], 0.502, np.float32), batch.shape)


def milliseconds_a_megapixel(shape: tuple[int, ...], dtype: str, frames: int = 1) -> float:
    noise = np.random.default_rng(0).integers(118, 138, shape, np.uint8)
    series = Series.of_array(noise.astype(dtype) * (np.iinfo(dtype).max // 255))
    out = Series.of_array(np.empty(shape, dtype))
    engine = InstantEngine()
    denoiser = Denoiser(engine, tile_pixels=engine.tile_pixels, frames=frames)
    denoiser.clean_series(series, out=out)  # measures, and lets the system hand out memory
    started = time.process_time()
    denoiser.clean_series(series, out=out)
    return (time.process_time() - started) * 1e9 / np.prod(shape[:-1])


if __name__ == "__main__":
    for name, *case in [
        ("8-bit photo", (3000, 4000, 3), "uint8"),
        ("16-bit photo", (3000, 4000, 3), "uint16"),
        ("8-bit grey", (3000, 4000, 1), "uint8"),
        ("16-bit grey stack", (18, 512, 512, 1), "uint16"),
        ("the same with --frames 9", (18, 512, 512, 1), "uint16", 9),
    ]:
        print(f"{name}: {milliseconds_a_megapixel(*case):.0f} ms a megapixel")
