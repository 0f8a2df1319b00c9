"""The choices that decide a result's pixels, as they are recorded beside it."""

import json
import textwrap
import zlib
from dataclasses import asdict, dataclass, fields
from typing import Any

from tmbsn.inference.pages import Denoiser
from tmbsn.models import Model

_HISTORY_WIDTH = 72


@dataclass(frozen=True)
class Settings:
    """Each field is a number, a string or None. A record from before a field was added is read as its default."""

    model: str = ""  # a checksum, since a path would not tell of new weights, and would show the user's folders
    strength: str = "1"
    noise: str = "1"
    profile: str | None = None  # a checksum
    precision: str = "auto"
    channels: str = "auto"
    depth: str = "unchanged"
    frames: int = 1
    axes: str | None = None

    @classmethod
    def of(cls, model: Model, denoiser: Denoiser) -> "Settings":
        strength, noise = denoiser.strength, denoiser.noise
        amount = f"{strength.luma:g}"
        if strength.chroma != strength.luma:
            amount += f" for luma and {strength.chroma:g} for chroma"
        profile = None
        if noise.profile is not None:
            profile = f"{zlib.crc32(json.dumps(noise.profile.to_dict()).encode()):08x}"
        return cls(
            model=f"{model.checksum:08x}",
            strength=amount,
            noise=f"{noise.factor:g}",
            profile=profile,
            precision=model.card.precision,
            channels=denoiser.channels,
            depth=cls.depth if denoiser.dtype is None else denoiser.dtype.name,
            frames=denoiser.frames,
            axes=denoiser.axes,
        )

    def history(self) -> list[str]:
        """For a file's own record of what was done to it, in lines that fit a FITS card."""
        from importlib.metadata import version  # here, since importing it takes a while

        chosen = [f"{name}={value}" for name, value in asdict(self).items() if value is not None]
        return textwrap.wrap(f"Denoised by tmbsn {version('tmbsn')}: {', '.join(chosen)}", _HISTORY_WIDTH)

    def differences(self, recorded: dict[str, Any]) -> list[str]:
        """Those of the recorded settings that are not these, in words."""
        earlier = {field.name: recorded.get(field.name, field.default) for field in fields(self)}
        changed = [name for name, value in asdict(self).items() if earlier[name] != value]
        return [
            f"another {name}" if name in ("model", "profile") else f"{name} {earlier[name] or 'unset'}"
            for name in changed
        ]
