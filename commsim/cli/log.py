"""`commsim log`."""

import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from click import IntRange, command, option

from ..diagnostics.findings import finding_text
from ..diagnostics.text import Tone, printable
from ..errors import InputError
from ..report.verdict import FORMAT
from . import options
from .output import paint, remark, show, show_json

if TYPE_CHECKING:
    from ..query.answers import Record
    from ..query.saved_run import SavedRun

_TABLE_ROWS = 100
_NUMBER = r"(0[xX][0-9a-fA-F]{1,14}|\d{1,17})"
_RANGE = re.compile(rf"\s*{_NUMBER}\s*(?::\s*{_NUMBER}\s*)?")
_FILTERS = ("rank", "core", "pipe", "buffer", "bytes", "line", "kind", "owner")
_TAKES = {
    "history": (*(name for name in _FILTERS if name != "buffer"), "dtype"),
    "last_writer": ("bytes", "owner", "before"),
    "why": (),
    "finding": ("context",),
    "debug": ("rank", "bytes", "dtype"),
    "records": _FILTERS,
}
"""The options that each question takes."""


@command(epilog=options.RUN)
@options.saved_run
@option("--records", is_flag=True, help="Lists records; any filter implies it.")
@option("--rank", type=int, metavar="R", help="Filter: made by this rank.")
@option("--core", metavar="C", help="Filter: by this core, such as 3, cube3 or host.")
@option("--pipe", metavar="P", help="Filter: on this pipe, such as MTE3.")
@option("--buffer", metavar="NAME", help="Filter: in this buffer, or inbox[8:16].")
@option("--bytes", metavar="LOW[:HIGH]", help="Filter: these bytes of it.")
@option("--owner", type=int, metavar="R", help="Filter: in this rank's memory.")
@option("--line", metavar="[FILE:]N", help="Filter: on this line, or in what it calls.")
@option("--kind", metavar="K", help="Filter: load, poll, store, clear, atomic, write-back, release, acquire.")
@option("--history", metavar="WORD", help="The life of a flag word, such as ready[0].")
@option("--last-writer", metavar="NAME", help="Who last wrote inbox[3], or --bytes N.")
@option("--before", type=int, metavar="RECORD", help="With --last-writer: as of this record.")
@option("--why", type=int, nargs=2, metavar="A B", help="What orders two records, if anything.")
@option("--finding", type=int, metavar="N", help="The records around the N-th finding, from 1.")
@option("--context", type=IntRange(0), metavar="N", help="With --finding: how many on each side; 5.")
@option("--debug", is_flag=True, help="What DevWinLog wrote.")
@option("--dtype", metavar="T", help="Decodes --debug (int32) or --history as this.")
@option("--limit", type=IntRange(0), metavar="N", help="The most rows: 100, or all in JSON. 0: all.")
@options.as_json
def log(folder: str, limit: int | None, as_json: bool, **values: Any) -> None:
    """Query a saved run's window log. With no option: its buffers, flags and findings.

    A record is one access to GM, or one end of a launch, barrier or cross-core flag. An access by neighbouring SIMT
    threads is one record, numbered after all others. A flag is a buffer that some core polled.

    The log keeps the values of accesses of up to 256 bytes, of strided flag accesses, and of all stores to a debug
    window. The exit status is 0 whatever the run found.
    """
    from ..query.saved_run import SavedRun  # which imports NumPy

    details = {name: value for name, value in values.items() if value is not None and value is not False}
    asked = {name: details.pop(name) for name in _TAKES if name in details}
    if "bytes" in details:
        details["bytes"] = _range(details["bytes"])
    question = _question(asked, details)
    run = SavedRun(folder)
    for warning in run.warnings:
        remark(f"warning: {warning}")
    asker = _Asker(run, folder, (0 if as_json else _TABLE_ROWS) if limit is None else limit)
    answer = getattr(asker, question)(asked.get(question), **details) if question else asker.overview()
    if as_json:
        show_json({"format": FORMAT, **answer.document, "warnings": run.warnings})
    else:
        show("\n".join(answer.lines()))


@dataclass(frozen=True)
class _Answer:
    document: dict[str, Any]
    lines: Callable[[], Iterable[str]]


