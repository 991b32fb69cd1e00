"""The `commsim` command. It imports next to nothing before the hub is on its way, so that the two start together."""

import sys
from typing import NoReturn

from ..runtime.hub_process import start_ahead

__all__ = ["main"]

OWN_OPTIONS = ("-h", "--help", "--version")
_NO_JOB = {"log", "report", "trace", "list", "explain", "replay", "doctor"}


def main() -> NoReturn:
    arguments = sys.argv[1:]
    try:
        is_job = bool(arguments) and arguments[0] not in _NO_JOB and {*arguments}.isdisjoint(OWN_OPTIONS)
        with start_ahead(is_job):
            from .commands import carry_out

            carry_out(arguments)
    except KeyboardInterrupt:
        sys.exit(130)
