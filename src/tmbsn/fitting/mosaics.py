"""Fitting on the mosaics of camera raws, as `images.anscombe.network_input` presents them."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from tmbsn.errors import TmbsnError
from tmbsn.fitting.interface import FEWEST_BLOCKS, Doubt, Example, as_network_input
from tmbsn.fitting.repeats import Input, Repeat, RepeatReader
from tmbsn.images.anscombe import DEVIATION, destabilise, network_input, stabilise
from tmbsn.images.files import identify
from tmbsn.images.sampling import Block, Sources, read_mosaic
from tmbsn.inference.raws import RAW_MODEL
from tmbsn.noise.bands import SHAPE
from tmbsn.noise.mosaic import MeasuredMosaic
from tmbsn.noise.mosaic_sample import MosaicBlock, sample_mosaics
from tmbsn.synthesis.ranges import Uniform
from tmbsn.training.crops import Crop
from tmbsn.training.views import VIEWS, to_array, view

_BLOCKS = 144
_BAYER_PERIOD = 2
_FILL_SIGMA = 0.8  # pixels: every colour is this near, on any colour filter
_SHRINK = Uniform(1.6, 2.4)  # gives back the sharpness that filling in the colours took
_WHITE_QUANTILE = 0.99
_VIEWED_WHITE = 0.85


class MosaicSample:
    """A `Sample` of raws. `read_variances` has each example's, in photons."""

    bundled = RAW_MODEL
    analysis = None

    def __init__(self, raws: list[Path], repeats: RepeatReader, on_image: Callable[[str], None]) -> None:
        self.read_variances: dict[Example, float] = {}
        pages: dict[Path, int] = {}
        skipped: list[str] = []
        for block in sample_mosaics(raws, _BLOCKS, skipped=skipped):
            on_image(block.path.name)
            pixels = network_input(block.deviations, block.colours).copy()
            page = pages.setdefault(block.path, len(pages))
            repeat = _repeat(block, repeats.reference_of(block.path))
            example = Example(Block(pixels, page), block.path.name, torch.zeros(SHAPE), repeat)
            self.read_variances[example] = block.noise.read_noise**2
        _measured.cache_clear()
        in_order = list(self.read_variances)
        self.examples = [in_order[index] for index in np.random.default_rng(0).permutation(len(in_order))]
        self.images_found, self.images_read = len(raws), len(pages)
        self.notes = [*(f"skipped {line}" for line in skipped), *repeats.notes]

    @classmethod
    def of(
        cls, sources: list[Input], reference: Sources | None, on_image: Callable[[str], None]
    ) -> "MosaicSample | None":
        """None unless at least half of the `sources` are raws, as in a folder of raws with their JPEGs."""
        raws = [source for source in sources if isinstance(source, Path) and _is_raw(source)]
        if 2 * len(raws) < len(sources):
            return None
        sample = cls(raws, RepeatReader([*raws], reference), on_image)
        if not sample.examples:  # they are demosaiced already
            return None
        if len(sample.examples) < FEWEST_BLOCKS:
            raise TmbsnError("the raws are too small to fit on; one of 512x512 pixels is enough")
        if len(raws) < len(sources):
            sample.notes.append(f"{len(sources) - len(raws)} image(s) were left out, since this model is for raws")
        return sample

    def viewable(self, pixels: np.ndarray) -> np.ndarray:
        pictures = np.stack([_filled(each) for each in pixels])
        return pictures * (_VIEWED_WHITE / np.quantile(pictures[0], _WHITE_QUANTILE, (0, 1)))


class SensorCamera:
    """The `Camera` of mosaics, whose noise is white and has the same strength everywhere."""

    floor: np.ndarray | None = None
    doubt = Doubt((0.9, 1.1))
    is_unfamiliar = False

    def __init__(self, sample: MosaicSample) -> None:
        self._read_variances = sample.read_variances

    def still(self, example: Example) -> np.ndarray:
        pixels = example.block.pixels
        if example.repeat is None:
            return np.zeros(pixels.shape[:2], bool)
        return example.repeat.still(pixels, self.probe(example, np.random.default_rng(0)))

    def probe(self, example: Example, rng: Generator) -> np.ndarray:
        pixels = example.block.pixels
        return DEVIATION * rng.standard_normal(pixels.shape, np.float32) * (pixels != 0)

    def real_crop(self, example: Example, whole: Crop, side: int, rng: Generator) -> Crop:
        return whole.random_square(side, rng, _BAYER_PERIOD)

    def synthetic_crop(self, example: Example, estimate: Tensor, side: int, rng: Generator) -> Crop:
        piece = Crop(estimate, estimate[None]).random_square(round(side * _SHRINK(rng)), rng).noisy
        turned = to_array(view(piece, int(rng.integers(VIEWS))))
        scene = cv2.resize(_filled(turned), (side, side), interpolation=cv2.INTER_AREA)
        colours = np.abs(example.block.pixels[:side, :side]).argmax(2)
        clean = np.take_along_axis(scene, colours[..., None], 2)[..., 0] / DEVIATION

        read_variance = self._read_variances[example]
        shifted = destabilise(clean)
        photons = (shifted - read_variance).clip(0)
        noise = rng.poisson(photons) - photons + rng.normal(0, read_variance**0.5, photons.shape)
        noisy, target = (as_network_input(network_input(each, colours)) for each in (stabilise(shifted + noise), clean))
        return Crop(noisy, target[None])


def _is_raw(path: Path) -> bool:
    try:
        return identify(path) == "raw"
    except (TmbsnError, OSError):  # it is skipped, and named, when it is read
        return False


def _repeat(block: MosaicBlock, reference: Input | None) -> Repeat | None:
    if reference is None:
        return None
    mosaic = _measured(reference) if isinstance(reference, Path) else None
    rows, columns = block.region
    is_inside = mosaic and rows.stop <= len(mosaic.sensor.rows) and columns.stop <= len(mosaic.sensor.columns)
    if not (mosaic and is_inside and np.array_equal(mosaic.colours(rows, columns), block.colours)):
        raise TmbsnError(f"the reference of {block.path} must be a raw of the same camera")
    return Repeat(network_input(block.noise.to_deviations(mosaic.light(rows, columns)), block.colours).copy(), None)


@lru_cache(1)  # a raw's blocks come one after another
def _measured(path: Path) -> MeasuredMosaic | None:
    sensor = read_mosaic(path)
    return None if sensor is None else MeasuredMosaic.of(sensor)


def _filled(mosaic: np.ndarray) -> np.ndarray:
    """Every colour at every pixel of an HxWx3 mosaic. A monochrome one, which has only green, comes out grey."""
    measured = (mosaic != 0).astype(np.float32)
    values, weights = (cv2.GaussianBlur(each, (0, 0), _FILL_SIGMA) for each in (mosaic, measured))
    filled = values / weights.clip(1e-12)
    return np.where(weights > 0, filled, filled[..., 1:2])
