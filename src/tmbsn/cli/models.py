"""`tmbsn models`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tmbsn.errors import TmbsnError

if TYPE_CHECKING:
    from tmbsn.models import Card


def models(
    model: Annotated[str | None, typer.Argument(metavar="[NAME|FILE]", help="A bundled model or a model file.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write it as a new .tmbsn file.")] = None,
) -> None:
    """List the bundled models, or show one model's card."""
    from tmbsn.models import bundled_names, load_model

    if save and model is None:
        raise TmbsnError("--save needs a model to save")
    if save and save.exists():
        raise TmbsnError(f"{save} exists: choose another name")
    if model is None:
        cards = {name: load_model(name).card for name in bundled_names()}
        listing = "\n".join(f"{name:16} {card.description}" for name, card in cards.items())
        typer.echo(json.dumps({name: card.to_dict() for name, card in cards.items()}) if as_json else listing)
        return
    loaded = load_model(model)
    if save:
        loaded.save(save)
    # A card from someone else must not be able to send escape codes to the terminal.
    lines = ("".join(filter(str.isprintable, line)) for line in _card_lines(loaded.card))
    typer.echo(json.dumps(loaded.card.to_dict()) if as_json else "\n".join(lines))


def _card_lines(card: "Card") -> Iterator[str]:
    yield card.description or f"A {card.role}."
    yield f"architecture: {card.architecture}, {card.parameters:,} parameters, {card.channels} channels"
    yield f"inputs: {', '.join(card.inputs)}"
    yield f"pixels: values in {card.value_range}, alignment {card.alignment}, receptive radius {card.radius}"
    yield f"runs in: {', '.join(card.precisions)}; about {card.bytes_per_pixel:,} bytes a pixel"
    details = {"options": card.options, "shifts": card.shifts, "scores": card.scores}
    details |= {f"training run {number}": stage for number, stage in enumerate(card.training, 1)}
    details |= {f"parent {number}": parent for number, parent in enumerate(card.parents, 1)}
    details |= {"other fields": card.unknown_fields}
    for name, value in details.items():
        if value:
            yield from _outline(name, value)


def _outline(name: str, value: Any, indent: str = "") -> Iterator[str]:
    if not isinstance(value, dict):
        yield f"{indent}{name}: {value}"
    elif name != "recipe" and any(isinstance(part, dict) for part in value.values()):
        yield f"{indent}{name}:"
        for key, part in value.items():
            yield from _outline(key, part, indent + "  ")
    else:
        yield f"{indent}{name}: " + ", ".join(f"{key} {part}" for key, part in value.items() if part is not None)
