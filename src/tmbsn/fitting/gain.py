"""How much better one denoiser is than another, without clean images.

For noisy pixels `y = x + n`, going from an estimate `b` to `b + d` lowers the squared error by `2 <d, x - b> - |d|^2`.
A repeat stands in for `x`, since its noise is unrelated to `d`. Without one, `<d, x> = <d, y> - <d, n>`, and `<d, n>`
shows in what the two denoisers pass on of a probe. That is Stein's unbiased risk estimate (SURE).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy import stats
from scipy.optimize import nnls
from torch import Tensor
from torch.nn import functional as F

from tmbsn.fitting.brightness import DARKEST
from tmbsn.fitting.held_out import Response, Strip, StripResponse
from tmbsn.fitting.interface import Doubt
from tmbsn.training.predictors import INSIDE_BORDER

_CELL = 32  # nothing is known of noise that is coarser than a square of about this many pixels a side
_CONFIDENCE = 0.95
_RESAMPLES = 200
_ENOUGH_STRIPS = 3
_MOSTLY_STILL = 0.5
# The error that is left decides how many dB a saving makes. It may be this many times the estimate.
_ERROR_FACTORS = (0.6, 2.5)
_MEASURED_ERROR_FACTORS = (0.87, 1.15)
_LEAST_ERROR = 0.01  # of the noise's energy
_RIDGE = 1e-6  # keeps weights finite where two estimates are alike
_REGION = 64  # the side of the squares whose brightness must stay
_MOST_BRIGHTNESS_CHANGE = 0.015
_TINY = 1e-12


@dataclass(frozen=True)
class Gain:
    """In dB of PSNR, as a mean over images. It is above `least` whichever way the noise was misjudged."""

    decibels: float
    uncertainty: float
    least: float
    is_measured: bool

    @property
    def cautious(self) -> float:
        """What models are ranked by. Of two like gains, the surer one wins."""
        return (2 * self.decibels + self.least) / 3


class _Step(NamedTuple):
    """Sums over a strip, for a step `d` from the baseline."""

    toward_scene: float  # <d, x - b>, were the noise to have no part in d
    noise_followed: float  # <d, n>
    length: float  # |d|^2


class Judge:
    """Compares responses with the `baseline`, on the `strips` for which that has answered."""

    def __init__(self, strips: Sequence[Strip], baseline: Response, doubt: Doubt) -> None:
        self._strips = strips[: len(baseline)]
        self._baseline = baseline
        self._doubt = doubt
        self._sizes = np.array([strip.repeat.numel() for strip in self._strips])
        self._still_shares = np.array([float(strip.still.mean()) for strip in self._strips])
        self.is_measured = bool(self._still_shares.mean() > _MOSTLY_STILL)
        pages = np.array([strip.example.block.page for strip in self._strips])
        self._members = (pages[:, None] == np.unique(pages)).astype(float)
        self._baseline_errors = self._errors(baseline)

    def gain(self, response: Response) -> Gain:
        steps = [_step(*each) for each in zip(self._strips, self._baseline, response, strict=True)]
        toward_scene, noise_followed, length = np.array(steps).T
        unexplained = 2 * self._doubt.processing_error * np.sqrt(length * self._sizes) * (1 - self._still_shares)
        saved = 2 * (toward_scene - noise_followed) - length - unexplained
        errors = self._errors(response)
        count = len(steps)

        def decibels(saved: np.ndarray, weights: np.ndarray | float = 1) -> np.ndarray:
            """The mean over pages, for each row of the strips' `weights`."""
            by_strip = np.ones(count), saved, self._baseline_errors, errors
            presence, by_page, before, after = ((weights * each) @ self._members for each in by_strip)
            # Only the better denoiser's error is known well.
            ratios = 1 + np.abs(by_page) / np.where(by_page > 0, after, before)
            # A page with few strips cannot show their scatter, so it is resampled as a whole.
            members = self._members.sum(0)
            page_weights = np.where(members < _ENOUGH_STRIPS, presence / members, 1)
            return np.average(np.sign(by_page) * 10 * np.log10(ratios), -1, page_weights)

        estimate = float(decibels(saved))
        resampled = decibels(saved, np.random.default_rng(0).exponential(size=(_RESAMPLES, count)))
        scatter = stats.t.ppf((1 + _CONFIDENCE) / 2, count - 1) * resampled.std()
        by_variance = [decibels(saved - 2 * (each - 1) * noise_followed) - estimate for each in self._doubt.variances]
        by_processing = decibels(saved - unexplained / 2) - estimate
        factors = _MEASURED_ERROR_FACTORS if self.is_measured else _ERROR_FACTORS
        by_error = max(abs(decibels(saved / factor) - estimate) for factor in factors)
        return Gain(
            estimate,
            uncertainty=math.hypot(scatter, np.abs(by_variance).max(), by_processing, by_error),
            least=estimate - math.hypot(scatter, min(0, *by_variance), by_processing),
            is_measured=self.is_measured,
        )

    def keeps_brightness(self, response: Response) -> bool:
        """Whether no region's mean has moved from the baseline's by more than noise explains, but toward a repeat."""
        for strip, before, after in zip(self._strips, self._baseline, response, strict=True):
            images = before.estimate.lerp(strip.repeat, strip.still), before.estimate, after.estimate
            truth, old, new = (_means(image, _REGION).mean(0) for image in images)
            noise = _means(strip.probe[INSIDE_BORDER], _REGION // 2).mean(0).square().mean().sqrt()
            allowed = _MOST_BRIGHTNESS_CHANGE * old.clamp(min=DARKEST) + noise
            if ((new - truth).abs() - (old - truth).abs() > allowed).any():
                return False
        return True

    def weights(self, responses: Sequence[Response]) -> np.ndarray:
        """The mix of the `responses` with the least error. The first has the weight that the others do not earn."""
        first, *others = responses
        if not others:
            return np.ones(1)
        gram = _RIDGE * np.eye(len(others))
        toward_scene = np.zeros(len(others))
        page_errors = self._members @ (self._baseline_errors @ self._members)
        # A slow denoiser has answered for fewer strips.
        for strip, error, start, *ends in zip(self._strips, page_errors, first, *others, strict=False):
            directions = torch.stack([end.estimate - start.estimate for end in ends]).flatten(1).double()
            gram += (directions @ directions.T).numpy() / error
            steps = [_step(strip, start, end) for end in ends]
            toward_scene += np.array([step.toward_scene - step.noise_followed for step in steps]) / error
        root = np.linalg.cholesky(gram)
        weights, _ = nnls(root.T, np.linalg.solve(root, toward_scene))
        weights /= max(1, weights.sum())
        return np.array([1 - weights.sum(), *weights])

    def _errors(self, response: Response) -> np.ndarray:
        """Each strip's squared error. For a denoiser that is near its best, that equals the noise that it follows."""
        pairs = list(zip(self._strips, response, strict=True))
        followed = np.array([_followed(strip, each) for strip, each in pairs])
        if not self.is_measured:
            return followed + self._doubt.unseen_error**2 * self._sizes
        # Repeats show how far that is off, but steadily only in the sum over all strips.
        excess = sum(_error_beyond_followed(strip, each.estimate) for strip, each in pairs)
        return followed * max(1 + excess / (followed @ self._still_shares), min(_ERROR_FACTORS))


def _step(strip: Strip, start: StripResponse, end: StripResponse) -> _Step:
    """Without a repeat, a coarse change earns nothing, and so counts wholly as error."""
    direction = end.estimate - start.estimate
    by_repeat = direction * (strip.repeat - start.estimate)
    by_probe = _detail(direction) * (strip.noisy[INSIDE_BORDER] - start.estimate)
    followed = _detail(end.passed - start.passed) * strip.probe[INSIDE_BORDER]
    return _Step(
        toward_scene=float(by_probe.lerp(by_repeat, strip.still).sum()),
        noise_followed=float((followed * (1 - strip.still)).sum()),
        length=_energy(direction),
    )


def _followed(strip: Strip, response: StripResponse) -> float:
    probe = strip.probe[INSIDE_BORDER]
    return max(float((response.passed * probe).sum()), _LEAST_ERROR * _energy(probe), _TINY)


def _error_beyond_followed(strip: Strip, estimate: Tensor) -> float:
    """In the still parts: `<f - r, f - y> = |f - x|^2 - <f, n>`, for an estimate `f` and a repeat `r`."""
    return float(((estimate - strip.repeat) * (estimate - strip.noisy[INSIDE_BORDER]) * strip.still).sum())


def _energy(image: Tensor) -> float:
    return float(image.square().sum())


def _detail(image: Tensor) -> Tensor:
    """A CHW image less the mean of each cell."""
    return image - F.interpolate(_means(image, _CELL)[None], image.shape[-2:])[0]


def _means(image: Tensor, side: int) -> Tensor:
    """Of the squares of about that `side` in a CHW image."""
    return F.adaptive_avg_pool2d(image, (max(1, image.shape[1] // side), max(1, image.shape[2] // side)))
