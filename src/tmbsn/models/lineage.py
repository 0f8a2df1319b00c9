"""The entries of `Card.parents`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tmbsn.models.model import Model


def parent_entries(models: Iterable["Model"]) -> list[dict[str, Any]]:
    """The `parents` of a model that starts from or is taught by `models`: each once, after its own parents."""
    entries: list[dict[str, Any]] = []
    for model in models:
        card = model.card
        itself = {
            "role": card.role,
            "architecture": card.architecture,
            "checksum": model.checksum,
            "description": card.description,
        }
        for entry in [*card.parents, itself]:
            if entry not in entries:
                entries.append(entry)
    return entries


def checkpoint_entry(file_name: str) -> dict[str, Any]:
    """The parent of a model that was imported from a `.pth` file."""
    return {"checkpoint": file_name, "description": "A checkpoint of the TM-BSN authors' code."}
