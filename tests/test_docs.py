"""The manual's `tmbsn` commands and Python examples, on stand-ins for the files that they name."""

import doctest
import re
import shlex
from pathlib import Path

import pytest
import tifffile
from PIL import Image
from typer.testing import CliRunner

import tmbsn
from benchmarks.raw.simulated import noisy, sensed, stored, write_dng
from tmbsn import nn
from tmbsn.cli import app
from tmbsn.training import Recipe, load_recipe, recipe

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture
def stand_ins(tmp_path, monkeypatch, noisy_scene, sidd_blocks, dnd, sidd_medium):
    monkeypatch.chdir(tmp_path)
    pixels = (noisy_scene(64, 64)[0].clip(0, 1) * 255).astype("uint8")
    for name in ("shot.jpg", "samples/noisy.png", *(f"shots/{number}.png" for number in range(4))):
        Path(name).parent.mkdir(exist_ok=True)
        Image.fromarray(pixels).save(name)
    write_dng(Path("shot.CR2"), stored(noisy(sensed(pixels / 255), 400)))
    tifffile.imwrite("stack.tif", pixels.T, photometric="minisblack")
    tmbsn.load_model().save("microscope.tmbsn")

    # One small step for any budget. Other tests cover the paper's networks, exporting and serving.
    small = {role: each.updated(batch=2, crop=32) for role, each in recipe.NAMED_RECIPES["cpu"].items()}
    monkeypatch.setitem(recipe.NAMED_RECIPES, "cpu", small)
    monkeypatch.setitem(recipe.NAMED_RECIPES, "paper", small)
    monkeypatch.setattr(Recipe, "progress", lambda self, step, seconds: step)
    monkeypatch.setattr("tmbsn.models.networks.export_graph", lambda *arguments: tmbsn.load_model("sidd").graph)
    monkeypatch.setattr("tmbsn.ui.serve", lambda inputs, output, port, announce: None)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run_and_the_links_lead_somewhere(page, stand_ins):
    text, names = page.read_text(encoding="utf-8"), {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, names)
        elif language == "toml":
            Path("recipe.toml").write_text(code)
            assert load_recipe("recipe.toml", "teacher")
        else:
            for command in re.findall(r"(?:^|&& |-m )tmbsn (.*)", code, re.MULTILINE):
                result = CliRunner().invoke(app, shlex.split(command, comments=True), catch_exceptions=False)
                assert result.exit_code == 0, result.output
    for link in re.findall(r"\]\((?!https:)([^)#]+)", text):
        assert (page.parent / link).exists()


@pytest.mark.parametrize("module", [nn.layers, nn.losses, nn.students, nn.teachers], ids=lambda module: module.__name__)
def test_the_docstrings_examples_hold(module):
    results = doctest.testmod(module)
    assert results.attempted and not results.failed


def test_imports_point_down_the_architectures_table():
    layers = [
        "cli",
        "ui",
        "fitting",
        "training",
        "synthesis",
        "evaluation",
        "inference",
        "models",
        "nn",
        "noise",
        "images",
    ]
    for height, layer in enumerate(layers):
        for file in (ROOT / "src/tmbsn" / layer).rglob("*.py"):
            imported = re.findall(r"from tmbsn(?:\.| import )(\w+)", file.read_text(encoding="utf-8"))
            assert not set(imported) & set(layers[:height]), file
