"""What one SIMT function leaves for the checker: an entry for each instruction, and its accesses to UB."""

from collections.abc import Iterable
from typing import cast

import numpy as np

from ..._engine import Derived, JournalWriter, Operand, Reach, consume, parts_of, with_entry
from ...log.recorder import Step
from ...log.records import RecordKind, Sync
from ...log.thread_steps import Act, Region, Target, ThreadStep
from ...memory.buffer import Buffer
from ...memory.pattern import Array, indexed
from ...pipes import Timeline
from ..local_memory import LocalBuffer
from .shared_ub import SharedUb
from .thread_context import Context

_V = int(Timeline.V)
UbAccesses = dict[tuple[LocalBuffer, int, int, bool], Array]
"""Which elements of a buffer were touched, by site, size and whether that was a write."""


class ThreadCache:
    """The core's SIMT data cache. Values always come from GM; the checker finds the loads that could be stale."""

    epoch = 0


class Journal(JournalWriter):
    def __init__(self, context: Context) -> None:
        self._context = context
        self._core = context.core
        self.key = context.core.device.new_number()
        self._step: Step = (_V, 0, 0, -1)
        self.in_ub: UbAccesses = {}
        self._shares_ub = 0
        super().__init__(context, self.key)

    def begin(self, issued: int, site: int) -> None:
        core = self._core
        self._step, self._shares_ub = core.order.begin(_V, issued, site), core.units[SharedUb].began(issued)
        core.recorder.sync(RecordKind.RELEASE, Sync.THREADS, core.number, self._step, self.key)

    def end(self, issued: int) -> None:
        """To the other pipes, the whole function is one instruction."""
        core = self._core
        step = core.order.begin(_V, issued, self._step[3])
        core.recorder.sync(RecordKind.RELEASE, Sync.THREADS_END, core.number, step, self.key)
        core.units[SharedUb].ended(self._shares_ub or self.key, step[1], self.signals_in_gm)
        reads, writes = (list(self._check_ub(step, is_write)) for is_write in (False, True))
        parts = parts_of(reads)
        if self.writes_gm:
            consume(core.recorder, parts, checked=False)
        for operand in writes:
            operand.set_source(Derived(list(parts)) if parts else None)

    def _accessed_ub(self, step: ThreadStep, reach: Reach) -> None:
        buffer, size, step.shares_ub = cast(LocalBuffer, reach.buffer), step.size, self._shares_ub
        key = (buffer, step.site, size, step.act >= Act.STORE)
        if key not in self.in_ub:
            self.in_ub[key] = np.zeros((buffer.end - buffer.start) // size, np.bool_)
        self.in_ub[key][(reach.addresses - buffer.start) // size] = True

    def _cache_epoch(self) -> int:
        cache = self._core.unit(ThreadCache)
        cache.epoch = cache.epoch or self._core.device.new_number()
        return cache.epoch

    def _describe(self, buffer: Buffer) -> Target:
        region = Region.UB if type(buffer) is LocalBuffer else Region.WINDOW if buffer.in_window else Region.PRIVATE
        owner = buffer.owner if buffer.in_window else self._core.device.rank
        return Target(buffer.name, buffer.dtype.itemsize, buffer.start, region, owner, buffer.id)

    def _check_ub(self, step: Step, writes: bool) -> Iterable[Operand]:
        clock = with_entry(step[2], _V, step[1])
        for (buffer, site, size, is_write), touched in self.in_ub.items():
            if is_write == writes:
                elements, at = np.flatnonzero(touched), (_V, step[1], clock, site)
                operand = Operand(buffer, buffer.start + size * int(elements[0]), indexed(size, elements - elements[0]))
                self._core.touch(at, [operand] * (not is_write), [operand] * is_write)
                yield operand
