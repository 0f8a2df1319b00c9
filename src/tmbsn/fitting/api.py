"""`tmbsn.fit`."""

import math
import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from tmbsn.errors import TmbsnError
from tmbsn.fitting.camera import CameraNoise
from tmbsn.fitting.clock import Clock, Progress, Stopped
from tmbsn.fitting.data import FitSample
from tmbsn.fitting.mosaics import MosaicSample, SensorCamera
from tmbsn.fitting.outcome import Outcome
from tmbsn.fitting.repeats import reference_files, without_references
from tmbsn.fitting.report import write_report
from tmbsn.fitting.scratch import ScratchFit
from tmbsn.fitting.tuning import Tuning
from tmbsn.images.find import StrPath
from tmbsn.images.sampling import Sources, list_sources
from tmbsn.models import Model, load_model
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
    reference: Sources | None = None,
    from_scratch: bool = False,
    device: str = "auto",
    threads: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    on_progress: Progress = lambda spent, activity: None,
    should_stop: Callable[[], bool] = lambda: False,
) -> Model:
    """Learn the noise of files, folders or arrays, in `minutes` all told. The card's description says what came of it.

    A `reference` is a second shot or a clean image for each input: a folder with the same names, or a list in order.

    With an `output`, the model is saved there with a report beside it, Ctrl-C saves the best model so far before it is
    passed on, and the same call resumes. An exception from `on_progress` abandons the fit. Once `should_stop` gives
    True, the fit ends with the best model so far.
    """
    if not 0 < minutes < math.inf:
        raise TmbsnError(f"minutes must be above 0, not {minutes}")
    clock = Clock(minutes, on_progress, should_stop)
    if from_scratch and reference is not None:
        raise TmbsnError("a fit from scratch takes no reference: leave out one of the two")
    references = reference_files(reference)
    sources = without_references(list_sources(inputs), references)
    with ExitStack() as stack:
        target = Path(output or Path(stack.enter_context(TemporaryDirectory()), "model"))
        folder = beside(target, "fitting")
        check_output(target, [*sources, *references], may_replace=overwrite or folder.is_dir())
        runner = StageRunner(RunOptions(seed=seed, device=device, threads=threads))

        def on_image(name: str) -> None:
            on_progress(clock.spent, f"reading {name}")

        mosaics = None if from_scratch else MosaicSample.of(sources, reference, on_image)
        sample = mosaics or FitSample(sources, minutes, reference, on_image)
        if sample.analysis and sample.analysis.negligible:
            model = Outcome("negligible noise", sample.images_read).recorded_in(load_model(sample.bundled))
        else:
            fitter = _fitter(sample, from_scratch, runner, clock, folder)
            folder.mkdir(parents=True, exist_ok=True)
            try:
                with recycled_memory(), suppress(Stopped):
                    fitter.train()
            except KeyboardInterrupt:
                if output:
                    fitter.best_model().save(target)
                raise
            model = fitter.best_model()

        if output:
            model.save(target)
            write_report(report_path(target), target.name, model, sample, runner.device)
        shutil.rmtree(folder, ignore_errors=True)
    return model


def _fitter(
    sample: FitSample | MosaicSample, from_scratch: bool, runner: StageRunner, clock: Clock, folder: Path
) -> Tuning | ScratchFit:
    if isinstance(sample, MosaicSample):
        return Tuning(sample, SensorCamera(sample), runner, clock, folder)
    if from_scratch:
        return ScratchFit(sample, runner, clock, folder)
    return Tuning(sample, CameraNoise(sample), runner, clock, folder)
