"""From the window log to findings."""

from ..log.findings import Finding, merge
from ..log.probes import Suspect
from ..log.tables import Log
from .allocations import describe_disagreements
from .counts import find_stand_ins
from .flags import Flags
from .hangs import describe_hangs
from .lanes import Lanes
from .order import Doubts, HappensBefore
from .overflow import describe_overflows
from .race_findings import describe_races
from .races import Conflicts
from .resets import missable_signals, overtaken_clears
from .suspects import find_suspects
from .threads import Threads
from .uninitialized import describe_junk

_MOST_PASSES = 16


class Analysis:
    """A pure function of a log and its poll sites."""

    def __init__(self, log: Log) -> None:
        self._log = log
        lanes = Lanes(log)
        flags = Flags(log, lanes)
        self._threads = Threads(log)
        self.order = HappensBefore(log, lanes, flags, signals=self._threads.signals)
        conflicts = Conflicts(self.order)
        # Rivals and stand-ins weaken the order, which can make more of both. Stopping early raises no false alarm.
        for _ in range(_MOST_PASSES):
            stand_ins = find_stand_ins(self.order)
            if not stand_ins.counts and not any(len(flags.seen_by(store).poll) for store in conflicts.rivals):
                break
            weaker = HappensBefore(log, lanes, flags, Doubts(self.order, conflicts.rivals, stand_ins))
            is_final, self.order = weaker.is_same(self.order), weaker
            if is_final:
                break
            conflicts = Conflicts(weaker)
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
