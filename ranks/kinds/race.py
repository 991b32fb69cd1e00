"""Two accesses touch the same bytes, one of them writes, and nothing orders them.

A core's pipes run independently of each other, and so do cores and ranks. A race is reported whenever the
ordering rules leave two such accesses unordered, even if this run's result was right: on hardware it may go
wrong once in thousands of launches. The finding's two sites are the accesses.

Between two pipes of one core, add a set_flag and wait_flag pair; within one pipe, a pipe_barrier. Between cores
or ranks, the reader must wait for a flag that the writer stores after its data, with a barrier between the two.
"""

import numpy as np

from commsim import Pointer, Rank, cce


def copy_row(source: Pointer, result: Pointer) -> None:
    row = cce.alloc_ub(8, np.int32)
    cce.copy_gm_to_ubuf(row, source, 0, 1, 1, 0, 0)
    cce.pipe_barrier(cce.PIPE_MTE2)  # fix: cce.pipe_barrier(cce.PIPE_ALL)
    cce.copy_ubuf_to_gm(result, row, 0, 1, 1, 0, 0)


def main(rank: Rank) -> None:
    rank.launch(copy_row, rank.zeros(8, np.int32), rank.empty(8, np.int32))
