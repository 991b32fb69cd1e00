"""Threads' loads, stores, atomics and fences.

UB and private GM are the rank's alone, so an access takes effect at once. A write to a window goes through the hub
like any store, and an atomic there waits for its result.
"""

import zlib
from typing import Any

import numpy as np

from ..._engine import Operand, Reach, count_lanes, lane_bitmap
from ...errors import Fault
from ...log.thread_steps import WARP_SIZE, Act, Purpose
from ...machine.local_memory import LocalBuffer
from ...machine.pointer import Pointer
from ...machine.simt import thread_values
from ...machine.simt.journal import Journal
from ...machine.simt.reach import reaches
from ...machine.simt.thread_context import Context
from ...machine.simt.thread_values import Lists, Pointers
from ...memory import scatter
from ...memory.footprint import Bursts
from ...memory.pattern import Array, indexed
from ...memory.poison import FRESH, POISON_BYTE
from ...memory.scatter import Update
from ...waits.simt.thread_accesses import ThreadAccesses
from ...waits.simt.warp_waits import WarpWaits
from ...waits.spin import spin_of

_LOAD, _VOLATILE_LOAD, _STORE, _ATOMIC, _PLAIN = Act.LOAD, Act.VOLATILE_LOAD, Act.STORE, Act.ATOMIC, Update.STORE


