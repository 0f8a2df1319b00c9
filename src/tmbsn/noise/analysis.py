"""What a set of images' noise is like, and how to train on it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images.sampling import Reader, Sample, Sources, Visit, read_mosaic, sample_blocks
from tmbsn.images.series import read_series
from tmbsn.noise.correlation import correlation_map, target_shifts, training_shift, uncovered_shape
from tmbsn.noise.measurement import measure_profile
from tmbsn.noise.patches import Patches, cut_patches, noise_patches
from tmbsn.noise.profile import RAW_SAMPLE_TYPE, NoiseCurves, NoiseProfile
from tmbsn.noise.sensor_noise import SensorNoise, measure_sensor_profile
from tmbsn.noise.stains import apart_if_stains

MAX_SAMPLES = 40_000_000  # in the blocks that are kept
MAX_BYTES = 500_000_000  # that are decoded
NEGLIGIBLE = 1.8 / 255
_NEGLIGIBLE_SHARE = 0.03  # of the brightness, since a night shot shows fainter noise
# A tone curve stretches the dark side of photon noise. Noise that was added after it, or without one, has no such skew.
_TONE_CURVE_SKEW = -0.04


@dataclass(frozen=True)
class Level:
    """The noise's standard `deviation` around a `brightness`, in the images' own units, from so many cells."""

    brightness: float
    deviation: float
    patches: int


@dataclass(frozen=True)
class Analysis:
    """`levels` and `deviation` have an entry for each channel. Both sum up the `profile`.

    `correlation` is a square map centred on the pixel, from so many flat `patches`.
    `shift`, `target_shifts` and `loss` are the recommended settings of a teacher's recipe.
    """

    images_found: int
    images_read: int
    patches: int
    deviation: dict[str, float]
    levels: dict[str, list[Level]]
    correlation: list[list[float]]
    shift: int
    target_shifts: list[int]
    loss: str
    negligible: bool
    uncovered: str | None
    notes: list[str]
    profile: NoiseProfile


def analyze(inputs: Sources) -> Analysis:
    """Measure the noise of files, folders or arrays. No clean image is needed."""
    sensors: list[NoiseProfile | None] = []

    def measure_mosaic(visit: Visit) -> None:
        sensor = read_mosaic(visit.source) if isinstance(visit.source, Path) else None
        sensors.append(measure_sensor_profile(sensor) if sensor else None)

    sample, pictures = survey(inputs, MAX_SAMPLES, MAX_BYTES, measure_mosaic)
    # A raw is denoised before it is developed, so its sensor's profile is the one that is of use.
    profiles = [sensor or picture for sensor, picture in zip(sensors, pictures, strict=True)]
    return describe(sample, profiles, noise_patches(cut_patches(sample.blocks)))


def survey(
    inputs: Sources,
    max_values: int,
    max_bytes: int,
    on_series: Callable[[Visit], None] = lambda visit: None,
    read: Reader = read_series,
) -> tuple[Sample, list[NoiseProfile]]:
    """A sample as `sample_blocks` takes it, and the profile of each series that was opened for it."""
    profiles: list[NoiseProfile] = []

    def measure(visit: Visit) -> None:
        profiles.append(measure_profile(apart_if_stains(visit.series)))
        on_series(visit)

    return sample_blocks(inputs, max_values, max_bytes, measure, read), profiles


def describe(sample: Sample, profiles: list[NoiseProfile], patches: Patches) -> Analysis:
    """The analysis of a `survey`, with the `noise_patches` of its blocks."""
    if not len(patches):
        raise TmbsnError("the images have no noise to measure: every part of them has perfectly flat areas")
    correlation = correlation_map(patches)
    shift = training_shift(correlation)
    negligible = _is_negligible(patches)
    uncovered = None if negligible else uncovered_shape(correlation)
    notes = [f"skipped {line}" for line in sample.skipped]
    if negligible:
        notes += ["the noise is negligible, so there is nothing for a model to learn"]
    if uncovered:
        notes += [f"the noise shows {uncovered}, which no diamond covers: a teacher would take it for the picture"]

    profile = _pooled(profiles)
    if profile.sample_type == RAW_SAMPLE_TYPE:
        notes += _sensor_notes(SensorNoise.of_profile(profile))
    elif len(sample.types) > 1:
        notes += [f"the images differ in bit depth, so the noise levels are of those in {profile.sample_type} alone"]
    channels = _by_channel(profile, patches)
    return Analysis(
        images_found=sample.found,
        images_read=sample.read,
        patches=len(patches),
        deviation={name: curves.deviation for name, curves in channels.items()},
        levels={name: _levels(curves) for name, curves in channels.items()},
        correlation=correlation.round(4).tolist(),
        shift=shift,
        target_shifts=target_shifts(shift),
        loss="linear-light" if sample.rgb and _midtone_skew(patches) < _TONE_CURVE_SKEW else "l2",
        negligible=negligible,
        uncovered=uncovered,
        notes=notes,
        profile=profile,
    )


def _is_negligible(patches: Patches) -> bool:
    visible = np.minimum(NEGLIGIBLE, _NEGLIGIBLE_SHARE * np.abs(patches.means).mean(1))
    return bool(np.mean(patches.spread < visible) > 0.5)


def _pooled(profiles: list[NoiseProfile]) -> NoiseProfile:
    """Of the commonest kind of image."""
    [(kind, _)] = Counter(profile.kind for profile in profiles).most_common(1)
    alike = [profile for profile in profiles if profile.kind == kind]
    by_group = zip(*(profile.curves for profile in alike), strict=True)
    return NoiseProfile(alike[0].sample_type, alike[0].rgb, tuple(map(NoiseCurves.pooled, by_group)))


def _sensor_notes(noise: SensorNoise) -> list[str]:
    return [
        f"the sensor counts {noise.photons_at_white:.0f} photons at white, with a read noise of {noise.read_noise:.1f}",
        "the noise levels are of the raws' mosaics, where white is 1; the correlation is of their developed pictures",
    ]


def _by_channel(profile: NoiseProfile, patches: Patches) -> dict[str, NoiseCurves]:
    if profile.sample_type == RAW_SAMPLE_TYPE:
        return {"sensor": profile.curves[0]}
    if not profile.rgb:
        names = [f"channel {number}" for number, _ in enumerate(profile.curves, 1)]
        return dict(zip(names if len(names) > 1 else ["grey"], profile.curves, strict=True))
    # A profile is of the three colours together. Flat patches show how they share the noise.
    shares = np.median(patches.deviations / patches.spread[:, None], 0)
    together = profile.curves[0]
    colours = zip(("red", "green", "blue"), shares, strict=True)
    return {name: replace(together, levels=share * together.levels) for name, share in colours}


def _levels(curves: NoiseCurves) -> list[Level]:
    """At each brightness that the images have."""
    rows = zip(curves.brightness, curves.deviations, curves.cells, strict=True)
    return [Level(float(brightness), float(deviation), int(cells)) for brightness, deviation, cells in rows if cells]


def _midtone_skew(patches: Patches) -> float:
    """The median skew where the noise is clipped at neither black nor white."""
    deviations = patches.deviations
    unclipped = (np.abs(patches.means - 0.5) + 3 * deviations < 0.5) & (deviations > 0)
    residuals = patches.residuals[unclipped] / deviations[unclipped, None, None]
    return float(np.median(np.mean(residuals * np.square(residuals), (1, 2)))) if unclipped.any() else 0.0
