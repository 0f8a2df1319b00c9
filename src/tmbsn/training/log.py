"""A run's record: a CSV file, and TensorBoard's if asked."""

from collections.abc import Callable
from pathlib import Path
from statistics import fmean

from tmbsn.errors import needs_extra
from tmbsn.training.loop import Status

LOG_STEPS = 20
_HEADER = "step,seconds,rate,loss,validation_psnr\n"


class TrainingLog:
    """Writes the mean loss of every few steps. `validate` gives a PSNR, every `validate_steps` and at the end."""

    def __init__(
        self,
        path: Path,
        resumed_at: int,
        tensorboard: Path | None = None,
        validate: Callable[[], float] | None = None,
        validate_steps: int = 1000,
    ) -> None:
        self._path = path
        self._validate = validate
        self._validate_steps = validate_steps
        self._losses: list[float] = []
        self._board = None
        if tensorboard:
            with needs_extra("tensorboard", "Logging to TensorBoard"):
                import tensorboard as _  # noqa: F401  (PyTorch hides which module is missing)
                from torch.utils.tensorboard import SummaryWriter
            self._board = SummaryWriter(tensorboard, purge_step=resumed_at + 1)
        # Rows after the last checkpoint will be trained again.
        rows = path.read_text().splitlines(keepends=True)[1:] if resumed_at and path.exists() else []
        kept = [row for row in rows if row.endswith("\n") and int(row.partition(",")[0]) <= resumed_at]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join([_HEADER, *kept]))

    def record(self, status: Status) -> None:
        self._losses.append(status.loss)
        is_last = status.progress == 1
        is_due = is_last or status.step % self._validate_steps == 0
        psnr = self._validate() if self._validate and is_due else None
        if psnr is None and status.step % LOG_STEPS and not is_last:
            return
        loss = fmean(self._losses)
        self._losses.clear()
        with self._path.open("a") as file:
            score = "" if psnr is None else f"{psnr:.3f}"
            print(f"{status.step},{status.seconds:.1f},{status.rate:.3g},{loss:.6g},{score}", file=file)
        if self._board:
            for name, value in {"loss": loss, "rate": status.rate, "validation_psnr": psnr}.items():
                if value is not None:
                    self._board.add_scalar(name, value, status.step)

    def close(self) -> None:
        if self._board:
            self._board.close()
