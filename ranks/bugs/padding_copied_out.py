"""Alignment padding is copied out uninitialised.

Six counters are zeroed, but a copy moves whole blocks of eight, so two words of whatever UB held reach the
table. Nothing computes with them here, hence only a warning. The fix zeroes all eight and spaces the rows so.

Source: sgl-project/sgl-kernel-npu, pull request 303. The cause is inferred from the fix.
"""

import numpy as np
from numpy.typing import NDArray

from commsim import Pointer, Rank, cce
from commsim.cce import PIPE_MTE3, PIPE_V

from .common import Params, expect, sync

EXPERTS, ROWS, BLOCK = 6, 2, 8


def reset_counts(table: Pointer, width: int) -> None:
    counts = cce.alloc_ub(BLOCK, np.int32)
    cce.set_vector_mask(0, (1 << width) - 1)
    cce.vector_dup(counts, 0, 1, 1, 1, 8, 8)
    cce.set_vector_mask(-1, -1)  # the mask outlives the kernel
    sync(PIPE_V, PIPE_MTE3)
    for row in range(ROWS):
        cce.copy_ubuf_to_gm(table + row * width, counts, 0, 1, 1, 0, 0)
        cce.pipe_barrier(PIPE_MTE3)


def main(rank: Rank, params: Params) -> NDArray[np.int32]:
    width = BLOCK if params.fixed else EXPERTS
    table = rank.to_device(np.full(ROWS * BLOCK, 9, np.int32))
    rank.launch(reset_counts, table, width)
    expect(rank, "table", table, np.zeros(ROWS * width, np.int32))
    return rank.to_host(table)
