"""The flat form in which threads run a function."""

import ast
import builtins
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from types import CodeType

from ...log.thread_steps import Purpose

Names = frozenset[str]
_INTEGER_TYPES = frozenset(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))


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
    guards: Names
    """The conditions of the `if` statements around it."""
    reads: Names = frozenset()
    repeats: Names = frozenset()
    """Those of `reads` that it reads more than once."""
    places: Names = frozenset()
    """The variables that its addresses are made of."""
    stores: Names = frozenset()
    """The pointer or list that it stores to."""
    has_fixed_index: bool = False
    passes: Names = frozenset()
    """What it hands to a function that may test it."""
    expects: Names = frozenset()
    """For a compare-and-swap: the user's variables, and the load, that its expected value is made of."""
    counts: bool = False
    """Whether it is an atomic that always changes its word."""
    converts: bool = False
    """Whether all it does is convert a variable or an element to an integer type."""
    to: int = -1
    # The rest is filled in by `waits/simt/purposes.py`.
    live: Names = frozenset()
    """The variables that a thread which is about to run it may still read."""
    is_join: bool = False
    purpose: Purpose = Purpose.USED
    is_returned: bool = False
    """Whether the function's result depends on its value."""
    has_one_use: bool = False
    """Whether its value is read no more than once."""
    closes_wait: bool = False
    """For a jump back: whether its loop polls."""
    is_counted: bool = False
    """For a jump back: whether its loop may end although nothing that it reads changes."""


def names_in(nodes: Iterable[ast.AST]) -> Names:
    return frozenset(each.id for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name))


def describe(operation: Operation, expression: ast.expr) -> None:
    """Fill in what its lowered expression says of it."""
    names = Counter(each.id for each in ast.walk(expression) if isinstance(each, ast.Name))
    operation.reads, operation.repeats = frozenset(names), frozenset(name for name in names if names[name] > 1)
    match expression:
        case ast.Call(ast.Name(".call"), [ast.Attribute(_, name), ast.Name() | ast.Call(ast.Name(".load"))]):
            operation.converts = name in _INTEGER_TYPES and ".load" not in operation.repeats
    for node in ast.walk(expression):
        match node:
            case ast.Call(ast.Name(".load")):
                operation.places |= names_in([node])
            case ast.Call(ast.Name(".store"), [ast.Name(container), index, _]):
                operation.stores, operation.has_fixed_index = frozenset([container]), isinstance(index, ast.Constant)
            case ast.Call(ast.Name(".call"), [function, *args], keywords):
                operation.places |= names_in([node])
                _describe_call(operation, ast.unparse(function), [*args, *(each.value for each in keywords)])


def _describe_call(operation: Operation, function: str, args: list[ast.expr]) -> None:
    module, _, name = function.rpartition(".")
    if name == "asc_atomic_cas":
        operation.passes = names_in(args[1:2])
        operation.expects = frozenset(each for each in operation.passes if each == ".load" or each[0] != ".")
    elif name in ("asc_atomic_add", "asc_atomic_sub", "asc_atomic_inc", "asc_atomic_dec"):
        operation.counts = [ast.unparse(each) for each in args[1:]] != ["0"]
    elif not (name.startswith("asc_") or name == "volatile" or module in ("np", "math") or function in vars(builtins)):
        operation.passes = names_in(args)
