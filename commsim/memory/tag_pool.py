"""Storage for the poison tags of granules that are only partly initialised."""

import numpy as np

from ..errors import InputError
from .pattern import Array
from .sparse import SparseFile

GRANULE = 512
_SLOTS = 1 << 23
_SLOT_BYTES = 4 * GRANULE
_FIXED = 2  # slots that are never handed out
POOL_BYTES = _SLOTS * (_SLOT_BYTES + 8)


class TagPool:
    """Slots of one granule's tags each. Slot 0 holds `first_tag` throughout, and slot 1 zeros.

    All its state is in the file, since a rank and the hub both take and give slots. They never run at the same time.
    """

    def __init__(self, file: SparseFile, start: int, first_tag: int) -> None:
        self._file = file
        self._counts_at = start
        self._free_at = start + 8
        self._tags_at = start + 8 * _SLOTS
        self.tags()[0] = first_tag

    @property
    def is_empty(self) -> bool:
        made, free = self._counts()
        return made == free

    def tags(self) -> Array:
        """One row a slot. Ask again after `take`."""
        slots = _FIXED + self._counts()[0]
        memory = self._file.span(self._tags_at, self._tags_at + slots * _SLOT_BYTES)
        return np.ndarray((slots, GRANULE), np.uint32, memory)

    def take(self, count: int) -> list[int]:
        """Slots with any contents."""
        counts = self._counts()
        made, free = counts
        reused = min(count, free)
        first, end = _FIXED + made, _FIXED + made + count - reused
        if end > _SLOTS:
            raise InputError(
                "the job has gigabytes of partly initialised memory; initialise what it copies and stores to"
            )
        counts[0], counts[1] = end - _FIXED, free - reused
        return [*self._free(free - reused, free).tolist(), *range(first, end)]

    def give(self, slots: Array) -> None:
        if len(slots):
            counts = self._counts()
            self._free(counts[1], counts[1] + len(slots))[:] = slots
            counts[1] += len(slots)

    def trim(self) -> None:
        """Give the pages of free slots back to the system."""
        made, free = self._counts()
        if made == free:
            if made:
                self._file.discard(self._counts_at, self._tags_at)
                self._discard(_FIXED, _SLOTS)
        elif free:
            slots = np.sort(self._free(0, free))
            for run in np.split(slots, np.flatnonzero(np.diff(slots) != 1) + 1):
                self._discard(int(run[0]), int(run[-1]) + 1)

    def _counts(self) -> memoryview:
        """How many slots have been made, and how many of those are free."""
        return self._file.span(self._counts_at, self._free_at).cast("I")

    def _free(self, first: int, end: int) -> Array:
        """A part of the stack of free slots."""
        return np.frombuffer(self._file.span(self._free_at + 4 * first, self._free_at + 4 * end), np.uint32)

    def _discard(self, first: int, end: int) -> None:
        self._file.discard(self._tags_at + first * _SLOT_BYTES, self._tags_at + end * _SLOT_BYTES)
