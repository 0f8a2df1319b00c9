"""What is decided once for a whole series: which channels go together, their transform and their noise."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

from tmbsn.errors import TmbsnError
from tmbsn.images.series import ChannelGroup, Series
from tmbsn.images.transform import ValueTransform
from tmbsn.inference.engine import Engine
from tmbsn.inference.noise_setting import NoiseSetting
from tmbsn.inference.strength import Strength
from tmbsn.noise.profile import NoiseCurves
from tmbsn.noise.stains import apart_if_stains

Channels = Literal["auto", "rgb", "separate"]


@dataclass(frozen=True)
class Measurement:
    """Of one channel group. It holds no pixels, so it can be sent to a process that has only a part of them."""

    channels: slice
    transform: ValueTransform
    noise: NoiseCurves | None

    def group_in(self, series: Series) -> ChannelGroup:
        return ChannelGroup(replace(series, known_transform=self.transform), self.channels)


def checked_channels(channels: Channels) -> Channels:
    if channels not in get_args(Channels):
        raise TmbsnError(f"channels must be one of {', '.join(get_args(Channels))}, not {channels!r}")
    return channels


def measure(
    series: Series, engine: Engine, strength: Strength, noise: NoiseSetting, channels: Channels, frames: int = 1
) -> list[Measurement]:
    """One for each channel group, or none if there is nothing to denoise."""
    if engine.takes_mosaic:
        raise TmbsnError("this model takes only camera raws that are not yet demosaiced; use the default model")
    noise.check(engine)
    has_two_levels = series.dtype.kind == "b" or series.bits == 1  # which hold no camera noise
    if not strength or has_two_levels or 0 in series.store.shape:
        return []
    if series.channels >= 3 and channels != "auto":
        series = series.with_rgb(channels == "rgb")
    elif series.rgb and noise.profile is not None:  # so that a whole shoot is treated alike
        series = series.with_rgb(noise.profile.rgb)
    # A model with no profile may have been trained on these very channels, and `chroma` speaks of colours.
    elif engine.takes_profile and strength.luma == strength.chroma:
        series = apart_if_stains(series)

    def measured(group: ChannelGroup) -> Measurement:
        needs_noise = engine.takes_profile or frames > 1
        if needs_noise and group.channel_count not in (1, 3):
            raise TmbsnError(f"noise cannot be measured in {group.channel_count} channels together; use single frames")
        curves = noise.curves(group, engine.noise_floor) if needs_noise else None
        return Measurement(group.channels, group.transform, curves)

    return [measured(group) for group in series.groups(engine.channels)]
