"""A local buffer is released while an alias is in use.

`squares` has the address of `tile`. The vector pipe hands the bytes back to MTE2 after its last use of `tile`,
and goes on working in them. It shows only with two tiles on one core. The fix releases after the last use of
either name.

Source: vllm-project/vllm-ascend, pull request 5808.
"""

import numpy as np

from commsim import Pointer, Rank, cce
from commsim.cce import PIPE_MTE2, PIPE_MTE3, PIPE_V

from .common import ROW, Params, expect, rows_of, sync

TILES = 2


def sum_squares(x: Pointer, y: Pointer, fixed: bool) -> None:
    tile = cce.alloc_ub(ROW, np.int32)
    squares = cce.alloc_ub(ROW, np.int32, at=int(tile))
    doubled = cce.alloc_ub(ROW, np.int32)
    total = cce.alloc_ub(ROW, np.int32)
    cce.vector_dup(total, 0, 1, 1, 1, 8, 8)
    for t in range(TILES):
        cce.copy_gm_to_ubuf(tile, x + t * ROW, 0, 1, 8, 0, 0)
        sync(PIPE_MTE2, PIPE_V)
        cce.vmuls(doubled, tile, 2, 1, 1, 1, 8, 8)
        if not fixed:
            sync(PIPE_V, PIPE_MTE2)
        cce.pipe_barrier(PIPE_V)
        cce.vmul(squares, doubled, doubled, 1, 1, 1, 1, 8, 8, 8)
        cce.pipe_barrier(PIPE_V)
        cce.vadd(total, total, squares, 1, 1, 1, 1, 8, 8, 8)
        if fixed:
            sync(PIPE_V, PIPE_MTE2)
    sync(PIPE_V, PIPE_MTE3)
    cce.copy_ubuf_to_gm(y, total, 0, 1, 8, 0, 0)


def main(rank: Rank, params: Params) -> None:
    x = rank.to_device(rows_of(0, TILES))
    y = rank.empty(ROW, np.int32)
    rank.launch(sum_squares, x, y, params.fixed)
    expect(rank, "y", y, ((2 * rows_of(0, TILES)) ** 2).sum(axis=0))
