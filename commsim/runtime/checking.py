"""From a run that has ended to its findings: the analysis, the further orders, and the trials of fixes."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from ..diagnostics.advice import in_own_language
from ..diagnostics.findings import Finding, Identity, Severity, merge
from ..diagnostics.fix_text import untried
from ..diagnostics.needless import Savings
from ..log.records import Entry
from ..waits.changes import Change, Run
from ..waits.search import Checked, Search
from .injector import naming_faults
from .job import Job
from .replays import Replays
from .settings import Settings


class Conclusion(NamedTuple):
    findings: list[Finding]
    savings: Savings | None
    search: Search


class Checking:
    def __init__(self, job: Job, settings: Settings, write: Callable[[Entry], None], told: set[Identity]) -> None:
        """`write` adds to the first run's log. `told` has the findings whose fixes have been tried, and gets more."""
        self._job, self._settings, self._write, self._told = job, settings, write, told

    def conclude(self, run: Run, replay: Replays) -> Conclusion:
        trial = self._likely_trial(replay, run) if replay.room and run.log.spin_sites else ()
        with replay.expecting(trial, at_once=True):
            search = Search(replay, run)
            findings = self._findings(search, replay)
        return Conclusion(findings, None if self._has_error(findings) else self._savings(search.first, replay), search)

    def _findings(self, search: Search, replay: Replays) -> list[Finding]:
        """Those of the first run; and if it has no error, those of the first other order that has one."""
        first = search.first
        if first.probed:
            self._write(first.probed)
        findings = self._worded(first, replay, first.run.order)
        if not self._settings.orders:
            search.try_no_orders()
        if not self._settings.orders or self._has_error(findings):
            return findings
        if (other := search.try_orders(self._settings.orders, self._has_error)) is None:
            return findings
        if other.run is first.run:
            return merge([*findings, *self._worded(other, replay, "")])
        known = {each.identity for each in findings}
        new = [
            _outside_log(each) for each in self._worded(other, replay, other.run.order) if each.identity not in known
        ]
        return merge([*findings, *new])

    def _savings(self, first: Checked, replay: Replays) -> Savings | None:
        if (ruled_out := self._job.ruled_out) is None:
            return None
        from ..fixes.needless.choice import find_needless  # which no other command needs

        return find_needless(replay, first, self._settings.orders, self._has_error, ruled_out)

    def _has_error(self, findings: list[Finding]) -> bool:
        return any(each.severity is Severity.ERROR for each in self._job.review(findings))

    def _worded(self, checked: Checked, replay: Replays, order: str) -> list[Finding]:
        """`order` shows the findings again; it is empty for those that take more than one."""
        tried = self._tried(checked, replay) if order and self._job.tries_fixes else {}
        findings = (tried.get(each.identity) or untried(each) for each in checked.findings)
        return [
            naming_faults(replace(each, schedule=order, seed=self._settings.seed), checked.run.log.injected)
            for each in map(in_own_language, findings)
        ]

    def _tried(self, checked: Checked, replay: Replays) -> dict[Identity, Finding]:
        """The fixes of errors are tried, in the first run that has them."""
        if not (wanted := self._to_try(checked.findings)):
            return {}
        from ..fixes.repairs import try_fixes  # which a clean run does not need

        self._told |= wanted
        return try_fixes(replay, checked, wanted)

    def _likely_trial(self, replay: Replays, run: Run) -> list[Change]:
        """What the cores have found needs no question, so its fix can be tried while the waits are asked about."""
        if not self._job.tries_fixes or not (wanted := self._to_try(findings := merge(run.log.findings))):
            return []
        from ..fixes.repairs import likely_first_trial

        return likely_first_trial(replay, run, findings, wanted)

    def _to_try(self, findings: list[Finding]) -> set[Identity]:
        errors = [each for each in self._job.review(findings) if each.severity is Severity.ERROR]
        wanted = {each.identity for each in errors} - self._told
        return wanted if any(each.edits and each.identity in wanted for each in errors) else set()


def _outside_log(finding: Finding) -> Finding:
    """The log that is kept is the first run's, so the records of another order mean nothing in it."""
    return replace(finding, sites=tuple(replace(site, record=None) for site in finding.sites))
