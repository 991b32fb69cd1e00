"""The lowered form of each function that threads run, made once from its source."""

import ast
import linecache
import sys
from collections.abc import Callable
from copy import deepcopy
from functools import cache
from inspect import CO_COROUTINE, CO_GENERATOR
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from ...log.stacks import is_engine
from ...machine.simt.operations import Operation
from .liveness import annotate
from .lowering import Lowering

_LIBRARIES = frozenset((*sys.stdlib_module_names, "numpy", "ml_dtypes", "msgspec"))
_edited: dict[str, Callable[[], ast.Module]] = {}


class Routine(NamedTuple):
    operations: list[Operation]
    bind: Callable[..., dict[str, Any]]
    """Takes the function's arguments, and returns them by name."""


@cache
def routine_of(function: FunctionType) -> Routine | None:
    """None for a function that is simply called with arrays: a library's, or one whose source is unknown."""
    code, package = function.__code__, (function.__module__ or "").partition(".")[0]
    is_library = package in _LIBRARIES and code.co_filename.startswith((sys.prefix, sys.base_prefix, "<frozen"))
    if is_library or is_engine[code.co_filename] or code.co_flags & (CO_GENERATOR | CO_COROUTINE):
        return None
    lowered = _lower(code, code.co_filename)
    if lowered is None:
        return None
    bind = FunctionType(lowered[1], {".locals": locals}, argdefs=function.__defaults__)
    bind.__kwdefaults__, bind.__qualname__ = function.__kwdefaults__, function.__qualname__
    return Routine(lowered[0], bind)


def use_tree(file: str, tree: Callable[[], ast.Module]) -> None:
    """For a replay with edits in that file."""
    _edited[file] = tree
    for each in (routine_of, _lower, _definitions):
        each.cache_clear()


@cache
def _lower(code: CodeType, file: str) -> tuple[list[Operation], CodeType] | None:
    """Equal code objects can come from different files."""
    found = _definitions(file).get((code.co_name, code.co_firstlineno), [])
    if len(found) > 1:  # lambdas on one line
        found = [each for each in found if _is_body_of(code, each)][-1:]
    if not found:
        return None
    node = deepcopy(found[0])
    body: list[ast.stmt] = (
        node.body if isinstance(node, ast.FunctionDef) else [ast.Return(node.body, lineno=node.lineno)]
    )
    lowering = Lowering(code, body)
    annotate(lowering.operations, lowering.captured)
    return lowering.operations, _binder(node.args)


def _is_body_of(code: CodeType, node: ast.FunctionDef | ast.Lambda) -> bool:
    columns = [start for line, _, start, end in code.co_positions() if line == node.lineno and start and end]
    end = node.end_col_offset if node.end_lineno == node.lineno else None
    return bool(columns) and node.col_offset < min(columns) and (end is None or max(columns) < end)


@cache
def _definitions(file: str) -> dict[tuple[str, int], list[ast.FunctionDef | ast.Lambda]]:
    """By name and first line, which is that of the first decorator."""
    found: dict[tuple[str, int], list[ast.FunctionDef | ast.Lambda]] = {}
    for node in ast.walk(_edited[file]() if file in _edited else ast.parse("".join(linecache.getlines(file)))):
        if isinstance(node, ast.FunctionDef):
            first_line = min([node.lineno, *(each.lineno for each in node.decorator_list)])
            found.setdefault((node.name, first_line), []).append(node)
        elif isinstance(node, ast.Lambda):
            found.setdefault(("<lambda>", node.lineno), []).append(node)
    return found


def _binder(arguments: ast.arguments) -> CodeType:
    """The code of `lambda <arguments>: locals()`, so that Python itself matches arguments to parameters."""
    for each in ast.walk(arguments):
        if isinstance(each, ast.arg):
            each.annotation = None
    tree = ast.Expression(ast.Lambda(arguments, ast.Call(ast.Name(".locals", ast.Load()), [], [])))
    constants = compile(ast.fix_missing_locations(tree), __file__, "eval").co_consts
    return [each for each in constants if isinstance(each, CodeType)][-1]
