"""The only wait is inside a loop that runs zero times.

The code after the loop counts on the loop's wait for the load. The fix orders that use too.

Source: hw-native-sys/PTOAS, issue 533 and pull request 540.
"""

import numpy as np

from commsim import Pointer, Rank, cce
from commsim.cce import PIPE_MTE2, PIPE_MTE3, PIPE_V

from .common import ROW, Params, expect, rows_of, sync

STEPS = 0


def add_then_double(x: Pointer, y: Pointer, steps: int, fixed: bool) -> None:
    tile = cce.alloc_ub(ROW, np.int32)
    doubled = cce.alloc_ub(ROW, np.int32)
    cce.copy_gm_to_ubuf(tile, x, 0, 1, 8, 0, 0)
    for _ in range(steps):
        sync(PIPE_MTE2, PIPE_V)
        cce.vadds(tile, tile, 1, 1, 1, 1, 8, 8)
        cce.pipe_barrier(PIPE_V)
    if fixed:
        sync(PIPE_MTE2, PIPE_V)
    cce.vmuls(doubled, tile, 2, 1, 1, 1, 8, 8)
    sync(PIPE_V, PIPE_MTE3)
    cce.copy_ubuf_to_gm(y, doubled, 0, 1, 8, 0, 0)


def main(rank: Rank, params: Params) -> None:
    x = rank.to_device(rows_of(0))
    y = rank.empty(ROW, np.int32)
    rank.launch(add_then_double, x, y, STEPS, params.fixed)
    expect(rank, "y", y, 2 * (rows_of(0) + STEPS))
