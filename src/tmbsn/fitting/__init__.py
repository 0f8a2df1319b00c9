"""Fitting a model to a user's own noisy images, with nothing to tune."""

from tmbsn.errors import needs_extra

with needs_extra("train", "Fitting"):
    from tmbsn.fitting.api import fit, report_path

__all__ = ["fit", "report_path"]
