"""Uneven batches give the ranks different layouts.

Each rank takes its own number of tokens as the room for one source. Rank 1 writes from row 1 x 3, and rank 0
looks from row 1 x 2. Nothing hangs or races; the result is simply wrong. The fix uses the largest batch.

Source: sgl-project/sglang, pull request 27945.
"""

import numpy as np

from commsim import Pointer, Rank, cce

from .common import FLAG, ROW, Params, deliver, expect, for_ranks, on, peek, rows_of, signal, staged

prepare = for_ranks(2)
TOKENS = (2, 3)


def swap_tokens(x: Pointer, y: Pointer, inbox: Pointer, ready: Pointer, me: int, fixed: bool) -> None:
    peer = 1 - me
    room = max(TOKENS) if fixed else TOKENS[me]
    cce.copy_ubuf_to_gm(on(inbox, peer) + me * room * ROW, staged(x, TOKENS[me]), 0, TOKENS[me], 8, 0, 0)
    signal(on(ready, peer), 1)

    while peek(on(ready, me)) != 1:
        pass
    rows = cce.alloc_ub(TOKENS[peer] * ROW, np.int32)
    cce.copy_gm_to_ubuf(rows, on(inbox, me) + peer * room * ROW, 0, TOKENS[peer], 8, 0, 0)
    deliver(y, rows, TOKENS[peer])


def main(rank: Rank, params: Params) -> None:
    peer = 1 - rank.id
    x = rank.to_device(rows_of(rank.id, TOKENS[rank.id]))
    y = rank.empty((TOKENS[peer], ROW), np.int32)
    inbox = rank.world.alloc((2 * max(TOKENS), ROW), np.int32)
    ready = rank.world.alloc(FLAG, np.int32)
    rank.launch(swap_tokens, x, y, inbox, ready, rank.id, params.fixed)
    expect(rank, "y", y, rows_of(peer, TOKENS[peer]))
