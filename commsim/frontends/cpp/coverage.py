"""Which of a kernel's copies and synchronising lines have run in this process.

The lines are found in the text, so those that a macro or a template argument leaves out of a build count too. The
runtime keeps every call stack that it has met, and a line has run if a stack shows it calling what it names.

Copies are `DataCopy`, `DataCopyPad`, `LoadData`, `Fixpipe`, `BatchWrite` and the `copy_..._to_...` intrinsics.
Synchronising lines are flags, barriers, `SyncAll`, `EnQue`, `DeQue`, cache maintenance, and any function whose first
template argument is a `HardEvent`. The files are those that the kernel includes from its own folder, and any other that
gave it code. Calls in a macro's body do not count.
"""

import re
from collections.abc import Collection, Iterator
from itertools import pairwise
from pathlib import Path

from msgspec import Struct

from ...diagnostics.sources import source_lines
from .builds import Build
from .library import open_library
from .lines import Place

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


class Line(Struct, frozen=True):
    """A line of a kernel that copies or synchronises."""

    file: str
    line: int
    kind: str
    """`copy` or `sync`."""
    source: str
    is_compiled: bool
    """Whether it is in a build for the types and tiling keys that were used."""
    has_run: bool


def covered_lines(builds: Collection[Build], folder: Path) -> list[Line]:
    """Of the sources that the builds read: all in `folder`, and any other that gave them code."""
    compiled = {(each.file, each.line) for build in builds for places in build.lines.values() for each in places}
    called = {(at.file, at.line, callee.function) for build in builds for at, callee in _calls_made(build)}
    with_code = {file for file, _ in compiled}
    files = {each for build in builds for each in build.sources if each in with_code or folder in Path(each).parents}
    found: dict[tuple[str, int], Line] = {}
    for file in sorted(files):
        text = source_lines(file)
        for kind, name, span in _calls_written("".join(text)):
            is_compiled = any((file, line) in compiled for line in span)
            has_run = any((file, line, each) in called for line in span for each in (name, ""))
            line = Line(file, span[0], kind, text[span[0] - 1].strip(), is_compiled, has_run)
            if has_run or (file, line.line) not in found:
                found[file, line.line] = line
    return list(found.values())


def _calls_made(build: Build) -> Iterator[tuple[Place, Place]]:
    """Each place that has called a function, with a place in that function."""
    frames = open_library(build).frames_met()
    for outer, inner in {(frames[frame.caller].return_offset, frame.return_offset) for frame in frames}:
        yield from pairwise((*build.lines.get(outer, ()), *build.lines.get(inner, ())))


def _calls_written(text: str) -> Iterator[tuple[str, str, range]]:
    """The kind and the name of each, and its lines up to the parenthesis, of which the compiler names one."""
    code = _NO_CODE.sub(lambda match: "\n" * match[0].count("\n"), text)
    line, counted = 1, 0
    for call in _CALL.finditer(code):
        line, counted = line + code.count("\n", counted, call.start()), call.start()
        if not call["definition"]:
            kind = next(kind for kind in _KINDS if call[kind])
            yield kind, call[kind], range(line, line + call[0].count("\n") + 1)
