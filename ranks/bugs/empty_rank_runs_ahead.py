"""A rank that receives nothing runs ahead into shared bytes.

Rank 1 has no token to wait for in the combine, so it goes straight on to the next layer and sends its count.
Counts and combine flags use the same bytes, which rank 0 is still polling and clearing. The fix gives the
counts a region of their own.

Source: sgl-project/sgl-kernel-npu, issue 69 and pull request 67. The cause is inferred from the fix.
"""

import numpy as np

from commsim import Pointer, Rank, cce

from .common import FLAG, Params, block_with, expect, for_ranks, on, peek, signal

prepare = for_ranks(2)
COUNT = 5


def combine(flag: Pointer, me: int) -> None:
    if me == 1:
        signal(on(flag, 0), 1)
    else:
        while peek(on(flag, 0)) != 1:
            pass
        cce.copy_ubuf_to_gm(on(flag, 0), block_with(0), 0, 1, 1, 0, 0)


def exchange_counts(count: Pointer, me: int) -> None:
    if me == 1:
        cce.copy_ubuf_to_gm(on(count, 0), block_with(COUNT), 0, 1, 1, 0, 0)
    else:
        while peek(on(count, 0)) == 0:
            pass


def main(rank: Rank, params: Params) -> None:
    flag = rank.world.alloc(FLAG, np.int32)
    count = rank.world.alloc(FLAG, np.int32, name="count") if params.fixed else flag
    rank.launch(combine, flag, rank.id)
    rank.launch(exchange_counts, count, rank.id)
    if rank.id == 0:
        expect(rank, "count", count, [COUNT])
