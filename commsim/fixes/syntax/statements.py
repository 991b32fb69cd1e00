"""A source file as a tree of statements, in terms that fit both languages."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from ...diagnostics.findings import Edit


@dataclass(eq=False)
class Statement:
    """A function's definition counts as one."""

    start: int
    end: int
    """In bytes of the file."""
    parent: "Statement | None"
    block: list["Statement"]
    """The statements of the same body or branch, with this one."""
    is_function: bool = False
    is_loop: bool = False
    callee: str = ""
    """If it only calls a function, that function's name."""
    declared: str = ""
    """If it only gives one local variable its value, that variable's name."""
    unbraced_after: int | None = None
    """If it is a body or a branch of C++ that has no braces, the end of the text before it."""
    children: list["Statement"] = field(default_factory=list)

    def outwards(self) -> Iterator["Statement"]:
        """Itself and the statements around it, within its function."""
        if not self.is_function and self.parent is not None:
            yield self
            yield from self.parent.outwards()

    @property
    def function(self) -> "Statement | None":
        return self.parent if self.parent is None or self.parent.is_function else self.parent.function


class Source(ABC):
    comment: bytes
    """How a line starts that belongs to the statement below it."""
    nothing: bytes
    """A statement that does nothing."""
    separator: bytes
    """What stands between two statements on one line."""

    def __init__(self, file: str, text: bytes) -> None:
        self.file = file
        self.text = text
        self.lines = text.splitlines(keepends=True)
        self.line_starts = [0, *accumulate(map(len, self.lines))]
        self.statements: list[Statement] = []
        """Each comes before those within it. Those of a function may be here only once a line of it was asked for."""

    def add(self, statement: Statement) -> Statement:
        self.statements.append(statement)
        statement.block.append(statement)
        if statement.parent is not None:
            statement.parent.children.append(statement)
        return statement

    def line_of(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset)

    def text_of(self, statement: Statement) -> bytes:
        return self.text[statement.start : statement.end]

    def holds(self, statement: Statement, line: int) -> bool:
        return self.line_of(statement.start) <= line <= self.line_of(statement.end - 1)

    def starting_on(self, line: int) -> list[Statement]:
        """Only those within a function."""
        return [each for each in self._on(line) if self.line_of(each.start) == line]

    def at(self, line: int) -> Statement | None:
        """The statement that runs a line: the first that starts on it, or else the innermost that holds it."""
        return next(iter(self.starting_on(line) + self._on(line)[::-1]), None)

    def _on(self, line: int) -> list[Statement]:
        if not 0 < line < len(self.line_starts):
            return []
        low, high = self.line_starts[line - 1 : line + 1]
        self._read(low, high)
        on_line = (each for each in self.statements if each.start < high and low < each.end)
        return sorted((each for each in on_line if each.function and not each.is_function), key=lambda each: each.start)

    def _read(self, low: int, high: int) -> None:  # noqa: B027 - a source may have read all at once
        """Add the statements of the functions that have any of these bytes."""

    @abstractmethod
    def spell(self, code: Sequence[str]) -> tuple[tuple[str, ...], list[Edit]]:
        """Calls such as `cce.dsb(cce.DSB_DDR)` as statements of this file, and the imports that it lacks for them."""
