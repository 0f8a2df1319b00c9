"""The model file and the bundled models. Only `networks`, `graph`, `export` and `authors` import PyTorch."""

from tmbsn.models.card import Card
from tmbsn.models.lineage import parent_entries
from tmbsn.models.loading import ModelSource, bundled_names, in_precision, load_model
from tmbsn.models.model import Model

__all__ = ["Card", "Model", "ModelSource", "bundled_names", "in_precision", "load_model", "parent_entries"]
