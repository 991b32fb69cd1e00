"""The `commsim` command. It imports next to nothing before the hub is on its way, so that the two start together."""

import os
import sys
from importlib.util import find_spec
from typing import NoReturn

from ..runtime.hub_process import start_ahead, warm_start_for

__all__ = ["main"]

OWN_OPTIONS = ("-h", "--help", "--version")
_NO_JOB = {"log", "report", "trace", "list", "explain", "replay", "doctor"}


def main() -> NoReturn:
    arguments = sys.argv[1:]
    if not getattr(find_spec("commsim._engine"), "origin", None):  # the folder of that name holds only its types
        print("error: commsim's extension is not built; run `make install` in the checkout", file=sys.stderr)
        sys.exit(2)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as in the hub; idle threads spin as they start
    try:
        is_job = bool(arguments) and arguments[0] not in _NO_JOB and {*arguments}.isdisjoint(OWN_OPTIONS)
        with warm_start_for("operator_driver") if is_job and arguments[0] == "check" else start_ahead(is_job):
            from .commands import carry_out

            carry_out(arguments)
    except KeyboardInterrupt:
        sys.exit(130)
