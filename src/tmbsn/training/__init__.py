"""Training teachers and students."""

from tmbsn.errors import needs_extra

with needs_extra("train", "Training"):
    import onnxscript  # noqa: F401  (saving a student needs it, and that is too late to find out)

    from tmbsn.training.api import train_student, train_teacher
    from tmbsn.training.loop import Status
    from tmbsn.training.options import RunOptions
    from tmbsn.training.recipe import Recipe, load_recipe

__all__ = ["Recipe", "RunOptions", "Status", "load_recipe", "train_student", "train_teacher"]
