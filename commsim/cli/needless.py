"""`commsim needless`."""

import os
import sys
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import click
import msgspec
from msgspec.structs import asdict, replace

from ..diagnostics.needless import Needless, Savings
from ..report.needless_text import needless_text
from ..report.terminal import report_text
from ..scenario.request import Request
from . import options
from .output import exit_status, paint, remark, show, show_json, write_patch
from .perform import Done, Series, perform, perform_task


@click.command(
    cls=options.RequestCommand, epilog=f"{options.TARGET} It may also be a folder of operators, as for `check`."
)
@options.with_request
@options.patch
@options.as_json
def needless(request: Request, patch: Path | None, as_json: bool) -> None:
    """List the barriers, flag pairs and SyncAlls that can go.

    It also says which PIPE_ALL could be one pipe. The job is first checked as by `run`, and must have no error. All the
    advice is tried together, and holds only for the inputs that ran.
    """
    series = Series(keeps_stdout=as_json, ruled_out=set())
    if os.path.isdir(request.target):
        from ..scenario.operators.sweep import CheckRequest  # these import the C++ front end
        from .sweeping import perform_check

        verdict = perform_check(CheckRequest(**asdict(request)), series, out=None)
    else:
        verdict = perform(request, series)
    savings = _for_all(series) if verdict.ok else Savings()
    if as_json:
        advice = {"needless": savings.advice, "examined": len(savings.examined)}
        show_json(
            replace(verdict, cut_short=savings.shortfall or verdict.cut_short).document() | msgspec.to_builtins(advice)
        )
    else:
        show(report_text(verdict, paint) + f"\n\n{needless_text(savings, paint)}" * verdict.ok)
    if not verdict.ok:
        remark("note: there is no advice until the job has no error; fix each one, or --accept it")
    write_patch(patch, [edit for each in savings.advice for edit in each.edits])
    sys.exit(exit_status(verdict))


def _for_all(series: Series) -> Savings:
    """A job is asked again if a later one needs a line that it would do without."""
    done = [each for each in series.done if each.outcomes]
    while stale := [number for number, each in enumerate(done) if _is_stale(each, series)]:
        done[stale[0]] = perform_task(done[stale[0]].request, done[stale[0]].task, series)
    found = [*map(_savings, done)]
    if shortfall := next((each.shortfall for each in found if each.shortfall), ""):
        return Savings(shortfall=shortfall)
    examined = frozenset(chain.from_iterable(each.examined for each in found))
    return Savings(_merged([one for each in found for one in each.advice]), examined)


def _savings(done: Done) -> Savings:
    return done.outcomes[0].savings or Savings()


def _is_stale(done: Done, series: Series) -> bool:
    return any(not each.options.isdisjoint(series.ruled_out or ()) for each in _savings(done).advice)


def _merged(advice: Sequence[Needless]) -> tuple[Needless, ...]:
    """One job's set may pair with other waits than another's."""
    merged: list[Needless] = []
    for each in advice:
        for other in [one for one in merged if not one.options.isdisjoint(each.options)]:
            merged.remove(other)
            lines = tuple(sorted({*other.lines, *each.lines}, key=lambda frame: (frame.file, frame.line)))
            edits = tuple(dict.fromkeys(other.edits + each.edits))
            each = replace(each, lines=lines, count=each.count + other.count, edits=edits)
        merged.append(each)
    return tuple(sorted(merged, key=lambda each: (each.lines[0].file, each.lines[0].line)))
