"""A job's report as text: the findings, then the figures, and the verdict last, where the reader looks first."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from ..diagnostics import search_text
from ..diagnostics.findings import Finding, finding_text
from ..diagnostics.text import Paint, Tone, printable, ranges, unpainted
from .operator_verdict import OperatorVerdict
from .terminal_figures import counted, figure_lines
from .verdict import CaseVerdict, Status, Verdict

_WORK = {"launches": "launch", "instructions": "instruction", "rounds": "round"}
_TONES = {Status.PASSED: Tone.GOOD, Status.FAILED: Tone.BAD, Status.SKIPPED: Tone.DOUBTFUL, Status.BROKEN: Tone.BAD}


def report_text(verdict: Verdict, paint: Paint = unpainted) -> str:
    summary = [*_title(verdict, paint), *_cases(verdict, paint), *figure_lines(verdict.summary, paint)]
    findings = [finding_text(finding, paint) for finding in verdict.findings]
    return "\n\n".join([*findings, "\n".join([*summary, _conclusion(verdict, paint)])])


def _title(verdict: Verdict, paint: Paint) -> Iterator[str]:
    if verdict.target and verdict.chip:
        ranks = "" if verdict.ranks is None else f"{counted(verdict.ranks, 'rank')} "
        work = [counted(verdict.statistics.get(key, 0), noun, key) for key, noun in _WORK.items()]
        yield f"{paint(Tone.STRONG, printable(verdict.target))}: {ranks}on {verdict.chip}, {', '.join(work)}"


def _cases(verdict: Verdict, paint: Paint) -> Iterator[str]:
    width = max((len(case.name) for case in verdict.cases), default=0)
    told: set[CaseVerdict] = set()
    for case in verdict.cases:
        yield f"  {paint(_TONES[case.status], case.status.ljust(7))}  " + printable(
            f"{case.name:{width}}  {case.detail}"
        )
        if isinstance(case, OperatorVerdict):
            yield from case.details(told, paint)


def _conclusion(verdict: Verdict, paint: Paint) -> str:
    rows = Counter(case.status for case in verdict.cases)
    tally = ", ".join(f"{rows[status]} {status}" for status in Status if rows[status])
    if not verdict.has_run:
        return f"{paint(Tone.DOUBTFUL, 'nothing ran')}: {tally}"
    tried = _schedules(verdict.schedules) + search_text.further_orders(verdict.statistics.get("orders", 0))
    parts = [tally, f"{_findings_tally(verdict.findings)} under {tried}", search_text.shortfall(verdict.cut_short)]
    word = paint(Tone.GOOD, "ok") if verdict.ok else paint(Tone.BAD, "failed")
    if verdict.launched_nothing and verdict.ok:
        word, parts = paint(Tone.DOUBTFUL, "nothing checked"), ["the job launched no kernel", *parts]
    elif verdict.launched_nothing:  # a rank that is killed takes its last launches with it
        parts.append("no kernel launch was logged")
    return f"{word}: {'; '.join(filter(None, parts))}"


def _findings_tally(findings: Sequence[Finding]) -> str:
    levels = Counter("accepted finding" if each.accepted else str(each.severity) for each in findings)
    return ", ".join(counted(count, level) for level, count in levels.items()) or "no finding"


def _schedules(schedules: Sequence[tuple[str, int]]) -> str:
    named = [
        f"{name} ({ranges((seed for _, seed in runs), 'seed')})"
        for name, runs in groupby(schedules, lambda run: run[0])
    ]
    return f"schedule {named[0]}" if len(schedules) == 1 else f"{len(schedules)} schedules: {', '.join(named)}"
