"""What a SIMT front end calls around each access of its threads: all that may hold it, or change what it reads."""

import numpy as np

from ..._engine import MaskedLanes, Reach
from ...log.thread_steps import Act, MaskedWriter, Purpose, ThreadStep
from ...machine.local_memory import LocalBuffer
from ...machine.simt.thread_context import Context
from ...memory.footprint import Bursts
from ...memory.pattern import Array
from ...pipes import Timeline
from ..core_waits import Observer
from ..look_ahead import LookAhead
from ..spin import spin_of
from .warp_waits import WarpWaits

_LOAD, _STORE, _DISCARDED = Act.LOAD, Act.STORE, Purpose.DISCARDED


class ThreadAccesses:
    def __init__(self, context: Context, waits: WarpWaits) -> None:
        self.masked_lanes = MaskedLanes(context.active)
        self._context, self._waits, self._spin = context, waits, spin_of(context.core)
        self.is_discarded = self._has_read = self._has_written = False
        self._spans: dict[int, tuple[int, int]] = {}  # by site: the lowest and the highest address so far

    def begin_operation(self, is_discarded: bool) -> None:
        """Threads that are held come back to here. `is_discarded` says that nothing takes the operation's value."""
        self.is_discarded, self._has_read, self._has_written = is_discarded, False, False

    def before(self, reach: Reach, site: int, act: Act) -> None:
        """It may raise `Held`."""
        spin = self._spin
        if spin.is_changed and not self._has_written and spin.observer is None:
            self._waits.pause_if_due(spin.rank.thread_accesses[spin.core.number], reach, act >= Act.STORE)
        if act is not _STORE and not self._has_read and not self._has_written:
            self._waits.before_read(reach, site, act)

    def made(self, step: ThreadStep, reach: Reach, old: Array, changed: Array | None = None) -> Array:
        """`old` is what memory held. `changed` is for a write that has taken effect at once. Returns what is read."""
        spin, site, act = self._spin, step.site, step.act
        counts, core, reads, writes = spin.rank.thread_accesses, spin.core.number, act is not _STORE, act >= _STORE
        number = counts[core]
        counts[core] = number + 1
        is_used = reads and step.purpose is not _DISCARDED
        self._has_read, self._has_written = True, self._has_written or writes
        context, lanes = self._context, (reach.buffer, reach.threads, reach.addresses)
        if is_used and act is not _LOAD and (found := self.masked_lanes.writer_of(number, site, *lanes, old)):
            step.masked_writer = MaskedWriter(*found[:3], found[3] - reach.buffer.start)
        if writes and context.active < context.size:
            replaced = old if reads or changed is not None else None
            self.masked_lanes.wrote(number, context.mask, *lanes, changed, replaced)
        has_changed = writes and (step.changed is None or any(step.changed))
        self._waits.accessed(reach, site, act, old if is_used else None, has_changed)
        low, high = self._spans.get(site) or (reach.high, reach.low)
        if reach.low < low or reach.high > high:
            self._spans[site] = min(low, reach.low), max(high, reach.high)
        if not spin.is_changed:
            return old
        shown = self._tried(number, step, reach, old, changed)
        return shown if spin.observer is None else self._observed(spin.observer, step, reach, shown, range(low, high))

    def _tried(self, number: int, step: ThreadStep, reach: Reach, old: Array, changed: Array | None) -> Array:
        spin, at = self._spin, (int(Timeline.V), number, 0, step.site)
        if (trials := spin.rank.trials) is None or spin.is_copy:
            return old
        trials.ask_due(spin, at, Bursts(reach.low, reach.high - reach.low))
        if changed is not None and trials.histories.follows(reach.low, reach.high):
            is_in_ub = type(reach.buffer) is LocalBuffer
            trials.histories.threads_replaced(spin.core.number, is_in_ub, reach.addresses[changed], old[changed])
        if (garbled := trials.garbles(spin, at)) is None:
            return old
        threads, garbage = garbled
        shown = old.copy()
        shown.view(np.uint8).reshape(len(old), -1)[np.isin(reach.threads, threads)] = garbage
        return shown

    def _observed(self, observer: Observer, step: ThreadStep, reach: Reach, values: Array, span: range) -> Array:
        """The thread that it follows stands for all that read the same word; in a look ahead, the same value."""
        observer.threads_accessed(step.site, reach.threads, reach.addresses.tobytes() + step.checksum.to_bytes(4))
        for lane in np.flatnonzero(reach.threads == observer.thread):
            footprint = Bursts(address := int(reach.addresses[lane]), reach.dtype.itemsize)
            if step.act is Act.STORE or step.purpose is Purpose.DISCARDED:
                observer.stored(step.site, footprint, b"", address not in span)
                break
            own = values[lane : lane + 1].view(np.uint8)
            shown = observer.loaded(step.site, footprint, own, address not in span)
            if shown.tobytes() != own.tobytes():
                alike = values == values[lane] if type(observer) is LookAhead else reach.addresses == address
                return np.where(alike, shown.view(reach.dtype), values)
        return values
