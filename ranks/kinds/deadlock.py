"""Some cores wait, and nothing in the job can move any more.

This is decided from lack of progress, never from a timer. The finding says who waits at which line, for what,
and what the log shows of the cause: a flag that was never sent, was erased or overshot, a barrier that someone
skips, or a rank that has ended. Ranks that only wait for other waiters are counted.

Fix the cause, which comes first. Check that ranks with nothing to send still signal, that a counter is compared
with >=, and that a flag is not cleared after its next signal may have come. A loop that gives up by itself after
very many turns needs a higher --spin-turns.
"""

import numpy as np

from commsim import Pointer, Rank, cce


def signal_and_wait(ready: Pointer, me: int, peer: int) -> None:
    flag = cce.alloc_ub(8, np.int32)
    for word in range(8):
        flag[word] = 1
    cce.pipe_barrier(cce.PIPE_ALL)
    if me == 0:  # fix: if peer != me:
        cce.copy_ubuf_to_gm(cce.map_virtual_addr(ready, peer), flag, 0, 1, 1, 0, 0)
    while True:
        cce.pipe_barrier(cce.PIPE_ALL)
        cce.copy_gm_to_ubuf(flag, cce.map_virtual_addr(ready, me), 0, 1, 1, 0, 0)
        cce.pipe_barrier(cce.PIPE_ALL)
        if flag[0] == 1:
            return


def main(rank: Rank) -> None:
    ready = rank.world.alloc(8, np.int32)
    rank.launch(signal_and_wait, ready, rank.id, (rank.id + 1) % rank.world.size)
