"""Scoring models against clean images."""

from tmbsn.evaluation.metrics import PROTOCOL, psnr, ssim
from tmbsn.evaluation.pairs import ImageScore, Scores, evaluate

__all__ = ["PROTOCOL", "ImageScore", "Scores", "evaluate", "psnr", "ssim"]
