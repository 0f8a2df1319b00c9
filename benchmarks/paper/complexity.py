"""Table 2: parameters, operations and run time on 256x256 pixels.

python -m benchmarks.paper.complexity [DEVICE]
"""

import sys

import torch

from benchmarks.common import header, row, timed
from benchmarks.speed.networks import operations
from tmbsn.models.networks import ARCHITECTURES
from tmbsn.nn.devices import pick_device

PAPER = {"PaperTeacher": 633.69, "PaperStudent": 26.74}

device = pick_device(sys.argv[1] if sys.argv[1:] else "auto")
image = torch.rand(1, 3, 256, 256, device=device)
header("network", "parameters", "GFLOPs", "in the paper", f"ms, eager on {device.type}")
for name, architecture in ARCHITECTURES.items():
    network = architecture().to(device).requires_grad_(False)
    milliseconds = 1000 * timed(lambda network=network: network(image).cpu())
    parameters = sum(parameter.numel() for parameter in network.parameters())
    row(name, f"{parameters:,}", operations(network, 256) / 1e9, PAPER.get(name, ""), f"{milliseconds:.0f}")
