"""The camera's noise, learned from all the images together.

Denoising measures each image alone, with an estimator that reads unfamiliar noise too low. Flat patches show noise of
any kind, but read too high where an image has texture all over. So the least textured images say how far the estimator
is off, and that corrects it for all. Where there are repeats, they give the noise itself.
"""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from tmbsn.fitting.data import FitSample
from tmbsn.fitting.interface import Doubt, Example, as_network_input
from tmbsn.noise.bands import SHAPE, by_knot, raised_to, true_levels
from tmbsn.synthesis.measured import Imitation, rebalanced, rough_brightness
from tmbsn.training.crops import Crop
from tmbsn.training.views import VIEWS, to_array, view

_EXAMPLES = 48
_LEAST_TEXTURED = 0.25  # the quantile of examples that stands for those without texture
_QUIETEST = 0.1  # the quantile of examples that gives the floor
# What is this much stronger in flat patches than the estimator finds may be nothing but texture.
_MOST_UNDERESTIMATE = 2.5
_MOST_COARSER = 2.0
_MOSTLY_STILL = 0.9
_UNFAMILIAR = 1.25  # an estimator that reads a band of luma this many times too low does not know the noise
_WHITE_SHIFT = 2  # noise that needs a wider blind spot is correlated
_TINY = 1e-6
_BOTH_WAYS_UP = (0, 4)  # noise may have a direction, which only a half turn keeps
_UNSEEN_ERROR = 2 / 255  # no probe shows it: rounding, compression and a sensor's fixed pattern
_SLIGHT_DOUBT = Doubt((0.94, 1.1), _UNSEEN_ERROR)
# Texture can pass for correlated noise, cameras leave more of it at edges, and some of their errors follow the picture.
_DOUBT_OF_CORRELATED_NOISE = Doubt((0.8, 1.3), _UNSEEN_ERROR, processing_error=0.25 / 255)


@dataclass(frozen=True)
class _Readings:
    """An example's noise levels by the `estimator`, by `flat` patches and, if it has a repeat, `exact`.

    `shares` says how much of it lies at each knot, and `still` where its repeat can be used.
    """

    estimator: np.ndarray
    flat: np.ndarray
    shares: np.ndarray
    still: np.ndarray
    exact: np.ndarray | None = None

    def by_band(self, levels: np.ndarray) -> np.ndarray:
        return np.sqrt(np.square(levels) @ self.shares) + _TINY

    def deviation(self, levels: np.ndarray) -> float:
        return float(np.linalg.norm(self.by_band(levels)))

    def without_texture(self) -> np.ndarray:
        """Gains that keep the `flat` levels from being far coarser than the estimator's, as texture would make them."""
        ratios = self.by_band(self.estimator) / self.by_band(self.flat)
        gains = np.minimum(1, _MOST_COARSER * ratios / ratios[:, :1])
        return np.broadcast_to(gains[..., None], SHAPE)

    @property
    def is_surely_noise(self) -> bool:
        return self.exact is not None or self.deviation(self.flat) < _MOST_UNDERESTIMATE * self.deviation(
            self.estimator
        )


