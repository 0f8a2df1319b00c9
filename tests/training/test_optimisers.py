from types import SimpleNamespace

import pytest
import torch
from pytorch_optimizer import SOAP

from tmbsn.training import load_recipe
from tmbsn.training.optimisers import HostSOAP, build_optimiser


class OnMps(torch.Tensor):
    """Stands in for a tensor on Apple's GPU under an older PyTorch, where decompositions work only after `cpu()`."""

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        if function in (torch.linalg.eigh, torch.linalg.qr):
            raise NotImplementedError("not currently implemented for the MPS device")
        result = super().__torch_function__(function, types, args, kwargs)
        return result.as_subclass(torch.Tensor) if function is torch.Tensor.cpu else result


def weights_after_steps(optimiser_class):
    generator = torch.Generator().manual_seed(0)
    weights = [torch.zeros(4, 3, 3, 3), torch.zeros(4)]
    optimiser = optimiser_class(weights, 0.01, precondition_frequency=2)
    for _ in range(6):
        for weight in weights:
            weight.grad = torch.randn(weight.shape, generator=generator)
        optimiser.step()
    return weights


def test_soap_makes_the_same_updates_where_the_device_cannot_decompose(monkeypatch):
    expected = weights_after_steps(SOAP)
    zeros = torch.zeros  # SOAP's statistics start as these, on the weights' device
    monkeypatch.setattr(torch, "zeros", lambda *a, **k: zeros(*a, **k).as_subclass(OnMps) if k else zeros(*a))
    with pytest.raises(NotImplementedError):
        weights_after_steps(SOAP)
    for weight, same in zip(weights_after_steps(HostSOAP), expected, strict=True):
        assert weight.abs().max() > 0
        assert weight.tolist() == same.tolist()


@pytest.mark.parametrize(("device", "optimiser"), [("mps", HostSOAP), ("cpu", SOAP), ("cuda", SOAP)])
def test_only_mps_decomposes_on_the_host(device, optimiser):
    class Weight(torch.Tensor):
        pass

    Weight.device = torch.device(device)
    network = SimpleNamespace(parameters=lambda: iter([torch.zeros(2).as_subclass(Weight)]))
    assert type(build_optimiser(network, load_recipe("cpu", "student"))) is optimiser
