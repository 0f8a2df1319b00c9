"""What is done to each tile of a channel group, besides running a network on it."""

from tmbsn.images.depth import Depth
from tmbsn.images.series import Series
from tmbsn.inference import flux, merging, rounding, spots
from tmbsn.inference.engine import Engine
from tmbsn.inference.measuring import Measurement
from tmbsn.inference.strength import Strength
from tmbsn.models.model import BORDER, NEIGHBOURHOOD


class Treatment:
    """`channels` is the network's number of them, and `levels` what it is told of a single frame's noise."""

    def __init__(
        self, series: Series, measured: Measurement, engine: Engine, strength: Strength, depth: Depth, frames: int = 1
    ) -> None:
        self.group = measured.group_in(series)
        self.channels = engine.channels
        self.strength = strength
        self.depth = depth
        self.levels = None
        self.merger = None
        if measured.noise is not None and engine.takes_profile:
            self.levels = measured.noise.to_unit(measured.transform)
        if measured.noise is not None and frames > 1 and series.lines.shape[1] > 1:
            self.merger = merging.FrameMerger(self.group, measured.noise, frames)

        self.is_colour = self.group.channel_count > 1
        self.keeps_flux = engine.takes_profile and not self.is_colour
        # As the paper's protocol does, for the models that are compared by it.
        self.rounds_to_nearest = self.is_colour and not engine.takes_profile
        # How far beyond a square of the rounding grid the network's output is needed.
        self.margin = flux.REACH if self.keeps_flux else 0
        self.overlap = _overlap(engine, self.margin + self.keeps_flux * spots.REACH)


def farthest_read(engine: Engine, frames: int) -> int:
    """How far beyond a region pixels may be read to denoise it."""
    fed = _overlap(engine, flux.REACH + spots.REACH) + BORDER + 2 * engine.alignment
    return fed + (merging.REACH if frames > 1 else 0)


def _overlap(engine: Engine, margin: int) -> int:
    # An output depends on inputs one beyond the radius, for the neighbours that stand in for a missing value.
    return max(engine.radius + 1, NEIGHBOURHOOD) + margin + rounding.SQUARE - 1
