"""`tmbsn analyze`."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tmbsn.cli.options import Inputs, Json, Overwrite
from tmbsn.cli.terminal import printable, quiet_decoders
from tmbsn.errors import TmbsnError

if TYPE_CHECKING:
    from tmbsn.noise import Analysis


def analyze(
    inputs: Inputs,
    as_json: Json = False,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Also draw it, as .png, .svg or .pdf.")] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the noise profile as JSON, for `denoise --profile`.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure the noise in noisy images, and recommend a blind spot for it."""
    from tmbsn import noise
    from tmbsn.images import find_images
    from tmbsn.outputs import refuse_existing, refuse_inputs

    if plot:
        from tmbsn.noise.plot import save_plot  # before the work, since it needs an extra
    for output in filter(None, (plot, save)):
        refuse_inputs([output], find_images(inputs))
        refuse_existing(output, overwrite)
    if plot and save and plot.resolve() == save.resolve():
        raise TmbsnError(f"{save}: the plot and the profile need a name each")
    with quiet_decoders():
        analysis = noise.analyze(inputs)
    if plot:
        save_plot(analysis, plot)
    if save:
        analysis.profile.save(save)
    if as_json:
        typer.echo(json.dumps(asdict(analysis) | {"profile": analysis.profile.to_dict()}))
    else:
        typer.echo("\n".join(map(printable, _lines(analysis))))


def _lines(analysis: "Analysis") -> Iterator[str]:
    yield f"Measured in {analysis.images_read} of {analysis.images_found} images."
    yield ""
    yield f"{'channel':12}{'noise':>8}   standard deviation (at brightness)"
    for name, levels in analysis.levels.items():
        curve = "  ".join(f"{level.deviation:.3g} ({level.brightness:.4g})" for level in levels)
        yield f"{name:12}{analysis.deviation[name]:8.3g}   {curve}"
    yield ""
    yield from _scale_lines(analysis)
    centre = len(analysis.correlation) // 2
    yield ""
    yield f"{'correlation':12}" + "".join(f"{lag:6}" for lag in range(1, 9)) + "  pixels apart"
    across = analysis.correlation[centre]
    down = [row[centre] for row in analysis.correlation]
    for name, line in (("across", across), ("down", down)):
        yield f"{name:12}" + "".join(f"{value:6.2f}" for value in line[centre + 1 : centre + 9])
    yield ""
    yield f"Recommended: training shift {analysis.shift}, target shifts {analysis.target_shifts}, {analysis.loss} loss."
    yield from (f"note: {note}" for note in analysis.notes)


def _scale_lines(analysis: "Analysis") -> Iterator[str]:
    from tmbsn.noise.bands import COMPONENTS, SCALES

    profile = analysis.profile
    if profile.rgb:
        rows = dict(zip(COMPONENTS, profile.curves[0].typical_levels, strict=True))
    else:
        rows = {name: curves.typical_levels[0] for name, curves in zip(analysis.levels, profile.curves, strict=True)}
    yield f"{'by scale':12}" + "".join(f"{scale:8}" for scale in SCALES) + "  pixels"
    for name, levels in rows.items():
        yield f"{name:12}" + "".join(f"{level:8.3g}" for level in levels)
