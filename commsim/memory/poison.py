"""Which bytes of global memory are uninitialised, and where each came from.

Every byte has a 32-bit tag: 0 if it is initialised, else the origin of its data. Nearly all memory is
wholly one or the other, so only granules that mix the two have tags stored, in slots of a pool.
"""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .footprint import Bursts
from .pattern import Array, distinct
from .sparse import SparseFile
from .tag_pool import GRANULE, POOL_BYTES, TagPool

POISON_BYTE = 0xFF
"""What uninitialised memory holds: NaN as a float, -1 as an integer."""
FRESH = 1
"""The tag of a byte that nothing has written since it was allocated."""
COMPUTED = 1 << 31
"""Set in the tag of uninitialised data that has been through arithmetic, so that `max` prefers it."""
RANK_SHIFT = 20
"""A tag holds a rank above this bit, and an index into that rank's origins below it."""

_WRITTEN = 1  # in private GM; in a window, which starts initialised, 0 means the same


def poisoned(data: Array, tags: Array) -> Array:
    """GM that was never written is left untouched, so that it costs nothing; it only reads as poison."""
    return np.where(tags == FRESH, np.uint8(POISON_BYTE), data)


def merged(*tags: Array | None) -> Array | None:
    """For a result that depends on one element of each of several operands."""
    result = None
    for each in tags:
        if each is not None:
            result = each if result is None else np.maximum(result, each)
    return result


