"""Give a `CompactStudent` a profile input, which it ignores at first: python recipes/add_profile.py IN OUT"""

import sys
from collections.abc import Iterator

import torch
from torch import nn

import tmbsn
from tmbsn.models.lineage import parent_entries
from tmbsn.models.networks import build_network, to_model
from tmbsn.noise.bands import SHAPE

PROFILE_LAYERS = ("describe", "offset")


def convolutions_in_running_order(network: nn.Module, *inputs: torch.Tensor) -> Iterator[nn.Conv2d]:
    """Without the layers that take the profile."""
    order: list[nn.Conv2d] = []
    for name, layer in network.named_modules():
        if isinstance(layer, nn.Conv2d) and not name.endswith(PROFILE_LAYERS):
            layer.register_forward_pre_hook(lambda layer, _: order.append(layer))
    network(*inputs)
    yield from (network.stem, *order, network.tail)


model = tmbsn.load_model(sys.argv[1])
card = model.card
profiled = build_network("ProfiledStudent", card.channels, card.options)
pixels = torch.zeros(1, card.channels, card.alignment, card.alignment)
sources = convolutions_in_running_order(tmbsn.load_network(model), pixels)
targets = convolutions_in_running_order(profiled, pixels, torch.zeros(1, *SHAPE))
for source, target in zip(sources, targets, strict=True):
    target.load_state_dict(source.state_dict())
for name, parameter in profiled.named_parameters():
    if ".offset." in name:
        nn.init.zeros_(parameter)
history = {"training": card.training, "parents": parent_entries([model])}
to_model(profiled, card.channels, card.options, **history).save(sys.argv[2])
