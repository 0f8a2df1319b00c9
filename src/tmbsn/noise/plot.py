"""A picture of an analysis."""

from pathlib import Path

from tmbsn.atomic import atomic_write
from tmbsn.errors import TmbsnError, needs_extra
from tmbsn.noise.analysis import Analysis
from tmbsn.noise.correlation import RADIUS

with needs_extra("analysis", "Drawing a plot"):
    from matplotlib.figure import Figure

_FORMATS = ("png", "svg", "pdf", "jpg")


def noise_figure(analysis: Analysis) -> Figure:
    """The noise level against brightness, and the correlation map under the recommended blind spot."""
    figure = Figure((11, 4.2), layout="constrained")
    level, correlation = figure.subplots(1, 2)
    for name, rows in analysis.levels.items():
        colour = f"tab:{name}" if name in ("red", "green", "blue", "grey") else None
        level.plot([row.brightness for row in rows], [row.deviation for row in rows], "o-", color=colour, label=name)
    level.set(title="Noise level", xlabel="brightness", ylabel="standard deviation", ylim=(0, None))
    level.legend()

    edge = RADIUS + 0.5
    tip = analysis.shift - 0.5
    shown = correlation.imshow(analysis.correlation, "RdBu_r", vmin=-1, vmax=1, extent=(-edge, edge, edge, -edge))
    correlation.plot([0, tip, 0, -tip, 0], [tip, 0, -tip, 0, tip], "k--", label=f"blind spot at shift {analysis.shift}")
    correlation.set(title="Correlation", xlabel="pixels across", ylabel="pixels down")
    correlation.legend()
    figure.colorbar(shown)
    return figure


def save_plot(analysis: Analysis, path: Path) -> None:
    """Write the figure in the format of the file's extension."""
    kind = path.suffix.lower()[1:]
    if kind not in _FORMATS:
        raise TmbsnError(f"{path}: a plot's name must end in one of {', '.join(_FORMATS)}")
    with atomic_write(path) as file:
        noise_figure(analysis).savefig(file, format=kind)
