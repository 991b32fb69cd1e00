"""The answer of `commsim needless`, as data whose fields are those of the JSON output."""

import os
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from msgspec import Struct

from .findings import Edit, Frame


class Call(StrEnum):
    """The dearest first."""

    SYNC_ALL = "SyncAll"
    CROSS_CORE_FLAG = "cross-core flag"
    FULL_BARRIER = "PIPE_ALL barrier"
    FLAG = "flag pair"
    BARRIER = "barrier"


class Needless(Struct, frozen=True):
    """An entry of the list `needless`. Beside that list, `examined` counts the synchronising lines that ran."""

    kind: Call
    """`barrier`, `PIPE_ALL barrier`, `flag pair`, `SyncAll` or `cross-core flag`."""
    lines: tuple[Frame, ...]
    """They can only go together."""
    count: int
    """How often the first of them ran, on all cores of all ranks."""
    narrow_to: str
    """The one pipe that a PIPE_ALL needs. Empty if the lines can go."""
    edits: tuple[Edit, ...]

    @property
    def options(self) -> set["Option"]:
        return {Option.at(each.file, each.line, self.narrow_to.removeprefix("PIPE_")) for each in self.lines}


class Option(NamedTuple):
    """What could be done to a line: narrow it to a pipe, or with none remove it."""

    file: str
    line: int
    pipe: str

    @staticmethod
    @cache
    def at(file: str, line: int, pipe: str) -> "Option":
        """Two operators may reach one header through different links."""
        return Option(os.path.realpath(file), line, pipe)


class Savings(Struct, frozen=True):
    """Of one job."""

    advice: tuple[Needless, ...] = ()
    examined: frozenset[tuple[str, int]] = frozenset()
    """The synchronising lines that ran."""
    ruled_out: frozenset[Option] = frozenset()
    shortfall: str = ""
    """A `Shortfall`, if nothing could be tried."""
