"""`commsim doctor`."""

import sys

import click
import msgspec

from ..diagnostics.text import Tone, printable
from ..report.verdict import FORMAT
from ..scenario.machine_checks import State, machine_checks
from . import options
from .output import Exit, paint, show, show_json

_TONES = {State.OK: Tone.GOOD, State.NOTE: Tone.DOUBTFUL, State.LACK: Tone.BAD}


@click.command()
@options.as_json
def doctor(as_json: bool) -> None:
    """Say whether this machine can run jobs and C++, with the cure for each lack.

    It runs a small job and builds a small kernel. The exit status is 1 if anything is lacking.
    """
    checks = list(machine_checks())
    lacks = [each.name for each in checks if each.state is State.LACK]
    if as_json:
        show_json({"format": FORMAT, "ok": not lacks, "checks": msgspec.to_builtins(checks)})
    else:
        width = max(len(each.name) for each in checks)
        for each in checks:
            text = printable(each.found + f"\ncure: {each.cure}" * bool(each.cure)).replace(
                "\n", "\n" + " " * (width + 8)
            )
            show(f"{paint(_TONES[each.state], each.state.ljust(4))}  {each.name:{width}}  {text}")
        show(f"failed: see {', '.join(lacks)}" if lacks else "ok: this machine can run jobs in Python and in C++")
    sys.exit(Exit.FOUND if lacks else Exit.CLEAN)
