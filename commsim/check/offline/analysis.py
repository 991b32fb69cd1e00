"""From a log to its findings: the happens-before order, the races in it, and then each of `CHECKS`."""

from collections.abc import Callable, Iterable
from functools import partial

from ...diagnostics.findings import Finding, merge
from ...log.tables import Log
from . import allocations, hangs, overflow, uninitialized
from .clock_columns import Timelines
from .counts import find_partial_counts
from .flag_reads import Flags
from .happens_before import Ambiguity, HappensBefore
from .race_groups import race_findings
from .races import Conflicts
from .resets import missable_signals, overtaken_clears
from .simt.threads import Threads

CHECKS: tuple[Callable[[HappensBefore], Iterable[Finding]], ...] = (
    allocations.check,
    overflow.check,
    hangs.check,
    uninitialized.check,
)
"""Each is given the order, which holds the log."""
_MOST_PASSES = 16


class Analysis:
    """A pure function of a log and its poll sites."""

    def __init__(self, log: Log) -> None:
        self.threads = Threads(log)
        self.order, conflicts = _settle(log, self.threads, Conflicts)
        self.races = conflicts.races + overtaken_clears(self.order) + missable_signals(self.order)
        self.all_races = self.races + self.threads.check(self.order)
        """Also those between a record and a SIMT thread."""

    def findings(self) -> list[Finding]:
        order = self.order
        others = (finding for check in CHECKS for finding in check(order))
        return merge([*order.log.findings, *race_findings(order, self.races), *self.threads.findings(), *others])


def happens_before(log: Log) -> HappensBefore:
    """The order that `Analysis` finds, for those who need no races."""
    return _settle(log, Threads(log), partial(Conflicts, signals_only=True))[0]


def _settle(
    log: Log, threads: Threads, search: Callable[[HappensBefore], Conflicts]
) -> tuple[HappensBefore, Conflicts]:
    """Ambiguous signals weaken the order, which can make more of them. Stopping early raises no false alarm."""
    timelines = Timelines(log)
    flags = Flags(log, timelines)
    order = HappensBefore(log, timelines, flags, signals=threads.signals)
    conflicts = search(order)
    for _ in range(_MOST_PASSES):
        partial_counts = find_partial_counts(order)
        if not partial_counts.counts and not any(len(flags.seen_by(store).poll) for store in conflicts.equal_stores):
            break
        weaker = HappensBefore(log, timelines, flags, Ambiguity(order, conflicts.equal_stores, partial_counts))
        is_final, order = weaker.is_same(order), weaker
        if is_final:
            break
        conflicts = search(weaker)
    return order, conflicts
