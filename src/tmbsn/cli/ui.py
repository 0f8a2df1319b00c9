"""`tmbsn ui`."""

from typing import Annotated

import typer


def ui(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The default, 0, takes any free port.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in your browser.")] = True,
) -> None:
    """Preview, fit and save in your browser. Nothing leaves this computer."""
    import webbrowser

    from tmbsn.ui import serve

    def announce(url: str) -> None:
        typer.echo(f"tmbsn is at {url} (Ctrl-C stops it)")
        if browser:
            webbrowser.open(url)

    serve(port, announce)
