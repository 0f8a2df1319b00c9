"""Put trained models into the package, with their scores on their cards: python recipes/bundle.py DATA WORK"""

import sys
from dataclasses import replace
from pathlib import Path

import tmbsn
from tmbsn.evaluation import evaluate

BUNDLED = Path(__file__).parents[1] / "src/tmbsn/models/bundled"
MODELS = {
    "default": ("default", ["sidd-test", "cc15", "polyu", "fmd"]),
    "sidd": ("sidd", ["sidd-test"]),
    "default-teacher": ("teacher", ["sidd-test"]),
}

data, work = map(Path, sys.argv[1:3])
for name, (stage, sets) in MODELS.items():
    model = tmbsn.load_model(work / f"{stage}.tmbsn")
    results = {each: evaluate(data / each / "noisy", data / each / "clean", model) for each in sets}
    scores = {
        each: {"psnr": round(r.psnr, 2), "ssim": round(r.ssim, 4), "count": r.count} for each, r in results.items()
    }
    replace(model, card=replace(model.card, scores=scores)).save(BUNDLED / f"{name}.tmbsn")
    print(name, scores)
