"""The fused kernel. The cube cores put tiles in their rank's window while the vector cores sum earlier ones.

Every rank cuts the product in the same way, so a vector core works only with its counterparts on the other ranks.
For each tile they meet, read one another's slots, and meet again before they hand their slots back to their cubes.
"""

from typing import NamedTuple

import numpy as np

from commsim import Pointer, cce
from commsim.cce import EVENT_ID0, EVENT_ID1, EVENT_ID2, PIPE_MTE2, PIPE_MTE3, PIPE_S, PIPE_V

from ..matmul.kernels import matmul
from ..matmul.outputs import Direct, Giver, Taker
from ..matmul.pingpong import PingPong, follow
from ..matmul.problem import ITEM_FLOATS, Matmul, up
from ..matmul.rows import load_rows, restore_mask, set_count, store_rows
from ..matmul.tiles import Buffers

COUNTER_WORDS = 8
"""A counter has a 32-byte block to itself."""
_SHARE_FLOATS = ITEM_FLOATS // 2


class Band(NamedTuple):
    """As many rows of the product as have their part of A in L1."""

    first_row: int
    problem: Matmul


class Windows(NamedTuple):
    workspace: Pointer
    counters: Pointer
    """By vector core and sending rank: the meetings that the sender has come to."""


def matmul_allreduce(bands: list[Band], a: Pointer, b: Pointer, c: Pointer, windows: Windows) -> None:
    own = cce.map_virtual_addr(windows.workspace, cce.get_rank_id())
    if cce.is_cube():
        buffers = Buffers.allocate()
        for row, problem in bands:
            matmul(problem, buffers, a + row * problem.lda, b, Giver(problem, own))
    else:
        reducer = Reducer(windows)
        for row, problem in bands:
            reducer.reduce(Taker(problem, own), Direct(problem, c + row * problem.ldc))
        reducer.drain()


class Meetings:
    """A barrier of one vector core with its counterparts."""

    def __init__(self, counters: Pointer) -> None:
        core = cce.get_block_idx() * cce.get_subblockdim() + cce.get_subblockid()
        self._counters = counters + core * cce.get_rank_num() * COUNTER_WORDS
        self._count = 0
        self._sent = cce.alloc_ub(COUNTER_WORDS, np.int32)
        self._seen = cce.alloc_ub(COUNTER_WORDS, np.int32)

    def meet(self) -> None:
        """What this core has waited for precedes all that any counterpart does after the meeting."""
        me, ranks = cce.get_rank_id(), range(cce.get_rank_num())
        self._count += 1
        self._sent[0] = self._count
        follow(PIPE_S, PIPE_MTE3, EVENT_ID2)
        for peer in ranks:
            counter = cce.map_virtual_addr(self._counters + me * COUNTER_WORDS, peer)
            cce.copy_ubuf_to_gm_align_b32(counter, self._sent, 0, 1, 4, 0, 0, 0, 0)
        follow(PIPE_MTE3, PIPE_S, EVENT_ID2)  # the next count must not overtake this one
        for peer in ranks:
            self._await(cce.map_virtual_addr(self._counters + peer * COUNTER_WORDS, me))

    def _await(self, counter: Pointer) -> None:
        """A fast peer may already have come to the next meeting."""
        arrived = False
        while not arrived:
            with cce.polling():
                cce.copy_gm_to_ubuf(self._seen, counter, 0, 1, 1, 0, 0)
            follow(PIPE_MTE2, PIPE_S, EVENT_ID2)
            arrived = self._seen[0] >= self._count


class Reducer:
    """One vector core, which sums its rows of each tile over all ranks."""

    def __init__(self, windows: Windows) -> None:
        self._workspace, self._meetings = windows.workspace, Meetings(windows.counters)
        self._term = cce.alloc_ub(2 * _SHARE_FLOATS, np.float32)
        self._total = cce.alloc_ub(2 * _SHARE_FLOATS, np.float32)
        self._terms = PingPong(PIPE_MTE2, PIPE_V, (EVENT_ID0, EVENT_ID1))
        self._totals = PingPong(PIPE_V, PIPE_MTE3, (EVENT_ID0, EVENT_ID1))

    def reduce(self, taker: Taker, output: Direct) -> None:
        for item, rows in taker.shares():
            total, n = self._total + self._totals.half * _SHARE_FLOATS, len(item.columns)
            with taker.borrowing(), self._totals.filling():
                self._meetings.meet()  # every rank's cube has written this tile
                self._sum(total, taker, rows, n)
                follow(PIPE_MTE2, PIPE_S, EVENT_ID2)
                self._meetings.meet()  # every rank has read it
            with self._totals.reading():
                place = output.claim(item).at(0, rows.start, 0)
                store_rows(place.start, total, place.row_pitch, len(rows), n)

    def drain(self) -> None:
        self._terms.drain()
        self._totals.drain()
        restore_mask()

    def _sum(self, total: Pointer, taker: Taker, rows: range, n: int) -> None:
        """In the order of the ranks, so that all of them get the same bits."""
        set_count(len(rows) * up(n))
        cce.vector_dup(total, 0, 1, 1, 1, 8, 8)
        for peer in range(cce.get_rank_num()):
            slot = taker.slot_in(cce.map_virtual_addr(self._workspace, peer)).at(0, rows.start, 0)
            term = self._term + self._terms.half * _SHARE_FLOATS
            with self._terms.filling():
                load_rows(term, slot.start, slot.row_pitch, len(rows), n)
            with self._terms.reading():
                cce.pipe_barrier(PIPE_V)
                cce.vadd(total, total, term, 1, 1, 1, 1, 8, 8, 8)
