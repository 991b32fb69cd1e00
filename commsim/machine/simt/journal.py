"""What one SIMT function leaves for the checker: an entry for each instruction, and its accesses to UB."""

from collections.abc import Iterable

import numpy as np

from ..._engine import Derived, Operand, Reach, consume, lane_flag_values, lane_runs, parts_of, with_entry
from ...log.recorder import Step
from ...log.records import RecordKind, Sync
from ...log.thread_steps import Act, Region, Target, ThreadStep
from ...memory.buffer import Buffer
from ...memory.pattern import Array, indexed
from ...memory.stores import FLAG_BYTES
from ...pipes import Timeline
from ..local_memory import LocalBuffer
from .shared_ub import SharedUb
from .thread_context import Context

_V, _LOAD, _STORE = int(Timeline.V), Act.LOAD, Act.STORE


class ThreadCache:
    """The core's SIMT data cache. Values always come from GM; the checker finds the loads that could be stale."""

    epoch = 0


class Journal:
    def __init__(self, context: Context) -> None:
        self.barriers = 0
        self._context = context
        self._core = context.core
        self.key = context.core.device.new_number()
        self._step: Step = (_V, 0, 0, -1)
        self._targets: dict[Buffer, Target] = {}
        self._in_ub: dict[tuple[LocalBuffer, int, int, bool], Array] = {}  # by site, size and whether it writes
        self._writes_gm = False
        self._shares_ub = 0

    def begin(self, issued: int, site: int) -> None:
        core = self._core
        self._step, self._shares_ub = core.order.begin(_V, issued, site), core.units[SharedUb].began(issued)
        core.recorder.sync(RecordKind.RELEASE, Sync.THREADS, core.number, self._step, self.key)

    def end(self, issued: int) -> None:
        """To the other pipes, the whole function is one instruction."""
        core = self._core
        step = core.order.begin(_V, issued, self._step[3])
        core.recorder.sync(RecordKind.RELEASE, Sync.THREADS_END, core.number, step, self.key)
        core.units[SharedUb].ended(self._shares_ub or self.key, step[1])
        reads, writes = (list(self._check_ub(step, is_write)) for is_write in (False, True))
        parts = parts_of(reads)
        if self._writes_gm:
            consume(core.recorder, parts, checked=False)
        for operand in writes:
            operand.set_source(Derived(list(parts)) if parts else None)

    def fence(self, act: Act) -> None:
        core, runs = self._core, lane_runs(self._context.threads)
        step = ThreadStep(self.key, core.recorder.count, self._context.site(), act, self.barriers, *runs)
        step.landed = core.device.delivered
        core.recorder.chunk.threads.append(step)

    def access(self, act: Act, reach: Reach, site: int, stored: Array | None = None) -> ThreadStep:
        core, buffer = self._core, reach.buffer
        recorder, target = core.recorder, self._targets.get(buffer) or self._describe(buffer)
        step = ThreadStep(self.key, recorder.count, site, act, self.barriers, *reach.logged(act is _LOAD), target)
        step.landed = core.device.delivered
        recorder.chunk.threads.append(step)
        if stored is not None:
            runs = len(step.counts) // 2
            step.values = lane_flag_values(stored, runs * FLAG_BYTES // step.size if step.stride else len(stored))
        if type(buffer) is LocalBuffer:
            step.shares_ub = self._shares_ub
            self._touch(buffer, reach, site, act >= _STORE)
        elif act is _LOAD:
            cache = self._core.unit(ThreadCache)
            step.cache = cache.epoch = cache.epoch or self._core.device.new_number()
        elif act >= _STORE:
            self._writes_gm = True
        return step

    def _describe(self, buffer: Buffer) -> Target:
        region = Region.UB if type(buffer) is LocalBuffer else Region.WINDOW if buffer.in_window else Region.PRIVATE
        owner = buffer.owner if buffer.in_window else self._core.device.rank
        self._targets[buffer] = Target(buffer.name, buffer.dtype.itemsize, buffer.start, region, owner, buffer.id)
        return self._targets[buffer]

    def _touch(self, buffer: LocalBuffer, reach: Reach, site: int, is_write: bool) -> None:
        size = reach.dtype.itemsize
        key = (buffer, site, size, is_write)
        if key not in self._in_ub:
            self._in_ub[key] = np.zeros((buffer.end - buffer.start) // size, np.bool_)
        self._in_ub[key][(reach.addresses - buffer.start) // size] = True

    def _check_ub(self, step: Step, writes: bool) -> Iterable[Operand]:
        clock = with_entry(step[2], _V, step[1])
        for (buffer, site, size, is_write), touched in self._in_ub.items():
            if is_write == writes:
                elements, at = np.flatnonzero(touched), (_V, step[1], clock, site)
                operand = Operand(buffer, buffer.start + size * int(elements[0]), indexed(size, elements - elements[0]))
                self._core.touch(at, [operand] * (not is_write), [operand] * is_write)
                yield operand
