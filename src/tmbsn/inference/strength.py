"""How much of a network's correction is applied."""

from dataclasses import dataclass

import numpy as np

from tmbsn.errors import TmbsnError

LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)


@dataclass(frozen=True)
class Strength:
    """How much of the network's correction to apply, from 0 to 1, to brightness and to colour."""

    luma: float = 1.0
    chroma: float = 1.0

    @classmethod
    def of(cls, strength: float, luma: float | None = None, chroma: float | None = None) -> "Strength":
        """`strength` for whichever of `luma` and `chroma` is not given."""
        for name, value in (("strength", strength), ("luma", luma), ("chroma", chroma)):
            if value is not None and not 0 <= value <= 1:
                raise TmbsnError(f"{name} must be from 0 to 1, not {value}")
        return cls(strength if luma is None else luma, strength if chroma is None else chroma)

    def __bool__(self) -> bool:
        return bool(self.luma or self.chroma)


FULL_STRENGTH = Strength()
