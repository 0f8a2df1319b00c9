"""Table 2: parameters, operations and run time on 256x256 pixels.

python -m benchmarks.paper.complexity [DEVICE]
"""

import sys

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.common import header, row, timed
from tmbsn.models.networks import ARCHITECTURES
from tmbsn.nn.devices import pick_device
from tmbsn.noise.bands import SHAPE

PAPER = {"PaperTeacher": 633.69, "PaperStudent": 26.74}

device = pick_device(sys.argv[1] if sys.argv[1:] else "auto")
image = torch.rand(1, 3, 256, 256, device=device)
header("network", "parameters", "GFLOPs", "in the paper", f"ms, eager on {device.type}")
for name, architecture in ARCHITECTURES.items():
    network = architecture().to(device).requires_grad_(False)
    inputs = [image, torch.rand(1, *SHAPE, device=device)][: len(network.inputs)]
    with FlopCounterMode(display=False) as counter:
        network(*inputs)
    milliseconds = 1000 * timed(lambda network=network, inputs=inputs: network(*inputs).cpu())
    parameters = sum(parameter.numel() for parameter in network.parameters())
    row(name, f"{parameters:,}", counter.get_total_flops() / 1e9, PAPER.get(name, ""), f"{milliseconds:.0f}")
