"""`tmbsn ui`."""

from pathlib import Path
from typing import Annotated

import typer


def ui(
    inputs: Annotated[
        list[Path] | None, typer.Argument(metavar="[FOLDER]...", help="Folders or images to open where they lie.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="OUT", help="The folder for results. For one FOLDER, FOLDER/denoised."),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The default, 0, takes any free port.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in your browser.")] = True,
) -> None:
    """Preview, fit and save in your browser. Nothing leaves this computer."""
    import threading
    import webbrowser

    from tmbsn.ui import serve

    def announce(address: str, single_use_address: str) -> None:
        typer.echo(f"tmbsn is at {address} (Ctrl-C stops it)")
        if browser:  # on a thread, since some browsers' commands return only when they are closed
            threading.Thread(target=webbrowser.open, args=(single_use_address,), daemon=True).start()

    serve(inputs or [], output, port, announce)
