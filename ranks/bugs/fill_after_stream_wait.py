"""The communication stream waits for the compute stream, and only then is the output filled on the compute stream.

The event was recorded before the fill, so the fill can overwrite what combine has received. The fix makes the
communication stream wait again, after the fill.

Source: deepseek-ai/DeepEP, pull request 600.
"""

import numpy as np

from commsim import Pointer, Rank, cce

from .common import FLAG, ROW, Params, expect, for_ranks, on, peek, rows_of, signal, staged

prepare = for_ranks(2)


def combine(x: Pointer, y: Pointer, inbox: Pointer, ready: Pointer, me: int) -> None:
    cce.copy_ubuf_to_gm(on(inbox, 1 - me), staged(x), 0, 1, 8, 0, 0)
    signal(on(ready, 1 - me), 1)

    while peek(on(ready, me)) < 1:
        pass
    cce.copy_ubuf_to_gm(y, staged(on(inbox, me)), 0, 1, 8, 0, 0)


def main(rank: Rank, params: Params) -> None:
    compute, communication = rank.stream(), rank.stream()
    inbox = rank.world.alloc(ROW, np.int32)
    ready = rank.world.alloc(FLAG, np.int32)
    x = rank.empty(ROW, np.int32)
    rank.copy(x, rows_of(rank.id), stream=compute)
    communication.wait(compute.record())

    y = rank.empty(ROW, np.int32)
    # In its deterministic mode, a framework fills each new tensor.
    rank.copy(y, np.full(ROW, -1), stream=compute)
    if params.fixed:
        communication.wait(compute.record())
    rank.launch(combine, x, y, inbox, ready, rank.id, stream=communication)
    rank.synchronize()
    expect(rank, "y", y, rows_of(1 - rank.id))
