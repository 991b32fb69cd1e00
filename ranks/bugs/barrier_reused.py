"""A barrier that waits for equality and then clears is used twice in a row.

A fast rank arrives again before a slow one has cleared its counter. The count then passes the awaited value,
or the clear erases the arrival. The fix takes two counters in turn: whoever has passed one barrier knows that
everyone has cleared the other.

Source: shmem_barrier_all of hicann/pypto at commit dc5ac7f6d. The effect is inferred from its code.
"""

import numpy as np

from commsim import Pointer, Rank, cce
from commsim.cce import PIPE_MTE3, PIPE_S

from .common import FLAG, Params, block_with, expect, on, peek, sync

BARRIERS = 4


def barrier(arrivals: Pointer, me: int, ranks: int) -> None:
    one = block_with(1)
    cce.set_atomic_s32()
    for peer in range(ranks):
        cce.copy_ubuf_to_gm(on(arrivals, peer), one, 0, 1, 1, 0, 0)
    cce.set_atomic_none()
    while peek(on(arrivals, me)) != ranks:
        pass
    cce.copy_ubuf_to_gm(on(arrivals, me), block_with(0), 0, 1, 1, 0, 0)
    sync(PIPE_MTE3, PIPE_S)


def steps(arrivals: Pointer, me: int, ranks: int, fixed: bool) -> None:
    for step in range(BARRIERS):
        counter = step % 2 if fixed else 0
        barrier(arrivals + counter * FLAG, me, ranks)


def main(rank: Rank, params: Params) -> None:
    arrivals = rank.world.alloc((2, FLAG), np.int32)
    rank.launch(steps, arrivals, rank.id, rank.world.size, params.fixed)
    expect(rank, "arrivals", arrivals, np.zeros(2 * FLAG, np.int32))
