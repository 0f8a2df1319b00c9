"""SIDD's and DND's layouts, on small files with no symmetry, so that a swapped axis fails."""

import base64
import csv
import json

import numpy as np
import pytest
from scipy.io import loadmat, savemat

import tmbsn
from tmbsn.evaluation import evaluate, evaluate_shifts, psnr, submit_dnd, submit_sidd
from tmbsn.nn import Teacher


@pytest.fixture
def validation(tmp_path, sidd_blocks):
    return tmp_path / "ValidationNoisyBlocksSrgb.mat", tmp_path / "ValidationGtBlocksSrgb.mat"


def test_the_validation_pair_scores_block_by_block(validation, sidd_blocks):
    scores = evaluate(*validation)
    assert scores.count == 6
    assert scores.images[4].psnr == pytest.approx(psnr(tmbsn.denoise(sidd_blocks[0, 1, 1]), sidd_blocks[1, 1, 1]))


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


def test_a_sidd_submission_has_each_blocks_bytes_in_image_then_block_order(tmp_path, sidd_blocks, run_cli):
    assert run_cli("submit", "sidd", tmp_path, "--model", "default", cwd=tmp_path).returncode == 0
    rows = list(csv.DictReader((tmp_path / "SubmitSrgb.csv").read_text().splitlines()))
    assert [row["ID"] for row in rows] == list("012345")
    assert base64.b64decode(rows[4]["BLOCK"]) == tmbsn.denoise(sidd_blocks[0, 1, 1]).tobytes()


def test_a_dnd_submission_has_each_box_counted_from_one_and_inclusive(dnd, tmp_path, noisy_scene):
    saved = loadmat(submit_dnd(dnd, tmp_path / "out", "default") / "0002.mat")
    assert (saved["Idenoised"].shape, saved["israw"].item(), saved["eval_version"].item()) == ((1, 5), 0, "1.0")
    crop = saved["Idenoised"][0, 3]
    assert crop.dtype == np.float32
    np.testing.assert_allclose(crop, tmbsn.denoise(noisy_scene(seed=2)[0][19:64, 30:80]), atol=1e-5)


def test_a_missing_misnamed_or_misshapen_file_is_named_with_what_was_expected(validation, sidd_blocks, dnd, tmp_path):
    with pytest.raises(tmbsn.TmbsnError, match=r"GtBlocksSrgb\.mat: expected .* ValidationNoisyBlocksSrgb"):
        evaluate(*validation[::-1])
    with pytest.raises(tmbsn.TmbsnError, match=r"BenchmarkNoisyBlocksSrgb\.mat: no such file"):
        submit_sidd(dnd, tmp_path / "out.csv")
    savemat(tmp_path / "flat.mat", {"BenchmarkNoisyBlocksSrgb": sidd_blocks[0, 0]})
    with pytest.raises(tmbsn.TmbsnError, match=r"40x32x256x256x3 \(it is uint8 of 3x24x40x3"):
        submit_sidd(tmp_path / "flat.mat", tmp_path / "out.csv")
    with pytest.raises(tmbsn.TmbsnError, match="never overwritten"):
        submit_dnd(dnd, dnd / "images_srgb", overwrite=True)
    (dnd / "images_srgb/0001.mat").write_text("cut short")
    with pytest.raises(tmbsn.TmbsnError, match=r"0001\.mat: expected .* InoisySRGB"):
        submit_dnd(dnd, tmp_path / "out", "default")
