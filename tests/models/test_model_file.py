import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tmbsn import TmbsnError, load_model
from tmbsn.inference.engine import open_engine
from tmbsn.models.model import read_model
from tmbsn.models.networks import build_network, to_model, to_network

OPTIONS = {"widths": [4, 6], "blocks": [2, 1]}


@pytest.fixture(scope="module")
def student():
    torch.manual_seed(0)
    network = build_network("CompactStudent", 2, OPTIONS)
    torch.nn.init.normal_(network.tail.weight, std=0.1)
    return to_model(network, 2, OPTIONS, description="two channels", training=[{"role": "student"}])


@pytest.fixture(scope="module")
def saved(student, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "my caméra.tmbsn"
    student.save(path)
    return path


def test_a_saved_model_opens_whole(student, saved):
    opened = load_model(saved)
    assert (opened.card, opened.graph) == (student.card, student.graph)
    assert opened.weights.keys() == student.weights.keys()
    assert all(np.array_equal(opened.weights[name], array) for name, array in student.weights.items())


def test_a_model_file_does_not_name_the_folders_that_it_was_made_in(saved):
    assert b"site-packages" not in saved.read_bytes() and b"students.py" not in saved.read_bytes()


@settings(max_examples=10)
@given(st.integers(1, 3), st.integers(1, 9), st.integers(1, 9))
def test_the_graph_matches_pytorch_at_any_aligned_size(student, batch, rows, columns):
    images = torch.rand(batch, 2, 4 * rows, 4 * columns)
    expected = to_network(student)(images).detach().numpy()
    assert np.abs(expected - images.numpy()).max() > 0.01
    np.testing.assert_allclose(open_engine(student).run(images.numpy()), expected, atol=1e-5)


def test_a_model_is_read_again_only_when_its_file_changes(student, tmp_path):
    student.save(path := tmp_path / "model.tmbsn")
    assert load_model(path) is load_model(str(path))
    replace(student, card=replace(student.card, description="another")).save(path)
    assert load_model(path).card.description == "another"


@settings(max_examples=200)
@given(st.data())
def test_a_cut_or_altered_file_is_refused_or_unharmed(student, saved, data):
    content = bytearray(saved.read_bytes())
    position = data.draw(st.integers(0, 200) | st.integers(-300, -1) | st.integers(0, len(content) - 1))
    if data.draw(st.booleans()):
        del content[position:]
    else:
        content[position] ^= data.draw(st.integers(1, 255))
    (damaged := saved.with_name("damaged.tmbsn")).write_bytes(content)
    try:
        opened = read_model(damaged)
    except TmbsnError as error:
        assert "damaged.tmbsn" in str(error)
    else:
        assert opened.card == student.card
        assert all(np.array_equal(opened.weights[name], array) for name, array in student.weights.items())


@pytest.mark.parametrize(
    ("change", "message"), [({"format": 2, "novelty": 1}, "newer tmbsn"), ({"alignment": 0}, "damaged")]
)
def test_a_newer_or_senseless_card_gets_one_line(saved, tmp_path, run_cli, change, message):
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(tmp_path / "other.tmbsn", "w") as other:
        for name in source.namelist():
            content = source.read(name)
            other.writestr(name, json.dumps(json.loads(content) | change) if name == "card.json" else content)
    result = run_cli("models", tmp_path / "other.tmbsn")
    assert result.returncode == 1
    assert message in result.stderr and len(result.stderr.splitlines()) == 1


def test_an_unknown_name_lists_the_bundled_ones():
    with pytest.raises(TmbsnError, match=r"defualt: no such model file.*default"):
        load_model("defualt")


def test_the_models_command_lists_shows_and_copies(saved, tmp_path, run_cli):
    assert [line.split()[0] for line in run_cli("models").stdout.splitlines()] == ["default", "default-teacher", "sidd"]
    assert "sidd-train/noisy" in run_cli("models", "sidd").stdout
    assert json.loads(run_cli("models", saved, "--json", "--save", tmp_path / "copy").stdout)["options"] == OPTIONS
    assert (tmp_path / "copy").read_bytes() == saved.read_bytes()
    assert "exists" in run_cli("models", "default", "--save", saved).stderr
