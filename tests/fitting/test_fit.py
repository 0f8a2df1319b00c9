from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.ndimage import gaussian_filter
from torch.nn import functional as F

import tmbsn
from tmbsn.fitting import data
from tmbsn.fitting.data import FitSample
from tmbsn.fitting.selection import best_safe_mix
from tmbsn.fitting.sure import SureEstimator
from tmbsn.training import loop, runner
from tmbsn.training.predictors import INSIDE_BORDER
from tmbsn.training.recipe import NAMED_RECIPES


@pytest.fixture(scope="module")
def streaked(noisy_scene):
    """A (noisy, clean) pair with strong diagonal streaks, which no camera makes."""
    clean = noisy_scene(272, 272)[1]
    grain = np.random.default_rng(0).normal(0, 0.03, (*clean.shape[:2], 1))
    return (clean + sum(np.roll(grain, (step, step), (0, 1)) for step in range(4))).astype(np.float32), clean


@pytest.fixture
def steps_for_minutes(monkeypatch):
    """Give each stage a number of steps, so that no result depends on this machine's speed."""

    def use(teacher, student):
        def run(state, objective, recipe, report, compile):
            steps = teacher if "Teacher" in recipe.architecture else student
            loop.run_loop(state, objective, recipe.updated(steps=steps), report)

        monkeypatch.setattr(runner, "run_loop", run)

    return use


def stop_while(activity):
    def on_progress(spent, doing):
        if doing == activity:
            raise KeyboardInterrupt

    return on_progress


