"""The copies and the synchronising calls in a source's text. `coverage` says which those are."""

import re
from typing import NamedTuple

from ...diagnostics.sources import read_lines

_KINDS = {
    "copy": r"DataCopy(?:Pad)?|LoadData\w*|Fixpipe|BatchWrite|copy_\w+_to_\w+",
    "sync": (
        r"(?:CrossCore)?(?:Set|Wait)Flag|PipeBarrier|SyncAll|IBSet|IBWait|EnQue|DeQue|DataSyncBarrier"
        r"|DataCacheCleanAndInvalid|(?:set|wait)_flag(?:_dev)?|pipe_barrier|ffts_cross_core_sync|dcci|dsb"
        r"|(?!\w+EventID)\w+(?=\s*<\s*(?:\w+::)*HardEvent::)"  # a user's function for a pair of flags
    ),
}
_NAMES = "|".join(f"(?P<{kind}>{names})" for kind, names in _KINDS.items())
_CALL = re.compile(rf"(?P<definition>\bvoid\s+)?\b(?:{_NAMES})\s*(?:<[^;(){{}}]*>\s*)?\(")
_NO_CODE = re.compile(r'"(?:\\.|[^"\\\n])*"|//[^\n]*|/\*[\s\S]*?\*/|^[ \t]*#(?:\\\r?\n|[^\n])*', re.MULTILINE)


class WrittenCall(NamedTuple):
    kind: str
    name: str
    lines: range
    """Its lines up to the parenthesis, of which the compiler names one."""


def written_calls(source: str) -> list[WrittenCall]:
    code = _NO_CODE.sub(lambda match: "\n" * match[0].count("\n"), "".join(read_lines(source)))
    found, line, counted = [], 1, 0
    for call in _CALL.finditer(code):
        line, counted = line + code.count("\n", counted, call.start()), call.start()
        if not call["definition"]:
            kind = next(kind for kind in _KINDS if call[kind])
            found.append(WrittenCall(kind, call[kind], range(line, line + call[0].count("\n") + 1)))
    return found
