"""What `commsim.run` and `commsim.explore` return."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from ..diagnostics.findings import Finding, Severity, merge
from ..report.terminal import report_text
from ..report.verdict import Verdict
from .job import Outcome
from .settings import Settings


@dataclass(frozen=True)
class Result:
    """The outcome of a job under one schedule or several."""

    outputs: list[Any]
    """What `main` returned, in rank order, under the first schedule; None for a rank that did not return."""
    findings: list[Finding]
    """Errors first, and causes before their effects."""
    schedules: list[tuple[str, int]] = field(default_factory=list)
    """The schedules that were run, each with its seed. A result says nothing of any other."""
    summary: Mapping[str, Any] = field(default_factory=dict)
    """A scenario's own figures."""
    _launches: int | None = field(default=None, repr=False)

    @property
    def ok(self) -> bool:
        """Whether no finding is an error."""
        return all(finding.severity is not Severity.ERROR for finding in self.findings)

    def __str__(self) -> str:
        return report_text(self._verdict())

    def _repr_html_(self) -> str:
        """For Jupyter."""
        from ..report.html.notebook import verdict_html  # which imports Jinja

        return verdict_html(self._verdict())

    def _verdict(self) -> Verdict:
        statistics = {} if self._launches is None else {"launches": self._launches}
        return Verdict(self.findings, self.schedules, self.summary, statistics=statistics)


def gather(outcomes: Sequence[Outcome], again: Callable[[Settings], str]) -> Result:
    """Each finding is told as the first run that had it tells it, with the way to make that run again."""
    firsts: dict[tuple[object, ...], Finding] = {}
    for outcome in outcomes:
        for finding in outcome.findings:
            firsts.setdefault(finding.identity, replace(finding, again=again(outcome.settings)))
    outputs = [None if output is None else pickle.loads(output) for output in outcomes[0].outputs]
    schedules = [(outcome.settings.schedule, outcome.settings.seed) for outcome in outcomes]
    launches = sum(outcome.statistics.launches for outcome in outcomes)
    return Result(outputs, merge(firsts.values()), schedules, outcomes[0].summary, launches)
