"""The waits that no trial can ask about: a host's, and those of a launch that cannot be repeated.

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

_CPP_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_CPP_OPEN_LOOP = re.compile(r"\b(while|do)\b|\bfor\s*\([^;]*;\s*;")
_CPP_COUNTED_LOOP, _CPP_EXIT = re.compile(r"\bfor\s*\("), re.compile(r"\b(break|return)\b")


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


@cache
def _python_lines(file: str) -> set[int]:
    try:
        tree = ast.parse("\n".join(line.rstrip("\n") for line in source_lines(file)))
    except (SyntaxError, ValueError):
        return set()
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
