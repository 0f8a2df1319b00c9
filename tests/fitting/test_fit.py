from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import tmbsn
from tmbsn.fitting import data, tuning
from tmbsn.fitting.data import FitSample
from tmbsn.noise.bands import SHAPE
from tmbsn.training.recipe import NAMED_RECIPES

LEARNING = "learning from your images"


@pytest.fixture(scope="module")
def streaked(noisy_scene, streaks):
    """A (noisy, clean) pair with streaks in brightness."""
    clean = noisy_scene(272, 272)[1]
    return (clean + streaks((272, 272, 1))).astype(np.float32), clean


@pytest.fixture
def one_round(monkeypatch):
    monkeypatch.setattr(tuning, "_ROUND_TIMES", (1,))


def stop_while(activity, times=1):
    seen = []

    def on_progress(spent, doing):
        seen.append(doing)
        if seen.count(activity) == times:
            raise KeyboardInterrupt

    return on_progress


def is_bundled(model):
    return model.checksum == tmbsn.load_model("default").checksum


def true_gain(noisy, clean, model):
    bundled, fitted = (np.mean((tmbsn.denoise(noisy, each) - clean) ** 2) for each in ("default", model))
    return 10 * np.log10(bundled / fitted)


def test_one_image_is_enough_to_beat_the_bundled_model_on_its_noise(streaked, steps_for_minutes, one_round, tmp_path):
    steps_for_minutes(2, 30)
    output = tmp_path / "<b>mine & co.tmbsn"
    card = tmbsn.fit(streaked[0], 60, output=output).card
    assert true_gain(*streaked, output) > 2
    assert card.outcome["verdict"] == "gain" and not card.outcome["is_measured"]
    assert f"about {card.outcome['decibels']:+.1f} dB" in card.description and "estimated" in card.description
    saved = tmbsn.load_model(output)
    assert tmbsn.load_model().checksum in {parent["checksum"] for parent in saved.card.parents}
    assert saved.int8_graph is None and "int8" not in saved.card.precisions
    report = (tmp_path / "<b>mine & co.report.html").read_text()
    assert "&lt;b&gt;mine &amp; co" in report and "<b>" not in report and card.outcome["advice"] in report
    assert report.count("<img") == report.count('src="data:image/png') == 13
    assert len(list(tmp_path.iterdir())) == 2


def test_a_second_shot_gives_a_measured_gain(streaked, streaks, steps_for_minutes, one_round):
    steps_for_minutes(0, 30)
    noisy, clean = streaked
    model = tmbsn.fit(noisy, 60, reference=(clean + streaks((272, 272, 1), seed=1)).astype(np.float32))
    assert "measured" in model.card.description
    assert true_gain(noisy, clean, model) > 1


def test_a_fit_that_does_not_gain_ends_early_with_the_bundled_model(noisy_scene, steps_for_minutes, monkeypatch):
    steps_for_minutes(1, 2)
    monkeypatch.setitem(tuning._STUDENT_SETTINGS, "rate", 0.1)  # which ruins the network
    activities = []
    model = tmbsn.fit(noisy_scene(272, 272)[0], 60, on_progress=lambda spent, doing: activities.append(doing))
    assert activities.count(LEARNING) == 2 and is_bundled(model)
    assert "longer fit" not in model.card.outcome["advice"]


def test_ctrl_c_saves_a_model_and_the_same_call_resumes(streaked, steps_for_minutes, one_round, monkeypatch, tmp_path):
    steps_for_minutes(1, 4)
    monkeypatch.setattr("tmbsn.training.loop.CHECKPOINT_SECONDS", 0)
    grey, output, activities = streaked[0][..., 0], tmp_path / "m.tmbsn", []
    with pytest.raises(KeyboardInterrupt):
        tmbsn.fit(grey, 60, output=output, on_progress=stop_while(LEARNING, 3))
    assert "A longer fit" in tmbsn.load_model(output).card.outcome["advice"]
    tmbsn.fit(grey, 60, output=output, on_progress=lambda spent, doing: activities.append(doing))
    assert activities.count(LEARNING) == 2
    with pytest.raises(tmbsn.TmbsnError, match="exists"):
        tmbsn.fit(grey, 60, output=output)


def test_a_fitted_model_is_told_no_less_noise_than_its_floor(noisy_scene, tmp_path):
    bundled = tmbsn.load_model()
    noisy = noisy_scene(96, 96, 0.01)[0].astype(np.float32)

    def with_floor(level):
        return replace(bundled, card=replace(bundled.card, noise_floor=np.full(SHAPE, level).tolist()))

    with_floor(0.05).save(tmp_path / "m")
    np.testing.assert_allclose(tmbsn.denoise(noisy, with_floor(1e-9)), tmbsn.denoise(noisy), atol=1e-3)
    removed, usual = (np.std(tmbsn.denoise(noisy, model) - noisy) for model in (tmp_path / "m", bundled))
    assert removed > 1.02 * usual
    with pytest.raises(ValueError, match="noise_floor"):
        with_floor(np.nan)


def test_stains_in_an_rgb_image_are_learned_apart_as_they_are_denoised(monkeypatch, noisy_scene):
    monkeypatch.setattr(data, "apart_if_stains", lambda series: series.with_rgb(False))
    sample = FitSample([noisy_scene(272, 272)[0]], 1)
    assert [example.block.pixels.shape[2] for example in sample.examples] == [1] * 12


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
        stop = stop_while("studying the noise again, since it is coarser")
        tmbsn.fit(streaked[0], 60, output=tmp_path / "m", from_scratch=True, on_progress=stop)
    assert [stage["recipe"]["shift"] for stage in tmbsn.load_model(tmp_path / "m").card.training] == [1, 4]


def test_a_short_fit_from_scratch_runs_to_its_end(streaked, monkeypatch):
    monkeypatch.setattr("tmbsn.models.networks.export_graph", lambda *arguments: b"")  # the released fit exports one
    card = tmbsn.fit(streaked[0], 0.02, from_scratch=True).card
    assert [stage["role"] for stage in card.training][-3:] == ["teacher", "student", "student"]
    assert not card.parents and card.outcome["verdict"] == "untested"


def test_the_command_keeps_the_bundled_model_for_clean_images_and_says_so(run_cli, noisy_scene, tmp_path):
    Image.fromarray((noisy_scene(300, 300, 0.003)[0] * 255).astype(np.uint8)).save(tmp_path / "clean.png")
    result = run_cli("fit", tmp_path, "-o", tmp_path / "m.tmbsn")
    assert "Negligible noise" in result.stdout and "reading clean.png" in result.stderr
    assert "clean.png" in (tmp_path / "m.report.html").read_text()
    assert is_bundled(tmbsn.load_model(tmp_path / "m.tmbsn"))


def test_faint_noise_is_not_negligible_in_a_night_shot(noisy_scene):
    noisy, clean = noisy_scene(300, 300, 1.2 / 255)
    by_day, by_night = (np.rint(255 * each).astype(np.uint8) for each in (noisy, noisy - 0.9 * clean))
    assert FitSample([by_day], 1).analysis.negligible
    assert not FitSample([by_night], 1).analysis.negligible


def test_too_little_to_fit_on_is_refused_before_anything_is_written(noisy_scene, tmp_path):
    with pytest.raises(tmbsn.TmbsnError, match="too small to fit on"):
        tmbsn.fit(noisy_scene(200, 200)[0], output=tmp_path / "m")
    assert not list(tmp_path.iterdir())
