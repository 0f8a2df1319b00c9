"""Denoise a region of a series, of any size, type and channel count, with an engine, a tile at a time."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images.depth import Depth
from tmbsn.images.series import ALL, Series
from tmbsn.images.transform import ValueTransform
from tmbsn.inference.correction import Tile
from tmbsn.inference.engine import Engine
from tmbsn.inference.measuring import Channels, Measurement, measure
from tmbsn.inference.noise_setting import AS_MEASURED, NoiseSetting
from tmbsn.inference.strength import FULL_STRENGTH, Strength
from tmbsn.inference.tiles import Span, plan_tiles
from tmbsn.inference.treatment import Treatment

TILE_PIXELS = 1_200_000  # with fewer, the overlap of a network with a wide radius takes most of the time
_FEWEST_TILE_PIXELS = 50_000

Advance = Callable[[int], None]  # hears how many more values are done


class SeriesDenoiser:
    """Denoises regions of a series that has been measured. With no `measurements`, it only converts them."""

    def __init__(
        self,
        series: Series,
        measurements: Sequence[Measurement],
        engine: Engine,
        strength: Strength,
        depth: Depth,
        tile_pixels: int = TILE_PIXELS,
        frames: int = 1,
    ) -> None:
        self._series = series
        self._engine = engine
        self._depth = depth
        self._treatments = [Treatment(series, each, engine, strength, depth, frames) for each in measurements]
        self._tile_pixels = tile_pixels
        self._batch_pixels = engine.batch_pixels

    def region(
        self, frame: int, rows: slice = ALL, columns: slice = ALL, advance: Advance = lambda values: None
    ) -> np.ndarray:
        """An HxWxC copy of a frame, or of some `rows` and `columns` as they are in the whole frame's result."""
        series = self._series
        wanted = range(series.height)[rows], range(series.width)[columns]
        result = np.empty((*map(len, wanted), series.channels), self._depth.dtype)
        if not self._treatments or not result.size:
            result[...] = self._depth.converted(series.read(frame, rows, columns))
            advance(result.size)
            return result
        for treatment in self._treatments:
            self._fill(result[..., treatment.group.channels], treatment, frame, wanted, advance)
        return result

    def _fill(
        self, result: np.ndarray, treatment: Treatment, frame: int, wanted: tuple[range, range], advance: Advance
    ) -> None:
        def store(rows: Span, columns: Span, planes: np.ndarray) -> None:
            target = result[rows.within(wanted[0]), columns.within(wanted[1])]
            for channel, plane in enumerate(planes):  # faster than one transposed copy
                target[..., channel] = plane

        size = self._series.height, self._series.width
        while True:
            places = plan_tiles(*size, self._engine.alignment, treatment.overlap, self._tile_pixels, wanted)
            together = max(1, self._batch_pixels // (len(places[0][0].fed) * len(places[0][1].fed)))
            batches = [places[start : start + together] for start in range(0, len(places), together)]
            try:
                return _run(treatment, frame, batches, self._engine, store, advance)
            except MemoryError:  # try again with fewer tiles at once, and then with smaller ones
                if together > 1:
                    self._batch_pixels //= 2
                elif self._tile_pixels >= _FEWEST_TILE_PIXELS:
                    self._tile_pixels //= 2
                else:
                    raise


def denoise_region(
    series: Series,
    engine: Engine,
    strength: Strength = FULL_STRENGTH,
    *,
    noise: NoiseSetting = AS_MEASURED,
    channels: Channels = "auto",
    frame: int = 0,
    rows: slice = ALL,
    columns: slice = ALL,
    tile_pixels: int = TILE_PIXELS,
    advance: Advance = lambda values: None,
) -> np.ndarray:
    """`SeriesDenoiser.region` for a single frame, in the series' own type. A series is measured only the first time."""
    measurements = measure(series, engine, strength, noise, channels)
    denoiser = SeriesDenoiser(series, measurements, engine, strength, Depth(series.dtype), tile_pixels)
    return denoiser.region(frame, rows, columns, advance)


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
    store: Callable[[Span, Span, np.ndarray], None],
    advance: Advance,
) -> None:
    """While the network has one batch, another thread finishes the last and prepares the next."""

    def prepare(places: list[tuple[Span, Span]]) -> list[Tile]:
        return [Tile(treatment, frame, rows, columns) for rows, columns in places]

    def finish(tiles: list[Tile], outputs: np.ndarray) -> int:
        values = 0
        for tile, output in zip(tiles, outputs, strict=True):
            for rows, planes in tile.corrected(output):
                store(rows, tile.columns, planes)
                values += planes.size
        return values

    with ThreadPoolExecutor(1, "tmbsn-tiles") as helper:
        tiles = prepare(batches[0])
        finishing: Future[int] | None = None
        for places in batches[1:]:
            upcoming = helper.submit(prepare, places)
            outputs = _outputs(engine, treatment, tiles)
            if finishing:
                advance(finishing.result())
            finishing = helper.submit(finish, tiles, outputs)
            tiles = upcoming.result()
            del outputs
        outputs = _outputs(engine, treatment, tiles)
        if finishing:
            advance(finishing.result())
        advance(finish(tiles, outputs))


def _outputs(engine: Engine, treatment: Treatment, tiles: list[Tile]) -> np.ndarray:
    batch = tiles[0].fed[None] if len(tiles) == 1 else np.stack([tile.fed for tile in tiles])
    if treatment.levels is None:
        return engine.run(batch, None)
    levels = np.stack([treatment.levels] * len(tiles))
    if treatment.merger is None:
        return engine.run(batch, levels)
    # A network is told one profile for a tile, so what was not merged needs a pass of its own.
    outputs = engine.run(batch, levels * treatment.merger.noise_share)
    alone = np.stack([tile.alone for tile in tiles if tile.alone is not None])
    if alone.any():
        outputs = outputs + alone * (engine.run(batch, levels) - outputs)
    return outputs
