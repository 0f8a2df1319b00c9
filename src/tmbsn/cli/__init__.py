"""The `tmbsn` command. Its modules import anything heavy inside their functions, so that `--help` is quick."""

import signal
import sys

import typer

from tmbsn.cli import analyze, denoise, evaluate, export, fit, models, submit, train, ui
from tmbsn.cli.terminal import printable
from tmbsn.errors import TmbsnError

app = typer.Typer(
    help="Remove real camera noise from photos, and learn a camera's noise from noisy photos alone.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(denoise.denoise)
app.command()(analyze.analyze)
app.command()(fit.fit)
app.command()(ui.ui)
app.command()(train.train)
app.add_typer(submit.app, name="submit")
app.command()(evaluate.evaluate)
app.command()(export.export)
app.command()(models.models)

INTERRUPTED = 130


def main() -> None:
    """Run a command. What a user can act on ends as one line and a non-zero status, not a traceback."""
    _interrupt_on_termination()
    try:
        app(prog_name="tmbsn")
    except (TmbsnError, OSError, MemoryError) as error:
        sys.exit(f"error: {printable(str(error) or 'not enough memory')}")
    except SystemExit as end:
        if end.code == INTERRUPTED:  # what Typer makes of Ctrl-C
            typer.echo("interrupted", err=True)
        raise


def _interrupt_on_termination() -> None:
    """Make `kill` and a closed terminal remove partial files, as Ctrl-C does."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # `nohup` ignores it
        signal.signal(signal.SIGHUP, signal.default_int_handler)
