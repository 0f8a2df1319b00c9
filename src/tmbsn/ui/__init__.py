"""A page in the browser, served on loopback, that calls the Python API."""

from tmbsn.errors import needs_extra

with needs_extra("ui", "The preview"):
    from tmbsn.ui.server import serve

__all__ = ["serve"]
