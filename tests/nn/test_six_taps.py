import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional as F

from tmbsn.nn import TriangularConv2d
from tmbsn.nn.six_taps import SixTapConvolution


@settings(max_examples=30)
@given(st.tuples(*[st.integers(1, 6)] * 4), st.integers(1, 5))
def test_the_gradients_equal_those_of_a_plain_masked_convolution(shape, out_channels):
    torch.manual_seed(0)
    layer, x = TriangularConv2d(shape[1], out_channels).double(), torch.randn(shape).double().requires_grad_()
    fast = SixTapConvolution.apply(x, layer.weight * layer.mask, layer.bias)
    plain = F.conv2d(x, layer.weight * layer.mask, layer.bias, padding=1)
    inputs, direction = (x, layer.weight, layer.bias), torch.randn_like(plain)
    torch.testing.assert_close(*(torch.autograd.grad(output, inputs, direction) for output in (fast, plain)))
