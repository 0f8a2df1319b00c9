import itertools

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tmbsn.nn import CompactTeacher, PaperTeacher, TriangularConv2d

TEACHERS = {
    "paper": lambda channels: PaperTeacher(channels, width=4, groups=2, blocks=5),
    "compact": lambda channels: CompactTeacher(channels, widths=(4, 4, 4, 4), head=(16, 8)),
}


def test_the_paper_teacher_has_the_papers_parameter_count():
    assert sum(parameter.numel() for parameter in PaperTeacher().parameters()) == 1_350_339


def test_a_triangular_convolution_keeps_the_taps_with_row_up_to_column():
    image = torch.zeros(1, 1, 3, 3, requires_grad=True)
    TriangularConv2d(1, 1)(image)[0, 0, 1, 1].backward()
    assert (image.grad[0, 0] != 0).tolist() == [[True, True, True], [False, True, True], [False, False, True]]


@pytest.mark.parametrize("s", range(1, 8))
@pytest.mark.parametrize("kind", TEACHERS)
def test_the_output_ignores_exactly_the_diamond_at_every_pixel_phase(kind, s, influence):
    teacher = TEACHERS[kind](1)
    phases = range(16, 16 + max(teacher.alignment, 2))
    pixels = list(itertools.product(phases, phases))
    seen = influence(teacher, (40, 48), pixels, s)
    dy, dx = torch.meshgrid(torch.arange(-12, 13), torch.arange(-12, 13), indexing="ij")
    for mask, (y, x) in zip(seen, pixels, strict=True):
        assert torch.equal(~mask[y - 12 : y + 13, x - 12 : x + 13], dx.abs() + dy.abs() < s), (y, x)


@pytest.mark.parametrize("kind", TEACHERS)
def test_nothing_beyond_the_declared_radius_is_seen(kind, reach):
    teacher = TEACHERS[kind](1)
    assert teacher.radius + 3 - teacher.alignment <= reach(teacher, 3) <= teacher.radius + 3


@settings(max_examples=10)
@given(st.sampled_from(list(TEACHERS)), st.integers(1, 5), st.integers(1, 3), st.integers(1, 3))
def test_many_shifts_come_from_one_backbone_pass_at_any_shape(kind, channels, rows, columns):
    teacher = TEACHERS[kind](channels)
    images = torch.rand(2, channels, 8 * rows, 8 * columns)
    singly = torch.stack([teacher(images, s) for s in (0, 2, 9)])
    branches = []
    teacher.backbone.register_forward_hook(lambda _module, _inputs, output: branches.append(len(output)))
    together = teacher.at_shifts(images, [0, 2, 9])
    assert sum(branches) == 4 * len(images)
    assert together.shape == (3, *images.shape)
    torch.testing.assert_close(together, singly)
