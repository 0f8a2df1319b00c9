"""Denoise an array of any size, type and channel count with an engine, a tile at a time."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images.scale import ValueScale, channel_groups, value_scale
from tmbsn.inference.correction import FULL_STRENGTH, Strength, Tile
from tmbsn.inference.engine import Engine
from tmbsn.inference.tiles import Span, plan_tiles
from tmbsn.models.model import NEIGHBOURHOOD

TILE_PIXELS = 1_200_000  # the paper's networks need kilobytes a pixel
_FEWEST_TILE_PIXELS = 50_000


def overlap(engine: Engine) -> int:
    """How far a result depends on its input: one more than the radius, for the neighbours that stand in for a NaN."""
    return max(engine.radius + 1, NEIGHBOURHOOD)


def denoise_array(
    pixels: np.ndarray,
    engine: Engine,
    strength: Strength = FULL_STRENGTH,
    *,
    rgb: bool | None = None,
    bits: int | None = None,
    scale_of: Callable[[slice], ValueScale] | None = None,
    tile_pixels: int = TILE_PIXELS,
    advance: Callable[[int], None] = lambda samples: None,
) -> np.ndarray:
    """A denoised copy of HxW or HxWxC `pixels` (no alpha), in the same shape, dtype and units.

    `rgb` says whether the first three channels are red, green and blue (default: if there are exactly three).
    `bits` is the depth of integer samples that do not fill their dtype. `scale_of(channels)` replaces the map into the
    network's units that the pixels themselves suggest. `advance` is told of each tile's samples.
    """
    if pixels.ndim not in (2, 3) or pixels.dtype.kind not in "buif":
        raise TmbsnError(f"expected an HxW or HxWxC array of real numbers, not {pixels.dtype} of shape {pixels.shape}")
    if not strength or not pixels.size or pixels.dtype.kind == "b" or bits == 1:  # two levels hold no camera noise
        advance(pixels.size)
        return pixels.copy()

    result = np.empty(pixels.shape, pixels.dtype)
    source, target = np.atleast_3d(pixels), np.atleast_3d(result)
    height, width, channels = source.shape
    batch_pixels = engine.batch_pixels
    for group in channel_groups(channels, channels == 3 if rgb is None else rgb, engine.channels):
        scale = scale_of(group) if scale_of else value_scale(source[..., group], bits)
        while True:
            places = plan_tiles(height, width, engine.alignment, overlap(engine), tile_pixels)
            together = max(1, batch_pixels // (len(places[0][0].fed) * len(places[0][1].fed)))
            batches = [places[start : start + together] for start in range(0, len(places), together)]
            try:
                _run(source[..., group], target[..., group], batches, engine, scale, strength, advance)
                break
            except MemoryError:  # try again with fewer tiles at once, and then with smaller ones
                if together == 1 and tile_pixels < _FEWEST_TILE_PIXELS:
                    raise
                batch_pixels, tile_pixels = batch_pixels // 2, tile_pixels // (2 if together == 1 else 1)
    return result


def _run(
    source: np.ndarray,
    target: np.ndarray,
    batches: list[list[tuple[Span, Span]]],
    engine: Engine,
    scale: ValueScale,
    strength: Strength,
    advance: Callable[[int], None],
) -> None:
    """While the network has one batch, another thread finishes the last and prepares the next."""

    def prepare(places: list[tuple[Span, Span]]) -> list[Tile]:
        return [Tile(source, rows, columns, scale, engine.channels) for rows, columns in places]

    def finish(tiles: list[Tile], outputs: np.ndarray) -> int:
        samples = 0
        for tile, output in zip(tiles, outputs, strict=True):
            for channel, plane in enumerate(tile.corrected(output, strength)):
                target[tile.rows.within_image, tile.columns.within_image, channel] = plane
                samples += plane.size
        return samples

    def run(tiles: list[Tile]) -> np.ndarray:
        return engine.run(tiles[0].fed[None] if len(tiles) == 1 else np.stack([tile.fed for tile in tiles]))

    with ThreadPoolExecutor(1, "tmbsn-tiles") as helper:
        tiles = prepare(batches[0])
        finishing: Future[int] | None = None
        for places in batches[1:]:
            upcoming = helper.submit(prepare, places)
            outputs = run(tiles)
            if finishing:
                advance(finishing.result())
            finishing, tiles = helper.submit(finish, tiles, outputs), upcoming.result()
            del outputs
        outputs = run(tiles)
        if finishing:
            advance(finishing.result())
        advance(finish(tiles, outputs))
