"""The one kind of wait that no trial can ask about: a host's, since its code runs only once.

A host's read of a window is a poll if the host spun there. If it passed at once, only the source can tell.
"""

import ast
from functools import cache

from ..check.offline.races import Race
from ..diagnostics.sources import source_lines
from ..log.records import RecordKind
from ..log.tables import Log
from ..pipes import HOST


def host_polls(log: Log, races: list[Race]) -> set[int]:
    """The sites of racy reads by hosts that are made in the test of a `while` loop, or in its body."""
    rows = log.records[[record for race in races for record in race[:2]]]
    sites = set(rows["site"][(rows["core"] == HOST) & (rows["op"] == RecordKind.LOAD)].tolist())
    return {site for site in sites if any(line in _while_lines(file) for file, line in log.stack(site))}


@cache
def _while_lines(file: str) -> set[int]:
    try:
        tree = ast.parse("\n".join(line.rstrip("\n") for line in source_lines(file)))
    except (SyntaxError, ValueError):
        return set()
    loops = [node for node in ast.walk(tree) if isinstance(node, ast.While)]
    loops = [loop for loop in loops if not any(getattr(each, "attr", "") == "launch" for each in ast.walk(loop))]
    return {line for loop in loops for line in range(loop.lineno, (loop.end_lineno or 0) + 1)}
