"""What `commsim.run` and `commsim.explore` return."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from ..diagnostics.findings import Finding, Severity, merge
from ..diagnostics.search_text import Shortfall, joined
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
    """The schedules under which `main` was run, each with its seed."""
    summary: Mapping[str, Any] = field(default_factory=dict)
    """A scenario's own figures."""
    _statistics: Mapping[str, int] = field(default_factory=dict, repr=False)
    _shortfall: str = field(default="", repr=False)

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
        return Verdict(
            self.findings, self.schedules, self.summary, statistics=self._statistics, cut_short=self._shortfall
        )


def gather(outcomes: Sequence[Outcome], again: Callable[[Settings], str]) -> Result:
    """Each finding is told as the first run that had it tells it, with the way to make that run again."""
    firsts: dict[tuple[object, ...], Finding] = {}
    for outcome in outcomes:
        for finding in outcome.findings:
            firsts.setdefault(finding.identity, replace(finding, again=again(showing(finding, outcome.settings))))
    outputs = [None if output is None else pickle.loads(output) for output in outcomes[0].outputs]
    schedules = [(outcome.settings.schedule, outcome.settings.seed) for outcome in outcomes]
    statistics = {name: sum(getattr(each.statistics, name) for each in outcomes) for name in ("launches", "orders")}
    findings = merge(firsts.values())
    return Result(outputs, findings, schedules, outcomes[0].summary, statistics, shortfall(outcomes, findings))


def shortfall(outcomes: Sequence[Outcome], findings: Sequence[Finding]) -> str:
    """Of one job's runs. After an error that is not accepted, nothing more would have been tried anyway."""
    if any(each.severity is Severity.ERROR for each in findings):
        return joined(each.shortfall for each in outcomes if each.shortfall == Shortfall.NO_REPLAY)
    has_searched = any(each.settings.orders for each in outcomes)  # `explore` names its further schedules itself
    return joined((each.shortfall for each in outcomes), without=[Shortfall.NAMED] * has_searched)


def showing(finding: Finding, settings: Settings) -> Settings:
    """The settings that show a finding again."""
    return replace(settings.under(finding.schedule or None), seed=finding.seed)
