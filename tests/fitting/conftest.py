import numpy as np
import pytest


@pytest.fixture(scope="session")
def streaks():
    """Make noise of 0.06 that is smeared along the diagonal, which no camera does."""

    def make(shape, seed=0):
        grain = np.random.default_rng(seed).normal(0, 0.03, shape)
        return sum(np.roll(grain, (step, step), (0, 1)) for step in range(4))

    return make


@pytest.fixture
def steps_for_minutes(monkeypatch):
    """Give each stage a number of steps, so that no result depends on this machine's speed."""
    from tmbsn.training import loop, runner  # here, since it needs PyTorch

    def use(teacher, student):
        def run(state, objective, recipe, report, compile):
            steps = teacher if "Teacher" in recipe.architecture else student
            loop.run_loop(state, objective, recipe.updated(steps=steps), report)

        monkeypatch.setattr(runner, "run_loop", run)

    return use
