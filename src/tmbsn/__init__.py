"""Remove real camera noise from photos, and learn a camera's noise from noisy photos alone."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tmbsn.errors import TmbsnError

if TYPE_CHECKING:
    from tmbsn.inference.api import denoise, denoise_files
    from tmbsn.inference.batch import Result
    from tmbsn.models import Model, load_model

__all__ = ["Model", "Result", "TmbsnError", "denoise", "denoise_files", "load_model"]

# Imported on first use, so that `import tmbsn` and `tmbsn --help` stay quick.
_MODULES = {
    "Model": "tmbsn.models",
    "Result": "tmbsn.inference.batch",
    "denoise": "tmbsn.inference.api",
    "denoise_files": "tmbsn.inference.api",
    "load_model": "tmbsn.models",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'tmbsn' has no attribute '{name}'")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
