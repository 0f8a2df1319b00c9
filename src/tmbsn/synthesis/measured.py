"""The noise of a user's own images, over scenes made of estimates of those images."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator

from tmbsn.images.sampling import Block
from tmbsn.noise.bands import nearest_knot
from tmbsn.noise.patches import Patches, noise_patches
from tmbsn.synthesis.interface import Pair, Squares
from tmbsn.synthesis.noise_model import NoiseModel
from tmbsn.synthesis.ranges import Chance, Uniform
from tmbsn.synthesis.scenes import sharp_scene
from tmbsn.synthesis.synthesizers import with_sensor_noise

_MOST_PAGE_MODELS = 36
_BLOCKS_OF_A_PAGE_MODEL = 12
_BAND_EDGES = (0.6, 1.3, 2.7)  # Gaussian blurs that part the noise about where a profile's bands do
# The sRGB curve.
_TONE_CURVE_TOE = 0.055
_GAMMA = 2.4


class Imitation:
    # A noise model knows nothing of how demosaicing follows edges, so sRGB photos also get a simulated sensor's noise.
    simulated_sensor = Chance(0.5)
    # All pages together measure noise best, unless they differ. One page alone may take its texture for noise.
    own_model = Chance(0.5)
    gain = Uniform(0.75, 1.25)  # of a page's measured gain


class MeasuredNoise:
    """A `Synthesizer` of noise like that of RGB or grey `blocks`.

    `patches` are all that were cut from the blocks, and `flat` are their `noise_patches`. `is_srgb` says that the noise
    has been through a tone curve. `hidden_detail` is the strength of the detail that estimates have lost to the noise.
    """

    def __init__(
        self, blocks: Sequence[Block], patches: Patches, flat: Patches, is_srgb: bool, hidden_detail: float
    ) -> None:
        self._channels = blocks[0].pixels.shape[2]
        self._is_srgb = is_srgb
        self._hidden_detail = hidden_detail
        self._shared = NoiseModel(blocks, flat)
        self._own: dict[int, NoiseModel] = {}
        pages = list(dict.fromkeys(block.page for block in blocks))
        for page in pages[:_MOST_PAGE_MODELS]:
            members = [index for index, block in enumerate(blocks) if block.page == page][:_BLOCKS_OF_A_PAGE_MODEL]
            own_flat = noise_patches(patches[np.isin(patches.blocks, members)])
            if len(own_flat):
                self._own[page] = NoiseModel([blocks[index] for index in members], own_flat)

    def __call__(self, squares: Squares, size: int, rng: Generator) -> Pair:
        scene = self.scene(squares, size, rng)
        if self._is_srgb and Imitation.simulated_sensor(rng):
            return Pair(with_sensor_noise(scene, rng), scene)
        page = int(rng.choice(list(self._shared.gains)))
        model = self._own.get(page, self._shared) if Imitation.own_model(rng) else self._shared
        gain = model.gains[page] * Imitation.gain(rng)
        noise = model.noise(scene[..., : self._channels], gain, rng)
        return Pair(self.added(scene, noise), scene)

    def scene(self, squares: Squares, size: int, rng: Generator) -> np.ndarray:
        return sharp_scene(squares, size, rng, self._hidden_detail)

    def of_page(self, page: int, scene: np.ndarray, rng: Generator) -> np.ndarray:
        """Zero-mean noise for an HWC `scene`, like that of one `page`. It has as many channels as the blocks."""
        model = self._own.get(page, self._shared)
        return model.noise(scene[..., : self._channels], model.gain(page), rng)

    def of_all(self, page: int, scene: np.ndarray, rng: Generator) -> np.ndarray:
        """Likewise, but only its strength is that page's."""
        return self._shared.noise(scene[..., : self._channels], self._shared.gain(page), rng)

    def added(self, scene: np.ndarray, noise: np.ndarray) -> np.ndarray:
        return _add_before_tone_curve(scene, noise) if self._is_srgb else scene + noise


def rebalanced(noise: np.ndarray, scene: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """HWC `noise` over a `scene`, with the levels of its profile multiplied by about `gains`."""
    knots = nearest_knot(scene.mean(2))
    luma = noise.mean(2, keepdims=True)
    components = [luma] if noise.shape[2] == 1 else [luma, noise - luma]
    result = np.zeros_like(noise)
    for component, by_band in zip(components, gains.astype(np.float32), strict=False):
        blurs = [np.atleast_3d(cv2.GaussianBlur(component, (0, 0), sigma)) for sigma in _BAND_EDGES]
        for (finer, coarser), by_knot in zip(pairwise([component, *blurs, 0]), by_band, strict=True):
            result += (finer - coarser) * by_knot[knots][..., None]
    return result


def rough_brightness(noisy: np.ndarray) -> np.ndarray:
    """HWC pixels with most of their noise blurred away."""
    return np.atleast_3d(cv2.blur(noisy, (5, 5)))


def _add_before_tone_curve(scene: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """This gives the noise the skew, and the darkening, of the real thing."""
    lifted = scene.clip(0, 1) + _TONE_CURVE_TOE
    change_in_light = (1 + _GAMMA * noise / lifted).clip(0)
    return (lifted * change_in_light ** (1 / _GAMMA) - _TONE_CURVE_TOE).clip(0, 1)
