import numpy as np
import pytest
from PIL import Image

import tmbsn
from benchmarks.raw.simulated import linear, noisy, sensed, stored, write_dng
from tmbsn.fitting.mosaics import MosaicSample, SensorCamera
from tmbsn.images.anscombe import DEVIATION
from tmbsn.images.colour_filters import MONOCHROME, RGGB, X_TRANS
from tmbsn.images.sampling import read_mosaic
from tmbsn.training.views import to_tensor


@pytest.fixture(scope="module")
def scene(noisy_scene):
    return linear(noisy_scene(528, 528)[1]) / 2


def test_a_fit_on_raws_gives_a_model_of_mosaics(scene, streaks, steps_for_minutes, monkeypatch, photo, tmp_path):
    steps_for_minutes(0, 25)
    monkeypatch.setattr("tmbsn.fitting.tuning._ROUND_TIMES", (1,))
    light = sensed(scene)
    for seed, folder in enumerate(["shots", "again"]):
        (tmp_path / folder).mkdir()
        write_dng(tmp_path / folder / "a.dng", stored(noisy(light, 400, seed) + streaks(light.shape, seed) / 6))
    Image.fromarray(photo).save(tmp_path / "shots/a.jpg")

    card = tmbsn.fit(tmp_path / "shots", 60, reference=tmp_path / "again", output=tmp_path / "m").card
    assert card.mosaic and card.outcome["is_measured"]
    assert "1 image(s) were left out" in (tmp_path / "m.report.html").read_text()

    def error(model):
        [result] = tmbsn.denoise_files(tmp_path / "shots/a.dng", tmp_path / "a.dng", model=model, overwrite=True)
        sensor = read_mosaic(result.target)
        return np.mean((sensor.light(sensor.rows, sensor.columns)[..., 0] - light) ** 2)

    assert 10 * np.log10(error("default") / error(tmp_path / "m")) > 0.5


@pytest.mark.parametrize("colour_filter", [RGGB.starting_at(0, 1), X_TRANS, MONOCHROME])
def test_synthetic_mosaics_have_the_pattern_brightness_and_noise_of_the_real_ones(scene, colour_filter, tmp_path):
    raw = write_dng(tmp_path / "a.dng", stored(noisy(sensed(scene, colour_filter), 400)), colour_filter)
    (damaged := tmp_path / "b.nef").write_text("not a raw")
    sample = MosaicSample.of([raw, damaged], None, lambda name: None)
    assert sample.images_read == 1 and "b.nef" in sample.notes[0]
    example = sample.examples[0]
    real = to_tensor(example.block.pixels)
    crop = SensorCamera(sample).synthetic_crop(example, real, 112, np.random.default_rng(0))
    is_measured = real[:, :112, :112] != 0
    assert ((crop.noisy != 0) == is_measured).all()
    assert float(crop.targets.mean()) == pytest.approx(float(real.mean()), rel=0.1)
    assert float((crop.noisy - crop.targets[0])[is_measured].std()) == pytest.approx(DEVIATION, rel=0.05)