class _Asker:
    """One method for each question."""

    def __init__(self, run: "SavedRun", folder: str, limit: int) -> None:
        from ..report import answer_text

        self._text = answer_text
        self._run = run
        self._folder = printable(shlex.quote(folder))
        self._limit = limit

    def overview(self) -> _Answer:
        run, buffers, count = self._run, self._run.buffers(), len(self._run.records())

        def lines() -> Iterable[str]:
            yield paint(Tone.STRONG, self._text.run_title(run.target, run.settings, count))
            yield from ("", *self._text.buffer_lines(buffers, paint), "") if buffers else ()
            yield from (f"finding {n}: {self._text.finding_line(each)}" for n, each in enumerate(run.findings, 1))
            flags = [f"--history {printable(shlex.quote(each.name))}" for each in buffers if each.is_flag]
            hints = [*(["--finding 1"] if run.findings else []), *flags[:1], "--records", "--help"]
            yield paint(Tone.FAINT, f"next: commsim log {self._folder} {' | '.join(hints)}")

        fields = {"target": run.target, "settings": run.settings, "total": count}
        return _Answer({**fields, "buffers": buffers, "findings": run.findings}, lines)

    def records(self, _: object, **filters: Any) -> _Answer:
        return self._listing(self._run.records(**filters), partial(self._text.record_lines, paint=paint))

    def history(self, word: str, **filters: Any) -> _Answer:
        lines = partial(self._text.record_lines, paint=paint, by_owner=True)
        return self._listing(self._run.history(word, **filters), lines)

    def last_writer(self, name: str, bytes: tuple[int, int] | None = None, **details: Any) -> _Answer:
        if bytes is not None and bytes[1] != bytes[0] + 1:
            raise InputError("--last-writer is about one byte; give --bytes a single number")
        found = self._run.last_writer(name, None if bytes is None else bytes[0], **details)
        lines = partial(self._text.record_lines, paint=paint, by_owner=True)
        return self._listing(found, lines, "no store became visible there")

    def why(self, pair: tuple[int, int]) -> _Answer:
        ordering = self._run.why(*pair)
        fields = {name: getattr(ordering, name) for name in ordering.__struct_fields__}
        return _Answer(fields, partial(self._text.ordering_lines, ordering, paint))

    def finding(self, number: int, **details: Any) -> _Answer:
        if not 1 <= number <= len(self._run.findings):
            raise InputError(f"the run has no finding {number}; it has {len(self._run.findings)}, numbered from 1")
        finding = self._run.findings[number - 1]
        near = self._listing(self._run.around(finding, **details), partial(self._text.record_lines, paint=paint))
        return _Answer({"finding": finding, **near.document}, lambda: [finding_text(finding, paint), "", *near.lines()])

    def debug(
        self, _: object, dtype: str = "int32", rank: int | None = None, bytes: tuple[int, int] | None = None
    ) -> _Answer:
        if bytes is None:
            lines = partial(self._text.debug_lines, paint=paint)
            return self._listing(
                self._run.debug_writes(dtype, rank=rank), lines, "nothing was written to a debug window"
            )
        if rank is None:
            raise InputError("--debug with --bytes shows a part of one rank's window; add --rank")
        size = self._run.debug_window(rank, dtype, 0).itemsize
        values = self._run.debug_window(rank, dtype, -((bytes[0] - bytes[1]) // size), bytes[0]).tolist()
        return _Answer({"rank": rank, "bytes": bytes, "values": values}, partial(self._text.number_lines, values))

    def _listing(
        self,
        found: Sequence["Record"],
        render: Callable[[Sequence["Record"]], Iterable[str]],
        if_none: str = "no record matches",
    ) -> _Answer:
        shown = found[: self._limit or len(found)]
        rest = f"... and {len(found) - len(shown):,} more; add a filter, or --limit 0 for all"
        more = [paint(Tone.FAINT, rest)] if len(found) > len(shown) else []
        return _Answer({"total": len(found), "records": shown}, lambda: [*render(shown), *more] if found else [if_none])


def _question(asked: dict[str, Any], details: dict[str, Any]) -> str:
    if len(asked) > 1:
        raise InputError(f"{' and '.join(map(_option, asked))} are different questions; ask one at a time")
    question = next(iter(asked), "records" if details else "")
    for name in details:
        if name not in _TAKES[question]:
            homes = " or ".join(_option(each) for each, names in _TAKES.items() if name in names)
            raise InputError(f"{_option(name)} goes with {homes}" + (f", not {_option(question)}" if asked else ""))
    return question


def _range(text: str) -> tuple[int, int]:
    match = _RANGE.fullmatch(text)
    ends = [int(end, 16 if "x" in end.lower() else 10) for end in (match.groups() if match else ()) if end]
    if not ends or (len(ends) == 2 and ends[0] >= ends[1]):
        raise InputError(f"--bytes is `{text}`; write one byte, such as 64, or a half-open range, such as 0:32")
    return ends[0], ends[1] if len(ends) == 2 else ends[0] + 1


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")
