"""Start a `MosaicStudent` from a `CompactStudent`'s body: python recipes/raw_start.py IN OUT"""

import sys

import tmbsn
from tmbsn.models.lineage import parent_entries
from tmbsn.models.networks import build_network, to_model

model = tmbsn.load_model(sys.argv[1])
options = model.card.options
mosaic = build_network("MosaicStudent", 3, options)
mosaic.get_submodule("body").load_state_dict(tmbsn.load_network(model).get_submodule("body").state_dict())
to_model(mosaic, 3, options, training=model.card.training, parents=parent_entries([model])).save(sys.argv[2])
