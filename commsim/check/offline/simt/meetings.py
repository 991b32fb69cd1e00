"""Where lanes of one warp have run a fence together.

A warp has one program counter, so each of those lanes has passed its fence before any goes on. The vendor relies on
that: the `sync` of a tile is a block fence and nothing else, and in its hash table all lanes write a row and run
`asc_threadfence`, and then lane 0 stores the key. So such a fence is a barrier for the lanes that run it.
"""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from ....log.thread_steps import WARP_SIZE, Act
from ....memory.pattern import Array


class Meeting(NamedTuple):
    step: int
    lanes: int
    """A bit for each."""
    is_wide: bool
    """Whether its fence reaches beyond the block."""


class Meetings:
    def __init__(self, actor: Array, step: Array, act: Array) -> None:
        """For each thread in each fence, in the order of the log. `act` is by step."""
        order = np.argsort(actor // WARP_SIZE, kind="stable")
        warp, step = actor[order] // WARP_SIZE, step[order]
        firsts = np.flatnonzero(np.diff(warp, prepend=-1) | np.diff(step, prepend=-1))
        self._lanes = np.add.reduceat(1 << actor[order] % WARP_SIZE, firsts) if len(firsts) else firsts
        self._warp, self._step, self._act = warp[firsts], step[firsts], act
        self._of_warp = cache(self._list)

    def before(self, actor: int, step: int, since: int) -> Iterator[tuple[int, int]]:
        """The other lanes that a thread follows at a step, each up to a fence. None counts before the step `since`."""
        warp, lane = divmod(actor, WARP_SIZE)
        (fences, everyone), met = self._of_warp(warp), 1 << lane
        for place in reversed(range(bisect_left(fences, (since,)), bisect_left(fences, (step,)))):
            if not everyone & ~met:
                break
            if (fence := fences[place]).lanes & met:
                yield from ((each, fence.step) for each in actors(warp, fence.lanes & ~met))
                met |= fence.lanes

    def after(self, actor: int, step: int) -> Iterator[Meeting]:
        """The fences that follow a thread's step: its own, and those of the lanes that it has met since."""
        warp, lane = divmod(actor, WARP_SIZE)
        (fences, _), met = self._of_warp(warp), 1 << lane
        for place in range(bisect_left(fences, (step,)), len(fences)):
            if (fence := fences[place]).lanes & met:
                met |= fence.lanes
                yield fence

    def _list(self, warp: int) -> tuple[list[Meeting], int]:
        """Its fences, and the lanes that take part in any."""
        own = slice(*np.searchsorted(self._warp, [warp, warp + 1]))
        columns = self._step[own], self._lanes[own], self._act[self._step[own]] == Act.FENCE
        return [*map(Meeting, *(each.tolist() for each in columns))], int(np.bitwise_or.reduce(self._lanes[own]))


def actors(warp: int, lanes: int) -> Iterator[int]:
    return (warp * WARP_SIZE + lane for lane in range(lanes.bit_length()) if lanes >> lane & 1)
