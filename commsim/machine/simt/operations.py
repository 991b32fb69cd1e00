"""The flat form in which threads run a function."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from types import CodeType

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
    to: int = -1
    live: Names = frozenset()
    """The variables that a thread which is about to run it may still read."""
    is_join: bool = False


def names_in(nodes: Iterable[ast.AST]) -> Names:
    return frozenset(each.id for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name))
