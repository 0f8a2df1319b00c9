"""The `tmbsn denoise` commands that do what the page would."""

import os
import re
import shlex
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from tmbsn.ui.controls import Controls
from tmbsn.ui.names import is_control
from tmbsn.ui.photos import DEFAULT_OUTPUT, Opened, Photo

_POWERSHELL_QUOTES = "['\u2018-\u201b]"


def commands(chosen: Sequence[tuple[Photo, Controls]], opened: Opened, format: str | None) -> str:
    """A line for each subfolder and each set of controls, or one that names the inputs if it does the same."""
    output = opened.output or Path(DEFAULT_OUTPUT)
    all_controls = {controls for _, controls in chosen}
    is_all_opened = [photo for photo, _ in chosen] == list(opened.photos) and not opened.has_links_out
    if is_all_opened and len(all_controls) == 1:
        return _command(opened.inputs, output, all_controls.pop(), format)
    groups: dict[tuple[PurePosixPath, Controls], list[Path]] = defaultdict(list)
    for photo, controls in chosen:
        groups[photo.name.parent, controls].append(Path(photo.name) if photo.is_copy else photo.path)
    return "\n".join(
        _command(paths, output / subfolder, controls, format) for (subfolder, controls), paths in groups.items()
    )


def posix_word(word: str) -> str:
    """Control characters are spelled out, so that pasting them cannot act on a terminal."""
    if not any(map(is_control, word)):
        return shlex.quote(word)
    spelled = (
        "".join(f"\\{byte:03o}" for byte in os.fsencode(each)) if is_control(each) or each in "\\'" else each
        for each in word
    )
    return f"$'{''.join(spelled)}'"


def powershell_word(word: str) -> str:
    if re.fullmatch(r"--?[a-z]+|[a-z]+|[\d.]+", word):
        return word
    return "'" + re.sub(_POWERSHELL_QUOTES, r"\g<0>\g<0>", word) + "'"


def _command(inputs: Sequence[Path], output: Path, controls: Controls, format: str | None) -> str:
    words = ["tmbsn", "denoise", *map(_operand, inputs), "-o", _operand(output), *_options(controls, format)]
    return " ".join(map(powershell_word if sys.platform == "win32" else posix_word, words))


def _options(controls: Controls, format: str | None) -> Iterator[str]:
    if controls.model != Controls.model:
        yield from ("--model", _operand(Path(controls.model)))
    amounts = controls.amounts
    numbers = {"--noise": controls.noise}
    if amounts.luma == amounts.chroma:
        numbers["--strength"] = amounts.luma
    else:
        numbers |= {"--luma": amounts.luma, "--chroma": amounts.chroma}
    for option, value in numbers.items():
        if value != 1:
            yield from (option, f"{value:g}")
    if format:
        yield from ("--format", format)


def _operand(path: Path) -> str:
    """So that it is not taken for an option."""
    return f"{os.curdir}{os.sep}{path}" if str(path).startswith("-") else str(path)
