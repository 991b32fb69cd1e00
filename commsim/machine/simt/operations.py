"""The flat form in which threads run a function."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum, auto
from types import CodeType
from typing import Any

from msgspec import Struct

Names = frozenset[str]


class Kind(IntEnum):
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
    variable: str | None
    """If the expression is nothing more."""
    to: int = -1
    live: Names = frozenset()
    """The variables that a thread which is about to run it may still read."""
    is_join: bool = False

    @property
    def calls_out(self) -> bool:
        """Whether it can access memory."""
        return not self.reads.isdisjoint((".call", ".load", ".store"))


class Call(Struct):
    """The value of an operation with which threads enter a function, or come to a barrier."""

    function: Any
    arguments: dict[str, Any]


def names_in(nodes: Iterable[ast.AST]) -> Names:
    return frozenset(each.id for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name))
