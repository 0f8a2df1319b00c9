"""The photon and read noise of a sensor, measured in its mosaic.

Each block of the mosaic is split into the components that pictures mostly have, and those that they hardly have. The
first tell which blocks are flat, and the second measure the noise there. Noise is independent in the two, so choosing
flat blocks does not choose quiet noise (Ponomarenko et al., 2007, here with a basis that suits a colour filter).
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images.anscombe import destabilise, stabilise
from tmbsn.images.colour_filters import MONOCHROME, ColourFilter
from tmbsn.images.sensor import Sensor
from tmbsn.noise.bands import BRIGHTNESS, SCALES, SHAPE, nearest_knot
from tmbsn.noise.profile import RAW_SAMPLE_TYPE, NoiseCurves, NoiseProfile

_BLOCK = 12  # a whole number of periods of every colour filter
_MOST_BLOCKS = 20_000
_SHARED_DETAIL = 0.9  # the correlation between two colours of a picture
_DETAIL_LENGTH = 4.0  # pixels, over which a picture's correlation falls to 1/e
_TELLING_COMPONENTS = 48
_MEASURING_COMPONENTS = 64
_BINS = 16
_ROUNDS = 5
_FLAT = 1.15  # the most that a flat block's telling components have, as a multiple of the noise
_LEAST_FLAT_SHARE = 0.03  # of a bin's blocks are used, flat or not
_FEWEST_FLAT = 4
_MODEL_ERROR = 0.03  # of a variance
_MOST_LEAKAGE = 0.5
_MOST_LEAKED = 0.5  # of a measured variance is put down to detail
_DOUBT_OF_DETAIL = 0.5  # of the telling components' detail may still be in a variance
_NEARLY_WHITE = 0.98
_MOST_AT_FLOOR = 0.02  # of a block's pixels, before its noise counts as clipped
# In photons. Where a picture has too few brightnesses to tell, the read noise is taken to be typical.
_READ_NOISES = np.geomspace(0.3, 1000, 200)
_TYPICAL_READ_NOISE = 2.5
_READ_NOISE_SPREAD = 1.0  # of its logarithm among cameras
_LEAST_VARIANCE = 1e-12


@dataclass(frozen=True)
class SensorNoise:
    """The variance of light is `gain * light + read_variance`, as in a DNG's NoiseProfile.

    >>> noise = SensorNoise(gain=1 / 900, read_variance=(3 / 900) ** 2)
    >>> round(noise.photons_at_white), round(noise.read_noise)
    (900, 3)
    """

    gain: float
    read_variance: float

    @property
    def photons_at_white(self) -> float:
        return 1 / self.gain

    @property
    def read_noise(self) -> float:
        """In photons."""
        return self.read_variance**0.5 / self.gain

    def variance(self, light: np.ndarray) -> np.ndarray:
        return self.gain * np.maximum(light, 0) + self.read_variance

    def times(self, factor: float) -> "SensorNoise":
        """Noise with `factor` times this deviation."""
        return SensorNoise(self.gain * factor**2, self.read_variance * factor**2)

    def to_deviations(self, light: np.ndarray) -> np.ndarray:
        """On a scale where this noise has a deviation of 1 at every brightness."""
        return stabilise(light * self.photons_at_white + self.read_noise**2)

    def to_light(self, deviations: np.ndarray) -> np.ndarray:
        return (destabilise(deviations) - self.read_noise**2) * self.gain

    def to_profile(self, cells: np.ndarray) -> NoiseProfile:
        """In units of light. So many `cells` were measured at each of a profile's brightnesses."""
        levels = np.zeros(SHAPE)
        by_band = 3 / 4 / np.square(SCALES)  # of white noise
        levels[0] = np.sqrt(np.outer(by_band / by_band.sum(), self.variance(BRIGHTNESS)))
        return NoiseProfile(RAW_SAMPLE_TYPE, False, (NoiseCurves(BRIGHTNESS.astype(float), levels, cells),))

    @classmethod
    def of_profile(cls, profile: NoiseProfile) -> "SensorNoise":
        if profile.sample_type != RAW_SAMPLE_TYPE or len(profile.curves) != 1:
            raise TmbsnError(f"it is a raw, but the noise profile is of {profile.kind}; measure one on raws like it")
        curves = profile.curves[0]
        variances = np.maximum(curves.deviations**2, _LEAST_VARIANCE)
        gain, read_variance = np.polyfit(curves.brightness, variances, 1, w=1 / variances).tolist()
        read_variance = max(read_variance, _LEAST_VARIANCE)
        return cls(max(gain, read_variance**0.5 / float(_READ_NOISES[-1])), read_variance)


