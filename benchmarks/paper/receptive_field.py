"""Figure 1d: a teacher's effective receptive field, as the mean gradient of one output pixel over noisy crops.

python -m benchmarks.paper.receptive_field NOISY FIGURE.png [--model NAME|FILE]
"""

import argparse

import numpy as np
import torch
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

import tmbsn
from tmbsn.images import find_images, read_series
from tmbsn.models.networks import to_network
from tmbsn.training.views import to_tensor

SIDE, SHOWN, SHIFTS = 64, 20, (1, 3, 5)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("noisy")
parser.add_argument("figure")
parser.add_argument("--model", default="default-teacher")
options = parser.parse_args()

teacher, centre = to_network(tmbsn.load_model(options.model)).requires_grad_(False), SIDE // 2
files = find_images(options.noisy)
images = [read_series(file)[0] for file in files[:: max(1, len(files) // 16)]]
crops = to_tensor(np.stack([image.read_unit(0, slice(SIDE), slice(SIDE)) for image in images])).requires_grad_()
figure = Figure((9, 3.2), layout="constrained")
for axes, s in zip(figure.subplots(1, len(SHIFTS)), SHIFTS, strict=True):
    (gradient,) = torch.autograd.grad(teacher(crops, s)[..., centre, centre].sum(), crops)
    field = gradient.abs().mean((0, 1))[centre - SHOWN : centre + SHOWN + 1, centre - SHOWN : centre + SHOWN + 1]
    axes.imshow(field, norm=LogNorm(), extent=(-SHOWN - 0.5, SHOWN + 0.5, SHOWN + 0.5, -SHOWN - 0.5))
    axes.set_title(f"shift {s}: {int((field == 0).sum())} blind")
figure.savefig(options.figure, dpi=80)
