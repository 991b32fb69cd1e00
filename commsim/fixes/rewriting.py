"""A file's text with edits in it. All other bytes stay as they are."""

import re
from collections import defaultdict
from collections.abc import Iterable

from ..diagnostics.findings import Edit
from ..errors import InputError
from ..waits.changes import EditedFile
from .sources import source_of
from .syntax.statements import Source, Statement

_PRAGMA = re.compile(rb"\s*#\s*pragma\b")


def edited_files(edits: Iterable[Edit]) -> tuple[EditedFile, ...]:
    by_file: defaultdict[str, list[Edit]] = defaultdict(list)
    for edit in dict.fromkeys(edits):
        by_file[edit.file].append(edit)
    return tuple(_Rewriting(source_of(file), own).result() for file, own in sorted(by_file.items()))


class _Rewriting:
    def __init__(self, source: Source, edits: list[Edit]) -> None:
        self._source = source
        self._newline = b"\r\n" if b"".join(source.lines[:1]).endswith(b"\r\n") else b"\n"
        self._above: defaultdict[int, list[tuple[bytes, int]]] = defaultdict(list)
        self._below: defaultdict[int, list[tuple[bytes, int]]] = defaultdict(list)
        """New lines, each with the line that findings give for it."""
        self._within: list[tuple[int, int, bytes]] = []
        self._dropped: set[int] = set()
        self._braced: list[Statement] = []
        self._removed: list[Statement] = []
        for edit in edits:
            self._apply(edit)
        for statement in sorted(self._braced, key=lambda each: -each.start):
            self._close_brace(statement)

    def result(self) -> EditedFile:
        source, lines = self._source, list[tuple[bytes, int]]()
        for number, text in enumerate(source.lines, 1):
            start = source.line_starts[number - 1]
            own = [
                each
                for each in self._within
                if source.line_of(each[0]) == number or each[0] == start + len(text) == len(source.text)
            ]
            for low, high, new in sorted(own, key=lambda each: each[:2])[::-1]:
                text = text[: low - start] + new + text[high - start :]
            ended = text if text.endswith((b"\n", b"\r")) or not self._below[number] else text + self._newline
            lines += [*self._above[number], *[(ended, number)] * (number not in self._dropped), *self._below[number]]
        return EditedFile(source.file, tuple(text for text, _ in lines), tuple(number for _, number in lines))

    def _apply(self, edit: Edit) -> None:
        source, code = self._source, [each.encode() for each in edit.insert]
        starting = source.starting_on(edit.line)
        starting = starting or [each for each in source.statements if source.line_of(each.start) == edit.line]
        if not starting:
            raise InputError(f"{edit.file} was changed while the job ran, so its edits no longer fit; run it again")
        if edit.remove:
            calls = [each for each in starting if each.callee] or starting[:1]
            for number, statement in enumerate(calls):
                self._replace(statement, b"" if number else source.separator.join(code))
        elif edit.after:
            self._insert_after([each for each in starting if each.block is starting[0].block][-1], code)
        else:
            self._insert_before(starting[0], code)

    def _insert_before(self, statement: Statement, code: list[bytes]) -> None:
        source, line = self._source, self._source.line_of(statement.start)
        self._open_brace(statement)
        if self._before(statement).strip():
            self._within.append((statement.start, statement.start, source.separator.join([*code, b""])))
            return
        top = line
        while top > 1 and (
            source.lines[top - 2].lstrip().startswith(source.comment) or _PRAGMA.match(source.lines[top - 2])
        ):
            top -= 1
        self._above[top] += [(self._before(statement) + each + self._newline, line) for each in code]

    def _insert_after(self, statement: Statement, code: list[bytes]) -> None:
        source, last = self._source, self._source.line_of(statement.end - 1)
        self._open_brace(statement)
        if self._is_alone(statement):
            self._below[last] += [(self._before(statement) + each + self._newline, last) for each in code]
        else:
            self._within.append((statement.end, statement.end, source.separator.join([b"", *code])))

    def _replace(self, statement: Statement, code: bytes) -> None:
        source = self._source
        first, last = source.line_of(statement.start), source.line_of(statement.end - 1)
        self._removed.append(statement)
        is_needed = statement.unbraced_after is not None or (
            source.nothing == b"pass" and (not self._is_alone(statement) or {*statement.block} <= {*self._removed})
        )
        code = code or source.nothing * is_needed
        if not code and self._is_alone(statement):
            self._dropped.update(range(first, last + 1))
            return
        self._within.append((statement.start, min(statement.end, source.line_starts[first]), code))
        if last > first:
            self._dropped.update(range(first + 1, last))
            self._within.append((source.line_starts[last - 1], statement.end, b""))

    def _open_brace(self, statement: Statement) -> None:
        if statement.unbraced_after is not None and statement not in self._braced:
            self._braced.append(statement)
            self._within.append((statement.unbraced_after, statement.unbraced_after, b" {"))

    def _close_brace(self, statement: Statement) -> None:
        source, last = self._source, self._source.line_of(statement.end - 1)
        assert statement.unbraced_after is not None
        if self._is_alone(statement):
            head = source.lines[source.line_of((statement.parent or statement).start) - 1]
            self._below[last].append((head.removesuffix(head.lstrip()) + b"}" + self._newline, last))
        else:
            self._within.append((statement.end, statement.end, b" }"))

    def _before(self, statement: Statement) -> bytes:
        source = self._source
        return source.text[source.line_starts[source.line_of(statement.start) - 1] : statement.start]

    def _is_alone(self, statement: Statement) -> bool:
        """Whether its lines hold nothing else, but for a comment."""
        source = self._source
        rest = source.text[statement.end : source.line_starts[source.line_of(statement.end - 1)]].strip()
        return not self._before(statement).strip() and (not rest or rest.startswith(source.comment))
