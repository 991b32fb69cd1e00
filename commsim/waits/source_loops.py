"""The waits that no trial can ask about: a host's, those of a launch that cannot be repeated, and those that crash.

Such a load is a poll if a core has spun there. If it passed at once, only the source can tell.
"""

import ast
import re
from functools import cache

import numpy as np

from ..check.offline.races import Race
from ..diagnostics.sources import is_cpp, source_lines
from ..log.records import RecordKind
from ..log.tables import Log
from ..memory.stores import FLAG_BYTES
from ..pipes import HOST
from .rule import Answer

_CPP_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_CPP_OPEN_LOOP = re.compile(r"\b(while|do)\b|\bfor\s*\([^;]*;\s*;")
_CPP_COUNTED_LOOP, _CPP_EXIT = re.compile(r"\bfor\s*\("), re.compile(r"\b(break|return)\b")
_CPP_TEST = re.compile(r"\b(?:while|for)\s*(\(.*)|\bif\s*(\(.*)\s*\b(?:break|return)\b")
_CPP_TARGET = re.compile(r"(\w+)\s*[|&+]?=(?!=)")


def host_polls(log: Log, races: list[Race]) -> set[int]:
    """The sites of racy reads by hosts that look like waits."""
    rows = log.records[[record for race in races for record in race[:2]]]
    rows = rows[(rows["core"] == HOST) & (rows["op"] == RecordKind.LOAD)]
    is_result = np.array([not log.buffers[each].window for each in rows["buffer"]], bool) & (
        rows["length"] > FLAG_BYTES
    )
    sites = set(rows["site"][~is_result].tolist())
    return {site for site in sites if looks_like_wait(log, site)}


def looks_like_wait(log: Log, site: int) -> bool:
    """Whether it is reached from a `while` loop, or from a counted loop that may end early."""
    return any(line in (_cpp_lines if is_cpp(file) else _python_lines)(file) for file, line in log.stack(site))


def failed_in_wait(log: Log, site: int, answers: list[Answer]) -> bool:
    """Whether the run has failed in the first turn of a loop that this load decides. Any other racy load may be why."""
    if not any(each.fails_first for each in answers) or not any(each.failed for each in log.endings.values()):
        return False
    return any(line in (_cpp_tests if is_cpp(file) else _python_tests)(file) for file, line in log.stack(site))


def _python_tree(file: str) -> ast.Module:
    try:
        return ast.parse("\n".join(line.rstrip("\n") for line in source_lines(file)))
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def _python_tests(file: str) -> set[int]:
    """The conditions that end loops and recursions, and the assignments to their variables."""
    found: list[ast.expr] = []
    for loop in ast.walk(_python_tree(file)):
        inner = [*ast.walk(loop)] if isinstance(loop, ast.While | ast.For | ast.FunctionDef) else []
        if isinstance(loop, ast.FunctionDef):
            tests = [each.test for each in inner if isinstance(each, ast.If) and loop.name in _names(loop)]
        else:
            exits = (each for each in inner if isinstance(each, ast.If))
            tests = [each.test for each in exits if isinstance(each.body[-1], ast.Break | ast.Return)]
            tests += [loop.test] if isinstance(loop, ast.While) else []
        assigned = (each for each in inner if isinstance(each, ast.Assign))
        found += tests + [each.value for each in assigned if _names(*each.targets) & _names(*tests)]
    return {line for each in found for line in range(each.lineno, (each.end_lineno or 0) + 1)}


def _cpp_tests(file: str) -> set[int]:
    """As `_python_tests`. An exit may stand on the line after its condition."""
    lines, looped = source_lines(file), _cpp_lines(file)
    tests = {number: _CPP_TEST.match("".join(lines[number - 1 : number + 1]).lstrip("} \t")) for number in looped}
    names = {name for each in tests.values() if each for name in re.findall(r"\w+", each[1] or each[2])}
    return {number for number in looped if tests[number] or names.intersection(_CPP_TARGET.findall(lines[number - 1]))}


@cache
def _python_lines(file: str) -> set[int]:
    tree = _python_tree(file)
    loops = [node for node in ast.walk(tree) if isinstance(node, ast.While | ast.For)]
    launches = {node.lineno for node in ast.walk(tree) if isinstance(node, ast.Attribute) and node.attr == "launch"}
    spans = [range(loop.lineno, _last_deciding_line(loop) + 1) for loop in loops]
    return {line for span in spans if launches.isdisjoint(span) for line in span}


def _last_deciding_line(loop: ast.While | ast.For) -> int:
    """A `for` loop that uses its variable on the way to its exit is a search, and no wait."""
    if isinstance(loop, ast.While):
        return loop.end_lineno or 0
    for number, statement in enumerate(loop.body):
        if isinstance(statement, ast.If) and isinstance(statement.body[-1], ast.Break | ast.Return):
            is_search = _names(loop.target) & _names(*loop.body[:number], statement.test)
            return 0 if is_search else statement.test.end_lineno or 0
    return 0


def _names(*nodes: ast.AST) -> set[str]:
    return {each.id for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name)}


@cache
def _cpp_lines(file: str) -> set[int]:
    """A block's head is taken to be the line of its brace, or the line before a brace that stands alone."""
    lines = _CPP_COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), "".join(source_lines(file))).split("\n")
    found, opened = set[int](), list[int]()
    for number, line in enumerate(lines):
        found.update([number + 1] * bool(_CPP_OPEN_LOOP.search(line)))
        for brace in re.findall("[{}]", line):
            if brace == "{":
                opened.append(number - (line.strip() == "{"))
            elif opened:
                head = opened.pop()
                may_end_early = _CPP_COUNTED_LOOP.search(lines[head]) and any(
                    map(_CPP_EXIT.search, lines[head : number + 1])
                )
                launches = any("<<<" in each for each in lines[head : number + 1])
                if (may_end_early or _CPP_OPEN_LOOP.search(lines[head])) and not launches:
                    found.update(range(head + 1, number + 2))
    return found
