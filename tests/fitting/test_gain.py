import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter
from torch.nn import functional as F

from tmbsn.fitting.camera import CameraNoise
from tmbsn.fitting.data import FitSample
from tmbsn.fitting.gain import Judge
from tmbsn.fitting.held_out import HeldOut, split
from tmbsn.fitting.interface import as_network_input
from tmbsn.training.predictors import INSIDE_BORDER


def blur(side, times=1.0, plus=0.0):
    return lambda images, example: times * F.avg_pool2d(images, side, 1, side // 2)[INSIDE_BORDER] + plus


class Trial:
    """Four grey pictures of one block each, with a flat half and a textured half."""

    def __init__(self, seed, with_repeats=False):
        rng = np.random.default_rng(seed)
        texture = gaussian_filter(rng.normal(0, 0.6, (4, 256, 256)), (0, 2, 2))
        texture[:, :128] = 0
        clean = (0.5 + texture).astype(np.float32)
        noisy, repeats = (clean + rng.normal(0, rng.uniform(0.05, 0.08), (2, *clean.shape))).astype(np.float32)
        sample = FitSample(list(noisy), 1, list(repeats) if with_repeats else None)
        camera = CameraNoise(sample)
        self.held_out = HeldOut(sample.examples, camera, seed)
        self.doubt = camera.doubt
        self.truths = []
        for strip in self.held_out.strips:
            pixels = strip.example.block.pixels
            index = np.argmax([np.corrcoef(pixels.ravel(), each.ravel())[0, 1] for each in noisy])
            in_block_units = np.polyval(np.polyfit(noisy[index].ravel(), pixels.ravel(), 1), clean[index])
            self.truths.append(as_network_input(in_block_units[split(strip.example)[1]][..., None]))

    def judge(self, baseline):
        return Judge(self.held_out.strips, self.held_out.respond(baseline), self.doubt)

    def psnr(self, denoise):
        pairs = zip(self.held_out.respond(denoise), self.truths, strict=True)
        return np.mean([-10 * np.log10(float((each.estimate - truth).square().mean())) for each, truth in pairs])


@pytest.mark.parametrize("with_repeats", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_stated_gain_is_the_true_one_within_its_uncertainty(seed, with_repeats):
    trial = Trial(seed, with_repeats)
    for before, after in [(blur(1), blur(3)), (blur(9), blur(5)), (blur(5), blur(11)), (blur(5), blur(5, plus=0.02))]:
        true_gain = trial.psnr(after) - trial.psnr(before)
        gain = trial.judge(before).gain(trial.held_out.respond(after))
        assert gain.is_measured == with_repeats
        assert abs(gain.decibels - true_gain) <= max(0.3, gain.uncertainty)
        assert (gain.least > 0) == (true_gain > 0)
        assert not with_repeats or gain.uncertainty < 0.3 + 0.15 * abs(true_gain)


def test_a_change_of_brightness_is_caught_though_the_picture_gains():
    trial = Trial(0)
    judge = trial.judge(blur(1))
    darker = trial.held_out.respond(blur(3, times=0.97))
    assert judge.gain(darker).least > 0 and not judge.keeps_brightness(darker)
    assert judge.keeps_brightness(trial.held_out.respond(blur(3)))


def test_the_weights_are_those_of_the_best_mix():
    trial = Trial(0)
    responses = [trial.held_out.respond(blur(side)) for side in (1, 7)]
    weights = trial.judge(blur(1)).weights(responses)

    def mix(share):
        return lambda images, example: torch.lerp(blur(1)(images, example), blur(7)(images, example), share)

    best = max(np.linspace(0, 1, 21).tolist(), key=lambda share: trial.psnr(mix(share)))
    assert weights.tolist() == pytest.approx([1 - best, best], abs=0.07)
    assert [trial.held_out.noise_leakage(each) for each in responses] == pytest.approx([1, 1 / 49], abs=0.01)
