"""SIDD's and DND's layouts, on small files with no symmetry, so that a swapped axis fails."""

import base64
import csv
import json

import h5py
import numpy as np
import pytest
from scipy.io import loadmat, savemat

import tmbsn
from tmbsn.evaluation import evaluate, evaluate_shifts, psnr, submit_dnd, submit_sidd
from tmbsn.nn import Teacher

BOXES = np.array([[1, 3, 32, 50], [20, 31, 64, 80], [5, 5, 36, 20], [2, 9, 17, 40], [9, 1, 40, 16]])


@pytest.fixture
def blocks(noisy_scene):
    """Noisy and clean: 2 images of 3 blocks."""
    pairs = np.array([noisy_scene(24, 40, 0.02 * seed, seed) for seed in range(1, 7)]).swapaxes(0, 1)
    return (pairs.clip(0, 1) * 255).astype(np.uint8).reshape(2, 2, 3, 24, 40, 3)


def save_blocks(folder, name, array):
    savemat(path := folder / f"{name}.mat", {name: array})
    return path


@pytest.fixture
def validation(tmp_path, blocks):
    names = "ValidationNoisyBlocksSrgb", "ValidationGtBlocksSrgb"
    return [save_blocks(tmp_path, name, array) for name, array in zip(names, blocks, strict=True)]


@pytest.fixture
def dnd(tmp_path, noisy_scene):
    (tmp_path / "dnd/images_srgb").mkdir(parents=True)
    with h5py.File(tmp_path / "dnd/info.mat", "w", userblock_size=512) as info:
        boxes = [info.create_dataset(f"#refs#/{step}", data=BOXES[::step].T * 1.0).ref for step in (1, -1)]
        info.create_dataset("info/boundingboxes", data=[boxes], dtype=h5py.ref_dtype)
    for number in (1, 2):
        with h5py.File(tmp_path / f"dnd/images_srgb/{number:04}.mat", "w", userblock_size=512) as file:
            file["InoisySRGB"] = noisy_scene(seed=number)[0].T
    return tmp_path / "dnd"


def test_the_validation_pair_scores_block_by_block(validation, blocks):
    scores = evaluate(*validation)
    assert scores.count == 6
    assert scores.images[4].psnr == pytest.approx(psnr(tmbsn.denoise(blocks[0, 1, 1]), blocks[1, 1, 1]))


def test_many_shifts_take_one_backbone_pass_and_equal_single_runs(validation, monkeypatch):
    alone = evaluate_shifts(*validation, "default-teacher", [5])
    calls, at_shifts = [], Teacher.at_shifts
    monkeypatch.setattr(Teacher, "at_shifts", lambda *arguments: calls.append(1) or at_shifts(*arguments))
    together = evaluate_shifts(*validation, "default-teacher", [0, 2, 5])
    assert len(calls) == 6 and together[5] == alone[5] != together[2]


def test_the_command_scores_shifts_and_refuses_them_for_a_student(validation, run_cli):
    command = "evaluate", "--noisy", validation[0], "--clean", validation[1], "--shifts", "2,5"
    assert json.loads(run_cli(*command, "--model", "default-teacher", "--json").stdout)["shifts"]["5"]["count"] == 6
    assert "only a teacher" in run_cli(*command).stderr


def test_a_sidd_submission_has_each_blocks_bytes_in_image_then_block_order(tmp_path, blocks, run_cli):
    save_blocks(tmp_path, "BenchmarkNoisyBlocksSrgb", blocks[0])
    assert run_cli("submit", "sidd", tmp_path, "--model", "default", cwd=tmp_path).returncode == 0
    rows = list(csv.DictReader((tmp_path / "SubmitSrgb.csv").read_text().splitlines()))
    assert [row["ID"] for row in rows] == list("012345")
    assert base64.b64decode(rows[4]["BLOCK"]) == tmbsn.denoise(blocks[0, 1, 1]).tobytes()


def test_a_dnd_submission_has_each_box_counted_from_one_and_inclusive(dnd, tmp_path, noisy_scene):
    saved = loadmat(submit_dnd(dnd, tmp_path / "out", "default") / "0002.mat")
    assert (saved["Idenoised"].shape, saved["israw"].item(), saved["eval_version"].item()) == ((1, 5), 0, "1.0")
    crop = saved["Idenoised"][0, 3]
    assert crop.dtype == np.float32
    np.testing.assert_allclose(crop, tmbsn.denoise(noisy_scene(seed=2)[0][19:64, 30:80]), atol=1e-5)


def test_a_missing_misnamed_or_misshapen_file_is_named_with_what_was_expected(validation, blocks, dnd, tmp_path):
    with pytest.raises(tmbsn.TmbsnError, match=r"GtBlocksSrgb\.mat: expected .* ValidationNoisyBlocksSrgb"):
        evaluate(*validation[::-1])
    with pytest.raises(tmbsn.TmbsnError, match=r"BenchmarkNoisyBlocksSrgb\.mat: no such file"):
        submit_sidd(tmp_path, tmp_path / "out.csv")
    with pytest.raises(tmbsn.TmbsnError, match=r"40x32x256x256x3 \(it is uint8 of 3x24x40x3"):
        submit_sidd(save_blocks(tmp_path, "BenchmarkNoisyBlocksSrgb", blocks[0, 0]), tmp_path / "out.csv")
    with pytest.raises(tmbsn.TmbsnError, match="never overwritten"):
        submit_dnd(dnd, dnd / "images_srgb", overwrite=True)
    (dnd / "images_srgb/0001.mat").write_text("cut short")
    with pytest.raises(tmbsn.TmbsnError, match=r"0001\.mat: expected .* InoisySRGB"):
        submit_dnd(dnd, tmp_path / "out", "default")
