"""Where a run's files are while it is being saved, and after saving was cut short."""

import os
from pathlib import Path

from .schema import CLAIM, FINISHED, LOG, MANIFEST, SIBLING, UNFINISHED


def present_place(folder: Path) -> Path:
    """Where to read the run that `folder` stands for."""
    if os.path.isdir(folder / FINISHED):
        return folder / FINISHED
    if folder.name.startswith(SIBLING) and os.path.isdir(folder.parent / FINISHED):
        return folder.parent / FINISHED / folder.name
    return folder if os.path.exists(folder / MANIFEST) else unfinished_run(folder) or folder


def final_place(folder: Path) -> Path:
    """Where the run in `folder` is once it is saved. Its relative paths start from there."""
    folder = Path(os.path.realpath(folder))
    for draft in (folder, folder.parent):
        if draft.name in (UNFINISHED, FINISHED) and (draft.parent / CLAIM).exists():
            return draft.parent / folder.relative_to(draft)
    return folder


def unfinished_run(folder: Path) -> Path | None:
    """The run within `folder` that is still being saved or was cut short, if its log has begun."""
    try:
        has_begun = (folder / CLAIM).exists() and (folder / UNFINISHED / LOG).stat().st_size > 0
    except OSError:
        return None
    return folder / UNFINISHED if has_begun else None
