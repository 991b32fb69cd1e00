"""The job of the fixture. It lacks a barrier, and one of its signals is dropped."""

import numpy as np

from commsim import cce, tileop
from commsim.cce import EVENT_ID0, PIPE_MTE2, PIPE_MTE3, PIPE_S


def sync(src, dst):
    cce.set_flag(src, dst, EVENT_ID0)
    cce.wait_flag(src, dst, EVENT_ID0)


def pass_row(x, y, inbox, ready, me, peer):
    row = cce.alloc_ub(64, np.float32)
    flag = cce.alloc_ub(8, np.int32)
    cce.copy_gm_to_ubuf(row, x, 0, 1, 8, 0, 0)
    sync(PIPE_MTE2, PIPE_MTE3)
    cce.copy_ubuf_to_gm(cce.map_virtual_addr(inbox, peer), row, 0, 1, 8, 0, 0)
    for i in range(8):
        flag[i] = 1
    sync(PIPE_S, PIPE_MTE3)

    cce.copy_ubuf_to_gm(cce.map_virtual_addr(ready, peer), flag, 0, 1, 1, 0, 0)
    sync(PIPE_MTE3, PIPE_S)
    while True:
        cce.copy_gm_to_ubuf(flag, cce.map_virtual_addr(ready, me), 0, 1, 1, 0, 0)
        sync(PIPE_MTE2, PIPE_S)
        if flag[0] == 1:
            break
    cce.copy_gm_to_ubuf(row, cce.map_virtual_addr(inbox, me), 0, 1, 8, 0, 0)
    sync(PIPE_MTE2, PIPE_MTE3)
    cce.copy_ubuf_to_gm(y, row, 0, 1, 8, 0, 0)
    tileop.dev_win_log(row, 32)


def main(rank):
    x = rank.to_device(np.full(64, rank.id, np.float32))
    y = rank.empty(64, np.float32)
    inbox = rank.world.alloc(64, np.float32, name="inbox")
    ready = rank.world.alloc(8, np.int32, name="ready")
    rank.launch(pass_row, x, y, inbox, ready, rank.id, (rank.id + 1) % rank.world.size)
    return rank.to_host(y)
