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


def with_card(saved, path, change, without=()):
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(path, "w") as other:
        card = {name: value for name, value in json.loads(source.read("card.json")).items() if name not in without}
        for name in source.namelist():
            other.writestr(name, json.dumps(card | change) if name == "card.json" else source.read(name))
    return path


def as_format_1(saved, path, change):
    return with_card(saved, path, {"format": 1} | change, ["inputs", "precisions", "bytes_per_pixel", "parents"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3}, "newer tmbsn"),
        ({"inputs": ["pixels", "depth"]}, "needs the input 'depth'"),
        ({"alignment": 0}, "its alignment"),
        ({"architecture": ["CompactStudent"]}, "its architecture"),
    ],
)
def test_a_newer_or_senseless_card_gets_one_line(saved, tmp_path, run_cli, change, message):
    result = run_cli("models", with_card(saved, tmp_path / "other.tmbsn", change))
    assert result.returncode == 1
    assert message in result.stderr and len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize("rewrite", [with_card, as_format_1])
def test_any_field_of_the_wrong_type_is_named(student, saved, tmp_path, rewrite):
    for name, right in student.card.to_dict().items():
        for wrong in [None, True, 2.5, "text", [[1]], {"key": "text"}]:
            if type(wrong) is type(right) and name in ("architecture", "description", "mosaic", "options", "outcome"):
                continue
            with pytest.raises(TmbsnError, match=f"its {name} cannot be"):
                read_model(rewrite(saved, tmp_path / "other.tmbsn", {name: wrong}))


def test_unknown_fields_are_kept(saved, tmp_path):
    extra = {"licence": {"name": "CC0"}, "unknown_fields": 1}
    load_model(with_card(saved, tmp_path / "other.tmbsn", extra)).save(tmp_path / "again.tmbsn")
    with zipfile.ZipFile(tmp_path / "again.tmbsn") as archive:
        assert extra.items() <= json.loads(archive.read("card.json")).items()


def test_a_format_1_card_gets_the_fields_that_it_lacks(student, saved, tmp_path):
    assert read_model(as_format_1(saved, tmp_path / "old.tmbsn", {})).card == student.card
    change = {"description": "Imported from theirs.pth.", "options": {"widths": [64, 64]}}
    card = read_model(as_format_1(saved, tmp_path / "old.tmbsn", change)).card
    assert [parent["checkpoint"] for parent in card.parents] == ["theirs.pth"]
    assert card.bytes_per_pixel == 2 * student.card.bytes_per_pixel


def test_an_unknown_name_lists_the_bundled_ones():
    with pytest.raises(TmbsnError, match=r"defualt: no such model file.*default"):
        load_model("defualt")


def test_the_models_command_lists_shows_and_copies(saved, tmp_path, run_cli):
    listed = [line.split()[0] for line in run_cli("models").stdout.splitlines()]
    assert listed == ["default", "default-teacher", "raw", "sidd"]
    assert "sidd-train/noisy" in run_cli("models", "sidd").stdout
    assert json.loads(run_cli("models", saved, "--json", "--save", tmp_path / "copy").stdout)["options"] == OPTIONS
    assert (tmp_path / "copy").read_bytes() == saved.read_bytes()
    assert "exists" in run_cli("models", "default", "--save", saved).stderr
