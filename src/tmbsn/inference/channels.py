"""Which channels of a series go through a network together."""

from typing import Literal, get_args

from tmbsn.errors import TmbsnError
from tmbsn.images.series import ChannelGroup, Series
from tmbsn.inference.correction import Strength
from tmbsn.inference.engine import Engine
from tmbsn.inference.noise_setting import NoiseSetting
from tmbsn.noise.stains import apart_if_stains

Channels = Literal["auto", "rgb", "separate"]


def checked_channels(channels: Channels) -> Channels:
    if channels not in get_args(Channels):
        raise TmbsnError(f"channels must be one of {', '.join(get_args(Channels))}, not {channels!r}")
    return channels


def channel_groups(
    series: Series, channels: Channels, engine: Engine, strength: Strength, noise: NoiseSetting
) -> list[ChannelGroup]:
    if series.channels >= 3 and channels != "auto":
        series = series.with_rgb(channels == "rgb")
    elif series.rgb and noise.profile is not None:  # so that a whole shoot is treated alike
        series = series.with_rgb(noise.profile.rgb)
    # A model with no profile may have been trained on these very channels, and `chroma` speaks of colours.
    elif engine.takes_profile and strength.luma == strength.chroma:
        series = apart_if_stains(series)
    return series.groups(engine.channels)
