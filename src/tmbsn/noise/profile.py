"""A noise profile: how strong the noise is by brightness and by scale, in the images' own units."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np

from tmbsn.atomic import atomic_write
from tmbsn.errors import TmbsnError
from tmbsn.images.transform import ValueTransform
from tmbsn.noise.bands import BRIGHTNESS, COMPONENTS, KNOTS, SHAPE

FORMAT_VERSION = 1
RAW_SAMPLE_TYPE = "raw"  # the light on a sensor, from 0 at black to 1 at white
MAX_FILE_BYTES = 16 << 20
_SLOPE_STEP = 1e-3  # in network units
# So that a brightness which no picture has still gets every picture's guess at it.
_LEAST_CELLS = 1e-3


@dataclass(frozen=True, eq=False)
class NoiseCurves:
    """The noise of one channel, or of RGB, at 12 rising values of `brightness`, each measured in so many `cells`.

    `levels[component, band, knot]` is a standard deviation: of luma or chroma, at a scale of 1, 2, 4 or 8 pixels.
    """

    brightness: np.ndarray
    levels: np.ndarray
    cells: np.ndarray

    @classmethod
    def from_unit(cls, levels: np.ndarray, cells: np.ndarray, transform: ValueTransform) -> "NoiseCurves":
        """From `levels` in the network units of a `transform`."""
        return cls(transform.from_unit(BRIGHTNESS), levels * _slopes(transform), cells)

    def to_unit(self, transform: ValueTransform) -> np.ndarray:
        """The levels that a network takes with pixels that went through `transform`."""
        return (self._levels_at(transform.from_unit(BRIGHTNESS)) / _slopes(transform)).astype(np.float32)

    @classmethod
    def pooled(cls, members: Sequence["NoiseCurves"]) -> "NoiseCurves":
        """At each brightness, the mean of several pictures' curves, weighted by how much of it each picture has."""
        brightness = max(members, key=lambda curves: np.ptp(curves.brightness)).brightness
        levels = np.array([curves._levels_at(brightness) for curves in members])
        cells = np.array([np.interp(brightness, curves.brightness, curves.cells, 0, 0) for curves in members])
        weights = (cells + _LEAST_CELLS)[:, None, None]
        return cls(brightness, (weights * levels).sum(0) / weights.sum(0), cells.sum(0).round())

    @property
    def deviations(self) -> np.ndarray:
        """Of a channel's whole noise, at each brightness."""
        return np.sqrt(np.square(self.levels).sum((0, 1)))

    @property
    def typical_levels(self) -> np.ndarray:
        """By component and band: the RMS over the picture."""
        return np.sqrt(np.average(np.square(self.levels), -1, self.cells + _LEAST_CELLS))

    @property
    def deviation(self) -> float:
        """Of a channel's whole noise, over the picture."""
        return float(np.linalg.norm(self.typical_levels))

    def scaled(self, factor: float) -> "NoiseCurves":
        return replace(self, levels=self.levels * factor)

    def _levels_at(self, brightness: np.ndarray) -> np.ndarray:
        # Photon noise is linear in its variance.
        variances = [np.interp(brightness, self.brightness, row**2) for row in self.levels.reshape(-1, KNOTS)]
        return np.sqrt(variances).reshape(SHAPE)


@dataclass(frozen=True, eq=False)
class NoiseProfile:
    """The noise of images with samples of `sample_type`. `curves` has an entry for RGB, if `rgb`, then one a channel.

    `tmbsn.analyze` measures one, and `tmbsn.denoise` takes it in place of measuring each image.
    """

    sample_type: str
    rgb: bool
    curves: tuple[NoiseCurves, ...]

    def __repr__(self) -> str:
        return f"NoiseProfile({self.kind}, deviation {', '.join(f'{each.deviation:.3g}' for each in self.curves)})"

    @property
    def kind(self) -> str:
        """The images that it suits, in words."""
        return describe_kind(self.sample_type, self.rgb, len(self.curves))

    def to_dict(self) -> dict[str, object]:
        """The profile as it is saved."""
        curves = [
            {"brightness": each.brightness.tolist(), "cells": each.cells.tolist()}
            | dict(zip(COMPONENTS, each.levels.tolist(), strict=True))
            for each in self.curves
        ]
        return {"format": FORMAT_VERSION, "sample_type": self.sample_type, "rgb": self.rgb, "curves": curves}

    def save(self, path: str | PathLike[str]) -> None:
        """Write the profile to `path` as JSON, atomically."""
        with atomic_write(Path(path)) as file:
            file.write(json.dumps(self.to_dict()).encode() + b"\n")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "NoiseProfile":
        """Read a file that `save` or `tmbsn analyze --save` wrote."""
        try:
            if Path(path).stat().st_size > MAX_FILE_BYTES:
                raise ValueError(f"it is over {MAX_FILE_BYTES >> 20} MiB")
            fields = json.loads(Path(path).read_bytes())
            if fields["format"] > FORMAT_VERSION:
                raise TmbsnError(f"{path}: saved by a newer tmbsn; upgrade tmbsn to use it")
            return cls(str(fields["sample_type"]), bool(fields["rgb"]), tuple(map(_parsed, fields["curves"])))
        except OSError as error:
            raise TmbsnError(f"{path}: cannot read: {error.strerror}") from error
        except KeyError as error:
            raise TmbsnError(f"{path}: not a noise profile: it has no {error}") from error
        except (ValueError, TypeError, RecursionError, OverflowError) as error:
            raise TmbsnError(f"{path}: damaged, or not a noise profile ({error})") from error


def describe_kind(sample_type: str, rgb: bool, groups: int) -> str:
    if sample_type == RAW_SAMPLE_TYPE:
        return "camera raws"
    if not rgb:
        return f"{sample_type} {'grey' if groups == 1 else f'with {groups} separate channels'}"
    return f"{sample_type} RGB" + (f" with {groups - 1} more channel(s)" if groups > 1 else "")


def _parsed(fields: dict[str, object]) -> NoiseCurves:
    brightness = np.array(fields["brightness"], float)
    cells = np.array(fields["cells"], float)
    levels = np.array([fields[component] for component in COMPONENTS], float)
    if (brightness.shape, cells.shape, levels.shape) != ((KNOTS,), (KNOTS,), SHAPE):
        raise ValueError(f"each curve must have {KNOTS} values, and each component {SHAPE[1]} curves")
    if not (np.isfinite(brightness).all() and (np.diff(brightness) > 0).all()):
        raise ValueError("its brightness must rise")
    if not all(np.isfinite(values).all() and values.min() >= 0 for values in (levels, cells)):
        raise ValueError("its levels and cells must be numbers from 0")
    return NoiseCurves(brightness, levels, cells)


def _slopes(transform: ValueTransform) -> np.ndarray:
    """Stored units for each network unit, at every knot."""
    knots = BRIGHTNESS.astype(np.float64)
    return (transform.from_unit(knots + _SLOPE_STEP) - transform.from_unit(knots - _SLOPE_STEP)) / (2 * _SLOPE_STEP)
