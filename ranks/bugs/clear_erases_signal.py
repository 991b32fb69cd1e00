"""Clearing one's own flag erases a peer's new signal.

Each rank zeroes its flag and then sets its peer's. Nothing says that the peer has done its clearing by then.
The fix lets every rank finish clearing before any signals.

Source: uccl-project/uccl, pull request 993; hw-native-sys/simpler, commit 2cd70958e.
"""

import numpy as np

from commsim import Pointer, Rank, cce

from .common import FLAG, Params, block_with, expect, on, peek


def clear(ready: Pointer, me: int) -> None:
    cce.copy_ubuf_to_gm(on(ready, me), block_with(0), 0, 1, 1, 0, 0)


def meet(ready: Pointer, me: int, peer: int) -> None:
    cce.copy_ubuf_to_gm(on(ready, peer), block_with(1), 0, 1, 1, 0, 0)
    while peek(on(ready, me)) != 1:
        pass


def main(rank: Rank, params: Params) -> None:
    ready = rank.world.alloc(FLAG, np.int32)
    rank.launch(clear, ready, rank.id)
    if params.fixed:
        rank.barrier()
    rank.launch(meet, ready, rank.id, (rank.id + 1) % rank.world.size)
    expect(rank, "ready", ready, [1])
