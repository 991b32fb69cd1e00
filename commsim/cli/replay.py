"""`commsim replay`."""

import os
import shlex
import sys
import tempfile
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path

import click
import msgspec
from msgspec.structs import replace

from ..errors import InputError
from ..log.saved.schema import FILES
from ..report.terminal import report_text
from ..runtime.saving import free_folder
from ..scenario.file import shipped_scenarios
from . import options
from .output import Exit, paint, remark, show, show_json
from .perform import perform


@click.command(epilog=options.RUN)
@options.saved_run
@click.option("--job", metavar="FILE", help="The job or scenario file, if it is not where it was.")
@click.option("--out", metavar="DIR", help="Keeps the new run too, in another folder.")
@options.as_json
def replay(folder: str, job: str | None, out: str | None, as_json: bool) -> None:
    """Run a saved run's job again, under the same schedule, and compare. This runs the job's code.

    Given a scenario in place of a folder, it is `run`.
    """
    from ..log.saved.reader import RunFiles  # these import NumPy
    from ..query.comparison import compare
    from ..report.answers import comparison_lines
    from ..scenario.recipe import locate, request_of

    old = RunFiles(Path(folder))
    for warning in old.warnings:
        remark(f"warning: {warning}")
    place, kept = locate(old, job), None if out is None else free_folder(out).resolve()
    if kept is not None and (old.folder.resolve().is_relative_to(kept) or kept.is_relative_to(old.folder.resolve())):
        raise InputError(f"--out {out} would overwrite the run that is being replayed; name another folder")
    old.folder = old.folder.absolute()
    with tempfile.TemporaryDirectory(prefix="commsim-") as scratch, chdir(place.cwd):
        request, planned = request_of(old, place.target)
        verdict = perform(request, keeps_stdout=as_json, out=str(kept or scratch), planned=planned)
        found = compare(old, RunFiles(Path(verdict.saved[0])))
    again = shlex.join(["commsim", "replay", folder])
    findings = [replace(each, again=again) for each in verdict.findings] if planned else verdict.findings
    verdict = replace(verdict, findings=findings, saved=[] if out is None else [out])
    if as_json:
        show_json({**verdict.document(), "replay": msgspec.to_builtins(found)})
    else:
        show("\n".join([report_text(verdict, paint), "", *comparison_lines(found, paint)]))
    sys.exit(Exit.CLEAN if verdict.ok else Exit.FOUND)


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
