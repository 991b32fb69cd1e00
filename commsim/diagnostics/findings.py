"""Findings as data, whose fields are those of the JSON output, and the layout in which people read one."""

import os
import re
from collections.abc import Iterable, Iterator
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from .sources import shipped_program
from .text import Paint, Tone, printable, ranges, unpainted

_LABEL_WIDTH = 6
_MOST_WORDS = 3
_TRIED = "tried: the finding is gone and no new one appears"
_NUMBERED_RULE = re.compile(r"R\d+")  # the others are named by their `why`
Identity = tuple[object, ...]


class Kind(StrEnum):
    """In the order in which findings are listed: causes tend to come before their effects."""

    CRASH = "crash"
    INVALID = "invalid"
    OUT_OF_BOUNDS = "out-of-bounds"
    MISALIGNED = "misaligned"
    EVENT = "event"
    RACE = "race"
    DEADLOCK = "deadlock"
    UNINITIALIZED = "uninitialized"
    MISMATCH = "mismatch"


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


class Frame(Struct, frozen=True):
    """One line of source on a call stack."""

    file: str
    line: int
    function: str = ""
    source: str = ""
    """The text of the line."""


class Site(Struct, frozen=True):
    """The innermost line of the user's code at which a core did something."""

    file: str
    line: int
    rank: int
    core: int
    """Its number among the rank's cores of that kind."""
    core_kind: str
    """`vector`, `cube`, `host`, `server`, or `stream` for a stream's own copies."""
    pipe: str
    """Such as `MTE3`."""
    function: str = ""
    source: str = ""
    """The text of the line."""
    callers: tuple[Frame, ...] = ()
    """Innermost first."""
    role: str = ""
    """What the core did there, in a word: `read`, `write`, `waits`."""
    subject: str = ""
    """What it did that to, such as `inbox[0:64] on rank 1`."""
    record: int | None = None
    """The access's number in the window log, if it is in there."""
    thread: int | None = None
    """The linear index of a SIMT thread in its block."""
    stream: int = 0
    """That of its launch. Streams are numbered from 1 as they are made, and 0 is the default."""

    @property
    def actor(self) -> str:
        core = actor_name(self.rank, self.core, self.core_kind)
        return core if self.thread is None else f"{core} thread {self.thread}"

    @property
    def has_pipes(self) -> bool:
        return self.core_kind not in ("host", "stream")


class Gap(Struct, frozen=True):
    """The two operations between which an edit must run."""

    first: Site | None
    second: Site | None
    """None stands for the kernel's start, or for its end."""
    is_collective: bool = False
    """Whether every core or thread must come to the edit."""
    plain_code: tuple[str, ...] = ()
    """What to insert if the edit, which calls a library, does not work."""
    otherwise: str = ""
    """Advice that is no edit."""


class Edit(Struct, frozen=True, omit_defaults=True):
    """Instructions to insert before the statement that starts on a line of source."""

    file: str
    line: int
    insert: tuple[str, ...]
    """The new statements."""
    after: bool = False
    """They go after that statement."""
    remove: bool = False
    """They take its place."""
    gap: Gap | None = None
    """For commsim's own use, until the edit has been tried. It is not in JSON."""


class WaitEdge(Struct, frozen=True):
    """One edge of a hang's wait-for graph."""

    rank: int
    """Who waits."""
    waits_for: tuple[int, ...]
    """The ranks that the log points to; empty if it points to none."""
    on: str
    """The word, flag or barrier."""
    seen: int | float | None = None
    """What the polled word holds, in the type of the load."""
    awaited: int | float | None = None
    """The nearest value that ends the wait, if one was found."""
    arrived_from: tuple[int, ...] = ()
    """The ranks whose signals have changed the word since it was last 0."""
    suspects: tuple[int, ...] = ()
    """Where `waits_for` is empty, the ranks that may owe the signal. It is a guess."""
    cores: tuple[str, ...] = ()
    """Those that wait in this way, such as `core 0`."""


class Finding(Struct, frozen=True):
    """Something wrong with a job. Occurrences of one kind at the same lines are one finding, told by the first."""

    kind: Kind
    """Such as `race` or `deadlock`."""
    message: str
    """The headline."""
    sites: tuple[Site, ...] = ()
    """A race has exactly two."""
    severity: Severity = Severity.ERROR
    """`error` or `warning`."""
    count: int = 1
    """How often it occurred in that run."""
    ranks: tuple[int, ...] = ()
    """Where it occurred."""
    why: str = ""
    """The cause."""
    fix: str = ""
    """What to change, in words. It is empty if no fix is known."""
    edits: tuple[Edit, ...] = ()
    """The fix in a form that a tool can apply, where inserting instructions is all it takes."""
    rule: str = ""
    """The ordering rule that a race breaks, such as `R8`."""
    traceback: str = ""
    """Of a crash."""
    waits: tuple[WaitEdge, ...] = ()
    """A hang's wait-for graph."""
    schedule: str = ""
    """With `seed`, the first order that had it. It is empty if it takes two orders to show it."""
    seed: int = 0
    again: str = ""
    """The command or call that shows this finding again."""
    accepted: str = ""
    """The reason for which its author accepts it. That makes it a warning."""
    tried: bool = False
    """Whether a replay with `edits` in effect had neither this finding nor a new one."""

    def __str__(self) -> str:
        return finding_text(self)

    @property
    def identity(self) -> Identity:
        """What stays the same from one occurrence, rank or schedule to the next."""
        lines: list[object] = [*sorted((site.file, site.line) for site in self.sites)]
        results = [site.subject for site in self.sites if self.kind is Kind.MISMATCH]
        return (self.kind, self.severity, *(lines or [self.message]), *results)


