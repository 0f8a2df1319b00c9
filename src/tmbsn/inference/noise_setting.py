"""What a network is told of the noise."""

from dataclasses import dataclass

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images.find import StrPath
from tmbsn.images.series import ChannelGroup
from tmbsn.inference.engine import Engine
from tmbsn.noise.bands import raised_to
from tmbsn.noise.measurement import measure_curves
from tmbsn.noise.profile import NoiseCurves, NoiseProfile, describe_kind

LEAST_FACTOR, MOST_FACTOR = 0.25, 4

ProfileSource = NoiseProfile | StrPath | None


@dataclass(frozen=True)
class NoiseSetting:
    """The noise is taken to be `factor` times a `profile`, or else times what is measured in each series."""

    factor: float = 1.0
    profile: NoiseProfile | None = None

    @classmethod
    def of(cls, factor: float, profile: ProfileSource = None) -> "NoiseSetting":
        if not LEAST_FACTOR <= factor <= MOST_FACTOR:
            raise TmbsnError(f"noise must be from {LEAST_FACTOR} to {MOST_FACTOR}, not {factor}")
        is_loaded = profile is None or isinstance(profile, NoiseProfile)
        return cls(factor, profile if is_loaded else NoiseProfile.load(profile))  # type: ignore[arg-type]

    def check(self, engine: Engine) -> None:
        if self != AS_MEASURED and not (engine.takes_profile or engine.takes_mosaic):
            raise TmbsnError(
                "this model takes no noise profile, so `noise` and `profile` cannot apply to it; "
                "use the default model, or lower `strength`"
            )

    def curves(self, group: ChannelGroup, floor: np.ndarray | None) -> NoiseCurves:
        """`floor` is a fitted model's, in network units."""
        curves = measure_curves(group) if self.profile is None else _curves_for(group, self.profile)
        if floor is not None:
            levels = raised_to(floor, curves.to_unit(group.transform))
            curves = NoiseCurves.from_unit(levels, curves.cells, group.transform)
        return curves.scaled(self.factor)


AS_MEASURED = NoiseSetting()


def _curves_for(group: ChannelGroup, profile: NoiseProfile) -> NoiseCurves:
    series = group.series
    starts = [each.channels.start for each in series.groups()]
    kind = describe_kind(series.dtype.name, series.rgb, len(starts))
    if kind != profile.kind:
        raise TmbsnError(f"it is {kind}, but the noise profile is of {profile.kind}; measure one on images like it")
    return profile.curves[starts.index(group.channels.start)]
