"""One dead rank stalls all the others.

Rank 2 returns before it has sent its count, and every survivor waits for every source. The fix gives up on a
silent rank, and leaves it out of the total.

Source: deepseek-ai/DeepEP, pull request 370. The cause is inferred from the fix.
"""

import numpy as np

from commsim import Pointer, Rank

from .common import FLAG, Params, expect, for_ranks, on, peek, signal

prepare = for_ranks(3)
COUNTS = (10, 20, 40)
DEAD = 2
PATIENCE = 100


def total_counts(counts: Pointer, total: Pointer, me: int, fixed: bool) -> None:
    for peer in range(len(COUNTS)):
        signal(on(counts, peer) + me * FLAG, COUNTS[me])
    received = 0
    for source in range(len(COUNTS)):
        tries = 0
        while (count := peek(on(counts, me) + source * FLAG)) == 0:
            if fixed and (tries := tries + 1) == PATIENCE:
                break
        received += count
    total[0] = received


def main(rank: Rank, params: Params) -> None:
    counts = rank.world.alloc((len(COUNTS), FLAG), np.int32)
    total = rank.empty(1, np.int32)
    if rank.id == DEAD:
        return
    rank.launch(total_counts, counts, total, rank.id, params.fixed)
    expect(rank, "total", total, [sum(COUNTS) - COUNTS[DEAD]])
