"""The caller's part in saving: which runs of many are kept, and how a function is found again."""

import inspect
import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..log.findings import Finding, Severity
from ..log.saved.destination import Destination
from ..log.saved.folder import check_free
from ..log.saved.schema import SIBLING, Recipe
from .job import Job
from .launcher import execute, pack
from .settings import Settings


def free_folder(out: object) -> Path:
    """Checked before anything runs. An earlier run in it is replaced only once the job has loaded."""
    if not isinstance(out, str | os.PathLike) or not os.fspath(out):
        raise InputError(f"`out` must name a folder, not {out!r}")
    check_free(folder := Path(out).expanduser())
    return folder


def witnesses(findings: Iterable[Finding], runs: Sequence[Settings]) -> list[Settings]:
    """The runs that first showed each finding, that of the first error leading; or else the first run."""
    by_schedule = {(each.schedule, each.seed): each for each in runs}
    ordered = sorted(findings, key=lambda finding: finding.severity is not Severity.ERROR)
    return list(dict.fromkeys(by_schedule[each.schedule, each.seed] for each in ordered)) or [runs[0]]


def sibling(folder: Path, settings: Settings, case: str | None = None) -> Path:
    words = filter(None, [case, settings.schedule, str(settings.seed)])
    return folder / (SIBLING + re.sub(r"[^\w.-]", "_", "-".join(words)))


def save_again(job: Job, settings: Settings, destination: Destination, home: str | None = None) -> None:
    """Runs are deterministic, so one that turned out to matter is simply made again, in silence."""
    again = replace(job, runs=(settings,), wants_outputs=False, wants_progress=False, destination=destination)
    execute(pack(again, home), prints_to="nowhere")


def function_destination(folder: Path, main: Callable[..., object], args: tuple[Any, ...], again: str) -> Destination:
    from ..log.saved.values import Packer  # which imports NumPy
    from .inputs import is_users

    packer = Packer()
    packed, name = packer.pack(list(args)), getattr(main, "__qualname__", type(main).__name__)
    home = getattr(inspect.unwrap(main), "__globals__", {})
    file = os.path.abspath(home["__file__"]) if os.path.isfile(home.get("__file__") or "") else ""
    if not file:
        obstacle = f"`{name}` has no source file"
    elif home.get(name) is not main:
        obstacle = f"`{name}` is not at the top level of a source file"
    elif packer.described:
        obstacle = f"its `args` hold a {packer.described[0]}, and only arrays and plain data are saved"
    else:
        path = tuple(entry for entry in map(os.path.abspath, sys.path) if os.path.isdir(entry) and is_users(entry))
        recipe = Recipe(file, function=f"{main.__module__}:{name}", args=packed, path=path)
        return Destination(folder, recipe, again, arrays=packer.arrays)
    return Destination(folder, Recipe(file or name, obstacle=obstacle), again)
