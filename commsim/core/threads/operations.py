"""The flat form in which threads run a function."""

from dataclasses import dataclass
from enum import Enum, auto
from types import CodeType

from ...log.threads import Purpose

Names = frozenset[str]


class Kind(Enum):
    EVALUATE = auto()
    BRANCH = auto()
    """Threads for which the expression is false go to `to`."""
    JUMP = auto()
    RETURN = auto()


@dataclass(slots=True, eq=False)
class Operation:
    kind: Kind
    line: int
    code: CodeType
    target: str | None
    reads: Names
    places: Names
    """The variables that its addresses are made of."""
    guards: Names
    """The conditions of the `if` statements around it."""
    to: int = -1
    # The rest is filled in by `purposes`.
    live: Names = frozenset()
    """The variables that a thread which is about to run it may still read."""
    is_join: bool = False
    purpose: Purpose = Purpose.USED
    is_returned: bool = False
    """Whether the function's result depends on its value."""
    closes_wait: bool = False
    """For a jump back: whether its loop polls."""
    is_counted: bool = False
    """For a jump back: whether its loop may end although nothing that it reads changes."""
