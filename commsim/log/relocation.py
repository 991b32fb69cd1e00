"""Addresses of their own for allocations that reused freed ones.

In `tables.Log`, equal addresses mean the same bytes of the same allocation. So no check and no query needs to know
about `rank.free`.
"""

from typing import NamedTuple

import numpy as np

from ..memory.arena import ALIGNMENT
from ..memory.pattern import Array

_FIRST = 1 << 48  # above every address of a run


class _Move(NamedTuple):
    in_run: int
    in_log: int
    size: int


class Relocation:
    def __init__(self, starts: Array, sizes: Array, firsts: Array) -> None:
        """There is one entry an allocation: rank r's are in the order of their making, from `firsts[r]` on.

        A start of 0 stands for one that is in a window, or that nothing accessed.
        """
        is_moved = np.zeros(len(starts), np.bool_)
        for own in np.split(np.arange(len(starts)), firsts[1:]):
            own = own[starts[own] > 0]
            is_moved[own[1:]] = starts[own[1:]] < np.maximum.accumulate(starts[own] + sizes[own])[:-1]
        room = (sizes[is_moved] // ALIGNMENT + 2) * ALIGNMENT
        places = _FIRST + np.cumsum(room) - room
        self.shifts: Array = np.zeros(len(starts), np.int64)
        """What is added to each allocation's addresses."""
        self.shifts[is_moved] = places - starts[is_moved]
        self._moves = list(map(_Move, starts[is_moved].tolist(), places.tolist(), sizes[is_moved].tolist()))

    def in_run(self, address: int) -> int:
        """The address that the job itself used."""
        moves = (move for move in self._moves if 0 <= address - move.in_log < move.size)
        return next((address - move.in_log + move.in_run for move in moves), address)

    def in_log(self, address: int) -> int:
        """For an address that was in use when the run ended."""
        moves = (move for move in reversed(self._moves) if 0 <= address - move.in_run < move.size)
        return next((address - move.in_run + move.in_log for move in moves), address)
