"""Reads that have seen a write of their own warp only because the writer's side of a branch happened to run first.

If a trial then shows such a read to be a wait that never gives up, the other order of the two sides would hang.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from ...log.thread_steps import MOST_THREADS, WARP_SIZE, MaskedWriter
from ...machine.simt.reach import Reach
from ...machine.simt.thread_context import Context
from ...memory.pattern import Array
from ...memory.scatter import bits

_RECENT = 64


class _Write(NamedTuple):
    """One that some threads sat out. The arrays are of the threads that changed memory."""

    number: int
    reach: Reach
    keys: Array
    threads: Array
    old: Array | None
    together: list[Array]
    """The sets of threads that have run as one since, its own first."""


class MaskedLanes:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._writes: deque[_Write] = deque(maxlen=_RECENT)
        self._noted: set[int] = set()  # the sites of reads

    def wrote(self, number: int, reach: Reach, changed: Array | None, old: Array | None) -> None:
        """`number` counts the core's accesses by threads."""
        context, lanes = self._context, slice(None) if changed is None else changed
        if context.active < context.size and len(threads := reach.threads[lanes]):
            replaced = None if old is None else bits(old)[lanes]
            self._writes.append(_Write(number, reach, _keys(reach)[lanes], threads, replaced, [context.mask]))

    def rejoined(self, mask: Array) -> None:
        for write in list(self._writes):
            if np.count_nonzero(self._context.exists > mask) and len(write.together) < _RECENT:
                write.together.append(mask)
            else:
                self._writes.popleft()

    def writer_of(self, number: int, reach: Reach, site: int, values: Array) -> MaskedWriter | None:
        """Only once for each site. A word that is again what it was, as after a lock's release, does not count."""
        unaffected: set[int] = set()
        for write in self._writes if site not in self._noted else ():
            if write.reach.buffer is not reach.buffer or write.reach.low >= reach.high or write.reach.high <= reach.low:
                continue
            if any(mask[write.threads].all() and mask[reach.threads].all() for mask in write.together[::-1][:2]):
                continue
            keys = _keys(reach)
            for lane in np.flatnonzero(np.isin(keys, write.keys)).tolist():
                first, reader = int(np.argmax(write.keys == keys[lane])), int(reach.threads[lane])
                writer = int(write.threads[first])
                if reader in unaffected or any(mask[writer] and mask[reader] for mask in write.together):
                    continue
                if write.old is None or write.old[first] != bits(values)[lane]:
                    self._noted.add(site)
                    return MaskedWriter(
                        number - write.number, writer, reader, int(reach.addresses[lane]) - reach.buffer.start
                    )
                unaffected.add(reader)
        return None


def _keys(reach: Reach) -> Array:
    """Equal for the lanes of one warp at one address."""
    return np.asarray(reach.addresses * (MOST_THREADS // WARP_SIZE) + reach.threads // WARP_SIZE)