class CameraNoise:
    """The `Camera` of pictures. Its `floor` has the levels of the quietest ones."""

    def __init__(self, sample: FitSample) -> None:
        self._measured = sample.noise
        self._is_clipped = sample.rgb and sample.is_8_bit
        self._readings = cache(self._read)
        self._levels = cache(self._refine)
        self._strength = cache(self._find_strength)
        self._correction = np.ones(SHAPE[:2])
        self.floor: np.ndarray | None = None

        examples = sample.examples[:_EXAMPLES]
        sure = [readings for readings in map(self._readings, examples) if readings.is_surely_noise]
        if 2 * len(sure) >= len(examples):
            underestimates = [each.by_band(each.flat) / each.by_band(each.estimator) for each in sure]
            self._correction = np.quantile(underestimates, _LEAST_TEXTURED, 0).clip(1)
            levels = np.array([self._corrected(each) for each in sure])
            weights = np.broadcast_to(np.array([each.shares for each in sure])[:, None, None], levels.shape)
            self.floor = np.quantile(levels, _QUIETEST, 0, weights=weights, method="inverted_cdf").astype(np.float32)

        is_known = sample.analysis.shift <= _WHITE_SHIFT or 2 * sum(each.exact is not None for each in sure) > len(
            examples
        )
        self.doubt = _SLIGHT_DOUBT if is_known else _DOUBT_OF_CORRELATED_NOISE
        self.is_unfamiliar = bool(self._correction[0].max() > _UNFAMILIAR)

    def still(self, example: Example) -> np.ndarray:
        return self._readings(example).still

    def probe(self, example: Example, rng: Generator) -> np.ndarray:
        return self._draw(example, rough_brightness(example.block.pixels), rng)

    def real_crop(self, example: Example, whole: Crop, side: int, rng: Generator) -> Crop:
        turned = whole.random_square(side, rng).map(partial(view, index=int(rng.choice(_BOTH_WAYS_UP))))
        return replace(turned, levels=self._told(example))

    def synthetic_crop(self, example: Example, estimate: Tensor, side: int, rng: Generator) -> Crop:
        whole = Crop(estimate, estimate[None])

        def squares(side: int) -> np.ndarray:
            return to_array(view(whole.random_square(side, rng).noisy, int(rng.integers(VIEWS))))

        scene = self._measured.scene(squares, side, rng)[..., : example.block.pixels.shape[2]]
        gain = Imitation.gain(rng)
        noisy = self._measured.added(scene, gain * self._draw(example, scene, rng))
        if self._is_clipped:
            scene, noisy = scene.clip(0, 1), noisy.clip(0, 1)
        return Crop(as_network_input(noisy), as_network_input(scene)[None], gain * self._told(example))

    def _told(self, example: Example) -> Tensor:
        """The levels that a fitted model is told for an example."""
        return torch.from_numpy(raised_to(self.floor, example.levels.numpy()))

    def _draw(self, example: Example, scene: np.ndarray, rng: Generator) -> np.ndarray:
        """Zero-mean noise like an example's, for an HWC `scene`."""
        if self.is_unfamiliar:  # the estimator's bands are not to be trusted, nor the texture of one image
            return self._strength(example) * self._measured.of_all(example.block.page, scene, rng)
        noise = self._measured.of_page(example.block.page, scene, rng)
        return rebalanced(noise, scene, self._levels(example) / (self._readings(example).flat + _TINY))

    def _find_strength(self, example: Example) -> float:
        """What brings the noise of all the images to an example's level."""
        scene = rough_brightness(example.block.pixels)
        noise = self._measured.of_all(example.block.page, scene, np.random.default_rng(0))
        readings = self._readings(example)
        return readings.deviation(self._levels(example)) / readings.deviation(true_levels(scene + noise, scene))

    def _read(self, example: Example) -> _Readings:
        pixels = example.block.pixels
        scene = rough_brightness(pixels)
        noise = self._measured.of_page(example.block.page, scene, np.random.default_rng(0))
        shares = by_knot(np.ones(scene.shape[:2]), scene.mean(2))
        flat = true_levels(scene + noise, scene)
        readings = _Readings(example.levels.numpy(), flat, shares / shares.sum(), np.zeros(scene.shape[:2], bool))
        if example.repeat is None:
            return readings
        still = example.repeat.still(pixels, rebalanced(noise, scene, readings.without_texture()))
        exact = _levels_beside(pixels, example.repeat.pixels, scene) if still.mean() > _MOSTLY_STILL else None
        return replace(readings, still=still, exact=exact)

    def _corrected(self, readings: _Readings) -> np.ndarray:
        if readings.exact is not None:
            return readings.exact
        most = readings.by_band(readings.flat) / readings.by_band(readings.estimator)
        return readings.estimator * np.minimum(self._correction, most).clip(1)[..., None]

    def _refine(self, example: Example) -> np.ndarray:
        readings = self._readings(example)
        return np.maximum(self._corrected(readings), 0 if self.floor is None else np.minimum(self.floor, readings.flat))


def _levels_beside(noisy: np.ndarray, repeat: np.ndarray, scene: np.ndarray) -> np.ndarray:
    """The levels of `noisy` alone. Their difference has both noises, and the scene cancels between the two images."""
    both, first, second = (true_levels(scene + each, scene) ** 2 for each in (noisy - repeat, noisy, repeat))
    return np.sqrt(np.clip((both + first - second) / 2, both / 2, both))
