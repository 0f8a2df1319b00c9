"""Denoise a region of a series, of any size, type and channel count, with an engine, a tile at a time."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images.depth import Depth
from tmbsn.images.series import ALL, Series
from tmbsn.images.transform import ValueTransform
from tmbsn.inference.channels import Channels, channel_groups
from tmbsn.inference.correction import FULL_STRENGTH, Strength, Tile, Treatment
from tmbsn.inference.engine import Engine
from tmbsn.inference.noise_setting import AS_MEASURED, NoiseSetting
from tmbsn.inference.tiles import Span, plan_tiles
from tmbsn.models.model import NEIGHBOURHOOD

TILE_PIXELS = 1_200_000  # with fewer, the overlap of a network with a wide radius takes most of the time
_FEWEST_TILE_PIXELS = 50_000

Advance = Callable[[int], None]  # hears how many more values are done


def denoise_region(
    series: Series,
    engine: Engine,
    strength: Strength = FULL_STRENGTH,
    *,
    noise: NoiseSetting = AS_MEASURED,
    channels: Channels = "auto",
    dtype: np.dtype | None = None,
    frame: int = 0,
    rows: slice = ALL,
    columns: slice = ALL,
    tile_pixels: int = TILE_PIXELS,
    advance: Advance = lambda values: None,
) -> np.ndarray:
    """A denoised HxWxC copy of a frame, or of some `rows` and `columns` as they are in the whole frame's result."""
    wanted_rows = range(series.height)[rows]
    wanted_columns = range(series.width)[columns]
    depth = Depth.of(series, dtype)
    result = np.empty((len(wanted_rows), len(wanted_columns), series.channels), depth.dtype)
    has_two_levels = series.dtype.kind == "b" or series.bits == 1  # which hold no camera noise
    if not strength or not result.size or has_two_levels:
        result[...] = depth.converted(series.read(frame, rows, columns))
        advance(result.size)
        return result

    def store(tile: Tile, planes: np.ndarray) -> None:
        target = result[tile.rows.within(wanted_rows), tile.columns.within(wanted_columns), tile.group.channels]
        for channel, plane in enumerate(planes):  # faster than one transposed copy
            target[..., channel] = plane

    size = series.height, series.width
    batch_pixels = engine.batch_pixels
    for group in channel_groups(series, channels, engine, strength, noise):
        treatment = Treatment(group, engine.channels, strength, depth, engine.takes_profile)
        # An output depends on inputs one beyond the radius, for the neighbours that stand in for a missing value.
        overlap = max(engine.radius + 1, NEIGHBOURHOOD) + treatment.reach
        levels = noise.levels(group, engine)
        while True:
            places = plan_tiles(*size, engine.alignment, overlap, tile_pixels, (wanted_rows, wanted_columns))
            together = max(1, batch_pixels // (len(places[0][0].fed) * len(places[0][1].fed)))
            batches = [places[start : start + together] for start in range(0, len(places), together)]
            try:
                _run(treatment, frame, batches, engine, levels, store, advance)
                break
            except MemoryError:  # try again with fewer tiles at once, and then with smaller ones
                if together > 1:
                    batch_pixels //= 2
                elif tile_pixels >= _FEWEST_TILE_PIXELS:
                    tile_pixels //= 2
                else:
                    raise
    return result


def denoise_array(
    pixels: np.ndarray,
    engine: Engine,
    strength: Strength = FULL_STRENGTH,
    *,
    rgb: bool | None = None,
    bits: int | None = None,
    transform: ValueTransform | None = None,
    tile_pixels: int = TILE_PIXELS,
    advance: Advance = lambda values: None,
) -> np.ndarray:
    """`denoise_region` for HxW or HxWxC `pixels` (no alpha) as a series of their own. The result has their shape.

    `rgb`, `bits` and a known `transform` are as for a `Series`. Without the first and the last, three channels are
    RGB if they look it.
    """
    if pixels.ndim > 3:
        raise TmbsnError(f"expected an HxW or HxWxC array, not one of shape {pixels.shape}")
    series = Series.of_array(pixels, alpha=False)
    series = replace(series, rgb=series.rgb if rgb is None else rgb, bits=bits, known_transform=transform)
    channels: Channels = "rgb" if series.rgb and (rgb or transform is not None) else "auto"
    result = denoise_region(series, engine, strength, channels=channels, tile_pixels=tile_pixels, advance=advance)
    return result.reshape(pixels.shape)


def _run(
    treatment: Treatment,
    frame: int,
    batches: list[list[tuple[Span, Span]]],
    engine: Engine,
    levels: np.ndarray | None,
    store: Callable[[Tile, np.ndarray], None],
    advance: Advance,
) -> None:
    """While the network has one batch, another thread finishes the last and prepares the next."""

    def prepare(places: list[tuple[Span, Span]]) -> list[Tile]:
        return [Tile(treatment, frame, rows, columns) for rows, columns in places]

    def run(tiles: list[Tile]) -> np.ndarray:
        batch = tiles[0].fed[None] if len(tiles) == 1 else np.stack([tile.fed for tile in tiles])
        return engine.run(batch, None if levels is None else np.stack([levels] * len(tiles)))

    def finish(tiles: list[Tile], outputs: np.ndarray) -> int:
        values = 0
        for tile, output in zip(tiles, outputs, strict=True):
            planes = tile.corrected(output)
            store(tile, planes)
            values += planes.size
        return values

    with ThreadPoolExecutor(1, "tmbsn-tiles") as helper:
        tiles = prepare(batches[0])
        finishing: Future[int] | None = None
        for places in batches[1:]:
            upcoming = helper.submit(prepare, places)
            outputs = run(tiles)
            if finishing:
                advance(finishing.result())
            finishing = helper.submit(finish, tiles, outputs)
            tiles = upcoming.result()
            del outputs
        outputs = run(tiles)
        if finishing:
            advance(finishing.result())
        advance(finish(tiles, outputs))
