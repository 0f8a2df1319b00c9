"""PSNR and time of the bundled models, the authors' checkpoint, non-local means and BM3D.

python -m benchmarks.quality

BM3D runs only if you have installed `bm3d`, whose licence is non-commercial. It and non-local means get the strength
that scores best against the clean images, which no user could know.
"""

import time
from collections.abc import Callable
from importlib.util import find_spec
from statistics import fmean

import numpy as np

import tmbsn
from benchmarks.common import arguments, header, non_local_means, row
from tmbsn.evaluation import psnr
from tmbsn.evaluation.pairs import read_pairs

SETS = "sidd-test", "cc15", "polyu", "fmd", "kodak"
Pair = tuple[np.ndarray, np.ndarray]
# From a pair to a result. Only tuning may look at the clean half.
Method = Callable[[np.ndarray, np.ndarray], np.ndarray]


def scores(method: Method, pairs: list[Pair]) -> list[float]:
    return [psnr(method(noisy, clean), clean) for noisy, clean in pairs]


def cropped(pairs: list[Pair], count: int, side: int) -> list[Pair]:
    return [(noisy[:side, :side], clean[:side, :side]) for noisy, clean in pairs[:: len(pairs) // count][:count]]


def tuned(family: Callable[[float], Method], settings: list[float], pairs: list[Pair]) -> Method:
    return max(map(family, settings), key=lambda method: fmean(scores(method, pairs)))


def noise_of(noisy: np.ndarray, clean: np.ndarray) -> float:
    return float(np.std(noisy - clean.astype(float)))


def means_at(factor: float) -> Method:
    return lambda noisy, clean: non_local_means(noisy, factor * noise_of(noisy, clean))


def bm3d_at(factor: float) -> Method:
    import bm3d

    def run(noisy: np.ndarray, clean: np.ndarray) -> np.ndarray:
        filter = bm3d.bm3d_rgb if noisy.shape[2] == 3 else bm3d.bm3d
        return np.atleast_3d(filter(noisy.squeeze() / 255, factor * noise_of(noisy, clean) / 255)).clip(0, 1) * 255

    return run


def table(title: str, methods: dict[str, dict[str, Method]], sets: dict[str, list[Pair]]) -> dict[str, dict]:
    header(title, *(f"{name} ({len(pairs)})" for name, pairs in sets.items()), "s per MP")
    megapixels = sum(noisy[..., 0].size for pairs in sets.values() for noisy, _ in pairs) / 1e6
    results = {}
    for label, by_set in methods.items():
        started = time.perf_counter()
        results[label] = {name: np.array(scores(by_set[name], pairs)) for name, pairs in sets.items()}
        row(
            label,
            *(float(each.mean()) for each in results[label].values()),
            (time.perf_counter() - started) / megapixels,
        )
    return results


def main() -> None:
    data = arguments(__doc__).parse_args().data
    sets = {}
    for name in SETS:
        pairs = read_pairs(data / name / ("clean" if name == "kodak" else "noisy"), data / name / "clean")
        sets[name] = [(pair.noisy.read(), pair.clean.read()) for pair in pairs()]
    models = {"authors' checkpoint": data / "authors/NBSN_SIDD.pth", "`sidd`": "sidd", "`default`": "default"}
    methods: dict[str, dict[str, Method]] = {"input": dict.fromkeys(sets, lambda noisy, clean: noisy)}
    methods["non-local means"] = {
        name: tuned(means_at, [0.5, 0.7, 1, 1.4], cropped(sets[name], 6, 160)) for name in sets
    }
    for label, source in models.items():
        model = tmbsn.load_model(source)
        methods[label] = dict.fromkeys(sets, lambda noisy, clean, model=model: tmbsn.denoise(noisy, model))
    results = table("PSNR, dB (images)", methods, sets)

    ours, theirs, before = results["`default`"], results["authors' checkpoint"], results["input"]
    header("`default`", *SETS[:4])
    row("images where the authors' is ahead", *(int(np.sum(ours[name] < theirs[name])) for name in SETS[:4]))
    row("worst against the authors', dB", *(float(np.min(ours[name] - theirs[name])) for name in SETS[:4]))
    row("worst against the input, dB", *(float(np.min(ours[name] - before[name])) for name in SETS[:4]))

    if find_spec("bm3d"):
        few = {name: cropped(sets[name], 3, 160) for name in SETS[:4]}
        methods["BM3D"] = {name: tuned(bm3d_at, [1, 2, 3], pairs) for name, pairs in few.items()}
        table("160x160 crops", methods, few)


if __name__ == "__main__":
    main()
