"""`commsim replay`."""

import os
import shlex
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec
from msgspec.structs import replace

from ..diagnostics.findings import Kind
from ..errors import InputError
from ..log.saved.places import final_place
from ..log.saved.schema import FILES
from ..report.terminal import report_text
from ..report.terminal_figures import counted
from ..runtime.prompts import BreakAt
from ..runtime.saving import out_folder, saving
from ..runtime.termination import unwinding_on_termination
from ..scenario.file import shipped_scenarios
from ..scenario.target import tasks
from . import options
from .output import conclude, exit_status, paint, remark, show, show_json
from .perform import Series, perform_tasks

if TYPE_CHECKING:
    from ..log.saved.reader import RunFiles


@click.command(epilog=options.RUN)
@options.saved_run
@click.option("--job", metavar="FILE", help="The job or scenario file, if it is not where it was.")
@click.option("--out", metavar="DIR", help="Keeps the new run too, in another folder.")
@click.option("--break-at", type=int, metavar="N", help="Stops where finding N happens, in pdb or gdb.")
@options.as_json
def replay(folder: str, job: str | None, out: str | None, break_at: int | None, as_json: bool) -> None:
    """Run a saved run's job again, under the same schedule, and compare. This runs the job's code.

    Given a scenario in place of a folder, it is `run`.

    It names each changed file that the job imported or opened, outside installed packages. A finding stays the same
    finding when an edit moves its lines. It looks for the job beside the run, at its old path, and in the working
    folder. A run from `commsim.run` replays if `main` is at the top level of a file, and `args` are arrays and plain
    data.
    """
    from ..log.saved.reader import RunFiles  # these import NumPy
    from ..query.comparison import compare
    from ..report.answer_text import comparison_lines
    from ..scenario.recipe import locate, request_of

    old = RunFiles(Path(folder))
    for warning in old.warnings:
        remark(f"warning: {warning}")
    place, kept = locate(old, job), None if out is None else out_folder(out)
    if kept is not None and _overlap(final_place(old.folder), Path(os.path.realpath(kept))):
        raise InputError(f"--out {out} would overwrite the run that is being replayed; name another folder")
    series = Series(as_json) if break_at is None else Series(as_json, False, _break_at(old, break_at))
    old.folder = old.folder.absolute()
    with _scratch() if kept is None else saving(kept, remark) as draft, chdir(place.cwd):
        request, planned = request_of(old, place.target)
        verdict = perform_tasks(request, planned or tasks(request), series, draft)
        found = compare(old, RunFiles(draft)) if verdict.saved else None
    if found is None:  # the row of a case file is now skipped
        conclude(verdict, as_json)
    again = shlex.join(["commsim", "replay", folder])
    findings = [replace(each, again=again) for each in verdict.findings] if planned else verdict.findings
    verdict = replace(verdict, findings=findings, saved=[] if out is None else [out])
    if as_json:
        show_json({**verdict.document(), "replay": msgspec.to_builtins(found)})
    else:
        show("\n".join([report_text(verdict, paint), "", *comparison_lines(found, paint)]))
    sys.exit(exit_status(verdict))


def _break_at(saved: "RunFiles", number: int) -> BreakAt:
    """Of a race's two accesses, it is the one that ran later."""
    if not 1 <= number <= len(saved.findings):
        raise InputError(f"--break-at {number}: the run has {counted(len(saved.findings), 'finding')}, numbered from 1")
    finding, log = saved.findings[number - 1], saved.log
    if not (places := [place for place, site in enumerate(finding.sites) if site.line]):
        raise InputError(f"--break-at {number}: that finding has no line to stop at")
    if finding.schedule != saved.manifest.settings.schedule and finding.schedule:
        raise InputError(
            f"--break-at {number}: another order had that finding; save it with: {finding.again} --out DIR"
        )
    is_online = any(replace(each, severity=finding.severity).identity == finding.identity for each in log.findings)
    place = (
        max(places[::-1], key=lambda each: finding.sites[each].record or 0) if finding.kind is Kind.RACE else places[0]
    )
    site = finding.sites[place]
    record = (
        None
        if site.record is None or site.thread is not None
        else int(log.of_rank[site.rank].searchsorted(site.record))
    )
    return BreakAt(finding, place, record, is_online, os.getpid())


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


@contextmanager
def _scratch() -> Iterator[Path]:
    with unwinding_on_termination(), tempfile.TemporaryDirectory(prefix="commsim-") as folder:
        yield Path(folder)


def names_scenario(arguments: Sequence[str]) -> bool:
    """Whether what follows `replay` names something to run, and not a saved run."""
    words = iter(arguments)
    for word in words:
        if not word.startswith("-"):
            is_named = word.lower().endswith((".toml", ".py", ".csv", ".json")) or word in shipped_scenarios()
            return is_named and not os.path.isdir(word) and os.path.basename(word) not in FILES
        if word != "--json" and "=" not in word and (word.startswith("--") or len(word) == 2):
            next(words, None)  # the option's value
    return False
