import json
from pathlib import Path

import numpy as np
import pytest
import torch

from tmbsn import TmbsnError, load_model
from tmbsn.inference.engine import open_engine
from tmbsn.models import parent_entries
from tmbsn.models.networks import build_network, to_model, to_network


@pytest.fixture(scope="module")
def parity(test_data):
    return np.load(test_data / "authors/parity.npz")


@pytest.fixture(scope="module")
def student(test_data):
    return load_model(test_data / "authors/NBSN_SIDD.pth")


def test_their_student_gives_their_output_in_both_runtimes(student, parity):
    in_pytorch = to_network(student)(torch.from_numpy(parity["input"])).detach()
    np.testing.assert_allclose(in_pytorch, parity["student"], atol=1e-4, rtol=0)
    np.testing.assert_allclose(open_engine(student).run(parity["input"]), parity["student"], atol=1e-4, rtol=0)


@pytest.mark.parametrize("s", [0, 2, 5])
def test_their_teacher_gives_their_output(test_data, parity, s):
    teacher = to_network(load_model(test_data / "authors/teacher_random_8x2.pth"))
    output = teacher(torch.from_numpy(parity["input"]), s).detach()
    np.testing.assert_allclose(output, parity[f"teacher_s{s}"], atol=1e-4, rtol=0)


@pytest.mark.parametrize(("name", "psnr", "count"), [("sidd-test", 38.04, 90), ("cc15", 36.11, 15)])
def test_their_student_gets_its_known_score(student, test_data, tmp_path, run_cli, name, psnr, count):
    student.save(model := tmp_path / "authors.tmbsn")
    folders = ["--noisy", test_data / name / "noisy", "--clean", test_data / name / "clean"]
    scores = json.loads(run_cli("evaluate", *folders, "--model", model, "--json").stdout)
    assert (scores["psnr"], scores["count"]) == (pytest.approx(psnr, abs=0.02), count)


def test_an_imported_checkpoint_is_named_in_every_descendant(test_data, tmp_path):
    def child(*parents, seed):
        return to_model(build_network("CompactTeacher", 3, {}, seed), 3, {}, parents=parent_entries(parents))

    imported = load_model(test_data / "authors/teacher_random_8x2.pth")
    middle = child(imported, seed=1)
    child(middle, imported, seed=2).save(tmp_path / "last.tmbsn")
    checkpoint, *models = load_model(tmp_path / "last.tmbsn").card.parents
    assert checkpoint["checkpoint"] == "teacher_random_8x2.pth"
    assert [entry["checksum"] for entry in models] == [imported.checksum, middle.checksum]


class TouchOnLoad:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_pickled_code_is_not_run(tmp_path):
    torch.save({"enc1.conv.weight": TouchOnLoad(tmp_path / "ran")}, tmp_path / "code.pth")
    with pytest.raises(TmbsnError, match="not a plain TM-BSN"):
        load_model(tmp_path / "code.pth")
    assert not (tmp_path / "ran").exists()


def test_another_networks_checkpoint_is_refused(tmp_path):
    torch.save(torch.nn.Linear(2, 2).state_dict(), tmp_path / "other.pth")
    with pytest.raises(TmbsnError, match=r"other\.pth"):
        load_model(tmp_path / "other.pth")
