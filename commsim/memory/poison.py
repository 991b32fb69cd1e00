"""Which bytes of global memory are uninitialised, and where each came from.

Every byte has a 32-bit tag: 0 if it is initialised, else the origin of its junk. Nearly all memory is
wholly one or the other, so only granules that mix the two have tags stored, in slots of a pool.
"""

import mmap

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..errors import InputError
from .footprint import Bursts
from .pattern import Array, distinct

POISON_BYTE = 0xFF
"""What uninitialised memory holds: NaN as a float, -1 as an integer."""
FRESH = 1
"""The tag of a byte that nothing has written since it was allocated."""
COMPUTED = 1 << 31
"""Set in the tag of junk that has been through arithmetic, so that `max` prefers it."""
RANK_SHIFT = 20
"""A tag holds a rank above this bit, and an index into that rank's origins below it."""

GRANULE = 512
_SLOTS = 1 << 24
_WRITTEN = 1  # in private GM; in a window, which starts initialised, 0 means the same


def poisoned(data: Array, tags: Array) -> Array:
    """GM that was never written is left untouched, so that it costs nothing; it only reads as poison."""
    return np.where(tags == FRESH, np.uint8(POISON_BYTE), data)


class Shadow:
    """The tags of one arena. A granule's code is 0 (as allocated), 1 (initialised) or its pool slot.

    The hub hands out the lower half of the slots. A rank marks only its own private memory, from its own share.
    """

    @staticmethod
    def size_for(memory_bytes: int) -> int:
        return 4 * (memory_bytes // GRANULE + _SLOTS * GRANULE)

    def __init__(self, mapping: mmap.mmap, offset: int, windows_from: int) -> None:
        self._mapping = mapping
        self._offset = offset
        self._windows_from = windows_from
        granules = offset // GRANULE
        self._codes = np.ndarray(granules, np.uint32, mapping, offset)
        self._pool = np.ndarray((_SLOTS, GRANULE), np.uint32, mapping, offset + 4 * granules)
        self._pool[0] = FRESH
        self._unused, self._slots_end = 2, _SLOTS // 2
        self._free: list[int] = []

    def take_share(self, rank: int, ranks: int) -> None:
        """Called once in each rank's process."""
        share = _SLOTS // 2 // ranks
        self._unused = _SLOTS // 2 + rank * share
        self._slots_end = self._unused + share

    def is_clean(self, start: int, end: int) -> bool:
        """True only if every byte in [start, end) is initialised. False decides nothing."""
        first, last = start // GRANULE, (end - 1) // GRANULE + 1
        code = b"\0\0\0\0" if start >= self._windows_from else b"\1\0\0\0"
        return self._mapping[self._offset + 4 * first : self._offset + 4 * last] == code * (last - first)

    def is_fresh(self, start: int, end: int) -> bool:
        return start < self._windows_from and not self._codes[_granules(start, end)].any()

    def mark_written(self, start: int, end: int) -> None:
        """For a new private allocation, which shares no granule with another."""
        self._codes[_granules(start, end)] = _WRITTEN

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
                codes = self._codes[_granules(start, end)]
                self._free += [code for code in codes.tolist() if code > _WRITTEN]
                codes[:] = clean
                return
        granules, codes, cells, windows, rows = self._expand(footprint)
        windows[rows] = 0 if tags is None else tags
        mixed = cells.any(axis=1)
        self._free += codes[codes > _WRITTEN].tolist()
        slots = [self._take_slot() for _ in range(np.count_nonzero(mixed))]
        self._pool[slots] = cells[mixed]
        codes[:] = clean
        codes[mixed] = slots
        self._codes[granules] = codes

    def read_at(self, addresses: Array, size: int) -> Array | None:
        """One tag for each aligned element of one allocation, or None if all are 0."""
        codes = self._codes_at(addresses)
        if codes is None:
            return None
        tags: Array = self._pool.reshape(-1, size)[_rows(codes, addresses, size)].max(axis=1)
        return tags if tags.any() else None

    def clear_at(self, addresses: Array, size: int) -> None:
        """Mark aligned elements of one allocation initialised."""
        codes = self._codes_at(addresses)
        if codes is None:
            return
        addresses = addresses[codes != _WRITTEN]
        granules = np.sort(addresses // GRANULE)
        granules = granules[np.append(True, granules[1:] != granules[:-1])]
        for granule in granules[self._codes[granules] == 0].tolist():
            self._codes[granule] = slot = self._take_slot()
            self._pool[slot] = FRESH
        self._pool.reshape(-1, size)[_rows(self._codes[addresses // GRANULE], addresses, size)] = 0
        cleared = granules[~self._pool[self._codes[granules]].any(axis=1)]
        self._free += self._codes[cleared].tolist()
        self._codes[cleared] = _WRITTEN if addresses[0] < self._windows_from else 0

    def _codes_at(self, addresses: Array) -> Array | None:
        """As indices into the pool; None if all the granules are initialised."""
        codes = self._codes[addresses // GRANULE]
        codes = codes if addresses[0] < self._windows_from else np.maximum(codes, _WRITTEN)
        return codes if np.count_nonzero(codes != _WRITTEN) else None

    def _expand(self, footprint: Bursts) -> tuple[Array, Array, Array, Array, Array]:
        """The granules touched, their codes, a copy of their tags, and `windows[rows]` as the bursts in it."""
        start, length, number, pitch = footprint
        starts = start + pitch * np.arange(number)
        if pitch - length < GRANULE:
            granules = np.arange(start // GRANULE, (footprint.end - 1) // GRANULE + 1)
        else:
            steps = np.minimum(np.arange(0, length + GRANULE, GRANULE), length - 1)
            granules = distinct((starts[:, None] + steps) // GRANULE)
        codes = self._codes[granules]
        cells = self._pool[codes if start < self._windows_from else np.maximum(codes, _WRITTEN)]
        windows = as_strided(cells, (cells.size - length + 1, length), (4, 4))
        rows = granules.searchsorted(starts // GRANULE) * GRANULE + starts % GRANULE
        return granules, codes, cells, windows, rows

    def _take_slot(self) -> int:
        if self._free:
            return self._free.pop()
        if self._unused == self._slots_end:
            raise InputError(
                "the job has gigabytes of partly initialised memory; initialise what it copies and stores to"
            )
        self._unused += 1
        return self._unused - 1


def _rows(slots: Array, addresses: Array, size: int) -> Array:
    """Where elements' tags are in the pool, seen as rows of `size`."""
    return np.asarray((slots.astype(np.int64) * GRANULE + (addresses & GRANULE - 1)) // size)


def _granules(start: int, end: int) -> slice:
    return slice(start // GRANULE, (end - 1) // GRANULE + 1)