@dataclass(frozen=True)
class _Blocks:
    """For each block: its light, and the mean square of its telling and of its measuring components."""

    light: np.ndarray
    telling: np.ndarray
    measuring: np.ndarray


def measure_sensor(sensor: Sensor) -> SensorNoise:
    """The noise of a mosaic. Of a demosaiced picture, this gives the noise's curve but too low a strength."""
    return _fitted(_blocks(sensor))


def measure_sensor_profile(sensor: Sensor) -> NoiseProfile:
    blocks = _blocks(sensor)
    cells = np.bincount(nearest_knot(blocks.light), minlength=len(BRIGHTNESS))
    return _fitted(blocks).to_profile(cells.astype(float))


@cache
def _basis(colour_filter: ColourFilter) -> tuple[np.ndarray, np.ndarray]:
    """The telling and the measuring components, as columns: eigenvectors of a typical picture's covariance."""
    colours = colour_filter.over((_BLOCK, _BLOCK)).ravel()
    places = np.indices((_BLOCK, _BLOCK)).reshape(2, -1)
    distances = np.hypot(*(places[:, :, None] - places[:, None]))
    is_same_colour = colours[:, None] == colours
    covariance = np.exp(-distances / _DETAIL_LENGTH) * np.where(is_same_colour, 1, _SHARED_DETAIL)
    # Each colour's mean is left out, and so is each row's and column's, which banding would move.
    lines = [places[axis][:, None] == np.arange(_BLOCK) for axis in range(2)]
    means = colours[:, None] == np.unique(colours)
    return (
        _eigenvectors(covariance, means)[:, -_TELLING_COMPONENTS:],
        _eigenvectors(covariance, np.hstack([means, *lines]))[:, :_MEASURING_COMPONENTS],
    )


def _eigenvectors(covariance: np.ndarray, left_out: np.ndarray) -> np.ndarray:
    """From the least variance to the most, among the directions at right angles to the columns of `left_out`."""
    left_out = left_out.astype(float)
    rest = np.linalg.svd(left_out)[0][:, np.linalg.matrix_rank(left_out) :]
    return (rest @ np.linalg.eigh(rest.T @ covariance @ rest)[1]).astype(np.float32)


