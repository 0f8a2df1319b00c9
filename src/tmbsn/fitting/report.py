"""A fit's report: one HTML file that loads nothing."""

import base64
import csv
import io
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from tmbsn.atomic import atomic_write
from tmbsn.fitting.data import FitSample
from tmbsn.images.transform import IDENTITY
from tmbsn.inference.arrays import denoise_array
from tmbsn.inference.engine import open_engine
from tmbsn.models import Model, load_model
from tmbsn.noise.plot import noise_figure

_CROPS = 3
_RESIDUAL_GAIN = 4
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>{name}</title>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>body {{ font: 16px/1.5 sans-serif; max-width: 70em; margin: 2em auto; padding: 0 1em }}
img {{ max-width: 100% }} td img {{ image-rendering: pixelated }}</style>
<h1>{name}</h1><p><strong>{outcome}</strong></p><ul>{notes}</ul>
<h2>Noise</h2><p>Measured in {read} of {found} images. Recommended shift: {shift}. Loss: {loss}.</p>{noise}
<h2>Training</h2>{curves}
<h2>Crops</h2><p>What was removed is shown {gain} times stronger. It should look like noise, not like the picture.</p>
<table><tr><th>noisy<th>bundled<th>fitted<th>removed{crops}</table></html>
"""


def write_report(
    path: Path, name: str, model: Model, sample: FitSample, logs: dict[str, Path], notes: Sequence[str]
) -> None:
    analysis = sample.analysis
    page = _PAGE.format(
        name=escape(name),
        outcome=escape(model.card.description),
        notes="".join(f"<li>{escape(note)}</li>" for note in [*analysis.notes, *notes]),
        read=analysis.images_read,
        found=analysis.images_found,
        shift=analysis.shift,
        loss=analysis.loss,
        noise=_image(noise_figure(analysis), "noise level and correlation"),
        curves=_image(_curves(logs), "the loss of each stage") if logs else "<p>Nothing was trained.</p>",
        gain=_RESIDUAL_GAIN,
        crops="".join(_crop_rows(model, sample)),
    )
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))


def _curves(logs: dict[str, Path]) -> Figure:
    figure = Figure((11, 3), layout="constrained")
    for axes, (name, log) in zip(figure.subplots(1, len(logs), squeeze=False)[0], logs.items(), strict=True):
        rows = list(csv.DictReader(log.read_text().splitlines()))
        axes.plot([int(row["step"]) for row in rows], [float(row["loss"]) for row in rows], ".-")
        axes.set(title=name, xlabel="step", ylabel="loss")
    return figure


def _crop_rows(model: Model, sample: FitSample) -> Iterator[str]:
    engines = [open_engine(each, "cpu") for each in (load_model("default"), model)]
    for block in sorted(sample.validation, key=lambda block: -block.pixels[::8, ::8].std())[:_CROPS]:
        bundled, fitted = (denoise_array(block.pixels, each, transform=IDENTITY) for each in engines)
        removed = 0.5 + _RESIDUAL_GAIN * (block.pixels - fitted)
        views = {"noisy": block.pixels, "bundled": bundled, "fitted": fitted, "removed": removed}
        yield "<tr>" + "".join(f"<td>{_image(pixels, label)}" for label, pixels in views.items())


def _image(picture: Figure | np.ndarray, label: str) -> str:
    png = io.BytesIO()
    if isinstance(picture, Figure):
        picture.savefig(png, format="png")
    else:
        Image.fromarray(np.rint(picture.squeeze().clip(0, 1) * 255).astype(np.uint8)).save(png, "PNG")
    return f'<img alt="{label}" src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}">'
