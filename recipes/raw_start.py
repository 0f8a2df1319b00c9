"""Start a `MosaicStudent` from a `CompactStudent`'s body: python recipes/raw_start.py IN OUT"""

import sys

from torch import nn

import tmbsn
from tmbsn.models.lineage import parent_entries
from tmbsn.models.networks import build_network, to_model

OPTIONS = {"widths": [32, 64, 96, 96], "blocks": [2, 2, 1, 1]}

model = tmbsn.load_model(sys.argv[1])
mosaic = build_network("MosaicStudent", 3, OPTIONS)
body = mosaic.get_submodule("body")
added = body.load_state_dict(tmbsn.load_network(model).get_submodule("body").state_dict(), strict=False).missing_keys
for name in added[-2:]:  # with its last weights and biases at zero, the added block starts as the identity
    nn.init.zeros_(body.get_parameter(name))
to_model(mosaic, 3, OPTIONS, training=model.card.training, parents=parent_entries([model])).save(sys.argv[2])
