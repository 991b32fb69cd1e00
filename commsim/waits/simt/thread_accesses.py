"""What trials show SIMT threads at an access. engine/simt/access_watch.h has what every access goes through."""

import numpy as np

from ..._engine import AccessWatch, MaskedLanes, Reach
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


class ThreadAccesses(AccessWatch):
    def __init__(self, context: Context, waits: WarpWaits) -> None:
        self.masked_lanes = MaskedLanes(context.active)
        self._context, self._waits, self._spin = context, waits, spin_of(context.core)
        super().__init__(context, self.masked_lanes, self._spin, waits, self._spin.rank.thread_accesses)

    def _saw_masked_write(self, step: ThreadStep, reach: Reach, found: tuple[int, int, int, int]) -> None:
        step.masked_writer = MaskedWriter(*found[:3], found[3] - reach.buffer.start)

    def _shown(
        self, number: int, step: ThreadStep, reach: Reach, old: Array, changed: Array | None, low: int, high: int
    ) -> Array:
        """In a changed replay. Earlier accesses from its site lie within [low, high)."""
        shown, observer = self._tried(number, step, reach, old, changed), self._spin.observer
        return shown if observer is None else self._observed(observer, step, reach, shown, range(low, high))

    def _tried(self, number: int, step: ThreadStep, reach: Reach, old: Array, changed: Array | None) -> Array:
        spin, at = self._spin, (int(Timeline.V), number, 0, step.site)
        if (trials := spin.rank.trials) is None or spin.is_copy:
            return old
        seen = trials.paths.threads_access(spin.core.number, step, reach, old, changed)
        trials.ask_due(spin, at, Bursts(reach.low, reach.high - reach.low))
        if changed is not None and trials.histories.follows(reach.low, reach.high):
            is_in_ub = type(reach.buffer) is LocalBuffer
            trials.histories.threads_replaced(spin.core.number, is_in_ub, reach.addresses[changed], old[changed])
        if (garbled := trials.garbles(spin, at)) is None:
            return seen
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
