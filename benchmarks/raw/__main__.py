"""Measure camera raws, from file to file.

python -m benchmarks.raw quality        simulated sensors, against developing first
python -m benchmarks.raw editors RAW... how far other programs show a result from its original
python -m benchmarks.raw speed RAW...   CPU time and memory, on Linux or macOS
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import arguments
from benchmarks.raw import reports

parser = arguments(__doc__)
parser.add_argument("part", choices=["quality", "editors", "speed"])
parser.add_argument("raws", nargs="*", type=Path)
options = parser.parse_args()
if options.part != "quality" and not options.raws:
    parser.error(f"{options.part} needs raw files")

with TemporaryDirectory() as folder:
    if options.part == "quality":
        reports.quality(options.data, Path(folder))
    elif options.part == "editors":
        reports.editors(options.raws, Path(folder))
    else:
        reports.speed(options.raws, options.data, Path(folder))
