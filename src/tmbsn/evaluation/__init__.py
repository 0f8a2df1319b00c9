"""Scoring models against clean images, and submitting to the benchmarks that keep theirs."""

from tmbsn.evaluation.dnd import submit_dnd
from tmbsn.evaluation.metrics import PROTOCOL, psnr, ssim
from tmbsn.evaluation.pairs import ImageScore, Scores, evaluate, evaluate_shifts
from tmbsn.evaluation.sidd import submit_sidd

__all__ = [
    "PROTOCOL",
    "ImageScore",
    "Scores",
    "evaluate",
    "evaluate_shifts",
    "psnr",
    "ssim",
    "submit_dnd",
    "submit_sidd",
]
