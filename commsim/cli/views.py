"""What `report` and `trace` share: a file made from a saved run, and put into its folder."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from ..diagnostics.text import printable
from ..log.saved.folder import replacing
from ..report.verdict import FORMAT
from .output import remark, show, show_json

if TYPE_CHECKING:
    from ..log.saved.reader import RunFiles


def write_view(
    folder: str, name: str, write: Callable[["RunFiles", BinaryIO], None], advice: str, as_json: bool
) -> None:
    from ..log.saved.reader import RunFiles  # which imports NumPy

    files = RunFiles(Path(folder))
    path = files.folder / name
    for warning in files.warnings:
        remark(f"warning: {warning}")
    with replacing(path) as file:
        write(files, file)
    if as_json:
        show_json({"format": FORMAT, "file": str(path), "warnings": files.warnings})
    else:
        show(printable(f"wrote {path}; {advice}"))
