import pytest
import torch
from torch.nn import functional as F

from tmbsn.nn import CompactStudent, PaperStudent


def test_the_paper_student_has_the_papers_parameter_count():
    assert sum(parameter.numel() for parameter in PaperStudent().parameters()) == 1_021_107


@pytest.mark.parametrize("channels", [1, 3, 5])
@pytest.mark.parametrize("architecture", [PaperStudent, CompactStudent])
def test_any_channel_count_and_a_non_square_shape_come_back(architecture, channels):
    images = torch.rand(2, channels, 32, 64)
    assert architecture(channels)(images).shape == images.shape


@pytest.mark.parametrize("blocks", [(2, 2, 2, 1), (1, 2, 1, 1), (3, 2)])
def test_the_compact_student_sees_nothing_beyond_its_declared_radius(blocks, reach):
    student = CompactStudent(1, widths=[2] * len(blocks), blocks=blocks)
    assert student.radius - student.alignment <= reach(student) <= student.radius


def test_the_paper_student_sees_nothing_beyond_its_declared_radius(reach, monkeypatch):
    monkeypatch.setattr(F, "max_pool2d", F.avg_pool2d)  # a maximum passes gradient to one input of four
    student = PaperStudent(1)
    assert student.radius - student.alignment <= reach(student) <= student.radius
