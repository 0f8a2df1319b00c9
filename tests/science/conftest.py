import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from tmbsn.inference import pages


@pytest.fixture
def quick_network(monkeypatch, mean_engine):
    """Every model runs as a local mean that takes a profile, for the tests of what is around the network."""
    engine = mean_engine(radius=3)
    engine.takes_profile = True
    monkeypatch.setattr(pages, "open_engine", lambda *arguments: engine)
    monkeypatch.setattr("tmbsn.inference.dask_arrays.open_engine", lambda *arguments: engine)
    return engine


@pytest.fixture(scope="session")
def specimen():
    """Make (counts, expected counts) of shape ...xHxW. The scene moves by `drift` pixels a plane, to the left."""

    def make(*shape, drift=0, seed=0, peak=60):
        rng = np.random.default_rng(seed)
        *leading, height, width = shape
        planes = int(np.prod(leading))
        scene = gaussian_filter(rng.normal(size=(height, width + drift * planes)), 2)
        scene = 5 + peak * (scene / scene.max()).clip(0)
        clean = np.stack([scene[:, drift * plane :][:, :width] for plane in range(planes)]).reshape(shape)
        return (100 + rng.poisson(clean)).astype(np.uint16), 100 + clean

    return make
