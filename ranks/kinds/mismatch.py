"""A result differs from its reference or golden.

Shipped programs and pypto's cases compare every output, and name the rank, the tensor and the first wrong
element. A job of your own reports one with rank.mismatch.

Fix any other finding first, since a race or uninitialised data may be the cause. Otherwise the first wrong
index usually points to a stride, an offset or a tail; errors in the last bit point to rounding or summation order.
"""

import numpy as np

from commsim import Pointer, Rank, cce


def copy_row(source: Pointer, result: Pointer) -> None:
    row = cce.alloc_ub(16, np.int32)
    blocks = 12 * 4 // 32  # fix: blocks = (12 * 4 + 31) // 32
    cce.copy_gm_to_ubuf(row, source, 0, 1, blocks, 0, 0)
    cce.pipe_barrier(cce.PIPE_ALL)
    cce.copy_ubuf_to_gm(result, row, 0, 1, blocks, 0, 0)


def main(rank: Rank) -> None:
    source, result = rank.to_device(np.arange(16, dtype=np.int32)), rank.zeros(16, np.int32)
    rank.launch(copy_row, source, result)
    wrong = np.flatnonzero(rank.to_host(result, 12) != np.arange(12))
    if wrong.size:
        rank.mismatch("result", f"result[{wrong[0]}] on rank {rank.id} was not copied")
