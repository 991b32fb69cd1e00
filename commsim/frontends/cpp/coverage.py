"""Which of a kernel's copies and synchronising lines have run in this process.

The lines are found in the text, so those that a macro or a template argument leaves out of a build count too. The
runtime keeps every call stack that it has met, and a line has run if a stack shows it calling what it names.

Copies are `DataCopy`, `DataCopyPad`, `LoadData`, `Fixpipe`, `BatchWrite` and the `copy_..._to_...` intrinsics.
Synchronising lines are flags, barriers, `SyncAll`, `EnQue`, `DeQue`, cache maintenance, and any function whose first
template argument is a `HardEvent`. The files are those that the kernel includes from its own folder, and any other that
gave it code. Calls in a macro's body do not count.
"""

from collections.abc import Collection, Iterator
from itertools import pairwise
from pathlib import Path

from msgspec import Struct

from ...diagnostics.sources import source_lines
from .builds import Build
from .lines import Place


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
    compiled = {(file, line) for build in builds for file, lines in build.compiled.items() for line in lines}
    called = {(at.file, at.line, callee.function) for build in builds for at, callee in _calls_made(build)}
    with_code = {file for file, _ in compiled}
    written = {file: calls for build in builds for file, calls in build.written.items()}
    files = {each for each in written if each in with_code or folder in Path(each).parents}
    found: dict[tuple[str, int], Line] = {}
    for file in sorted(files):
        text = source_lines(file) if written[file] else []
        for kind, name, span in written[file]:
            is_compiled = any((file, line) in compiled for line in span)
            has_run = any((file, line, each) in called for line in span for each in (name, ""))
            line = Line(file, span[0], kind, text[span[0] - 1].strip(), is_compiled, has_run)
            if has_run or (file, line.line) not in found:
                found[file, line.line] = line
    return list(found.values())


def _calls_made(build: Build) -> Iterator[tuple[Place, Place]]:
    """Places that have called a function, each with a place in that function: at least the written calls."""
    from .library import open_library  # which only a rank needs

    for outer, inner in open_library(build).calls_met(build.writing):
        yield from pairwise((*build.lines.get(outer, ()), *build.lines.get(inner, ())))
