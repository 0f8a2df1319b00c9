"""What a model is, and how it came to be."""

from dataclasses import dataclass, field
from typing import Any, Literal

Role = Literal["teacher", "student"]


@dataclass(frozen=True)
class Card:
    """Everything about a model but its weights.

    `architecture` names a class in `tmbsn.nn`, built with `channels` and `options`. `shifts` are those whose
    predictions a teacher averages when it denoises. `training` has one entry for each run that led here, oldest first,
    with its data, recipe and compute. `scores` maps the name of a test set to its `psnr`, `ssim` and `count`.
    """

    role: Role
    architecture: str
    options: dict[str, Any]
    channels: int
    alignment: int
    radius: int
    parameters: int
    shifts: list[int] = field(default_factory=list)
    value_range: list[float] = field(default_factory=lambda: [0.0, 1.0])
    description: str = ""
    training: list[dict[str, Any]] = field(default_factory=list)
    scores: dict[str, dict[str, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.role not in ("teacher", "student"):
            raise ValueError(f"unknown role {self.role!r}")
        for name in ("channels", "alignment", "radius"):
            if not isinstance(value := getattr(self, name), int) or not 0 < value <= 4096:
                raise ValueError(f"{name} is {value!r}")
