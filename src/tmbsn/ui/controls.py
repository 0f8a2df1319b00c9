"""The positions of the page's controls, and what they mean to `tmbsn denoise`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from tmbsn.errors import TmbsnError
from tmbsn.inference.noise_setting import NoiseSetting
from tmbsn.inference.strength import Strength

_DIGITS = 4  # of a product of two sliders, so that a command can give it exactly


@dataclass(frozen=True)
class Controls:
    """`luma` and `chroma` are shares of `strength`, so that no control moves another. `model` is a key of `Models`."""

    model: str = "default"
    noise: float = 1.0
    strength: float = 1.0
    luma: float = 1.0
    chroma: float = 1.0

    def __post_init__(self) -> None:
        NoiseSetting.of(self.noise)
        Strength.of(self.strength, self.luma, self.chroma)

    def changed(self, changes: Mapping[str, Any]) -> "Controls":
        """With those of the `changes` that name a control."""
        types = {name: type(value) for name, value in asdict(Controls()).items()}
        try:
            values = {name: types[name](value) for name, value in changes.items() if name in types}
        except (TypeError, ValueError) as error:
            raise TmbsnError(f"a setting is not a number: {error}") from error
        return replace(self, **values)

    @property
    def amounts(self) -> Strength:
        return Strength(round(self.strength * self.luma, _DIGITS), round(self.strength * self.chroma, _DIGITS))
