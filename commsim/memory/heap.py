"""Which of a rank's private addresses an allocation gets, and which allocation an address belongs to.

Addresses are reused as late as possible: those never used come first, and then those that were freed longest ago.
Until then, an address still leads to the freed allocation.
"""

from bisect import bisect_left, bisect_right, insort
from collections import deque
from operator import attrgetter, itemgetter

from .arena import ALIGNMENT, align
from .buffer import Buffer

Range = tuple[int, int]
_START, _FIRST = attrgetter("start"), itemgetter(0)


class Heap:
    def __init__(self, start: int, end: int) -> None:
        self.used = 0
        """The bytes of the live allocations, with their padding."""
        self._start, self._end = start, end
        self._free: deque[Range] = deque([(start, end)])  # oldest first
        self._live: list[Buffer] = []  # by address
        self._owners: list[tuple[int, Buffer]] = []  # by address; each is the last to have had those up to the next

    def take(self, size: int) -> int | None:
        """The address for a new buffer, which must then be passed to `add`; None if no free range is large enough."""
        size = _padded(size)
        end_of: dict[int, int] = {}  # the ranges seen so far, joined where they touch
        start_of: dict[int, int] = {}
        for seen, (low, high) in enumerate(self._free, 1):
            low, high = start_of.pop(low, low), end_of.pop(high, high)
            if high - low >= size:
                self._cut(seen, low, low + size)
                return low
            end_of[low], start_of[high] = high, low
        return None

    def add(self, buffer: Buffer) -> None:
        owners, (start, end) = self._owners, _extent(buffer)
        self.used += end - start
        insort(self._live, buffer, key=_START)
        first, last = bisect_left(owners, start, key=_FIRST), bisect_right(owners, end, key=_FIRST)
        beyond = [(end, owner) for _, owner in owners[max(last - 1, 0) : last] if _extent(owner)[1] > end]
        owners[first:last] = [(start, buffer), *beyond]

    def remove(self, buffer: Buffer) -> Range:
        """Returns all the free addresses around the buffer, from one live neighbour to the other."""
        live, free, (start, end) = self._live, self._free, _extent(buffer)
        self.used -= end - start
        place = bisect_left(live, start, key=_START)
        del live[place]
        free.append((free.pop()[0] if free and free[-1][1] == start else start, end))
        return (
            _extent(live[place - 1])[1] if place else self._start,
            live[place].start if place < len(live) else self._end,
        )

    def find(self, address: int) -> Buffer | None:
        """The buffer at or before `address`, live or freed, so that an overrun is reported against it."""
        place = bisect_right(self._owners, address, key=_FIRST)
        return self._owners[place - 1][1] if place and address < self._end else None

    def _cut(self, count: int, start: int, end: int) -> None:
        """Take [start, end) out of the first `count` free ranges."""
        for low, high in [self._free.popleft() for _ in range(count)][::-1]:
            if high <= start or low >= end:
                self._free.appendleft((low, high))
            elif high > end:
                self._free.appendleft((end, high))


def _padded(size: int) -> int:
    """A gap after each allocation keeps an address just past its end from naming the next one."""
    return align(size + 1, ALIGNMENT)


def _extent(buffer: Buffer) -> Range:
    return buffer.start, buffer.start + _padded(buffer.end - buffer.start)
