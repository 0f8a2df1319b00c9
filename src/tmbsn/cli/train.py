"""`tmbsn train teacher` and `tmbsn train student`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from tmbsn.training import Recipe, Status

app = typer.Typer(help="Train on noisy images. The same command resumes a stopped run.", no_args_is_help=True)

_NOISY = typer.Argument(metavar="NOISY...", help="Noisy images, or folders of them.")
Output = Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")]
RecipeName = Annotated[str, typer.Option(metavar="NAME|FILE", help="cpu, paper or a TOML file.")]
Steps = Annotated[int | None, typer.Option(min=1, help="Stop after this many steps, not at the recipe's budget.")]
Minutes = Annotated[float | None, typer.Option(min=0, help="Stop after this long, not at the recipe's budget.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32, help="Decides the first weights and every batch.")]
StartFrom = Annotated[str | None, typer.Option(metavar="NAME|FILE", help="Begin with this model, not at random.")]
Description = Annotated[str, typer.Option(help="A line for the model's card.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or mps.")]
Threads = Annotated[int | None, typer.Option(min=1, help="CPU threads.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an existing model file.")]

_LINE_SECONDS = 30


@app.command()
def teacher(
    noisy: Annotated[list[Path], _NOISY],
    output: Output,
    recipe: RecipeName = "cpu",
    steps: Steps = None,
    minutes: Minutes = None,
    seed: Seed = 0,
    start_from: StartFrom = None,
    description: Description = "",
    device: Device = "auto",
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a blind-spot teacher. It needs no clean image."""
    from tmbsn.training import RunOptions, train_teacher

    with _progress(output) as report:
        options = RunOptions(seed, device, threads, start_from, description, overwrite, report)
        train_teacher(noisy, output, _recipe(recipe, "teacher", steps, minutes, output), options)


@app.command()
def student(
    output: Output,
    noisy: Annotated[list[Path] | None, _NOISY] = None,
    teacher: Annotated[list[str] | None, typer.Option(metavar="NAME|FILE", help="Several are averaged.")] = None,
    clean: Annotated[list[Path] | None, typer.Option(help="Also learn from simulated noise over these photos.")] = None,
    recipe: RecipeName = "cpu",
    steps: Steps = None,
    minutes: Minutes = None,
    seed: Seed = 0,
    start_from: StartFrom = None,
    description: Description = "",
    device: Device = "auto",
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Distil a teacher into a fast student for `tmbsn denoise`."""
    from tmbsn.training import RunOptions, train_student

    with _progress(output) as report:
        options = RunOptions(seed, device, threads, start_from, description, overwrite, report)
        settings = _recipe(recipe, "student", steps, minutes, output)
        train_student(noisy or (), teacher or (), output, settings, options, clean or ())


def _recipe(
    source: str, role: Literal["teacher", "student"], steps: int | None, minutes: float | None, output: Path
) -> "Recipe":
    from tmbsn.errors import TmbsnError
    from tmbsn.training import load_recipe

    if Path(source).resolve() == output.resolve():
        raise TmbsnError(f"{output} is this run's recipe, and inputs are never overwritten")
    recipe = load_recipe(source, role)
    return recipe if steps is None and minutes is None else recipe.updated(steps=steps, minutes=minutes)


@contextmanager
def _progress(output: Path) -> Iterator[Callable[["Status"], None]]:
    """A bar on a terminal, and a line now and then anywhere else."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn

    console = Console(stderr=True)
    next_line = 0.0

    def report(status: "Status") -> None:
        nonlocal next_line
        text = f"step {status.step}, loss {status.loss:.4g}, {timedelta(seconds=round(status.seconds_left))} left"
        bar.update(task, completed=status.progress, description=text)
        if not console.is_terminal and status.seconds >= next_line:
            typer.echo(text, err=True)
            next_line = status.seconds + _LINE_SECONDS

    columns = BarColumn(), TaskProgressColumn(), "{task.description}"
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("reading images", total=1)
        yield report
    typer.echo(f"Saved {output}")
