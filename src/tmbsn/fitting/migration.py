"""Going on from a `MODEL.fitting` folder whose checkpoints are of format 1."""

from pathlib import Path

from tmbsn.training.checkpoint import read_checkpoint

_RENAMED_STAGES = {"apprentice": "synthetic-noise student"}


def migrate_stages(folder: Path, is_8_bit_rgb: bool) -> None:
    """Bring a stopped fit's stages into `folder`, which is named `PLAN-CHECKSUM`, under the names that they have now.

    Format 1 scaled each page of a stack by itself. So unless the images are 8-bit RGB, its checksum cannot be checked.
    """
    if not folder.exists() and not is_8_bit_rgb:
        plan, _, _ = folder.name.partition("-")
        candidates = [other for other in folder.parent.glob(f"{plan}-*") if _is_format_1(other)]
        if len(candidates) == 1:
            candidates[0].rename(folder)
    for old, new in _RENAMED_STAGES.items():
        for file in list(folder.glob(f"{old}.*")):
            file.replace(file.with_stem(new))


def _is_format_1(folder: Path) -> bool:
    first_stage = read_checkpoint(folder / "teacher.done") or read_checkpoint(folder / "teacher.checkpoint")
    return first_stage is not None and first_stage.format == 1
