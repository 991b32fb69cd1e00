"""Combine never clears its counters, and waits for equality.

In the second layer the counter starts at K. An owner that looks first reads the first layer's rows; one that
looks later sees more than K, and waits for ever. The fix clears the counter once it has seen K.

Source: the fused MoE combine of hicann/pypto at commit dc5ac7f6d. The effect is inferred from its code.
"""

import numpy as np

from commsim import Pointer, Rank, cce

from .common import FLAG, ROW, Params, add, deliver, expect, on, peek, rows_of, signal, staged

LAYERS, TOP_K = 2, 2


def send_back(x: Pointer, slots: Pointer, returned: Pointer, owner: int) -> None:
    for k in range(TOP_K):
        cce.copy_ubuf_to_gm(on(slots, owner) + k * ROW, staged(x + k * ROW), 0, 1, 8, 0, 0)
        add(on(returned, owner), 1)


def collect(y: Pointer, slots: Pointer, returned: Pointer, me: int, fixed: bool) -> None:
    while peek(on(returned, me)) != TOP_K:
        pass
    if fixed:
        signal(on(returned, me), 0)
    rows = cce.alloc_ub(TOP_K * ROW, np.int32)
    cce.copy_gm_to_ubuf(rows, on(slots, me), 0, TOP_K, 8, 0, 0)
    deliver(y, rows, TOP_K)


def main(rank: Rank, params: Params) -> None:
    x = rank.to_device(rows_of(rank.id, LAYERS * TOP_K))
    y = rank.empty((LAYERS * TOP_K, ROW), np.int32)
    slots = rank.world.alloc((TOP_K, ROW), np.int32)
    returned = rank.world.alloc(FLAG, np.int32)
    for at in range(0, LAYERS * TOP_K * ROW, TOP_K * ROW):
        rank.launch(send_back, x + at, slots, returned, (rank.id + 1) % rank.world.size)
        rank.launch(collect, y + at, slots, returned, rank.id, params.fixed)
        rank.barrier()  # stands for the rest of the layer
    expect(rank, "y", y, rows_of((rank.id - 1) % rank.world.size, LAYERS * TOP_K))
