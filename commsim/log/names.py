"""A name for an allocation that was given none: the variable that its source line assigns it to."""

import ast
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice

from ..diagnostics.sources import source_lines
from .records import StackEntry

_ALLOCATOR = re.compile(r"\b(?:alloc\w*|to_device|empty|zeros)\(")
_ASSIGNMENT = re.compile(r"(?:self\.)?([\w.]+)\s*(?::[^=]+)?=\s*[\w.]*" + _ALLOCATOR.pattern)


def assigned_name(entry: StackEntry, otherwise: str) -> str:
    """`entry` is the line that is allocating now."""
    if len(_ALLOCATOR.findall(entry.source)) > 1 and (name := _one_of_several(entry)):
        return name
    match = _ASSIGNMENT.match(entry.source)
    return match[1] if match else f"{otherwise}@{os.path.basename(entry.file)}:{entry.line}"


def _one_of_several(entry: StackEntry) -> str | None:
    """Only the column of the running call tells them apart."""
    frame = sys._getframe()
    while (frame.f_code.co_filename, frame.f_lineno) != (entry.file, entry.line):
        if frame.f_back is None:  # the line is C++
            return None
        frame = frame.f_back
    _, _, column, _ = next(islice(frame.f_code.co_positions(), frame.f_lasti // 2, None))
    indent = source_lines(entry.file)[entry.line - 1].find(entry.source)
    return _targets(entry.source).get((column or 0) - indent)


@cache
def _targets(source: str) -> dict[int, str]:
    """By the column at which the value starts."""
    with suppress(SyntaxError):  # the statement goes on in other lines
        assignments = (each for each in ast.walk(ast.parse(source)) if isinstance(each, ast.Assign))
        return dict(pair for each in assignments for pair in _pairs(each.targets[0], each.value))
    return {}


def _pairs(target: ast.expr, value: ast.expr) -> Iterator[tuple[int, str]]:
    if not isinstance(target, ast.Tuple | ast.List):
        yield value.col_offset, ast.unparse(target).removeprefix("self.")
    elif isinstance(value, ast.Tuple | ast.List) and len(target.elts) == len(value.elts):
        for pair in zip(target.elts, value.elts, strict=True):
            yield from _pairs(*pair)
