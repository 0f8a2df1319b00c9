"""Training teachers and students."""

from tmbsn.errors import needs_extra

with needs_extra("train", "Training"):
    import onnxscript  # noqa: F401  (saving a student needs it, and that is too late to find out)

    from tmbsn.training.api import train_student, train_teacher
    from tmbsn.training.loop import Status
    from tmbsn.training.recipe import Recipe, load_recipe
    from tmbsn.training.run import RunOptions

__all__ = ["Recipe", "RunOptions", "Status", "load_recipe", "train_student", "train_teacher"]
