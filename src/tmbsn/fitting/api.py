"""`tmbsn.fit`."""

import math
import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from tmbsn.errors import TmbsnError
from tmbsn.fitting.clock import Clock, Progress, Stopped
from tmbsn.fitting.data import FitSample
from tmbsn.fitting.fitter import Fitter, unchanged_default
from tmbsn.fitting.plans import SCRATCH, TUNING
from tmbsn.fitting.report import write_report
from tmbsn.images.find import StrPath
from tmbsn.images.sampling import Sources, list_sources
from tmbsn.models import Model
from tmbsn.nn.devices import recycled_memory
from tmbsn.training import RunOptions
from tmbsn.training.files import beside, check_output
from tmbsn.training.runner import StageRunner


def report_path(output: Path) -> Path:
    """Where the report of a fit into `output` goes."""
    return output.with_name(f"{output.name.removesuffix('.tmbsn')}.report.html")


def fit(
    inputs: Sources,
    minutes: float = 5,
    *,
    output: StrPath | None = None,
    from_scratch: bool = False,
    device: str = "auto",
    threads: int | None = None,
    overwrite: bool = False,
    on_progress: Progress = lambda spent, activity: None,
    should_stop: Callable[[], bool] = lambda: False,
) -> Model:
    """Learn the noise of files, folders or arrays, in `minutes` all told. The card's description says what came of it.

    With an `output`, the model is saved there with a report beside it, Ctrl-C saves the best model so far before it is
    passed on, and the same call resumes. An exception from `on_progress` abandons the fit. Once `should_stop` gives
    True, the fit ends with the best model so far.
    """
    if not 0 < minutes < math.inf:
        raise TmbsnError(f"minutes must be above 0, not {minutes}")
    clock = Clock(minutes, on_progress, should_stop)
    sources = list_sources(inputs)
    with ExitStack() as stack:
        target = Path(output or Path(stack.enter_context(TemporaryDirectory()), "model"))
        folder = beside(target, "fitting")
        check_output(target, sources, may_replace=overwrite or folder.is_dir())
        runner = StageRunner(RunOptions(device=device, threads=threads))

        on_progress(0, "measuring the noise")
        sample = FitSample(sources, minutes)
        logs: dict[str, Path] = {}
        notes: list[str] = []
        if sample.analysis.negligible:
            model = unchanged_default("The noise in these images is negligible")
        else:
            fitter = Fitter(sample, SCRATCH if from_scratch else TUNING, runner, clock, folder)
            folder.mkdir(parents=True, exist_ok=True)
            try:
                with recycled_memory(), suppress(Stopped):
                    fitter.train()
            except KeyboardInterrupt:
                if output:
                    fitter.best_model().save(target)
                raise
            model = fitter.best_model()
            logs = fitter.logs
            notes = fitter.notes

        if output:
            model.save(target)
            write_report(report_path(target), target.name, model, sample, logs, notes)
        shutil.rmtree(folder, ignore_errors=True)
    return model