def place(where: Site | Frame) -> str:
    return f"{os.path.basename(where.file)}:{where.line}"


def actor_name(rank: int, core: int, core_kind: str, stream: int = 0) -> str:
    if core_kind == "host":
        return f"rank {rank}'s host"
    if core_kind == "stream":
        return f"rank {rank} {stream_name(core)}"
    if core_kind == "server":
        return f"rank {rank}'s HCCL server" + (f" for group {core}" if core else "")
    return f"rank {rank} {f'stream {stream} ' * bool(stream)}{'cube core' if core_kind == 'cube' else 'core'} {core}"


def stream_name(number: int) -> str:
    return f"stream {number}" if number else "default stream"


def on_stream(site: Site) -> str:
    """To follow the name of a core."""
    return f" on {'' if site.stream else 'the '}{stream_name(site.stream)}" if site.has_pipes else ""


def wait_text(edge: WaitEdge) -> str:
    parts = [f"waiting for {edge.on}" + (f" from {ranges(edge.waits_for)}" if edge.waits_for else "")]
    if edge.seen is not None:
        parts.append(
            f"it is {edge.seen}" + ("" if edge.awaited is None else f", and {edge.awaited} would end the wait")
        )
    if edge.arrived_from:
        parts.append(f"signals have arrived from {ranges(edge.arrived_from)}")
    if edge.suspects:
        parts.append(f"the sender is not known (a guess: {ranges(edge.suspects)})")
    return "; ".join(parts)


def trial_text(finding: Finding) -> str:
    return "" if not finding.edits else _TRIED if finding.tried else "not tried"


def merge(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for each identity, described by its first occurrence; errors first, then by kind."""
    merged: dict[Identity, Finding] = {}
    for finding in findings:
        ranks = {*(finding.ranks or (site.rank for site in finding.sites))}
        first = merged.get(finding.identity)
        if first is None:
            merged[finding.identity] = replace(finding, ranks=tuple(sorted(ranks)))
        else:
            merged[finding.identity] = replace(
                first, count=first.count + finding.count, ranks=tuple(sorted(ranks.union(first.ranks)))
            )
    return sorted(merged.values(), key=reading_order)


def reading_order(finding: Finding) -> tuple[bool, int]:
    return finding.severity is Severity.WARNING, list(Kind).index(finding.kind)


def finding_text(finding: Finding, paint: Paint = unpainted) -> str:
    rows = [(label, printable(text).strip("\n")) for label, text in _rows(finding) if text]
    width = max([_LABEL_WIDTH, *(len(label) for label, _ in rows)])
    lines = [_headline(finding, paint)]
    for label, text in rows:
        first, *others = text.split("\n")
        lines.append(f"  {paint(Tone.LABEL, label.ljust(width))} {first}")
        lines += [f"  {'':{width}} {line}" for line in others]
    return "\n".join(lines)


def _headline(finding: Finding, paint: Paint) -> str:
    tone = Tone.BAD if finding.severity is Severity.ERROR else Tone.DOUBTFUL
    tag = tag_of(finding)
    line = f"{paint(tone, tag)}: {paint(Tone.STRONG, printable(finding.message))}"
    if finding.count == 1:
        return line
    extent = [f"{finding.count} times", *([ranges(finding.ranks)] if finding.ranks else [])]
    return f"{line}   {paint(Tone.FAINT, '(' + ', '.join(extent) + ')')}"


def _rows(finding: Finding) -> Iterator[tuple[str, str]]:
    has_streams = len({site.stream for site in finding.sites}) > 1
    for site in finding.sites:
        yield site.role or "at", "\n".join(_site_lines(site, not finding.traceback, has_streams))
    yield "also", "\n".join(_other_words(finding))
    yield "stack", finding.traceback
    yield "why", finding.why + (f" (rule {finding.rule})" if _NUMBERED_RULE.fullmatch(finding.rule) else "")
    yield "fix", f"{finding.fix}\n{trial_text(finding)}".strip()
    yield "reason", finding.accepted
    yield "again", finding.again


def _other_words(finding: Finding) -> list[str]:
    """The polls of a hang's own ranks on words that its sites do not show."""
    lines: dict[str, str] = {}
    for edge in finding.waits:
        is_shown = any(site.subject.startswith(f"polls {edge.on},") for site in finding.sites)
        if edge.rank in finding.ranks and edge.seen is not None and not is_shown:
            lines.setdefault(edge.on, f"rank {edge.rank} {edge.cores[0]}: {wait_text(edge)}")
    more = len(lines) - _MOST_WORDS
    return [*lines.values()][:_MOST_WORDS] + [f"and {more} more; `--json` lists all"] * (more > 0)


def _site_lines(site: Site, with_callers: bool, with_stream: bool) -> Iterator[str]:
    actor = (f"{site.actor} {site.pipe}" if site.has_pipes else site.actor) + on_stream(site) * with_stream
    if not site.subject:
        yield actor
    else:
        yield f"{actor}: {site.subject}" if site.role == "waits" else f"{site.subject}, by {actor}"
    if with_callers and (program := shipped_program(site.file)):  # used as a library, so its user's line comes first
        for frame in [each for each in site.callers if shipped_program(each.file) != program][:1]:
            yield f"{place(frame)}   {frame.source}".rstrip()
    if site.line:  # a row of a case file is judged by no line of the user's
        yield f"{place(site)}   {site.source}".rstrip()
    if with_callers and site.callers:
        yield "called from " + ", ".join(f"{frame.function} ({place(frame)})" for frame in site.callers)


def tag_of(finding: Finding) -> str:
    return f"{'accepted' if finding.accepted else finding.severity}[{finding.kind}]"
