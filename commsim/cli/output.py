"""Where a command's words go, and how it ends."""

import io
import os
import shlex
import sys
from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path
from typing import Any, NoReturn, TextIO

import click
import msgspec

from ..diagnostics.findings import Edit
from ..diagnostics.text import Tone, printable
from ..errors import InputError
from ..log.saved.folder import replacing, write_json
from ..report.operator_verdict import OperatorVerdict
from ..report.terminal import report_text
from ..report.verdict import Verdict
from .out_option import next_steps

_STYLES: dict[Tone, dict[str, Any]] = {
    Tone.BAD: {"fg": "red", "bold": True},
    Tone.DOUBTFUL: {"fg": "yellow", "bold": True},
    Tone.GOOD: {"fg": "green", "bold": True},
    Tone.STRONG: {"bold": True},
    Tone.LABEL: {"fg": "cyan"},
    Tone.FAINT: {"dim": True},
}


class Exit(IntEnum):
    CLEAN = 0
    FOUND = 1
    BAD_INPUT = 2
    INTERNAL = 3
    INTERRUPTED = 130  # as a shell reports SIGINT,
    UNREAD = 141  # and SIGPIPE


def paint(tone: Tone, text: str) -> str:
    """`show` takes the colour out again unless it writes to a terminal."""
    is_unwanted = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return text if is_unwanted else click.style(text, **_STYLES[tone])


def show(text: str | bytes) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        click.echo(text)
    except OSError as error:
        _give_up(sys.stdout)
        if isinstance(error, BrokenPipeError):
            sys.exit(Exit.UNREAD)
        raise InputError(f"cannot write to standard output: {error.strerror}") from None


def show_json(document: object) -> None:
    show(msgspec.json.encode(document))


def remark(text: str) -> None:
    """One that cannot be written does not change the exit status."""
    try:
        click.echo(printable(text), err=True)
    except OSError:
        _give_up(sys.stderr)


def _give_up(stream: TextIO) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # Python flushes once more as it exits


def write_patch(file: Path | None, edits: Sequence[Edit]) -> None:
    """With no edits the file is empty, so that an earlier patch is not taken for this run's."""
    if file is None:
        return
    from ..fixes.patch import make_patch

    text, root = make_patch(edits, folder := Path.cwd())
    with replacing(file) as target:
        target.write(text)
    is_here = root == folder.resolve()
    name = os.path.relpath(file) if is_here else str(file)
    command = shlex.join(["git", *(() if is_here else ("-C", str(root))), "apply", name])
    remark(f"patch: apply it with: {command}" if text else f"note: {name} is empty, since no edit of a file has worked")


def conclude(
    verdict: Verdict, as_json: bool, sarif_file: Path | None = None, patch_file: Path | None = None
) -> NoReturn:
    if sarif_file is not None:
        from ..report.sarif import sarif

        write_json(sarif_file, sarif(verdict, Path.cwd()))
    if as_json:
        show_json(verdict.document())
    else:
        show(report_text(verdict, paint))
    write_patch(patch_file, [edit for each in verdict.findings if each.tried for edit in each.edits])
    for step in next_steps(verdict):
        remark(step)
    if not verdict.has_run and isinstance(verdict.cases[0], OperatorVerdict):
        remark(f"error: no operator under {verdict.target} ran, so nothing was checked; each one's line says why")
    elif not verdict.has_run:
        remark(f"error: no row of {verdict.target} ran, so nothing was checked; enable a row that commsim can run")
    sys.exit(exit_status(verdict))


def exit_status(verdict: Verdict) -> Exit:
    return Exit.CLEAN if verdict.ok else Exit.FOUND if verdict.has_error else Exit.BAD_INPUT
