"""A rank's part in the test of every single wait of, or for, a SIMT thread. `simt.every_wait` plans it.

One replay shows each wait its word's earlier values, one for each try, from the one that ended the wait before it.
That adds tries, so accesses no longer have the first run's numbers. A wait is therefore named by its place in its
waiter's *path*: the accesses without their retries. The replay for questions, which is in step, tells those places.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from .._engine import Reach
from ..log.thread_steps import Act, Purpose, ThreadStep
from ..machine.core import Core
from ..memory.footprint import Bursts
from ..memory.pattern import Array
from .pauses import STORE_TIMELINES
from .rule import Answer

SCALAR = -1
"""In place of a thread."""
_LOOP_READS = 3  # one try may make so many


class SweptWait(NamedTuple):
    mark: tuple[int, ...]
    """Its block's number, its place in the path, and a checksum of the path up to there."""
    address: int
    low: int
    high: int
    """It is shown `Sweep.values` from `low` on at the earliest. They only rise or fall, up to the one that it saw."""
    number: int
    """Of its answer."""


class Sweep(NamedTuple):
    """One waiter's waits. They are answered when it comes to the last, if its path has been the same so far."""

    rank: int
    core: int
    thread: int
    values: tuple[bytes, ...]
    waits: tuple[SweptWait, ...]


class _Showing:
    """One wait, while it is tried."""

    def __init__(self, sweep: Sweep, wait: SweptWait, first: int) -> None:
        self.wait, self.next = wait, min(max(wait.low, first), wait.high)
        self.shown = wait.high
        self.threads: Array = np.zeros(0, np.int64)
        """Those that have been shown it."""
        self.size, self._values = len(sweep.values[wait.high]), sweep.values

    def show(self, real: bytes) -> bytes:
        """Never a value that has yet to come."""
        first, last, value, now = (
            int.from_bytes(each, "little")
            for each in (*(self._values[n] for n in (self.wait.low, self.wait.high, self.next)), real)
        )
        if self.next == self.wait.high or (now - value) * (last - first) < 0:
            self.shown = self.wait.high
            return real
        self.shown, self.next = self.next, self.next + 1
        return self._values[self.shown]


class _Path:
    def __init__(self, block: int) -> None:
        self.block, self.length, self.checksum, self.stores = block, 0, 0, 0
        self.reads = deque[tuple[Hashable, tuple[int, ...]]](maxlen=_LOOP_READS)
        """The last ones since it wrote, with their marks."""
        self.last_read = Bursts(0, 0), b"", self.mark
        self.showings: dict[tuple[int, ...], _Showing] = {}
        self.last_showing: dict[int, _Showing] = {}  # by address

    @property
    def mark(self) -> tuple[int, ...]:
        return self.block, self.length, self.checksum

    def add(self, access: Hashable) -> None:
        self.length, self.checksum = self.length + 1, hash((self.checksum, access))

    def write(self, access: Hashable) -> None:
        self.add(access)
        self.reads.clear()

    def read(self, access: Hashable) -> tuple[int, ...]:
        """Returns the mark of its first try."""
        for earlier, mark in self.reads:
            if earlier == access:
                return mark
        self.add(access)
        self.reads.append((access, self.mark))
        return self.mark


