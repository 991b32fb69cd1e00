"""A put reads its source before the local store has ended.

A put looks like one step, but starts with a load on MTE2, which does not wait for the MTE3 store just before
it. The fix adds that flag, with an event id that the put does not use.

Source: hw-native-sys/PTOAS, issue 706 and pull request 721.
"""

import numpy as np

from commsim import Pointer, Rank, cce
from commsim.cce import EVENT_ID1, PIPE_MTE2, PIPE_MTE3

from .common import ROW, Params, expect, on, rows_of, staged, sync


def put(destination: Pointer, source: Pointer) -> None:
    row = cce.alloc_ub(ROW, np.int32)
    cce.copy_gm_to_ubuf(row, source, 0, 1, 8, 0, 0)
    sync(PIPE_MTE2, PIPE_MTE3)
    cce.copy_ubuf_to_gm(destination, row, 0, 1, 8, 0, 0)


def store_then_put(x: Pointer, outbox: Pointer, inbox: Pointer, peer: int, fixed: bool) -> None:
    cce.copy_ubuf_to_gm(outbox, staged(x), 0, 1, 8, 0, 0)
    if fixed:
        cce.set_flag(PIPE_MTE3, PIPE_MTE2, EVENT_ID1)
        cce.wait_flag(PIPE_MTE3, PIPE_MTE2, EVENT_ID1)
    put(on(inbox, peer), outbox)


def main(rank: Rank, params: Params) -> None:
    x = rank.to_device(rows_of(rank.id))
    outbox = rank.zeros(ROW, np.int32)
    inbox = rank.world.alloc(ROW, np.int32)
    rank.launch(store_then_put, x, outbox, inbox, (rank.id + 1) % rank.world.size, params.fixed)
    rank.barrier()
    expect(rank, "inbox", inbox, rows_of((rank.id - 1) % rank.world.size))
