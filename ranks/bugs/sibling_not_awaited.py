"""One core signals for data that its siblings write.

Each of rank 0's two cores writes one row and sets its own flag. Rank 1 waits for core 0's flag and reads both
rows. The fix joins the cores before either signals.

Source: hicann/shmem, commit abd61fe. The cause is inferred from the fix.
"""

import numpy as np

from commsim import Pointer, Rank, cce

from .common import FLAG, ROW, Params, deliver, expect, for_ranks, on, peek, rows_of, signal, staged

prepare = for_ranks(2)


def send(x: Pointer, inbox: Pointer, ready: Pointer, fixed: bool) -> None:
    core = cce.get_block_idx()
    cce.copy_ubuf_to_gm(on(inbox, 1) + core * ROW, staged(x + core * ROW), 0, 1, 8, 0, 0)
    if fixed:
        cce.sync_all()
    signal(on(ready, 1) + core * FLAG, 1)


def receive(y: Pointer, inbox: Pointer, ready: Pointer) -> None:
    while peek(on(ready, 1)) != 1:
        pass
    rows = cce.alloc_ub(2 * ROW, np.int32)
    cce.copy_gm_to_ubuf(rows, on(inbox, 1), 0, 1, 16, 0, 0)
    deliver(y, rows, 2)


def main(rank: Rank, params: Params) -> None:
    inbox = rank.world.alloc((2, ROW), np.int32)
    ready = rank.world.alloc((2, FLAG), np.int32)
    if rank.id == 0:
        x = rank.to_device(rows_of(0, 2))
        rank.launch(send, x, inbox, ready, params.fixed, blocks=2)
    else:
        y = rank.empty((2, ROW), np.int32)
        rank.launch(receive, y, inbox, ready)
        expect(rank, "y", y, rows_of(0, 2))
