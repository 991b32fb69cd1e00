"""`commsim run`."""

from pathlib import Path

import click

from ..scenario.request import Request
from . import options
from .output import conclude
from .perform import Series, perform


@click.command(cls=options.RequestCommand, epilog=options.TARGET)
@options.with_request
@options.out
@options.patch
@options.no_fixes
@options.sarif
@options.as_json
def run(
    request: Request, out: str | None, patch: Path | None, no_fixes: bool, sarif: Path | None, as_json: bool
) -> None:
    """Run a job, and check it.

    The host's code runs once. Its launches are then repeated in the other orders that matter, unless --schedule
    names one.
    """
    conclude(perform(request, Series(as_json, bool(patch) or not no_fixes), out=out), as_json, sarif, patch)