def blur(side):
    return lambda image: F.avg_pool2d(image, side, 1, side // 2)[None][INSIDE_BORDER]


def is_bundled(model):
    return model.checksum == tmbsn.load_model("default").checksum


def test_sure_finds_the_best_mix_without_the_clean_image(noisy_scene):
    noisy, clean = (image.astype(np.float32) for image in noisy_scene(512, 512, sigma=0.03))
    sample = FitSample(noisy, 1)
    sure = SureEstimator(sample)
    unchanged = sure.probe(lambda image: image[None][INSIDE_BORDER])
    blurred = sure.probe(blur(5))
    assert [*unchanged.noise_leakage, *blurred.noise_leakage] == pytest.approx([1, 1, 1 / 25, 1 / 25], abs=0.01)
    assert 0.8 < sure.weights(unchanged, [blurred])[0] <= 1
    assert sure.weights(blurred, [unchanged])[0] < 0.2
    assert sure.gain(unchanged, blurred) == pytest.approx(1 - 1 / 25, abs=0.15)
    assert np.std(noisy - clean) == pytest.approx(sample.analysis.deviation["red"], rel=0.1)


def test_sure_sees_through_a_model_that_leaves_the_coarser_noise_of_a_few_images(noisy_scene):
    clean, rng = noisy_scene(272, 272)[1][..., 0], np.random.default_rng(0)
    noises = [rng.normal(0, 0.05, clean.shape) for _ in range(6)]
    noises += [3 * gaussian_filter(rng.normal(0, 0.05, clean.shape), 1) for _ in range(3)]
    sure = SureEstimator(FitSample([clean + noise for noise in noises], 1))

    def blur_only_fine_noise(image):
        is_fine = image.diff().std((1, 2, 3), keepdim=True) > 0.05
        return torch.where(is_fine, blur(7)(image), blur(3)(image))

    good, poor = sure.probe(blur(7)), sure.probe(blur_only_fine_noise)
    assert sure.gain(good, poor, worst_case=True) < 0


@pytest.mark.parametrize(("sigma", "is_trusted"), [(2.5, False), (20, True)])
def test_smoothing_more_is_trusted_on_heavy_correlated_noise_but_not_on_faint(sigma, is_trusted):
    grain = gaussian_filter(np.random.default_rng(0).normal(size=(512, 512)), 1)
    noisy = np.rint(128 + sigma * grain / grain.std()).astype(np.uint8)
    sure = SureEstimator(FitSample(noisy, 1))
    base, smoother = (sure.probe(blur(side)) for side in (5, 9))
    assert sure.gain(base, smoother) > 0
    assert (sure.gain(base, smoother, worst_case=True) > 0) == is_trusted


@pytest.mark.parametrize(("sides", "chosen"), [((1, 3), {1}), ((3, 1), {None}), ((3, 9), {0.6, 0.8})])
def test_the_best_mix_that_gains_is_selected_or_none(noisy_scene, sides, chosen):
    sure = SureEstimator(FitSample(noisy_scene(512, 512)[0], 1))
    bundled, fitted = (replace(tmbsn.load_model(), weights={"share": np.array(share)}) for share in (0.0, 1.0))

    def run(model):
        share = float(model.weights["share"])
        return lambda image: (1 - share) * blur(sides[0])(image) + share * blur(sides[1])(image)

    mix = best_safe_mix(sure, bundled, fitted, run)
    assert (mix and mix.fitted_share) in chosen


def test_one_image_is_enough_to_beat_the_bundled_model_on_its_noise(streaked, steps_for_minutes, tmp_path):
    steps_for_minutes(4, 30)
    noisy, clean = streaked
    output = tmp_path / "<b>mine & co.tmbsn"
    model = tmbsn.fit(noisy, 60, output=output)
    bundled, fitted = (np.mean((tmbsn.denoise(noisy, each) - clean) ** 2) for each in ("default", output))
    assert 10 * np.log10(bundled / fitted) > 2
    assert [stage["role"] for stage in model.card.training][-2:] == ["student", "student"]
    parents = {parent["checksum"] for parent in tmbsn.load_model(output).card.parents}
    assert {tmbsn.load_model(name).checksum for name in ("default", "default-teacher")} <= parents
    report = (tmp_path / "<b>mine & co.report.html").read_text()
    assert "&lt;b&gt;mine &amp; co" in report and "<b>" not in report
    assert report.count("<img") == report.count('src="data:image/png') >= 6
    assert len(list(tmp_path.iterdir())) == 2


def test_ctrl_c_saves_a_model_and_the_same_call_resumes(streaked, steps_for_minutes, tmp_path):
    steps_for_minutes(2, 2)
    grey, output, activities = streaked[0][..., 0], tmp_path / "m.tmbsn", set()
    with pytest.raises(KeyboardInterrupt):
        tmbsn.fit(grey, 60, output=output, on_progress=stop_while("making targets"))
    assert is_bundled(tmbsn.load_model(output))
    tmbsn.fit(grey, 60, output=output, on_progress=lambda spent, doing: activities.add(doing))
    assert "training the student" in activities and "training the teacher" not in activities
    with pytest.raises(tmbsn.TmbsnError, match="exists"):
        tmbsn.fit(grey, 60, output=output)


def test_a_teacher_that_copies_noise_is_replaced_by_one_with_a_wider_blind_spot(
    streaked, steps_for_minutes, monkeypatch, tmp_path
):
    steps_for_minutes(80, 1)
    small = NAMED_RECIPES["cpu"]["teacher"].updated(
        options={"widths": [8], "head": [32]}, crop=24, rate=0.02, warmup_steps=0
    )
    monkeypatch.setitem(NAMED_RECIPES["cpu"], "teacher", small)
    monkeypatch.setattr("tmbsn.noise.analysis.training_shift", lambda correlation: 1)
    with pytest.raises(KeyboardInterrupt):
        stop = stop_while("training the second teacher")
        tmbsn.fit(streaked[0], 60, output=tmp_path / "m", from_scratch=True, on_progress=stop)
    assert [stage["recipe"]["shift"] for stage in tmbsn.load_model(tmp_path / "m").card.training] == [1, 4]


def test_the_command_keeps_the_bundled_model_for_clean_images_and_says_so(run_cli, noisy_scene, tmp_path):
    Image.fromarray((noisy_scene(300, 300, 0.003)[0] * 255).astype(np.uint8)).save(tmp_path / "clean.png")
    result = run_cli("fit", tmp_path, "-o", tmp_path / "m.tmbsn")
    assert "negligible" in result.stdout and (tmp_path / "m.report.html").exists()
    assert is_bundled(tmbsn.load_model(tmp_path / "m.tmbsn"))


def test_too_little_to_fit_on_is_refused_before_anything_is_written(noisy_scene, tmp_path):
    with pytest.raises(tmbsn.TmbsnError, match="too small to fit on"):
        tmbsn.fit(noisy_scene(200, 200)[0], output=tmp_path / "m")
    assert not list(tmp_path.iterdir())


def test_a_fit_from_scratch_has_no_parents_and_probes_only_its_teacher(streaked, steps_for_minutes, monkeypatch):
    steps_for_minutes(1, 1)
    monkeypatch.setattr("tmbsn.models.networks.export_graph", lambda *arguments: b"")
    probed, probe = [], SureEstimator.probe
    monkeypatch.setattr(SureEstimator, "probe", lambda sure, predict: probed.append(predict) or probe(sure, predict))
    card = tmbsn.fit(streaked[0], 60, from_scratch=True).card
    assert [stage["role"] for stage in card.training] == ["teacher", "student", "student"]
    assert not card.parents and len(probed) == 1


def test_negligible_noise_is_not_modelled(noisy_scene, monkeypatch):
    monkeypatch.setattr(data, "MeasuredNoise", None)
    assert is_bundled(tmbsn.fit(noisy_scene(300, 300, 0.003)[0]))
