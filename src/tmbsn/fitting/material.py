"""What a fit learns from: sampled blocks, their measured noise, and more noise like it."""

from dataclasses import replace
from typing import Any

import cv2
import numpy as np
import torch
from numpy.random import Generator

from tmbsn.errors import TmbsnError
from tmbsn.images.sampling import BLOCK, Block, Sources, sample_blocks
from tmbsn.noise.analysis import MAX_BYTES, MAX_SAMPLES, describe
from tmbsn.noise.patches import noise_patches
from tmbsn.synthesis import with_sensor_noise
from tmbsn.synthesis.measured import NoiseImitator
from tmbsn.training.pictures import Picture, Pictures

FEWEST_BLOCKS = 4
_MOST_HELD_OUT = 36
_MEASURED_BLOCKS, _BLOCKS_OF_A_PAGE = 200, 12
_TONE_CURVE_TOE, _GAMMA = 0.055, 2.4
_LIGHT_NOISE = 0.15  # of the pictures' contrast


class Material:
    """Networks here have three channels, so any image but an RGB one counts as a grey image for each channel."""

    def __init__(self, inputs: Sources, minutes: float, device: torch.device, hold_out: bool) -> None:
        share = min(max(minutes / 5, 0.5), 3.2)  # a longer fit can use more, up to half a gigabyte of blocks
        sample = sample_blocks(inputs, round(MAX_SAMPLES * share), round(3 * MAX_BYTES * share))
        if len(sample.blocks) < FEWEST_BLOCKS:
            raise TmbsnError(
                f"the images are too small to fit on: they make {len(sample.blocks)} of the {FEWEST_BLOCKS} blocks of "
                f"up to {BLOCK}x{BLOCK} that are needed; one 512x512 image is enough"
            )
        self.rgb = sample.rgb
        self.analysis = describe(replace(sample, blocks=sample.blocks[:_MEASURED_BLOCKS]))
        groups = [[block] if self.rgb else block.planes() for block in sample.blocks]
        kept_back = min(len(groups) // FEWEST_BLOCKS, _MOST_HELD_OUT)
        self.held_out = [block for group in groups[:kept_back] for block in group][:_MOST_HELD_OUT]
        training = [block for group in groups[kept_back * hold_out :] for block in group]
        self.pictures = Pictures(_picture(block, device) for block in training)
        self.smallest_side = min(min(block.pixels.shape[:2]) for block in training)

        # All pages together measure noise best, unless they differ. One page alone may take its texture for noise.
        measured = [block for group in groups[:_MEASURED_BLOCKS] for block in group]
        patches = noise_patches(measured)
        self._shared = NoiseImitator(measured, patches)
        self.deviation = float(np.median(patches.spread))
        # The strength of the detail that estimates have lost to the noise. Light noise hides next to none.
        contrast = np.median([np.std(cv2.blur(block.pixels, (5, 5)), (0, 1)).mean() for block in self.held_out])
        self.hidden_detail = max(0, self.deviation - _LIGHT_NOISE * float(contrast))
        self._own: dict[int, NoiseImitator] = {}
        for page in list(dict.fromkeys(block.page for block in measured))[:_MOST_HELD_OUT]:
            blocks = [block for block in measured if block.page == page][:_BLOCKS_OF_A_PAGE]
            if len(patches := noise_patches(blocks)):
                self._own[page] = NoiseImitator(blocks, patches)

    def summary(self) -> dict[str, Any]:
        """What a card says of the images."""
        return {"noisy": self.pictures.summary() | {"images": self.analysis.images_read}}

    def probes(self, block: Block, rng: Generator) -> list[np.ndarray]:
        """Draws of the noise that `block` seems to have, going by all pages and by its own."""
        brightness = np.atleast_3d(cv2.blur(block.pixels, (5, 5)))
        usual = np.median(list(self._shared.gains.values()), 0)
        imitators = self._shared, self._own.get(block.page, self._shared)
        return [each.noise(brightness, each.gains.get(block.page, usual), rng) for each in imitators]

    def renoise(self, scene: np.ndarray, rng: Generator) -> np.ndarray:
        """A three-channel `scene` as these images' camera might have recorded it."""
        is_toned = self.analysis.loss == "linear-light"
        if is_toned and rng.random() < 0.5:  # imitation knows nothing of how demosaicing follows edges
            return with_sensor_noise(scene, rng)
        page = int(rng.choice(list(self._shared.gains)))
        imitator = self._own.get(page, self._shared) if rng.random() < 0.5 else self._shared
        gain = imitator.gains[page] * rng.uniform(0.75, 1.25)
        noise = imitator.noise(scene if self.rgb else scene[..., :1], gain, rng)
        if not is_toned:
            return scene + noise
        # Adding it before a tone curve gives it the skew, and the darkening, of the real thing.
        lifted = scene.clip(0, 1) + _TONE_CURVE_TOE
        return ((lifted * (1 + _GAMMA * noise / lifted).clip(0) ** (1 / _GAMMA)) - _TONE_CURVE_TOE).clip(0, 1)


def _picture(block: Block, device: torch.device) -> Picture:
    picture = Picture.of(block.pixels, device)
    assert isinstance(picture.store, torch.Tensor)
    return replace(picture, store=picture.store.expand(-1, -1, 3), shape=(*picture.shape[:2], 3))
