"""`commsim check`."""

from pathlib import Path

import click
from msgspec.structs import asdict

from ..scenario.operators.sweep import CheckRequest
from ..scenario.request import Request
from . import options
from .output import conclude
from .perform import Series
from .sweeping import perform_check

_HELP = {
    "ranks": "How many ranks; by default the fewest of 4, 8 and 16 that the tiling accepts.",
    "chip": "A SoC or its family, such as A2 or 950; A3 by default, if the operator lists it.",
    "window_bytes": "Each data window's size; 200MiB by default, or 4GiB if the tiling asks for more.",
    "set": "Fixes a parameter of the moe program, comm_alg or tp_world_size. It is then not swept. Repeatable.",
    "include": "A further folder of headers. Repeatable.",
    "define": "Defines a macro. Repeatable.",
    "case": "Runs only this operator, this shape, or OPERATOR/SHAPE.",
}


@click.command(epilog="PATH is an operator's folder, a folder of several, or a whole checkout.")
@options.with_request
@click.option("--preset", metavar="NAME", help="Takes a model's sizes from a moe scenario, such as deepseek-v3.")
@options.out
@options.patch
@options.no_fixes
@options.sarif
@options.as_json
def check(
    request: Request,
    preset: str | None,
    out: str | None,
    patch: Path | None,
    no_fixes: bool,
    sarif: Path | None,
    as_json: bool,
) -> None:
    """Check the CANN operators under PATH, with no job to write.

    It drives dispatch with combine, and barriers, for several layers and at the shapes where such operators break.
    For any other operator it prints a job to start from.
    """
    whole = CheckRequest(**asdict(request), preset=preset)
    conclude(perform_check(whole, Series(as_json, bool(patch) or not no_fixes), out), as_json, sarif, patch)


check.params = [each for each in check.params if each.name not in ("golden", "sources")]
for _each in check.params:
    if isinstance(_each, click.Option):
        _each.help = _HELP.get(_each.name or "", _each.help)
    else:
        _each.metavar = "PATH"
