"""A rank has no terminal. Its debugger asks the hub, which asks the caller, which asks the user."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from ..diagnostics.findings import Finding


class Wish(IntEnum):
    LINE = 0
    GDB = 1
    QUIT = 2


class Prompt(NamedTuple):
    wish: Wish
    text: str
    """It is shown first."""
    process: int = 0
    file: str = ""
    line: int = 0
    """For gdb: where to attach, and which frame to select."""


Ask = Callable[[Prompt], str | None]
"""Gives the line that the user has typed, or None if nobody is there to answer."""


class Printed(NamedTuple):
    """Whole lines from a rank, for a caller whose `sys.stdout` is no file."""

    descriptor: int
    text: str


class BreakAt(NamedTuple):
    """A finding of an earlier run of the same job."""

    finding: Finding
    site: int
    """The place of the site at which to stop."""
    record: int | None
    """That site's record, by its rank's own count."""
    is_online: bool
    """Whether the rank itself reports the finding."""
    caller: int
    """The process that will start gdb."""
