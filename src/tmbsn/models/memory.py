"""The memory that running a network needs, known without PyTorch."""

from typing import Any

# For each architecture: bytes a pixel with its default options, the option that sets its first width, and that default.
# The bytes are the growth of peak resident memory on a CPU: in ONNX Runtime for students, in PyTorch for teachers.
_MEASURED = {
    "CompactStudent": (130, "widths", 32),
    "ProfiledStudent": (215, "widths", 32),
    "MosaicStudent": (130, "widths", 32),
    "PaperStudent": (830, "", 1),
    "CompactTeacher": (3500, "widths", 16),
    "PaperTeacher": (7300, "width", 48),
}


def bytes_per_pixel(architecture: str, options: dict[str, Any]) -> int:
    """About the peak for each pixel of a float32 input. It grows with the width of the layers at full size."""
    if architecture not in _MEASURED:
        return max(measured for measured, _, _ in _MEASURED.values())
    measured, option, default_width = _MEASURED[architecture]
    width = options.get(option, default_width)
    if isinstance(width, list | tuple):
        width = width[0]
    # A narrower network still holds its input and output, so it is not counted as needing less.
    return round(measured * max(1, width / default_width))
