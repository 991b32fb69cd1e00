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
from ..log.thread_steps import WARP_SIZE, Act, Purpose, ThreadStep
from ..machine.core import Core
from ..memory.footprint import Bursts
from ..memory.pattern import Array
from .pauses import STORE_TIMELINES
from .rule import Answer

SCALAR = -1
"""In place of a thread."""
_LOOP_READS = 3  # one try may make so many

Mark = tuple[int, ...]
"""A block's number, a place in a path, and a checksum of the path up to there."""


class SweptWait(NamedTuple):
    mark: Mark
    address: int
    low: int
    high: int
    """It is shown `Sweep.values` from `low` on at the earliest. They only rise or fall, up to the one that it saw."""
    number: int
    """Of its answer."""


class Sweep(NamedTuple):
    """One waiter's waits. Their answers count only if its path has been the same up to `end`."""

    rank: int
    core: int
    thread: int
    values: tuple[bytes, ...]
    waits: tuple[SweptWait, ...]
    end: Mark
    number: int
    """Of the answer whose `mark` says how far it has come, once it has been at `end`."""
    is_alone: bool
    """Then its path ends there too. If not, a thread stands for all that read a word with it."""


class _Showing:
    """One wait, while it is tried."""

    def __init__(self, sweep: Sweep, wait: SweptWait, first: int, answers: dict[int, Answer]) -> None:
        self.sweep, self.wait, self.next = sweep, wait, min(max(wait.low, first), wait.high)
        self.shown = wait.high
        self.threads: Array = np.zeros(0, np.int64)
        """Those that have been shown it."""
        self.size, self._answers = len(sweep.values[wait.high]), answers

    def show(self, real: bytes) -> bytes:
        """Never a value that has yet to come."""
        values = self.sweep.values
        first, last, value, now = (
            int.from_bytes(each, "little")
            for each in (values[self.wait.low], values[self.wait.high], values[self.next], real)
        )
        if self.next == self.wait.high or (now - value) * (last - first) < 0:
            self.rely_on(self.wait.high)
            return real
        self.rely_on(self.next)
        self.next += 1
        return values[self.shown]

    def rely_on(self, shown: int) -> None:
        self.shown, self._answers[self.wait.number] = shown, Answer(spare=self.wait.high - shown)


class _Path:
    def __init__(self, block: int) -> None:
        self.block, self.length, self.checksum, self.stores = block, 0, 0, 0
        self.reads = deque[tuple[Hashable, Mark]](maxlen=_LOOP_READS)
        """The last ones since it wrote, with their marks."""
        self.last_read = Bursts(0, 0), b"", self.mark
        self.showings: dict[Mark, _Showing] = {}
        self.last_showing: dict[int, _Showing] = {}  # by address
        self.ended: Sweep | None = None

    @property
    def mark(self) -> Mark:
        return self.block, self.length, self.checksum

    def add(self, access: Hashable) -> None:
        self.length, self.checksum = self.length + 1, hash((self.checksum, access))

    def write(self, access: Hashable) -> None:
        self.add(access)
        self.reads.clear()

    def read(self, access: Hashable, company: Hashable) -> Mark:
        """Returns the mark of its first try."""
        for earlier, mark in self.reads:
            if earlier == access:
                return mark
        self.add((access, company))
        self.reads.append((access, self.mark))
        return self.mark


