"""The caller's part in saving: when a run replaces the last, which runs are kept, and how a function is found."""

import inspect
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..diagnostics.findings import Finding, Severity
from ..diagnostics.text import printable
from ..errors import InputError, ShortageError
from ..log.saved.contents import is_run
from ..log.saved.destination import Destination
from ..log.saved.places import unfinished_run
from ..log.saved.replacement import Replacement
from ..log.saved.schema import SIBLING, Recipe
from .hostcode.imports import is_users
from .job import Job
from .launcher import execute, pack
from .result import showing
from .settings import Settings
from .termination import unwinding_on_termination


def out_folder(out: object) -> Path:
    if not isinstance(out, str | os.PathLike) or not os.fspath(out):
        raise InputError(f"`out` must name a folder, not {out!r}")
    return Path(os.path.expanduser(out))


def _to_stderr(text: str) -> None:
    with suppress(OSError, ValueError):
        print(printable(text), file=sys.stderr, flush=True)


@contextmanager
def saving(folder: Path, tell: Callable[[str], None] = _to_stderr) -> Iterator[Path]:
    """Gives the draft to which the block saves its runs. They replace the run in `folder` if the block ends well.

    A refusal leaves nothing of them. Whatever else ends the block leaves the part that was logged, and says where.
    """
    replacement = Replacement(folder, lambda text: tell(f"note: {text}"))
    with unwinding_on_termination():
        try:
            replacement.begin()
            yield replacement.draft
            replacement.commit()
            replacement.end(keeps_log=False)
        except BaseException as error:
            is_refusal = isinstance(error, InputError) and not isinstance(error, ShortageError)
            with suppress(InputError):  # the first error says more, and the next command tidies up
                replacement.end(keeps_log=not is_refusal)
            if not is_refusal:
                tell(f"note: {_what_is_left(folder, replacement.is_committed)}")
            raise


def _what_is_left(folder: Path, is_committed: bool) -> str:
    if is_committed:
        return f"the new run had its verdict, and is saved in {folder}"
    old = f"the earlier run in {folder} is unchanged; " if is_run(folder) else ""
    if part := unfinished_run(folder):
        return f"{old}the part that was logged is in {part}; see it with: commsim log {shlex.quote(str(part))}"
    return f"{old}nothing new was saved"


def witnesses(findings: Iterable[Finding], runs: Sequence[Settings]) -> list[Settings]:
    """The runs that first showed each finding, that of the first error leading; or else the first run."""
    ordered = sorted(findings, key=lambda finding: finding.severity is not Severity.ERROR)
    return list(dict.fromkeys(showing(each, runs[0]) for each in ordered)) or [runs[0]]


def sibling(folder: Path, settings: Settings, case: str | None = None) -> Path:
    words = filter(None, [case, settings.schedule, str(settings.seed)])
    return folder / (SIBLING + re.sub(r"[^\w.-]", "_", "-".join(words))[:100])


def save_again(job: Job, settings: Settings, destination: Destination, home: str | None = None) -> None:
    """Runs are deterministic, so one that turned out to matter is simply made again, in silence."""
    again = replace(job, runs=(settings,), wants_outputs=False, wants_progress=False, destination=destination)
    execute(pack(again, home), prints_to="nowhere")


def function_destination(folder: Path, main: Callable[..., object], args: tuple[Any, ...], again: str) -> Destination:
    from ..log.saved.values import Packer  # which imports NumPy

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
