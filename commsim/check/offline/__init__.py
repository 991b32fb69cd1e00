"""From the window log to findings."""

from collections.abc import Callable
from functools import partial

from ...diagnostics.findings import Finding, merge
from ...log.tables import Log
from ...waits.probes import Suspect
from ...waits.suspects import find_suspects
from .allocations import describe_disagreements
from .clock_columns import Lanes
from .counts import find_stand_ins
from .flag_reads import Flags
from .hangs import describe_hangs
from .happens_before import Doubts, HappensBefore
from .overflow import describe_overflows
from .race_findings import describe_races
from .races import Conflicts
from .resets import missable_signals, overtaken_clears
from .simt import Threads
from .uninitialized import describe_junk

_MOST_PASSES = 16


class Analysis:
    """A pure function of a log and its poll sites."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._threads = Threads(log)
        self.order, conflicts = _settle(log, self._threads, Conflicts)
        self.races = conflicts.races + overtaken_clears(self.order) + missable_signals(self.order)
        self._races_with_threads = self._threads.check(self.order)

    def suspects(self) -> list[Suspect]:
        return find_suspects(self._log, self.races + self._races_with_threads)

    def findings(self) -> list[Finding]:
        log = self._log
        return merge(
            [
                *log.findings,
                *describe_disagreements(log),
                *describe_overflows(self.order),
                *describe_races(self.order, self.races),
                *self._threads.findings(),
                *describe_hangs(self.order),
                *describe_junk(log),
            ]
        )


def happens_before(log: Log) -> HappensBefore:
    """The order that `Analysis` finds, for those who need no races."""
    return _settle(log, Threads(log), partial(Conflicts, signals_only=True))[0]


def _settle(
    log: Log, threads: Threads, search: Callable[[HappensBefore], Conflicts]
) -> tuple[HappensBefore, Conflicts]:
    """Rivals and stand-ins weaken the order, which can make more of both. Stopping early raises no false alarm."""
    lanes = Lanes(log)
    flags = Flags(log, lanes)
    order = HappensBefore(log, lanes, flags, signals=threads.signals)
    conflicts = search(order)
    for _ in range(_MOST_PASSES):
        stand_ins = find_stand_ins(order)
        if not stand_ins.counts and not any(len(flags.seen_by(store).poll) for store in conflicts.rivals):
            break
        weaker = HappensBefore(log, lanes, flags, Doubts(order, conflicts.rivals, stand_ins))
        is_final, order = weaker.is_same(order), weaker
        if is_final:
            break
        conflicts = search(weaker)
    return order, conflicts