class WaiterPaths:
    def __init__(self, waiters: Iterable[tuple[int, int]], sweeps: Iterable[Sweep], answers: dict[int, Answer]) -> None:
        """It follows the sweeps' waiters, and those others, each a core and a thread."""
        self._answers = answers
        self._paths = defaultdict[int, dict[int, _Path]](dict)
        self._warps = defaultdict[int, dict[int, list[int]]](dict)  # by core and warp: the threads that it follows
        self._read_by_warp = defaultdict[tuple[int, int], set[tuple[int, int]]](set)  # since it last wrote
        self._leaders = defaultdict[int, set[int]](set)  # by core: those that stand for others
        self._planned: dict[tuple[int, ...], tuple[Sweep, SweptWait]] = {}
        self._ends: dict[tuple[int, ...], Sweep] = {}
        self._misled = defaultdict[int, set[int]](set)  # by core: the addresses at which it has to try again at once
        for sweep in sweeps:
            self._planned |= {(sweep.core, sweep.thread, *wait.mark): (sweep, wait) for wait in sweep.waits}
            self._ends[sweep.core, sweep.thread, *sweep.end] = sweep
            if not sweep.is_alone and sweep.thread != SCALAR:
                self._leaders[sweep.core].add(sweep.thread)
        for core, thread in sorted({*waiters, *(key[:2] for key in self._ends)}):
            self._paths[core][thread] = _Path(0)
            self._warps[core].setdefault(thread // WARP_SIZE, []).append(thread)

    def concerns(self, core: int) -> bool:
        return core in self._paths

    def follows_scalar(self, core: int) -> bool:
        return SCALAR in self._paths.get(core, ())

    def has_misled(self, core: int, low: int, high: int) -> bool:
        """Whether a word within those addresses was last shown an earlier value. Then its reader must not sleep."""
        return any(low <= address < high for address in self._misled.get(core, ()))

    def where(self, core: int, thread: int, place: Bursts) -> tuple[Mark, bytes]:
        """The mark of the read that a waiter has just made, and what it has seen in that word."""
        footprint, data, mark = self._paths[core][thread].last_read
        offset = _offset(footprint, place.start)
        return mark, data[offset : offset + place.length] if offset >= 0 else b""

    def how_far(self, core: int, thread: int) -> Mark:
        return self._paths[core][thread].mark

    def block_begins(self, core: int, number: int) -> None:
        for thread in self._paths.get(core, {}).keys() - {SCALAR}:
            self._paths[core][thread] = _Path(number)
            self._read_by_warp.pop((core, thread // WARP_SIZE), None)

    def scalar_stored(self, core: int, address: int, data: bytes) -> None:
        """In UB."""
        self._paths[core][SCALAR].write((address, data))

    def scalar_loads(self, core: Core, footprint: Bursts, data: bytes) -> bytes:
        """From UB or GM. Returns what it is to see."""
        path, misled = self._paths[core.number][SCALAR], self._misled[core.number]
        if (stores := sum(map(core.order.count, STORE_TIMELINES))) != path.stores:
            path.stores = stores
            path.reads.clear()
        misled -= {each for each in misled if _offset(footprint, each) >= 0}
        mark = path.read((footprint, False), None)
        self._note_end(core.number, SCALAR)
        return self._shown(core.number, SCALAR, mark, footprint, data)[0]

    def threads_access(self, core: int, step: ThreadStep, reach: Reach, values: Array, changed: Array | None) -> Array:
        """Returns what they are to see. Lanes can pass values on, so a path also has what the rest of its warp does."""
        if core not in self._paths:
            return values
        if self._misled[core]:
            self._note_tries_without_leader(core, reach)
            self._misled[core].difference_update(reach.addresses.tolist())
        seen, warps = values, reach.threads // WARP_SIZE
        is_write, is_atomic = step.act is Act.STORE or step.purpose is Purpose.DISCARDED, step.act is Act.ATOMIC
        for warp in sorted(self._warps[core].keys() & warps.tolist()):
            lanes = (warps == warp).nonzero()[0]
            threads, addresses = reach.threads[lanes].tolist(), reach.addresses[lanes].tolist()
            lane_of = dict(zip(threads, lanes.tolist(), strict=True))
            accesses = frozenset(zip(threads, addresses, strict=True))
            company, read_before = hash(accesses), self._read_by_warp[core, warp]
            if is_write:
                news: Hashable = company, step.checksum
                read_before.clear()
            else:
                news = accesses - read_before  # the others may be retries
                read_before |= accesses
            for thread in self._warps[core][warp]:
                path, lane = self._paths[core][thread], lane_of.get(thread)
                if lane is None:
                    if news:
                        path.add(news)
                elif is_write or (changed is not None and changed[lane]):
                    path.write((company, step.checksum))
                else:
                    own = values[lane].tobytes()
                    word = Bursts(int(reach.addresses[lane]), len(own))
                    shown, showing = self._shown(core, thread, path.read((word, is_atomic), company), word, own)
                    if showing is not None and shown != own:
                        alike = [lane] if showing.sweep.is_alone else reach.addresses == word.start
                        seen = values.copy() if seen is values else seen
                        showing.threads, seen[alike] = reach.threads[alike], np.frombuffer(shown, reach.dtype)
                if self._ends or path.ended:
                    self._note_end(core, thread)
        return seen

    def _note_tries_without_leader(self, core: int, reach: Reach) -> None:
        for thread in self._leaders[core]:
            showings = self._paths[core][thread].last_showing
            for word in showings.keys() & self._misled[core] - {*reach.addresses[reach.threads == thread].tolist()}:
                if np.isin(reach.threads[reach.addresses == word], showings[word].threads).any():
                    showings[word].rely_on(showings[word].wait.high)

    def _note_end(self, core: int, thread: int) -> None:
        path = self._paths[core][thread]
        if (sweep := self._ends.pop((core, thread, *path.mark), path.ended)) is not None:
            self._answers[sweep.number], path.ended = Answer(mark=path.mark), sweep if sweep.is_alone else None
            path.last_showing.clear()

    def _shown(
        self, core: int, thread: int, mark: Mark, footprint: Bursts, data: bytes
    ) -> tuple[bytes, _Showing | None]:
        path = self._paths[core][thread]
        path.last_read = footprint, data, mark
        if (planned := self._planned.pop((core, thread, *mark), None)) is not None:
            last = path.last_showing.get(address := planned[1].address)
            showing = _Showing(*planned, min(last.shown, last.next) if last else 0, self._answers)
            path.showings[mark] = path.last_showing[address] = showing
        if mark not in path.showings:
            return data, None
        showing = path.showings[mark]
        offset = _offset(footprint, showing.wait.address)
        shown = data[:offset] + showing.show(data[offset : offset + showing.size]) + data[offset + showing.size :]
        if showing.shown < showing.wait.high:
            self._misled[core].add(showing.wait.address)
        return shown, showing


def _offset(footprint: Bursts, address: int) -> int:
    """In the payload of a load; -1 if it does not hold that byte."""
    for burst, start in enumerate(footprint.starts()):
        if start <= address < start + footprint.length:
            return burst * footprint.length + address - start
    return -1
