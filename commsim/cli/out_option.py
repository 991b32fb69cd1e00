"""`--out`: which of a command's runs are saved, and what the user is told about it."""

import os
import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import msgspec

from ..log.saved.destination import Destination
from ..log.saved.schema import Recipe
from ..report.verdict import Verdict
from ..runtime.settings import Settings
from ..scenario.acceptance import Acceptance, accept
from ..scenario.request import Request


def destination(folder: Path, request: Request, settings: Settings) -> Destination:
    pinned = msgspec.to_builtins(request.pinned(settings))
    options = {name: value for name, value in pinned.items() if name != "target" and value not in (None, ())}
    review = partial(accept, acceptances=[Acceptance.parse(text) for text in request.accept])
    return Destination(folder, Recipe(request.target, options=options), request.command(settings), review)


def next_steps(verdict: Verdict) -> Sequence[str]:
    """What to do with the saved runs; or, after an error, the command that saves one."""
    if verdict.saved:
        first, *others = map(shlex.quote, verdict.saved)
        steps = ", ".join(f"commsim {command} {first}" for command in ("log", "report", "replay"))
        return [f"saved: {first}; next: {steps}", *(f"saved: {other}" for other in others)]
    if verdict.ok or not verdict.findings or not verdict.findings[0].again.startswith(("commsim run", "commsim check")):
        return []
    folder = shlex.quote(f"runs/{Path(os.path.abspath(verdict.target)).stem}")
    command, dashes, arguments = verdict.findings[0].again.partition(" -- ")
    return [f"to save this run and look into it: {command} --out {folder}{dashes}{arguments}"]
