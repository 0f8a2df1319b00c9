import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

import tmbsn
from tmbsn.fitting.camera import CameraNoise
from tmbsn.fitting.data import FitSample

SCENE = 0.5 + gaussian_filter(np.random.default_rng(0).normal(0, 1, (272, 272)), 3)


def shot(scene, seed):
    return (scene + np.random.default_rng(seed).normal(0, 0.05, scene.shape)).astype(np.float32)


def still_share(source, reference=None):
    sample = FitSample([source], 1, reference)
    camera = CameraNoise(sample)
    return np.mean([camera.still(example).mean() for example in sample.examples])


def test_only_a_reference_of_the_same_scene_with_other_noise_is_used():
    noisy = shot(SCENE, 1)
    assert still_share(noisy, shot(SCENE, 2)) > 0.95
    assert still_share(noisy, SCENE.astype(np.float32)) > 0.95
    assert still_share(noisy, np.rint(SCENE * 65535).astype(np.uint16)) > 0.95
    assert still_share(noisy, noisy.copy()) == 0
    assert still_share(noisy, shot(np.roll(SCENE, 1, 0), 2)) == 0
    assert still_share(noisy, shot(SCENE[::-1, ::-1], 2)) < 0.1


def test_the_still_parts_of_a_stack_serve_without_being_asked():
    scene = SCENE[:128, :128]
    frames = [np.hstack([scene, np.roll(scene, 31 * index, 0)]) for index in range(4)]
    assert 0.35 < still_share(shot(np.stack(frames)[..., None], 1)) < 0.55


def test_references_are_matched_by_name_and_faults_are_named(tmp_path):
    def save(name, scene):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(np.rint(shot(scene, len(name)).clip(0, 1) * 255).astype(np.uint8)).save(tmp_path / name)
        return tmp_path / name

    inputs = [save("in/a.png", SCENE), save("in/b.png", SCENE)]
    save("second/a.tif", SCENE)
    sample = FitSample(inputs, 1, tmp_path / "second")
    assert {example.name for example in sample.examples if example.repeat} == {"a.png"}
    assert "1 image(s) have no reference of the same name" in sample.notes

    faults = {
        "no image there has the name": save("other/c.png", SCENE).parent,
        r"is 272x100 .*but its noisy image is 272x272": save("small/a.png", SCENE[:100]).parent,
        "the inputs themselves": tmp_path / "in",
        r"1 reference\(s\) for 2": [SCENE],
    }
    for message, reference in faults.items():
        with pytest.raises(tmbsn.TmbsnError, match=message):
            tmbsn.fit(inputs, reference=reference, output=tmp_path / "m")
    with pytest.raises(tmbsn.TmbsnError, match="never overwritten"):
        tmbsn.fit(inputs, reference=tmp_path / "second", output=tmp_path / "second/a.tif", overwrite=True)
    assert not list(tmp_path.glob("m*"))
