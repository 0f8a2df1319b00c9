"""Remove real camera noise from photos, and learn a camera's noise from noisy photos alone."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tmbsn.errors import TmbsnError

if TYPE_CHECKING:
    from tmbsn.fitting import fit
    from tmbsn.inference.api import denoise
    from tmbsn.inference.batch import Result, denoise_files
    from tmbsn.inference.preview import Preview
    from tmbsn.models import Model, bundled_names, load_model
    from tmbsn.models.export import export
    from tmbsn.models.networks import load_network
    from tmbsn.noise import NoiseProfile, analyze

__all__ = [
    "Model",
    "NoiseProfile",
    "Preview",
    "Result",
    "TmbsnError",
    "analyze",
    "bundled_names",
    "denoise",
    "denoise_files",
    "export",
    "fit",
    "load_model",
    "load_network",
]

# Imported on first use, so that `import tmbsn` and `tmbsn --help` stay quick.
_MODULES = {
    "Model": "tmbsn.models",
    "NoiseProfile": "tmbsn.noise",
    "Preview": "tmbsn.inference.preview",
    "Result": "tmbsn.inference.batch",
    "analyze": "tmbsn.noise",
    "bundled_names": "tmbsn.models",
    "denoise": "tmbsn.inference.api",
    "denoise_files": "tmbsn.inference.batch",
    "export": "tmbsn.models.export",
    "fit": "tmbsn.fitting",
    "load_model": "tmbsn.models",
    "load_network": "tmbsn.models.networks",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'tmbsn' has no attribute '{name}'")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
