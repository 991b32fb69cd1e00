"""Dispatch never clears its flags.

Every launch uses the same offsets, so the second layer finds the flag already set and can read the first
layer's token. The fix clears the flag once it has seen it.

Source: the fused MoE dispatch of hicann/pypto at commit dc5ac7f6d. The effect is inferred from its code.
"""

import numpy as np

from commsim import Pointer, Rank, cce

from .common import FLAG, ROW, Params, deliver, expect, on, peek, rows_of, signal, staged

LAYERS = 2


def dispatch(x: Pointer, y: Pointer, slot: Pointer, sent: Pointer, me: int, peer: int, fixed: bool) -> None:
    cce.copy_ubuf_to_gm(on(slot, peer), staged(x), 0, 1, 8, 0, 0)
    signal(on(sent, peer), 1)

    while peek(on(sent, me)) != 1:
        pass
    if fixed:
        signal(on(sent, me), 0)
    token = cce.alloc_ub(ROW, np.int32)
    cce.copy_gm_to_ubuf(token, on(slot, me), 0, 1, 8, 0, 0)
    deliver(y, token)


def main(rank: Rank, params: Params) -> None:
    x = rank.to_device(rows_of(rank.id, LAYERS))
    y = rank.empty((LAYERS, ROW), np.int32)
    slot = rank.world.alloc(ROW, np.int32)
    sent = rank.world.alloc(FLAG, np.int32)
    peer = (rank.id + 1) % rank.world.size
    for layer in range(LAYERS):
        rank.launch(dispatch, x + layer * ROW, y + layer * ROW, slot, sent, rank.id, peer, params.fixed)
        rank.barrier()  # stands for the rest of the layer
    expect(rank, "y", y, rows_of((rank.id - 1) % rank.world.size, LAYERS))
