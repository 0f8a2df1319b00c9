"""`tmbsn evaluate`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tmbsn.cli.options import Device, Json, ModelName, Precision

if TYPE_CHECKING:
    from tmbsn.evaluation import Scores


def evaluate(
    noisy: Annotated[Path, typer.Option(metavar="DIR", help="Noisy images, or SIDD's noisy validation .mat file.")],
    clean: Annotated[Path, typer.Option(metavar="DIR", help="Their clean versions, under the same names.")],
    model: ModelName = "default",
    shifts: Annotated[str | None, typer.Option(metavar="S,S,...", help="Score a teacher at each of these.")] = None,
    bits: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The images' depth, if not the one that their values show.")
    ] = None,
    precision: Precision = "auto",
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Score a model by the paper's protocol: PSNR and SSIM against clean images."""
    from tmbsn import evaluation
    from tmbsn.models import in_precision, load_model

    loaded = in_precision(load_model(model), precision)
    if shifts is None:
        scores = evaluation.evaluate(noisy, clean, loaded, device, bits=bits)
        fields = asdict(scores)
        lines = [_line(scores)]
    else:
        if not all(part.strip().isdecimal() for part in shifts.split(",")):
            raise typer.BadParameter("give whole numbers with commas between, such as 2,3,4", param_hint="--shifts")
        numbers = [int(part) for part in shifts.split(",")]
        by_shift = evaluation.evaluate_shifts(noisy, clean, loaded, numbers, device, bits=bits)
        fields = {"shifts": {shift: asdict(scores) for shift, scores in by_shift.items()}}
        lines = [f"shift {shift}: {_line(scores)}" for shift, scores in by_shift.items()]
    text = "\n".join([*lines, f"Protocol: {evaluation.PROTOCOL}"])
    typer.echo(json.dumps(fields | {"protocol": evaluation.PROTOCOL}) if as_json else text)


def _line(scores: "Scores") -> str:
    images = "1 image" if scores.count == 1 else f"{scores.count} images"
    peaks = " or ".join(f"{peak:.10g}" for peak in sorted({image.peak for image in scores.images}))
    return (
        f"PSNR {scores.psnr:.2f} dB (noisy: {scores.noisy_psnr:.2f}), SSIM {scores.ssim:.4f}, "
        f"brightness error {scores.brightness_error:+.2f} levels, on {images} with a peak of {peaks}"
    )
