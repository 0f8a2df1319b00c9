"""What a model is, and how it came to be."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal, get_args, get_origin

import numpy as np

from tmbsn.noise.bands import SHAPE

Role = Literal["teacher", "student"]
KNOWN_INPUTS = ("pixels", "profile")
_LARGEST_SIZE = 4096  # far beyond any network, so that a damaged card cannot ask for endless padding


@dataclass(frozen=True)
class Card:
    """Everything about a model but its weights.

    `architecture` names a class in `tmbsn.nn`, built with `channels` and `options`. `inputs` names what the network
    takes, in order, and `precisions` the number types that it can run in. `bytes_per_pixel` is about the memory that
    running it in float32 needs. `shifts` are those whose predictions a teacher averages when it denoises.
    A `mosaic` model takes a camera raw before demosaicing, and no other picture.

    `training` has one entry for each run that led here, oldest first, with its data, recipe and compute. `parents` has
    one for each model or imported checkpoint that this one started from or was taught by, however far back.
    `scores` maps the name of a test set to its `psnr`, `ssim` and `count`. `outcome` says what a fit gained.
    `noise_floor` has the levels of the quietest images that it was fitted on. It is never told of less noise.
    `unknown_fields` holds those of a card that a later version or another program wrote, to be saved again.
    """

    role: Role
    architecture: str
    options: dict[str, Any]
    channels: int
    alignment: int
    radius: int
    parameters: int
    bytes_per_pixel: int
    inputs: list[str] = field(default_factory=lambda: ["pixels"])
    mosaic: bool = False
    precisions: list[str] = field(default_factory=lambda: ["float32", "float16"])
    shifts: list[int] = field(default_factory=list)
    value_range: list[float] = field(default_factory=lambda: [0.0, 1.0])
    description: str = ""
    training: list[dict[str, Any]] = field(default_factory=list)
    parents: list[dict[str, Any]] = field(default_factory=list)
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    outcome: dict[str, Any] = field(default_factory=dict)
    noise_floor: list[list[list[float]]] = field(default_factory=list)
    unknown_fields: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for each in fields(self):
            if not _has_type(getattr(self, each.name), each.type):
                raise ValueError(f"its {each.name} cannot be {getattr(self, each.name)!r:.60}")
        for name in ("channels", "alignment", "radius"):
            if not 0 < getattr(self, name) <= _LARGEST_SIZE:
                raise ValueError(f"its {name} cannot be {getattr(self, name)}")
        if not all(0 <= shift <= _LARGEST_SIZE for shift in self.shifts):
            raise ValueError(f"its shifts cannot be {self.shifts!r:.60}")
        if self.bytes_per_pixel <= 0:
            raise ValueError(f"its bytes_per_pixel cannot be {self.bytes_per_pixel}")
        floor = self.floor_levels
        if floor is not None and not (floor.shape == SHAPE and 0 <= floor.min() <= floor.max() <= 1):
            raise ValueError(f"its noise_floor must be {SHAPE} levels from 0 to 1")

    @classmethod
    def from_dict(cls, entries: dict[str, Any]) -> "Card":
        """The inverse of `to_dict`. Raises ValueError or TypeError for a field that is wrong or missing."""
        names = {each.name for each in fields(cls)} - {"unknown_fields"}
        known = {name: value for name, value in entries.items() if name in names}
        unknown = {name: value for name, value in entries.items() if name not in names}
        return cls(**known, unknown_fields=unknown)

    @property
    def precision(self) -> str:
        """The one number type that the model runs in, or `auto` if there is a choice."""
        return self.precisions[0] if len(self.precisions) == 1 else "auto"

    @property
    def floor_levels(self) -> np.ndarray | None:
        return np.array(self.noise_floor, np.float32) if self.noise_floor else None

    def to_dict(self) -> dict[str, Any]:
        """The card as it is saved."""
        entries = asdict(self)
        unknown = entries.pop("unknown_fields")
        return entries | unknown


def _has_type(value: Any, annotation: Any) -> bool:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation is Any:
        return True
    if origin is Literal:
        return value in arguments
    if origin is list:
        return isinstance(value, list | tuple) and all(_has_type(item, arguments[0]) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(_has_type(item, arguments[1]) for item in value.values())
    if isinstance(value, bool):  # which Python counts as an int
        return annotation is bool
    return isinstance(value, int | float if annotation is float else annotation)
