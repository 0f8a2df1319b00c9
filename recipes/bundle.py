"""Put trained models into the package, with their scores on their cards: python recipes/bundle.py DATA WORK"""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

import tmbsn
from tmbsn.evaluation import evaluate
from tmbsn.models.graph import export_graph
from tmbsn.noise.measurement import ESTIMATOR

BUNDLED = Path(__file__).parents[1] / "src/tmbsn/models/bundled"
MODELS = {
    "default": ("default-int8", ["sidd-test", "cc15", "polyu", "fmd"]),
    "raw": ("raw-2", []),
    "sidd": ("sidd-3", ["sidd-test"]),
    "default-teacher": ("teacher-2", ["sidd-test"]),
}

data, work = map(Path, sys.argv[1:3])
shutil.copy(work / "estimator.onnx", ESTIMATOR)
for name, (stage, sets) in MODELS.items():
    model = tmbsn.load_model(work / f"{stage}.tmbsn")
    if model.graph:  # each stage inherits its graph, which may be from older code
        model = replace(model, graph=export_graph(tmbsn.load_network(model), model.card.channels))
    results = {each: evaluate(data / each / "noisy", data / each / "clean", model) for each in sets}
    scores = {
        each: {"psnr": round(r.psnr, 2), "ssim": round(r.ssim, 4), "count": r.count} for each, r in results.items()
    }
    replace(model, card=replace(model.card, scores=scores)).save(BUNDLED / f"{name}.tmbsn")
    print(name, scores)