class Shadow:
    """The tags of one arena. A granule's code is 0 (as allocated), 1 (initialised) or its pool slot.

    Each rank's private GM has a pool, and the windows share one more.
    """

    @staticmethod
    def size_for(memory_bytes: int, ranks: int) -> int:
        return (ranks + 1) * POOL_BYTES + 4 * (memory_bytes // GRANULE)

    def __init__(self, file: SparseFile, offset: int, private_bases: range) -> None:
        self._file = file
        self._private_bases = private_bases
        self._windows_from = private_bases.stop
        self._pools_at = offset
        self._codes_at = offset + (len(private_bases) + 1) * POOL_BYTES
        self._pools: dict[int, TagPool] = {}

    def is_clean(self, start: int, end: int) -> bool:
        """True only if every byte in [start, end) is initialised. False decides nothing."""
        first, last, at = start // GRANULE, (end - 1) // GRANULE + 1, self._codes_at
        code = b"\0\0\0\0" if start >= self._windows_from else b"\1\0\0\0"
        return self._file.span(at + 4 * first, at + 4 * last).tobytes() == code * (last - first)

    def is_fresh(self, start: int, end: int) -> bool:
        return start < self._windows_from and not np.count_nonzero(self._codes(start, end))

    def mark_written(self, start: int, end: int) -> None:
        """For a new private allocation, which shares no granule with another."""
        self._codes(start, end)[:] = _WRITTEN

    def discard(self, start: int, end: int) -> None:
        """Make whole granules of one rank's private GM fresh again, and give back what their tags took."""
        pool, gave = self._pool(start), False
        low, high = (self._codes_at + 4 * (address // GRANULE) for address in (start, end))
        for touched in () if pool.is_empty else self._file.touched(low, high):
            codes = np.frombuffer(self._file.span(*touched), np.uint32)
            pool.give(slots := codes[codes > _WRITTEN])
            gave |= len(slots) > 0
        self._file.discard(low, high)
        if gave or pool.is_empty:
            pool.trim()

    def read(self, footprint: Bursts) -> Array | None:
        """The tags, one row a burst, or None if all are 0."""
        if self.is_clean(footprint.start, footprint.end):
            return None
        _, _, _, windows, rows = self._expand(footprint)
        tags: Array = windows[rows]
        return tags if tags.any() else None

    def write(self, footprint: Bursts, tags: Array | None) -> None:
        start, end = footprint.start, footprint.end
        clean = _WRITTEN if start < self._windows_from else 0
        if tags is None:
            if self.is_clean(start, end):
                return
            if footprint.number == 1 and not (start | end) % GRANULE:
                codes = self._codes(start, end)
                if len(slots := codes[codes > _WRITTEN]):
                    self._pool(start).give(slots)
                codes[:] = clean
                return
        granules, codes, cells, windows, rows = self._expand(footprint)
        windows[rows] = 0 if tags is None else tags
        mixed = cells.any(axis=1)
        pool = self._pool(start)
        pool.give(codes[codes > _WRITTEN])
        codes[:] = clean
        if count := int(np.count_nonzero(mixed)):
            codes[mixed] = pool.take(count)
            pool.tags()[codes[mixed]] = cells[mixed]
        self._codes(start, end)[granules] = codes

    def read_at(self, addresses: Array, low: int, high: int, size: int) -> Array | None:
        """One tag for each aligned element, or None if all are 0. They span [low, high) of one allocation."""
        slots = self._slots(low, self._codes(low, high)[addresses // GRANULE - low // GRANULE])
        if not np.count_nonzero(slots != _WRITTEN):
            return None
        tags: Array = self._pool(low).tags().reshape(-1, size)[_rows(slots, addresses, size)].max(axis=1)
        return tags if tags.any() else None

    def clear_at(self, addresses: Array, low: int, high: int, size: int) -> None:
        """Mark aligned elements initialised. They span [low, high) of one allocation."""
        codes, places = self._codes(low, high), addresses // GRANULE - low // GRANULE
        is_uninit = self._slots(low, codes[places]) != _WRITTEN
        if not np.count_nonzero(is_uninit):
            return
        pool, addresses, places = self._pool(low), addresses[is_uninit], places[is_uninit]
        granules = np.sort(places)
        granules = granules[np.append(True, granules[1:] != granules[:-1])]
        if len(fresh := granules[codes[granules] == 0]):
            codes[fresh] = pool.take(len(fresh))
            pool.tags()[codes[fresh]] = FRESH
        tags = pool.tags()
        tags.reshape(-1, size)[_rows(codes[places], addresses, size)] = 0
        cleared = granules[~tags[codes[granules]].any(axis=1)]
        pool.give(codes[cleared])
        codes[cleared] = _WRITTEN if low < self._windows_from else 0

    def _codes(self, start: int, end: int) -> Array:
        """The live codes of the granules that hold [start, end)."""
        first, last, at = start // GRANULE, (end - 1) // GRANULE + 1, self._codes_at
        return np.frombuffer(self._file.span(at + 4 * first, at + 4 * last), np.uint32)

    def _slots(self, address: int, codes: Array) -> Array:
        """Codes from near `address`, as indices into their pool."""
        return codes if address < self._windows_from else np.maximum(codes, _WRITTEN)

    def _pool(self, address: int) -> TagPool:
        bases = self._private_bases
        number = (min(address, bases.stop) - bases.start) // bases.step
        if number not in self._pools:
            self._pools[number] = TagPool(self._file, self._pools_at + number * POOL_BYTES, FRESH)
        return self._pools[number]

    def _expand(self, footprint: Bursts) -> tuple[Array, Array, Array, Array, Array]:
        """The granules touched, their codes, a copy of their tags, and `windows[rows]` as the bursts in it.

        Granules are counted from the first one.
        """
        start, length, number, pitch = footprint
        nearby, starts = self._codes(start, footprint.end), start % GRANULE + pitch * np.arange(number)
        if pitch - length < GRANULE:
            granules = np.arange(len(nearby))
        else:
            steps = np.minimum(np.arange(0, length + GRANULE, GRANULE), length - 1)
            granules = distinct((starts[:, None] + steps) // GRANULE)
        codes = nearby[granules]
        cells = self._pool(start).tags()[self._slots(start, codes)]
        windows = as_strided(cells, (cells.size - length + 1, length), (4, 4))
        rows = granules.searchsorted(starts // GRANULE) * GRANULE + starts % GRANULE
        return granules, codes, cells, windows, rows


def _rows(slots: Array, addresses: Array, size: int) -> Array:
    """Where elements' tags are in the pool, seen as rows of `size`."""
    return np.asarray((slots.astype(np.int64) * GRANULE + (addresses & GRANULE - 1)) // size)
