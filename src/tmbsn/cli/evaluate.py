"""`tmbsn evaluate`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer


def evaluate(
    noisy: Annotated[Path, typer.Option(metavar="DIR", help="Noisy images.")],
    clean: Annotated[Path, typer.Option(metavar="DIR", help="Their clean versions, under the same names.")],
    model: Annotated[str, typer.Option(metavar="NAME|FILE", help="A bundled model or a model file.")] = "default",
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or mps.")] = "auto",
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object, with each image's scores.")] = False,
) -> None:
    """Score a model by the paper's protocol: PSNR and SSIM against clean images."""
    from tmbsn import evaluation

    scores = evaluation.evaluate(noisy, clean, model, device)
    if as_json:
        typer.echo(json.dumps(asdict(scores) | {"protocol": evaluation.PROTOCOL}))
        return
    typer.echo(
        f"PSNR {scores.psnr:.2f} dB (noisy: {scores.noisy_psnr:.2f}), SSIM {scores.ssim:.4f}, "
        f"brightness error {scores.brightness_error:+.2f} levels, on {scores.count} image{'s' * (scores.count > 1)}\n"
        f"Protocol: {evaluation.PROTOCOL}"
    )
