"""Threads' loads, stores, atomics and fences.

UB and private GM are the rank's alone, so an access takes effect at once. A write to a window goes through the hub
like any store, and an atomic there waits for its result.
"""

from typing import Any, cast

import numpy as np

from ..._engine import Operand, Reach, ThreadPort, count_lanes
from ...errors import Fault
from ...log.records import Reader
from ...log.thread_steps import WARP_SIZE, Purpose, ThreadStep
from ...machine.local_memory import LocalBuffer
from ...machine.simt import thread_values
from ...machine.simt.journal import Journal
from ...machine.simt.thread_context import Context
from ...machine.simt.thread_values import Lists
from ...memory import scatter
from ...memory.footprint import Bursts
from ...memory.pattern import Array, indexed
from ...memory.poison import FRESH, POISON_BYTE
from ...memory.scatter import Update
from ...pipes import Timeline
from ...waits.simt.slow_warps import SlowWarps
from ...waits.simt.thread_accesses import ThreadAccesses
from ...waits.simt.warp_waits import WarpWaits
from ...waits.spin import spin_of

PLAIN, DISCARDED = Update.STORE, Purpose.DISCARDED


class ThreadMemory(ThreadPort):
    """engine/simt/thread_port.h makes the accesses, and calls the methods here."""

    def __init__(self, context: Context, waits: WarpWaits) -> None:
        self.journal = Journal(context)
        self.accesses = ThreadAccesses(context, waits)
        self.masked_lanes = self.accesses.masked_lanes
        self.random_bytes = 0
        """How many it has drawn."""
        self._context = context
        self._core = context.core
        self._waits, self._neighbours = waits, spin_of(context.core).rank
        super().__init__(context, self.journal, self.accesses, self._core.device.arena, self._neighbours.sleepers)

    def passed_barrier(self) -> None:
        self._waits.recent.barriers = self.journal.barriers = self.journal.barriers + 1
        self.share_fences()

    def _item(self, container: Any, index: Any) -> Any:
        return _item(self._context, container, index)

    def _set_item(self, container: Any, index: Any, value: Any) -> None:
        self._context.has_other_effects = True  # the list may be the kernel's
        _set_item(self._context, container, index, value)

    def _differs(self, loaded: Array) -> bool:
        """A trial may show only some threads garbage."""
        return len(set(scatter.bits(loaded[self._context.threads]).tolist())) > 1

    def _converted(self, value: Any, reach: Reach) -> Array:
        """Each accessing thread's value, in the element type."""
        if type(value) is np.ndarray:
            return np.asarray(thread_values.converted(reach.taken(value), reach.dtype))
        own = np.empty(reach.count, reach.dtype)
        own.fill(thread_values.converted(value, reach.dtype))
        return own

    def _as_seen(self, loaded: Array, is_fresh: Array | None) -> Array:
        if is_fresh is not None:
            loaded = loaded.copy()
            loaded.view(np.uint8).reshape(len(loaded), -1)[is_fresh] = POISON_BYTE
        return loaded.view(np.uint8) != 0 if loaded.dtype.kind == "b" else loaded  # masks hold only 0 and 1

    def _await_own(self, reach: Reach) -> None:
        self._core.port.await_own(Bursts(reach.low, reach.high - reach.low))

    def _await_fenced(self) -> None:
        """A write to private GM takes effect at once, and must not overtake the stores before a fence."""
        self._core.port.await_delivery(self.last_fenced)
        self.last_fenced = 0

    def _send(
        self, step: ThreadStep, reach: Reach, update: Update, values: Array, expected: Array | None
    ) -> Array | None:
        """A write to a window. Returns the old values, or None if there is no hub."""
        core = self._core
        if core.device.arena.is_detached:
            return None
        step.store = self.last_sent = core.port.scatter(update, reach.addresses, values, expected)
        if update is PLAIN:
            return values
        core.port.await_delivery(step.store, for_window=True)
        return np.frombuffer(core.device.outbox.fetched.pop(step.store).old, reach.dtype)

    def _wake_sleepers(self, reach: Reach) -> None:
        self._neighbours.wrote_directly(reach.low, reach.high)

    def _in_order_of_arrival(self, reach: Reach, is_fenced: bool) -> Reach:
        """Where threads may meet at one address, the schedule's seed decides who comes first.

        After a fence, a lane signals for its whole warp. They then come warp by warp, the fullest first, so that a
        count which is too short misses a warp if it can.
        """
        keys = self._core.device.random.randbytes(4 * reach.count)
        self.random_bytes += len(keys)
        if is_fenced:
            own = np.frombuffer(keys, np.uint32)
            _, firsts, warp, lanes = np.unique(reach.threads // WARP_SIZE, True, True, True)
            keys = np.argsort(np.lexsort((own, warp, own[firsts][warp], -lanes[warp]))).astype(np.uint32).tobytes()
        return reach.sorted_by(keys)

    def _used_uninitialised(self, reach: Reach, site: int, tags: Array) -> Array:
        """A thread's load is a use, as the scalar unit's is. Returns which elements nothing has written."""
        lane, uninit = int(tags.argmax()), self._core.uninit
        thread = Reader(int(Timeline.V), int(reach.threads[lane]))
        uninit.used(uninit.named(tags, reach.buffer), site, reach.label(lane), thread)
        return np.asarray(tags == FRESH)

    def _in_ub(self, reach: Reach) -> Operand:
        size = reach.dtype.itemsize
        return Operand(cast(LocalBuffer, reach.buffer), reach.low, indexed(size, (reach.addresses - reach.low) // size))


class MemoryWithSlowWarps(ThreadMemory):
    def __init__(self, context: Context, waits: WarpWaits) -> None:
        super().__init__(context, waits)
        self._slow = SlowWarps(context, waits)

    def fence(self, act: int, /) -> None:
        self._slow.before_fence()
        super().fence(act)

    def atomic(self, name: str, update: str, pointer: Any, value: Any, expected: Any, /) -> Array:
        with self._slow.atomic(update, value):
            return super().atomic(name, update, pointer, value, expected)


def _item(context: Context, container: Any, index: Any) -> Any:
    if type(container) is Lists:
        return container.map(lambda items: _item(context, items, index))
    if type(index) is np.ndarray:
        return thread_values.for_each_value(context.mask, index, container.__getitem__)
    return container[index]


def _set_item(context: Context, container: Any, index: Any, value: Any) -> None:
    if type(container) not in (list, Lists):
        kind = "NumPy array" if type(container) is np.ndarray else type(container).__name__
        raise Fault("thread-item-assignment", kind=kind)
    _item(context, container, index)  # names the thread whose index is out of range
    for own, items in container.running() if type(container) is Lists else [(context.mask, container)]:
        for at in sorted(set(np.broadcast_to(index, context.size)[own].tolist())):
            chosen = own & (index == at)
            is_all = not count_lanes(context.exists > chosen)
            items[at] = value if is_all else thread_values.merge(chosen, value, items[at], ".")
