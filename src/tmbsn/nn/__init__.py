"""The layers, networks and losses of TM-BSN, as plain PyTorch."""

from tmbsn.errors import needs_extra

with needs_extra("train", "Running or training a PyTorch network"):
    from tmbsn.nn.estimator import NoiseEstimator
    from tmbsn.nn.layers import TriangularConv2d, shift
    from tmbsn.nn.losses import linear_light_loss, psnr_loss, recharged_distillation_loss, rms_loss
    from tmbsn.nn.mosaic import MosaicStudent
    from tmbsn.nn.profiled import ProfiledStudent
    from tmbsn.nn.students import CompactStudent, PaperStudent, Student
    from tmbsn.nn.teachers import CompactTeacher, PaperTeacher, Teacher

__all__ = [
    "CompactStudent",
    "CompactTeacher",
    "MosaicStudent",
    "NoiseEstimator",
    "PaperStudent",
    "PaperTeacher",
    "ProfiledStudent",
    "Student",
    "Teacher",
    "TriangularConv2d",
    "linear_light_loss",
    "psnr_loss",
    "recharged_distillation_loss",
    "rms_loss",
    "shift",
]
