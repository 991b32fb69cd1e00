"""Correct kernels that synchronise more than they must. Comments say what `needless` should find."""

import numpy as np

from commsim import cce
from commsim.cce import PIPE_ALL, PIPE_MTE2, PIPE_MTE3, PIPE_S, PIPE_V


def order(source, target):
    """Nothing but a flag pair."""
    event = cce.EVENT_ID0
    cce.set_flag(source, target, event)
    cce.wait_flag(source, target, event)


def copy_rows(rows, tile, gm):
    """For these inputs it only runs its barrier, and yet its call must stay."""
    for _ in range(rows):
        cce.copy_gm_to_ubuf(tile, gm, 0, 1, 1, 0, 0)
    cce.pipe_barrier(PIPE_MTE2)  # remove 4


def kernel(gm, inbox, flag, peer, me):
    a, b, core = cce.alloc_ub(64, np.float32), cce.alloc_ub(64, np.float32), cce.get_block_idx()
    copy_rows(0, a, gm)
    cce.set_flag(PIPE_V, PIPE_MTE2, 1)  # remove 4
    for _ in range(3):
        cce.wait_flag(PIPE_V, PIPE_MTE2, 1)  # remove 4
        cce.set_flag(PIPE_V, PIPE_MTE2, 1)  # remove 4
    cce.wait_flag(PIPE_V, PIPE_MTE2, 1)  # remove 4
    cce.copy_gm_to_ubuf(a, gm, 0, 1, 8, 0, 0)
    order(PIPE_MTE2, PIPE_V)  # remove 4
    order(PIPE_MTE2, PIPE_V)
    for _ in range(5):
        cce.vadds(a, a, 1, 1, 1, 1, 8, 8)
        cce.pipe_barrier(PIPE_ALL)  # narrow PIPE_V 20
    cce.vector_dup(b, 1, 1, 1, 1, 8, 8)
    order(PIPE_V, PIPE_MTE3)
    cce.copy_ubuf_to_gm(gm + 64 + 8 * core, a, 0, 1, 1, 0, 0)
    cce.sync_all()
    cce.copy_gm_to_ubuf(a, gm + 64 + 8 * (1 - core), 0, 1, 1, 0, 0)
    order(PIPE_MTE2, PIPE_MTE3)
    if core == 0:
        cce.copy_ubuf_to_gm(cce.map_virtual_addr(inbox, peer), a, 0, 1, 1, 0, 0)
        cce.pipe_barrier(PIPE_ALL)  # narrow PIPE_MTE3 2
        cce.copy_ubuf_to_gm(cce.map_virtual_addr(flag, peer), b, 0, 1, 1, 0, 0)
        receive(cce.map_virtual_addr(inbox, me), cce.map_virtual_addr(flag, me), gm + 128)
    if core == 0:
        cce.sync_all()  # remove 2
    else:
        cce.sync_all()  # remove 2


def receive(inbox, flag, out):
    seen, row = cce.alloc_ub(8, np.float32), cce.alloc_ub(8, np.float32)
    while True:
        cce.copy_gm_to_ubuf(seen, flag, 0, 1, 1, 0, 0)
        order(PIPE_MTE2, PIPE_S)
        if seen[0]:
            break
    cce.copy_gm_to_ubuf(row, inbox, 0, 1, 1, 0, 0)
    order(PIPE_MTE2, PIPE_MTE3)
    cce.copy_ubuf_to_gm(out, row, 0, 1, 1, 0, 0)


def main(rank):
    gm = rank.to_device(np.full(256, rank.id, np.float32))
    inbox, flag = rank.world.alloc(8, np.float32), rank.world.alloc(8, np.float32)
    rank.launch(kernel, gm, inbox, flag, 1 - rank.id, rank.id, blocks=2)
    print("the host ran")
    return rank.to_host(gm)[128]
