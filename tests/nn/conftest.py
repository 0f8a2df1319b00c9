import pytest
import torch
from torch import nn


@pytest.fixture(scope="session")
def influence():
    """For each output pixel, the mask of the input pixels with a gradient."""

    def masks(network, shape, pixels, *arguments):
        # With positive weights and inputs, no path is shut by a ReLU or cancelled by another.
        for parameter in network.parameters():
            nn.init.uniform_(parameter, 0.05, 0.1)
        images = torch.ones(len(pixels), 1, *shape, requires_grad=True)
        output = network(images, *arguments)
        sum(output[index, 0, y, x] for index, (y, x) in enumerate(pixels)).backward()
        return images.grad[:, 0] != 0

    return masks


@pytest.fixture(scope="session")
def reach(influence):
    """The farthest that any output looks along a row or a column."""

    def farthest(network, *arguments):
        centre = ((network.radius + 16) // network.alignment + 1) * network.alignment
        phases = range(centre, centre + network.alignment)
        seen = influence(network, (network.alignment, 2 * centre), [(0, x) for x in phases], *arguments)
        return max(int((mask.any(0).nonzero() - x).abs().max()) for mask, x in zip(seen, phases, strict=True))

    return farthest
