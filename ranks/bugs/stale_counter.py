"""Counters survive a launch, but the value that is waited for starts again.

Each launch waits for at least one arrival. The first launch leaves the counter at 1, so the second does not
wait at all. The fix subtracts what it has waited for. Storing 0 would be a second fault, since the peer's
next arrival can come first.

Source: hw-native-sys/pypto-lib, pull request 960.
"""

import numpy as np

from commsim import Pointer, Rank, cce

from .common import FLAG, ROW, Params, add, deliver, expect, for_ranks, on, peek, rows_of, staged

prepare = for_ranks(2)


def swap_rows(x: Pointer, y: Pointer, slot: Pointer, arrivals: Pointer, me: int, fixed: bool) -> None:
    cce.copy_ubuf_to_gm(on(slot, 1 - me), staged(x), 0, 1, 8, 0, 0)
    add(on(arrivals, 1 - me), 1)

    while peek(on(arrivals, me)) < 1:
        pass
    row = cce.alloc_ub(ROW, np.int32)
    cce.copy_gm_to_ubuf(row, on(slot, me), 0, 1, 8, 0, 0)
    deliver(y, row)
    if fixed:
        add(on(arrivals, me), -1)


def main(rank: Rank, params: Params) -> None:
    x = rank.to_device(rows_of(rank.id, 2))
    y = rank.empty((2, ROW), np.int32)
    inbox = rank.world.alloc((2, ROW), np.int32)
    arrivals = rank.world.alloc(FLAG, np.int32)
    for at in (0, ROW):
        rank.launch(swap_rows, x + at, y + at, inbox + at, arrivals, rank.id, params.fixed)
    expect(rank, "y", y, rows_of(1 - rank.id, 2))