def _blocks(sensor: Sensor) -> _Blocks:
    """Blocks from all over the sensor, without those whose noise is clipped or missing."""
    down, across = len(sensor.rows) // _BLOCK, len(sensor.columns) // _BLOCK
    if not down * across:
        return _Blocks(*np.empty((3, 0)))
    strips = []
    for top in range(0, down * _BLOCK, _BLOCK * max(1, down * across // _MOST_BLOCKS)):
        strip = sensor.light(range(top, top + _BLOCK), range(across * _BLOCK))
        green = strip[..., strip.shape[2] // 2]
        strips.append(green.reshape(_BLOCK, across, _BLOCK).swapaxes(0, 1).reshape(across, -1))
    pixels = np.concatenate(strips)
    telling, measuring = _basis(sensor.colour_filter or MONOCHROME)
    # A variance is linear in the light, so colours can be mixed in the proportions that the components have them.
    light = pixels @ np.square(measuring).mean(1)
    centred = pixels - light[:, None]
    powers = [np.square(centred @ components).mean(1) for components in (telling, measuring)]

    is_used = powers[1] > _LEAST_VARIANCE
    is_unsaturated = pixels.max(1) < _NEARLY_WHITE if sensor.samples.dtype.kind == "u" else True
    is_above_floor = (pixels == pixels.min()).mean(1) <= _MOST_AT_FLOOR  # some cameras clip their noise at black
    for condition in (is_unsaturated, is_above_floor):
        if (is_used & condition).any():
            is_used &= condition
    return _Blocks(*(values[is_used].astype(float) for values in (light.clip(0), *powers)))


def _fitted(blocks: _Blocks) -> SensorNoise:
    if not len(blocks.light):
        return SensorNoise(_LEAST_VARIANCE**0.5, _LEAST_VARIANCE)
    bins = np.array_split(np.argsort(blocks.light), min(_BINS, len(blocks.light)))
    expected = np.zeros_like(blocks.light) + _LEAST_VARIANCE  # so at first only the flattest blocks are used
    leakage = _leakage(blocks, bins)
    for _ in range(_ROUNDS):
        noise = _curve_through(*np.transpose([_flat_part(blocks, members, expected, leakage) for members in bins]))
        expected = noise.variance(blocks.light)
    return noise


def _leakage(blocks: _Blocks, bins: list[np.ndarray]) -> float:
    """The share of the telling components' detail that reaches the measuring ones. A sharp picture's is higher."""
    slopes = []
    for members in bins:
        quarters = np.array_split(members[np.argsort(blocks.telling[members])], min(4, len(members)))
        smooth, rough = quarters[0], quarters[len(quarters) // 2]
        rises = [powers[rough].mean() - powers[smooth].mean() for powers in (blocks.measuring, blocks.telling)]
        slopes.append(rises[0] / max(rises[1], _LEAST_VARIANCE))
    # Where there is little detail the slopes scatter, and too high a one would take noise for detail.
    return float(np.clip(np.quantile(slopes, 0.25), 0, _MOST_LEAKAGE))


def _flat_part(blocks: _Blocks, members: np.ndarray, expected: np.ndarray, leakage: float) -> tuple[float, ...]:
    """The light and the variance of a bin's flat blocks, and two squared relative errors of that variance.

    The first is by chance. The second is from detail, which can only have raised it.
    """
    roughness = blocks.telling[members] / expected[members]
    least_share = min(1, max(_LEAST_FLAT_SHARE, _FEWEST_FLAT / len(members)))
    flat = members[roughness <= max(_FLAT, np.quantile(roughness, least_share))]
    measured = blocks.measuring[flat].mean()
    detail = max(0, blocks.telling[flat].mean() / measured - 1)
    leaked = min(detail * leakage / (1 - leakage), _MOST_LEAKED)
    chance = 2 / (_MEASURING_COMPONENTS * len(flat)) + _MODEL_ERROR**2
    return blocks.light[flat].mean(), measured * (1 - leaked), chance + leaked**2, (_DOUBT_OF_DETAIL * detail) ** 2


def _curve_through(light: np.ndarray, variances: np.ndarray, errors: np.ndarray, doubts: np.ndarray) -> SensorNoise:
    """The likeliest noise. For each read noise in photons, each bin implies a gain, and they should agree."""
    squared = _READ_NOISES[:, None] ** 2
    # The root of squared * gain**2 + light * gain = variance, in a form that loses no precision.
    implied = 2 * variances / (light + np.sqrt(light**2 + 4 * squared * variances))
    weights = np.broadcast_to(1 / (errors + doubts), implied.shape)
    for _ in range(_ROUNDS):
        gains = np.exp(np.average(np.log(implied), 1, weights))[:, None]
        weights = 1 / (errors + doubts * (implied > gains))
    misfits = np.log((gains * light + squared * gains**2) / variances) ** 2 * weights
    strangeness = (np.log(_READ_NOISES / _TYPICAL_READ_NOISE) / _READ_NOISE_SPREAD) ** 2
    best = np.argmin(misfits.sum(1) + strangeness)
    gain = float(gains[best, 0])
    return SensorNoise(gain, float(_READ_NOISES[best] * gain) ** 2)
