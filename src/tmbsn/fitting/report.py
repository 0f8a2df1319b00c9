"""A fit's report: one HTML file that loads nothing."""

import base64
import io
from collections.abc import Iterator
from html import escape
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from tmbsn.atomic import atomic_write
from tmbsn.fitting.denoisers import model_denoiser
from tmbsn.fitting.held_out import bordered
from tmbsn.fitting.interface import Example, Sample
from tmbsn.models import Model, load_model
from tmbsn.noise.plot import noise_figure
from tmbsn.training.predictors import INSIDE_BORDER
from tmbsn.training.views import to_array

_SEARCHED_EXAMPLES = 12
_CROPS = 3
_CROP_SIDE = 128
_RESIDUAL_GAIN = 4
_MOST_NAMES = 50
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>{name}</title>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>body {{ font: 16px/1.5 sans-serif; max-width: 70em; margin: 2em auto; padding: 0 1em }}
img {{ max-width: 100% }} td img {{ width: 256px; image-rendering: pixelated }}</style>
<h1>{name}</h1><p><strong>{summary}</strong></p>
<p>A gain of 0.5 dB is just visible side by side, and 3 dB halves the error that is left.</p>
<h2>What to do next</h2><p>{advice}</p>
<h2>Before and after</h2>
<p>{choice} What was removed is shown {gain} times stronger. It should look like noise, not like the picture.</p>
<table><tr><th>image<th>noisy<th>bundled model<th>this model<th>removed{crops}</table>
<h2>Your images</h2><p>It read {read} of {found}, and took pieces of these: {names}.</p><ul>{notes}</ul>
{noise}</html>
"""
_NOISE = """<h2>Their noise</h2>
<p>On the left, how strong it is from shadows to highlights. On the right, the shape of its grain.</p>"""


def write_report(path: Path, name: str, model: Model, sample: Sample, device: torch.device) -> None:
    analysis = sample.analysis
    names = sorted({example.name for example in sample.examples})
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    is_new = model.card.outcome["verdict"] in ("gain", "untested")
    page = _PAGE.format(
        name=escape(name),
        summary=escape(model.card.description),
        advice=escape(model.card.outcome["advice"]),
        choice="These are the places where the two models differ most." if is_new else "The two models are the same.",
        gain=_RESIDUAL_GAIN,
        crops="".join(_crop_rows(model, sample, device)),
        read=sample.images_read,
        found=sample.images_found,
        names=escape(", ".join(names[:_MOST_NAMES]) + more),
        notes="".join(f"<li>{escape(note)}</li>" for note in sample.notes),
        noise=_NOISE + _image(noise_figure(analysis), "noise level and correlation") if analysis else "",
    )
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))


def _crop_rows(model: Model, sample: Sample, device: torch.device) -> Iterator[str]:
    denoisers = [model_denoiser(each, device) for each in (load_model(sample.bundled), model)]

    def compared(example: Example) -> Tensor:
        """The noisy pixels and both results, stacked, where those differ most."""
        height, width = example.block.pixels.shape[:2]
        noisy = bordered(example.block.pixels, np.s_[:height, :width])[None]
        views = torch.cat([noisy[INSIDE_BORDER], *(denoise(noisy, example) for denoise in denoisers)])
        side = min(_CROP_SIDE, height, width)
        step = side // 4
        differences = F.avg_pool2d(_difference(views)[None], side, step)[0]
        top, left = (step * index for index in divmod(int(differences.argmax()), differences.shape[1]))
        return views[..., top : top + side, left : left + side]

    searched = [(example.name, compared(example)) for example in sample.examples[:_SEARCHED_EXAMPLES]]
    searched.sort(key=lambda each: -float(_difference(each[1]).mean()))
    for name, views in searched[:_CROPS]:
        noisy, bundled, fitted = sample.viewable(to_array(views))
        removed = 0.5 + _RESIDUAL_GAIN * (noisy - fitted)
        pictures = {"noisy": noisy, "bundled": bundled, "fitted": fitted, "removed": removed}
        yield f"<tr><td>{escape(name)}" + "".join(f"<td>{_image(each, label)}" for label, each in pictures.items())


def _difference(views: Tensor) -> Tensor:
    _, bundled, fitted = views
    return (fitted - bundled).square().mean(0)


def _image(picture: Figure | np.ndarray, label: str) -> str:
    png = io.BytesIO()
    if isinstance(picture, Figure):
        picture.savefig(png, format="png")
    else:
        Image.fromarray(np.rint(picture.clip(0, 1) * 255).astype(np.uint8)).save(png, "PNG")
    return f'<img alt="{label}" src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}">'
