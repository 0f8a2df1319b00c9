"""`tmbsn train teacher` and `tmbsn train student`."""

from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tmbsn.cli.options import Device, ModelOutput, Overwrite, Threads
from tmbsn.cli.terminal import printable, progress_bar
from tmbsn.errors import TmbsnError
from tmbsn.outputs import refuse_inputs


class Role(StrEnum):
    teacher = "teacher"
    student = "student"


def train(
    role: Annotated[Role, typer.Argument(metavar="teacher|student", help="Which network to train.")],
    output: ModelOutput,
    noisy: Annotated[list[Path] | None, typer.Argument(metavar="NOISY...", help="Noisy images or folders.")] = None,
    teacher: Annotated[
        list[str] | None, typer.Option(metavar="NAME|FILE", help="A student's teacher. Several are averaged.")
    ] = None,
    clean: Annotated[
        list[Path] | None, typer.Option(help="A student also learns from simulated noise over these photos.")
    ] = None,
    recipe: Annotated[str, typer.Option(metavar="NAME|FILE", help="cpu, paper or a TOML file.")] = "cpu",
    steps: Annotated[int | None, typer.Option(min=1, help="Stop after this many, not at the recipe's budget.")] = None,
    minutes: Annotated[float | None, typer.Option(min=0, help="Stop after this long.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="Decides the first weights and every batch.")] = 0,
    start_from: Annotated[str | None, typer.Option(metavar="NAME|FILE", help="Begin with this model.")] = None,
    description: Annotated[str, typer.Option(help="A line for the model's card.")] = "",
    cache: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep decoded images and targets here.")] = None,
    validate: Annotated[
        tuple[Path, Path] | None, typer.Option(metavar="NOISY CLEAN", help="Log the PSNR on these pairs.")
    ] = None,
    validate_steps: Annotated[int, typer.Option(min=1, help="Steps between validations.")] = 1000,
    tensorboard: Annotated[Path | None, typer.Option(metavar="DIR", help="Also log to TensorBoard.")] = None,
    device: Device = "auto",
    threads: Threads = None,
    compile: Annotated[bool, typer.Option("--compile", help="Run steps through torch.compile.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Train a blind-spot teacher on noisy images, or distil one into a student. The same command resumes a run."""
    from tmbsn.training import RunOptions, Status, load_recipe, train_student, train_teacher

    if role is Role.teacher and (teacher or clean):
        raise TmbsnError("--teacher and --clean are for a student: a teacher learns from noisy images alone")
    refuse_inputs([output], [Path(recipe)])
    settings = load_recipe(recipe, role.value)
    if steps is not None or minutes is not None:
        settings = settings.updated(steps=steps, minutes=minutes)

    def report(status: Status) -> None:
        left = timedelta(seconds=round(status.seconds_left))
        show(status.progress, text=f"step {status.step}, loss {status.loss:.4g}, {left} left")

    options = RunOptions(
        seed=seed,
        device=device,
        threads=threads,
        compile=compile,
        start_from=start_from,
        description=description,
        overwrite=overwrite,
        cache=cache,
        validation=validate,
        validate_steps=validate_steps,
        tensorboard=tensorboard,
        report=report,
    )
    with progress_bar("Reading images", lines=True) as show:
        if role is Role.teacher:
            train_teacher(noisy or (), output, settings, options)
        else:
            train_student(noisy or (), teacher or (), output, settings, options, clean or ())
    typer.echo(printable(f"Saved {output}"))
