"""A vector fill overruns its scratch buffer.

The scratch is rounded up to 32 bytes, but one repeat of the fill writes 256, and live counts come next in UB.
The fix rounds the scratch up to a repeat.

Source: hicann/pypto, commit 5ec6c3bbe.
"""

import numpy as np

from commsim import Pointer, Rank, cce
from commsim.cce import PIPE_MTE2, PIPE_MTE3, PIPE_V

from .common import ROW, Params, expect, rows_of, sync


def clear_scratch(x: Pointer, y: Pointer, fixed: bool) -> None:
    scratch = cce.alloc_ub(256 // 4 if fixed else 32 // 4, np.int32)
    counts = cce.alloc_ub(ROW, np.int32)
    cce.copy_gm_to_ubuf(counts, x, 0, 1, 8, 0, 0)
    sync(PIPE_MTE2, PIPE_V)
    cce.vector_dup(scratch, 0, 1, 1, 1, 8, 8)
    sync(PIPE_V, PIPE_MTE3)
    cce.copy_ubuf_to_gm(y, counts, 0, 1, 8, 0, 0)


def main(rank: Rank, params: Params) -> None:
    x = rank.to_device(rows_of(0))
    y = rank.empty(ROW, np.int32)
    rank.launch(clear_scratch, x, y, params.fixed)
    expect(rank, "y", y, rows_of(0))