class ThreadMemory:
    def __init__(self, context: Context, waits: WarpWaits) -> None:
        self.journal = Journal(context)
        self._accesses = ThreadAccesses(context, waits)
        self.begin_operation = self._accesses.begin_operation
        self.masked_lanes = self._accesses.masked_lanes
        self._context = context
        self._core = context.core
        self._waits, self._neighbours = waits, spin_of(context.core).rank
        self._has_fenced = np.zeros(context.size, np.bool_)  # and not written since
        self._has_any_fenced = False
        self._last_sent = self._last_fenced = 0
        self._publishing: set[int] = set()  # the sites that have written first after a fence

    def load(self, container: Any, index: Any) -> Any:
        """What `container[index]` means in a thread."""
        context = self._context
        if type(container) not in (Pointer, Pointers):
            return _item(context, container, index)
        pointer = thread_values.spread(container)
        act, parts = _VOLATILE_LOAD if pointer.is_volatile else _LOAD, reaches(context, "load", pointer, index)
        result = parts[0].spread(self._read(parts[0], act), context.size)
        for reach in parts[1:]:
            result[reach.threads] = self._read(reach, act)
        is_uniform = type(index) is not np.ndarray and type(pointer.address) is not np.ndarray
        if is_uniform and self._core.waits.is_changed:  # a trial may show only some threads garbage
            is_uniform = len(set(scatter.bits(result[context.threads]).tolist())) == 1
        return result[context.threads[0]] if is_uniform else result

    def store(self, container: Any, index: Any, value: Any) -> None:
        """What `container[index] = value` means in a thread. A list is each thread's own array."""
        context = self._context
        if type(container) not in (Pointer, Pointers):
            _set_item(context, container, index, value)
            return
        for reach in reaches(context, "store", thread_values.spread(container), index):
            self._write(reach, _PLAIN, _own(value, reach), None)

    def atomic(self, name: str, update: Update, pointer: Pointers, value: Any, expected: Any = None) -> Array:
        result = np.zeros(self._context.size, pointer.dtype)
        for reach in reaches(self._context, name, pointer, 0):
            if type(reach.buffer) is LocalBuffer and reach.dtype.itemsize == 8:
                raise Fault("thread-type-only-in-gm", instruction=name, dtype=reach.dtype.name)
            reach = self._in_order_of_arrival(reach)
            compared = None if expected is None else _own(expected, reach)
            result[reach.threads] = self._write(reach, update, _own(value, reach), compared)
        return result

    def fence(self, act: Act) -> None:
        if act is Act.FENCE:
            self._last_fenced = self._last_sent
        self._has_fenced |= self._context.mask
        self._has_any_fenced = True
        self.journal.fence(act)

    def passed_barrier(self) -> None:
        self._waits.recent.barriers = self.journal.barriers = self.journal.barriers + 1
        self._has_fenced[:] = self._has_fenced.any()

    def _read(self, reach: Reach, act: Act) -> Array:
        site = self._prepare(reach)
        self._accesses.before(reach, site, act)
        values = reach.held()
        is_fresh = self._note_uninitialised(reach, site)
        shown = self._accesses.made(self.journal.access(act, reach, site), reach, values)
        if is_fresh is not None:
            shown = shown.copy()
            shown.view(np.uint8).reshape(len(shown), -1)[is_fresh] = POISON_BYTE
        return shown.view(np.uint8) != 0 if shown.dtype.kind == "b" else shown  # the engine's masks hold only 0 and 1

    def _write(self, reach: Reach, update: Update, values: Array, expected: Array | None) -> Array:
        """Returns the old values, which mean nothing after a plain store."""
        core, is_atomic = self._core, update is not _PLAIN
        if self._last_fenced and not reach.buffer.in_window and type(reach.buffer) is not LocalBuffer:
            core.port.await_delivery(self._last_fenced)  # this takes effect at once, and must not overtake those
            self._last_fenced = 0
        site, act = self._prepare(reach, is_atomic), _ATOMIC if is_atomic else _STORE
        self._accesses.before(reach, site, act)
        if is_atomic:
            self._note_uninitialised(reach, site)
        step = self.journal.access(act, reach, site, None if is_atomic else values)
        if self._has_any_fenced and count_lanes(reach.taken(self._has_fenced)):
            self._publishing.add(site)
            self._has_fenced[reach.threads] = False
            self._has_any_fenced = count_lanes(self._has_fenced) > 0
        step.publishes = site in self._publishing
        step.checksum = zlib.crc32(values.tobytes())
        if self._accesses.is_discarded:
            step.purpose = Purpose.DISCARDED
        old, changed = values, None
        if reach.buffer.in_window and not core.device.arena.is_detached:
            step.store = self._last_sent = core.port.scatter(update, reach.addresses, values, expected)
            if is_atomic:
                core.port.await_delivery(step.store, for_window=True)
                old = np.frombuffer(core.device.outbox.fetched.pop(step.store).old, reach.dtype)
        else:
            old, changed = scatter.apply(reach.memory(), update, reach.addresses, values, expected, reach.low)
            step.changed = lane_bitmap(changed)
            self._mark_written(reach)
        return self._accesses.made(step, reach, old, changed)

    def _prepare(self, reach: Reach, reads: bool = True) -> int:
        """Both steps may let other cores run, so they come before the access."""
        self._context.count(1)
        if reads and reach.buffer.in_window:
            self._core.port.await_own(Bursts(reach.low, reach.high - reach.low))
        return self._context.site()

    def _in_order_of_arrival(self, reach: Reach) -> Reach:
        """Where threads may meet at one address, the schedule's seed decides who comes first.

        After a fence, a lane signals for its whole warp. They then come warp by warp, the fullest first, so that a
        count which is too short misses a warp if it can.
        """
        if reach.is_ascending():
            return reach
        keys = self._core.device.random.randbytes(4 * reach.count)
        if self._has_any_fenced and count_lanes(reach.taken(self._has_fenced)):
            own = np.frombuffer(keys, np.uint32)
            _, firsts, warp, lanes = np.unique(reach.threads // WARP_SIZE, True, True, True)
            keys = np.argsort(np.lexsort((own, warp, own[firsts][warp], -lanes[warp]))).astype(np.uint32).tobytes()
        return reach.sorted_by(keys)

    def _note_uninitialised(self, reach: Reach, site: int) -> Array | None:
        """A thread's load is a use, as the scalar unit's is. Returns which elements nothing has written."""
        core, size = self._core, reach.dtype.itemsize
        if type(reach.buffer) is LocalBuffer:
            tags = _in_ub(reach.buffer, reach).raw_tags()
        else:
            tags = core.device.arena.shadow.read_at(reach.addresses, size)
        if tags is None:
            return None
        lane = int(tags.argmax())
        subject = f"{reach.label(lane)} (thread {reach.threads[lane]})"
        core.uninit.used(core.uninit.named(tags, reach.buffer), site, subject)
        is_fresh: Array = tags == FRESH
        return is_fresh

    def _mark_written(self, reach: Reach) -> None:
        device = self._core.device
        if type(reach.buffer) is LocalBuffer:
            _in_ub(reach.buffer, reach).mark(None)
        else:
            device.arena.shadow.clear_at(reach.addresses, reach.dtype.itemsize)
            self._neighbours.wrote_directly(reach.low, reach.high)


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


def _own(value: Any, reach: Reach) -> Array:
    """Each accessing thread's value, in the element type."""
    if type(value) is np.ndarray:
        return np.asarray(thread_values.converted(reach.taken(value), reach.dtype))
    own = np.empty(reach.count, reach.dtype)
    own.fill(thread_values.converted(value, reach.dtype))
    return own


def _in_ub(buffer: LocalBuffer, reach: Reach) -> Operand:
    size = reach.dtype.itemsize
    return Operand(buffer, reach.low, indexed(size, (reach.addresses - reach.low) // size))
