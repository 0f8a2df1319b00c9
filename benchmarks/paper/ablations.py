"""The paper's ablations, and ours of where we depart from it, on `sidd-train` and `sidd-test`.

python -m benchmarks.paper.ablations [figure7] [table3] [teachers] [--minutes N] [--every N]

Each run gets `--minutes`. So that short runs say something, `figure7` tunes the bundled teacher and `table3` tunes the
`sidd` student; `--from-scratch` starts them at random. `teachers` always starts at random.
"""

from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks.common import arguments, header, row
from tmbsn import Model
from tmbsn.evaluation.pairs import read_pairs, score
from tmbsn.evaluation.shifts import shift_engines
from tmbsn.images import find_images
from tmbsn.inference.engine import Engine, open_engine
from tmbsn.models.networks import ARCHITECTURES
from tmbsn.nn import CompactTeacher, TriangularConv2d
from tmbsn.training import RunOptions, load_recipe, train_student, train_teacher

SMALL = {"widths": [16, 32, 48, 48], "head": [128, 64]}


class SquareTeacher(CompactTeacher):
    """As many taps, but all in the upper rows, and features shifted only upward: a square of side `2s - 1` is blind."""

    directions = tuple((up, up) for up, _ in CompactTeacher.directions)

    def __init__(self, **options) -> None:
        super().__init__(**options)
        for layer in self.modules():
            if isinstance(layer, TriangularConv2d):
                layer.mask = torch.tensor([[1.0] * 3, [1.0] * 3, [0.0] * 3])


def scores(engines: list[Engine]) -> list:
    return score(lambda: islice(pairs(), 0, None, options.every), engines)


def run_options(start: str | None) -> RunOptions:
    return RunOptions(start_from=None if options.from_scratch else start, threads=options.threads, overwrite=True)


def teacher(start: str | None = None, **settings) -> Model:
    recipe = load_recipe("cpu", "teacher").updated(minutes=options.minutes, batch=4, warmup_steps=10, **settings)
    return train_teacher(noisy, output, recipe, run_options(start))


def figure7() -> None:
    shifts = list(range(1, 8))
    header("trained at", *(f"run at {shift}" for shift in shifts))
    for shift in range(2, 8):
        engines = shift_engines(teacher("default-teacher", shift=shift, rate=1e-3), shifts, "auto", options.threads)
        row(shift, *(each.psnr for each in scores(engines)))


def table3() -> None:
    header("shift set", "PSNR", "SSIM")
    blocks = find_images(noisy)[:: 1 if options.from_scratch else 40]  # more would spend a short run on targets
    for first, last in [(0, 6), (0, 7), (1, 6), (1, 7), (2, 6), (2, 7)]:
        settings = {
            "loss": "recharged",
            "target_shifts": list(range(first, last + 1)),
            "rate": 5e-4,
            "warmup_steps": 10,
        }
        recipe = load_recipe("cpu", "student").updated(steps=round(200 * options.minutes), **settings)
        student = train_student(blocks, "default-teacher", output, recipe, run_options("sidd"))
        (result,) = scores([open_engine(student, "auto", options.threads)])
        row(f"{first} to {last}", result.psnr, f"{result.ssim:.3f}")


def teachers() -> None:
    header("teacher", "steps", "PSNR", "brightness error")
    variants = {
        "compact, diamond of 41 pixels, linear-light loss, SOAP": {},
        "with a square of 49 pixels": {"architecture": "SquareTeacher", "shift": 4},
        "with a square of 81 pixels": {"architecture": "SquareTeacher", "shift": 5},
        "with the paper's L1 loss": {"loss": "l1"},
        "with Adam": {"optimiser": "adam"},
        "with the paper's backbone, one group of its five": {"architecture": "PaperTeacher", "options": {"groups": 1}},
    }
    for label, settings in variants.items():
        model = teacher(**{"options": SMALL, "rate": 3e-3} | settings)
        (result,) = scores(shift_engines(model, [3], "auto", options.threads))
        row(label, model.card.training[-1]["compute"]["steps"], result.psnr, result.brightness_error)


parser = arguments(__doc__)
parser.add_argument("parts", nargs="*", default=["figure7", "table3", "teachers"])
parser.add_argument("--minutes", type=float, default=1)
parser.add_argument("--every", type=int, default=1, help="score only every Nth test block")
parser.add_argument("--threads", type=int)
parser.add_argument("--from-scratch", action="store_true")
options = parser.parse_args()
noisy, pairs = (
    options.data / "sidd-train/noisy",
    read_pairs(options.data / "sidd-test/noisy", options.data / "sidd-test/clean"),
)
ARCHITECTURES["SquareTeacher"] = SquareTeacher
with TemporaryDirectory() as folder:
    output = Path(folder, "model.tmbsn")
    for part in options.parts:
        {"figure7": figure7, "table3": table3, "teachers": teachers}[part]()
