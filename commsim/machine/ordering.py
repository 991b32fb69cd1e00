"""The ordering rules within one core, R1 to R13 of the manual. Nothing else moves a clock.

An operation happens before another of its core if the other's clock counts it. Whatever is absent here
orders nothing: two instructions of one pipe (R7, R8), or an atomic and its neighbours (R13). GM and local
memory follow the same clocks (R12), and an instruction captures its settings when it is issued (R11).
"""

from ..log.recorder import Step
from ..pipes import TIMELINES, Timeline
from .clock import join, pack, with_entry

_S, _V, _SCALAR_STORE, _WRITE_BACK = map(int, (Timeline.S, Timeline.V, Timeline.SCALAR_STORE, Timeline.WRITE_BACK))
GM_PIPES = frozenset(map(int, (Timeline.MTE2, Timeline.MTE3, Timeline.FIX)))


class Ordering:
    """`issued` arguments are the value that `at_issue` had when the instruction was issued."""

    def __init__(self, counts: list[int], orders_vector_pipe: bool) -> None:
        self.counts = counts
        """The operations begun in each timeline. They go on from the core's earlier launches."""
        self.at_issue = pack(counts)
        """What is complete before the next instruction is issued."""
        self.published = counts[_SCALAR_STORE]
        """The scalar stores that a flag or a barrier has carried so far."""
        self._pipes = [self.at_issue] * TIMELINES
        self._handed = [self.at_issue] * TIMELINES
        self._behind_barrier = self.at_issue
        self._in_order = _V if orders_vector_pipe else -1

    def begin(self, timeline: int, issued: int, site: int) -> Step:
        """Start an instruction on a pipe. R7: on the 950, a vector instruction follows the one before."""
        if timeline == self._in_order:
            self.pipe_barrier(timeline)
        self.counts[timeline] = seq = self.counts[timeline] + 1
        return timeline, seq, self._at_start(timeline, issued), site

    def scalar_load(self, site: int) -> Step:
        """R5: a scalar load, like a wait of the scalar unit, is complete before anything later is issued."""
        clock = self.scalar_clock()
        self.counts[_S] = seq = self.counts[_S] + 1
        self.at_issue = with_entry(self.at_issue, _S, seq)
        return _S, seq, clock, site

    def scalar_store(self, site: int) -> Step:
        """R4: a scalar store does not enter `at_issue`, so issue order does not publish it."""
        clock = self.scalar_clock()
        self.counts[_SCALAR_STORE] = seq = self.counts[_SCALAR_STORE] + 1
        return _SCALAR_STORE, seq, clock, site

    def scalar_clock(self) -> int:
        """R6: scalar accesses to local memory keep their program order."""
        return with_entry(self.at_issue, _SCALAR_STORE, self.counts[_SCALAR_STORE])

    def publish_scalar_stores(self) -> None:
        """R4: as a flag from S to every other pipe."""
        self.published, self.at_issue = self.counts[_SCALAR_STORE], self.scalar_clock()

    def write_back(self, since: int, site: int) -> Step:
        """A cached line can reach GM at any time after `since`, and has surely done so only after a `dsb`."""
        self.counts[_WRITE_BACK] = seq = self.counts[_WRITE_BACK] + 1
        return _WRITE_BACK, seq, since, site

    def dsb(self) -> None:
        """It also waits for the copies that a barrier of their own pipe follows."""
        self.at_issue = with_entry(join(self.at_issue, self._behind_barrier), _WRITE_BACK, self.counts[_WRITE_BACK])

    def release(self, timeline: int, issued: int) -> int:
        """R1: a set carries all earlier work of its pipe, and all that the pipe has waited for.

        It does not hold back that pipe's later work (R9). R4: a set on S carries the scalar stores.
        """
        if timeline == _S:
            self.published = self.counts[_SCALAR_STORE]
            return self.scalar_clock()
        return with_entry(self._at_start(timeline, issued), timeline, self.counts[timeline])

    def acquire(self, timeline: int, carried: int) -> None:
        """R2: a wait on S stalls issue, and so every pipe. R3: any other wait holds its own pipe alone."""
        if timeline == _S:
            self.at_issue = join(self.at_issue, carried)
        else:
            self._pipes[timeline] = join(self._pipes[timeline], carried)

    def pipe_barrier(self, timeline: int) -> None:
        """R7, R8: a pipe's later instructions follow its earlier ones."""
        self._pipes[timeline] = with_entry(self._pipes[timeline], timeline, self.counts[timeline])
        if timeline in GM_PIPES:
            self._behind_barrier = join(self._behind_barrier, self._pipes[timeline])

    def barrier_all(self) -> None:
        """R10: everything before it, on every timeline, precedes everything after it."""
        self.published = self.counts[_SCALAR_STORE]
        self.at_issue = pack(self.counts)

    def _at_start(self, timeline: int, issued: int) -> int:
        """R2: issuing an instruction hands the pipe all that the scalar unit has waited for."""
        if issued is not self._handed[timeline]:
            self._handed[timeline] = issued
            self._pipes[timeline] = join(self._pipes[timeline], issued)
        return self._pipes[timeline]
