"""`tmbsn.fit`."""

import math
import shutil
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from tmbsn.errors import TmbsnError
from tmbsn.fitting.learner import Learner, kept_bundled
from tmbsn.fitting.material import Material
from tmbsn.fitting.report import write_report
from tmbsn.fitting.stages import Clock, Progress, Stages
from tmbsn.images.find import StrPath
from tmbsn.images.sampling import Sources, list_sources
from tmbsn.models import Model
from tmbsn.nn.devices import pick_device, recycled_memory, use_threads
from tmbsn.training.run import check_output, protect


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
) -> Model:
    """Learn the noise of files, folders or arrays, in `minutes` all told. The card's description says what came of it.

    With an `output`, the model is saved there with a report beside it, Ctrl-C saves the best model so far before it is
    passed on, and the same call resumes. An exception from `on_progress` stops the fit.
    """
    if not 0 < minutes < math.inf:
        raise TmbsnError(f"minutes must be above 0, not {minutes}")
    clock, sources = Clock(minutes, on_progress), list_sources(inputs)
    with ExitStack() as stack:
        target = Path(output or Path(stack.enter_context(TemporaryDirectory()), "model"))
        folder = target.with_name(f"{target.name}.fitting")
        for source in sources:
            if isinstance(source, Path):
                protect(source, target)
        check_output(target, overwrite or folder.is_dir())
        use_threads(threads)
        place = pick_device(device)

        clock.announce("measuring the noise")
        material = Material(sources, minutes, place, hold_out=not from_scratch)
        stages = Stages(material, clock, folder, "scratch" if from_scratch else "tuned")
        if material.analysis.negligible:
            model = kept_bundled("The noise in these images is negligible")
        else:
            learner = Learner(material, stages, clock, place, from_scratch)
            folder.mkdir(parents=True, exist_ok=True)
            try:
                with recycled_memory():
                    learner.learn()
            except KeyboardInterrupt:
                if output:
                    learner.best().save(target)
                raise
            model = learner.best()

        if output:
            model.save(target)
            write_report(report_path(target), target.name, model, material, stages.logs, stages.notes)
        shutil.rmtree(folder, ignore_errors=True)
    return model