class WaiterPaths:
    def __init__(self, waiters: Iterable[tuple[int, int]], sweeps: Iterable[Sweep], answers: dict[int, Answer]) -> None:
        """It follows the sweeps' waiters, and those others, each a core and a thread."""
        self._answers = answers
        self._paths = defaultdict[int, dict[int, _Path]](dict)
        self._planned: dict[tuple[int, ...], tuple[Sweep, SweptWait]] = {}
        self._shown: dict[int, _Showing] = {}  # by the answer's number
        self._misled = defaultdict[int, set[int]](set)  # by core: the addresses at which it has to try again at once
        for core, thread in waiters:
            self._paths[core][thread] = _Path(0)
        for sweep in sweeps:
            self._paths[sweep.core][sweep.thread] = _Path(0)
            self._planned |= {(sweep.core, sweep.thread, *wait.mark): (sweep, wait) for wait in sweep.waits}

    def concerns(self, core: int) -> bool:
        return core in self._paths

    def follows_scalar(self, core: int) -> bool:
        return SCALAR in self._paths.get(core, ())

    def has_misled(self, core: int, low: int, high: int) -> bool:
        """Whether a word within those addresses was last shown an earlier value. Then its reader must not sleep."""
        return any(low <= address < high for address in self._misled.get(core, ()))

    def where(self, core: int, thread: int, place: Bursts) -> tuple[tuple[int, ...], bytes]:
        """The mark of the read that a waiter has just made, and what it has seen in that word."""
        footprint, data, mark = self._paths[core][thread].last_read
        offset = _offset(footprint, place.start)
        return mark, data[offset : offset + place.length] if offset >= 0 else b""

    def block_begins(self, core: int, number: int) -> None:
        for thread in self._paths.get(core, {}).keys() - {SCALAR}:
            self._paths[core][thread] = _Path(number)

    def scalar_stored(self, core: int, address: int, data: bytes) -> None:
        """In UB."""
        self._paths[core][SCALAR].write((address, data))

    def scalar_loads(self, core: Core, footprint: Bursts, data: bytes) -> bytes:
        """From UB or GM. Returns what it is to see."""
        path = self._paths[core.number][SCALAR]
        if (stores := sum(map(core.order.count, STORE_TIMELINES))) != path.stores:
            path.stores = stores
            path.reads.clear()
        return self._read(core.number, SCALAR, footprint, False, data)[0]

    def threads_access(self, core: int, step: ThreadStep, reach: Reach, values: Array, changed: Array | None) -> Array:
        """Returns what they are to see. The thread that is followed stands for all that read its word with it."""
        for thread, path in self._paths.get(core, {}).items():
            lanes = np.flatnonzero(reach.threads == thread)
            address = int(reach.addresses[lanes[0]]) if len(lanes) else -1
            for word in path.last_showing.keys() & self._misled[core] - {address}:
                last = path.last_showing[word]
                if np.isin(reach.threads[reach.addresses == word], last.threads).any():
                    last.shown = last.wait.high  # some of them try again without it
            if not len(lanes):
                continue
            has_changed = changed is not None and changed[lanes[0]]
            if step.act is Act.STORE or step.purpose is Purpose.DISCARDED or has_changed:
                path.write((address, step.checksum))
                continue
            own = values[lanes[0]].tobytes()
            shown, showing = self._read(core, thread, Bursts(address, len(own)), step.act is Act.ATOMIC, own)
            if showing is not None and shown != own:
                is_alike = reach.addresses == address
                showing.threads = reach.threads[is_alike]
                values = np.where(is_alike, np.frombuffer(shown, reach.dtype), values)
        return values

    def _read(
        self, core: int, thread: int, footprint: Bursts, is_atomic: bool, data: bytes
    ) -> tuple[bytes, _Showing | None]:
        path = self._paths[core][thread]
        mark = path.read((footprint, is_atomic))
        path.last_read = footprint, data, mark
        self._misled[core] -= {each for each in self._misled[core] if _offset(footprint, each) >= 0}
        if (planned := self._planned.pop((core, thread, *mark), None)) is not None:
            self._begin(path, *planned)
        if (showing := path.showings.get(mark)) is None:
            return data, None
        offset = _offset(footprint, showing.wait.address)
        shown = data[:offset] + showing.show(data[offset : offset + showing.size]) + data[offset + showing.size :]
        if showing.shown < showing.wait.high:
            self._misled[core].add(showing.wait.address)
        return shown, showing

    def _begin(self, path: _Path, sweep: Sweep, wait: SweptWait) -> None:
        if wait is sweep.waits[-1]:
            for each in (self._shown[each.number] for each in sweep.waits if each.number in self._shown):
                self._answers[each.wait.number] = Answer(spare=each.wait.high - each.shown)
            return
        last = path.last_showing.get(wait.address)
        showing = _Showing(sweep, wait, min(last.shown, last.next) if last else 0)
        path.showings[wait.mark] = path.last_showing[wait.address] = self._shown[wait.number] = showing


def _offset(footprint: Bursts, address: int) -> int:
    """In the payload of a load; -1 if it does not hold that byte."""
    for burst, start in enumerate(footprint.starts()):
        if start <= address < start + footprint.length:
            return burst * footprint.length + address - start
    return -1
