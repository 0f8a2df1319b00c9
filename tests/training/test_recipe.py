from pathlib import Path

import pytest

from tmbsn import TmbsnError
from tmbsn.training import load_recipe


@pytest.mark.parametrize(
    ("role", "batch", "held", "steps"), [("teacher", 4, 200_000, 500_000), ("student", 8, 100_000, 200_000)]
)
def test_the_paper_recipe_has_the_papers_settings(role, batch, held, steps):
    recipe = load_recipe("paper", role)
    rates = [recipe.rate_at(step, recipe.progress(step, 0)) for step in (0, held, (3 * held + steps) // 4, steps)]
    assert rates == pytest.approx([1e-4, 1e-4, 1e-6 + 99e-6 * (1 + 0.5**0.5) / 2, 1e-6])
    assert (recipe.batch, recipe.crop, recipe.optimiser, recipe.shift) == (batch, 128, "adam", 5)
    assert recipe.target_shifts == [2, 3, 4, 5, 6]


def test_a_new_budget_replaces_the_old_and_the_nearer_limit_counts():
    recipe = load_recipe("paper", "teacher")
    assert recipe.updated(minutes=2).progress(10**6, 60) == 0.5
    assert recipe.updated(minutes=2, steps=100).progress(75, 60) == 0.75


def test_a_file_changes_its_base_even_as_notepad_saves_it(tmp_path):
    (path := tmp_path / "mine.toml").write_bytes(b'\xef\xbb\xbfbase = "paper"\r\n[teacher]\r\nshift = 6\r\n')
    assert load_recipe(path, "teacher") == load_recipe("paper", "teacher").updated(shift=6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[teacher]\nbach = 4", "unknown setting 'bach'"),
        ("[teacher]\nbatch = 0", "batch must be a whole number"),
        ("[teacher]\nrate = '0,01'", "rate must be a number"),
        ("[teacher]\nloss = 'l3'", "loss must be one of"),
        ("[teacher]\ntarget_shifts = 3", "list of shifts"),
        ("batch = 4", "outside a"),
        ("[student]", r"no \[teacher\] table"),
        ("[teacher", "Expected"),
    ],
)
def test_a_mistake_in_a_file_is_named(tmp_path, text, message):
    (path := tmp_path / "mine.toml").write_text(text)
    with pytest.raises(TmbsnError, match=rf"mine\.toml: .*{message}"):
        load_recipe(path, "teacher")


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[2].glob("recipes/*.toml")), ids=lambda path: path.name)
def test_committed_recipes_count_steps_so_that_any_machine_repeats_them(path):
    recipe = load_recipe(path, "teacher" if "[teacher]" in path.read_text() else "student")
    assert recipe.steps and not recipe.minutes
