"""The answers of `commsim log` and `commsim replay`, as text for people."""

import os
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from ..diagnostics.findings import Finding, place, tag_of
from ..diagnostics.text import Paint, Tone, printable, ranges
from ..log.saved.schema import RunSettings
from ..query.answers import Number, Ordering, Record, Traffic, number_text
from ..query.comparison import Comparison
from .terminal_figures import counted, size_text

_WIDTH = 110
_MOST_NUMBERS = 512


def table(header: Sequence[str], rows: Iterable[Sequence[object]], paint: Paint) -> Iterator[str]:
    """A column whose heading starts with `>` is aligned right, and one that is empty throughout is left out."""
    cells = [[_one_line(str(cell)) for cell in row] for row in rows]
    used = [column for column in range(len(header)) if any(row[column] for row in cells)]
    titles = [title.removeprefix(">") for title in header]
    widths = {column: max(len(row[column]) for row in [titles, *cells]) for column in used}

    def line(row: Sequence[str]) -> str:
        return "  ".join(row[c].rjust(widths[c]) if header[c][0] == ">" else row[c].ljust(widths[c]) for c in used)

    yield paint(Tone.LABEL, line(titles).rstrip())
    yield from (line(row).rstrip() for row in cells)


def run_title(target: str, settings: RunSettings, records: int) -> str:
    faults = "".join(f", fault {each}" for each in settings.faults)
    how = f"schedule {settings.schedule} (seed {settings.seed}){faults}"
    return _one_line(
        f"{target}: {counted(settings.ranks, 'rank')} on {settings.chip}, {how}, {counted(records, 'record')}"
    )


def buffer_lines(buffers: Sequence[Traffic], paint: Paint) -> Iterator[str]:
    header = ("buffer", "role", "in", "type", ">loads", ">polls", ">stores", ">atomics", ">read", ">written", ">remote")
    rows = (
        (
            *(each.name, "flag" if each.is_flag else "data", each.where, f"{each.dtype}{list(each.shape)}"),
            *(f"{count:,}" for count in (each.loads, each.polls, each.stores, each.atomics)),
            *map(size_text, (each.bytes_read, each.bytes_written, each.bytes_remote)),
        )
        for each in buffers
    )
    return table(header, rows, paint)


def finding_line(finding: Finding) -> str:
    places = ", ".join(dict.fromkeys(place(site) for site in finding.sites))
    return _one_line(f"{tag_of(finding)}: {finding.message}" + (f" ({places})" if places else ""))


def record_lines(records: Sequence[Record], paint: Paint, by_owner: bool = False) -> Iterator[str]:
    """With `by_owner`, the first column says on which rank the bytes are."""
    header = ("on", ">#", ">round", "by", "kind", "what", "value", "line", "notes")
    rows = (
        (
            f"rank {each.owner}" if by_owner else "",
            *(each.number, each.round, each.actor, each.kind, each.subject if by_owner else each.target),
            *(each.shown_value, each.where, each.remarks),
        )
        for each in records
    )
    return table(header, rows, paint)


def ordering_lines(ordering: Ordering, paint: Paint) -> Iterator[str]:
    first, second = ordering.first.number, ordering.second.number
    if ordering.ordered:
        yield f"{paint(Tone.GOOD, 'ordered')}: #{first} happens before #{second}"
    else:
        yield f"{paint(Tone.BAD, 'not ordered')}: nothing makes #{first} happen before #{second}, or after it"
    _, *rows = record_lines([ordering.first, *(link.target for link in ordering.links)], paint)
    yield f"  {rows[0]}"
    for link, row in zip(ordering.links, rows[1:], strict=True):
        reason = _one_line(link.reason)
        yield "      " + (paint(Tone.FAINT, f"|  {reason}") if link.holds else paint(Tone.BAD, f"x  missing: {reason}"))
        yield f"  {row}"


def debug_lines(writes: Sequence[Record], paint: Paint) -> Iterator[str]:
    for each in writes:
        low, high = each.bytes or (0, 0)
        origin = _one_line(f"#{each.number} by {each.actor} at {each.where}")
        yield paint(Tone.LABEL, f"rank {each.owner}, bytes {low}:{high}") + f"  {origin}"
        yield from number_lines(each.value or ())


def number_lines(values: Sequence[Number]) -> Iterator[str]:
    text = " ".join(map(number_text, values[:_MOST_NUMBERS]))
    yield from textwrap.wrap(text, _WIDTH, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False)
    if len(values) > _MOST_NUMBERS:
        yield f"  ... and {len(values) - _MOST_NUMBERS:,} more, which --json shows"


def comparison_lines(found: Comparison, paint: Paint) -> Iterator[str]:
    def row(label: str, text: str, tone: Tone = Tone.LABEL) -> str:
        return f"  {paint(tone, label.ljust(8))} {_one_line(text)}"

    yield f"{paint(Tone.STRONG, 'replay')}: {_replay_verdict(found)}"
    yield from (row("changed", change) for change in (*map(_short, found.changed), *found.other_changes))
    if found.identical:
        return
    yield from (row("gone", finding_line(each), Tone.GOOD) for each in found.went)
    yield from (row("new", finding_line(each), Tone.BAD) for each in found.came)
    if found.same_findings is not None:
        counts = f"{len(found.went)} gone, {len(found.came)} new, {found.stayed} still there"
        otherwise = counts if found.went or found.came else f"{counts}, with other counts or ranks"
        yield row("findings", "the same" if found.same_findings else otherwise)
    if found.same_outputs is not None:
        where = f" on {ranges(found.differing_ranks)}" if found.differing_ranks else ""
        yield row("outputs", "the same" if found.same_outputs else f"differ{where}")
    yield row("log", "the same" if found.same_log else f"differs from record {found.first_difference} on")


def _replay_verdict(found: Comparison) -> str:
    if found.identical:
        despite = ", although the program or its inputs have changed" if found.changed else ""
        return f"findings, outputs and log are identical to the saved run's{despite}"
    if found.changed or found.other_changes:
        return "the program or its inputs have changed since the run was saved"
    if found.same_log and False not in (found.same_findings, found.same_outputs):
        return "the same as far as the saved run can be read"
    return "it differs, although its files are as they were; does the job use the time, ids or unseeded random numbers?"


def _short(path: str) -> str:
    return path.removeprefix(os.getcwd() + os.sep)


def _one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", " ")
