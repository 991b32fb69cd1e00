"""A finding as people read it. The terminal and `str(finding)` differ only in their paint."""

import re
from collections.abc import Callable, Iterator
from enum import Enum, auto

from .advice import place, ranges
from .findings import Finding, Severity, Site

_LABEL_WIDTH = 6
_NUMBERED_RULE = re.compile(r"R\d+")  # the others are named by their `why`
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class Tone(Enum):
    BAD = auto()
    DOUBTFUL = auto()
    GOOD = auto()
    STRONG = auto()
    LABEL = auto()
    FAINT = auto()


Paint = Callable[[Tone, str], str]


def unpainted(tone: Tone, text: str) -> str:
    return text


def printable(text: str) -> str:
    """Names and messages come from the job, and must not be able to steer a terminal."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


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
    for site in finding.sites:
        yield site.role or "at", "\n".join(_site_lines(site, with_callers=not finding.traceback))
    yield "stack", finding.traceback
    yield "why", finding.why + (f" (rule {finding.rule})" if _NUMBERED_RULE.fullmatch(finding.rule) else "")
    yield "fix", finding.fix
    yield "reason", finding.accepted
    yield "again", finding.again


def _site_lines(site: Site, with_callers: bool) -> Iterator[str]:
    actor = site.actor if site.core_kind == "host" else f"{site.actor} {site.pipe}"
    if not site.subject:
        yield actor
    else:
        yield f"{actor}: {site.subject}" if site.role == "waits" else f"{site.subject}, by {actor}"
    if site.line:  # a row of a case file is judged by no line of the user's
        yield f"{place(site)}   {site.source}".rstrip()
    if with_callers and site.callers:
        yield "called from " + ", ".join(f"{frame.function} ({place(frame)})" for frame in site.callers)


def tag_of(finding: Finding) -> str:
    return f"{'accepted' if finding.accepted else finding.severity}[{finding.kind}]"
