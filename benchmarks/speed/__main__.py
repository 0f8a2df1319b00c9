"""Time every interface against baselines from the same run. Use an idle Linux or macOS machine.

python -m benchmarks.speed [networks] [interfaces] [training] [--device cuda]
"""

from benchmarks.common import arguments
from benchmarks.speed import interfaces, networks, training

parser = arguments(__doc__)
parser.add_argument("parts", nargs="*", default=["networks", "interfaces", "training"])
parser.add_argument("--device", default="cpu")
options = parser.parse_args()
authors = options.data / "authors/NBSN_SIDD.pth"

if {"networks", "interfaces"} & set(options.parts):
    baselines = networks.report(authors, options.device)
if "interfaces" in options.parts:
    interfaces.report(options.data, options.device, baselines)
if "training" in options.parts:
    training.report(options.device)
