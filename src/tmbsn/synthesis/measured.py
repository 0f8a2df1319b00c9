"""The noise of a user's own images, over scenes made of estimates of those images."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from tmbsn.images.sampling import Block
from tmbsn.noise.patches import Patches, noise_patches
from tmbsn.synthesis.interface import Pair, Squares
from tmbsn.synthesis.noise_model import NoiseModel
from tmbsn.synthesis.ranges import Chance, Uniform
from tmbsn.synthesis.scenes import sharp_scene
from tmbsn.synthesis.synthesizers import with_sensor_noise

_MOST_PAGE_MODELS = 36
_BLOCKS_OF_A_PAGE_MODEL = 12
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
        scene = sharp_scene(squares, size, rng, self._hidden_detail)
        if self._is_srgb and Imitation.simulated_sensor(rng):
            return Pair(with_sensor_noise(scene, rng), scene)
        page = int(rng.choice(list(self._shared.gains)))
        model = self._own.get(page, self._shared) if Imitation.own_model(rng) else self._shared
        gain = model.gains[page] * Imitation.gain(rng)
        noise = model.noise(scene[..., : self._channels], gain, rng)
        return Pair(_add_before_tone_curve(scene, noise) if self._is_srgb else scene + noise, scene)

    def draws_for(self, block: Block, rng: Generator) -> list[np.ndarray]:
        """Two draws of the noise that `block` seems to have: going by all pages, and by its own."""
        brightness = rough_brightness(block.pixels)
        usual_gain = np.median(list(self._shared.gains.values()), 0)
        models = [self._shared, self._own.get(block.page, self._shared)]
        return [model.noise(brightness, model.gains.get(block.page, usual_gain), rng) for model in models]


def rough_brightness(noisy: np.ndarray) -> np.ndarray:
    """HWC pixels with most of their noise blurred away."""
    return np.atleast_3d(cv2.blur(noisy, (5, 5)))


def _add_before_tone_curve(scene: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """This gives the noise the skew, and the darkening, of the real thing."""
    lifted = scene.clip(0, 1) + _TONE_CURVE_TOE
    change_in_light = (1 + _GAMMA * noise / lifted).clip(0)
    return (lifted * change_in_light ** (1 / _GAMMA) - _TONE_CURVE_TOE).clip(0, 1)
