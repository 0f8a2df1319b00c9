import copy

import numpy as np
import pytest
import torch

import tmbsn
from tmbsn.inference.engine import open_engine
from tmbsn.models.networks import ARCHITECTURES, build_network


def test_a_bundled_model_is_a_pytorch_module_that_gives_the_same_result():
    network, images = tmbsn.load_network("sidd"), torch.rand(1, 3, 32, 64)
    expected = open_engine(tmbsn.load_model("sidd")).run(images.numpy())
    assert isinstance(network, torch.nn.Module) and not network.training
    np.testing.assert_allclose(copy.deepcopy(network)(images).detach(), expected, atol=1e-4)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_wrong_input_gets_a_clear_error(architecture):
    network = build_network(architecture, 3, {})
    for shape in [(1, 1, 32, 32), (1, 32, 32, 3), (3, 32, 32)]:
        with pytest.raises(tmbsn.TmbsnError, match=r"\(N, 3, H, W\)"):
            network(torch.zeros(shape))
    with pytest.raises(tmbsn.TmbsnError, match="floats"):
        network(torch.zeros(1, 3, 32, 32, dtype=torch.uint8))
    if network.alignment > 1:
        with pytest.raises(tmbsn.TmbsnError, match=f"multiples of {network.alignment}, not 32 and 31: .* 0 and 1"):
            network(torch.zeros(1, 3, 32, 31))
