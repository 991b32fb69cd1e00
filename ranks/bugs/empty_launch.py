"""A launch with no tokens waits for work that never exists.

Core 0 makes tiles and core 1 reduces them, starting with a wait for the first. Rank 1 has none, so it never
tells rank 0 that it is done. The fix skips the reduction on an empty launch, and still finishes the exchange.

Source: flashinfer-ai/flashinfer, pull request 4531.
"""

import numpy as np

from commsim import Pointer, Rank, cce

from .common import FLAG, ROW, Params, add, expect, for_ranks, on, peek, rows_of, signal, staged

prepare = for_ranks(2)
TILES = (2, 0)


def produce(x: Pointer, tiles: Pointer, made: Pointer, count: int) -> None:
    for tile in range(count):
        cce.copy_ubuf_to_gm(tiles + tile * ROW, staged(x + tile * ROW), 0, 1, 8, 0, 0)
        add(made, 1)


def reduce(y: Pointer, tiles: Pointer, made: Pointer, count: int) -> None:
    tile = 0
    while tile == 0 or tile < count:
        while peek(made) <= tile:
            pass
        cce.set_atomic_s32()
        cce.copy_ubuf_to_gm(y, staged(tiles + tile * ROW), 0, 1, 8, 0, 0)
        cce.set_atomic_none()
        tile += 1


def layer(x: Pointer, y: Pointer, tiles: Pointer, made: Pointer, done: Pointer, me: int, fixed: bool) -> None:
    if cce.get_block_idx() == 0:
        produce(x, tiles, made, TILES[me])
        return
    if TILES[me] or not fixed:
        reduce(y, tiles, made, TILES[me])
    signal(on(done, 1 - me), 1)
    while peek(on(done, me)) != 1:
        pass


def main(rank: Rank, params: Params) -> None:
    x = rank.to_device(rows_of(rank.id, max(TILES)))
    y = rank.zeros(ROW, np.int32)
    tiles = rank.empty((max(TILES), ROW), np.int32)
    made = rank.zeros(FLAG, np.int32)
    done = rank.world.alloc(FLAG, np.int32)
    rank.launch(layer, x, y, tiles, made, done, rank.id, params.fixed, blocks=2)
    expect(rank, "y", y, rows_of(rank.id, TILES[rank.id]).sum(axis=0))
