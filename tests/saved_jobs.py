"""The jobs that these tests save, as text, so that a test can write, move and edit them."""

ROW = """\
import numpy as np
from commsim import cce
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
    cce.pipe_barrier(PIPE_MTE3)  # without this, the flag can overtake the row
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

def main(rank):
    x = rank.to_device(np.full(64, rank.id, np.float32))
    y = rank.empty(64, np.float32)
    inbox = rank.world.alloc(64, np.float32, name="inbox")
    ready = rank.world.alloc(8, np.int32, name="ready")
    rank.launch(pass_row, x, y, inbox, ready, rank.id, (rank.id + 1) % rank.world.size)
    return rank.to_host(y)
"""
BARRIER = "    cce.pipe_barrier(PIPE_MTE3)  # without this, the flag can overtake the row"
RACY_ROW = ROW.replace(BARRIER, "")

COUNTER = """\
import numpy as np
from commsim import cce, tileop

def signal(count, peer):
    one = cce.alloc_ub(8, np.int32)
    for word in range(8):
        one[word] = word == 0
    cce.pipe_barrier(cce.PIPE_ALL)
    cce.set_atomic_s32()
    cce.set_atomic_add()
    cce.copy_ubuf_to_gm(cce.map_virtual_addr(count, peer), one, 0, 1, 1, 0, 0)
    cce.set_atomic_none()

def wait(count, wanted, patience, result):
    seen, tries = cce.alloc_ub(8, np.int32), 0
    with cce.polling():
        while True:
            cce.copy_gm_to_ubuf(seen, cce.map_virtual_addr(count, cce.get_rank_id()), 0, 1, 1, 0, 0)
            cce.pipe_barrier(cce.PIPE_ALL)
            tries += patience > 0
            if seen[0] >= wanted or tries > patience:
                break
    cce.copy_ubuf_to_gm(result, seen, 0, 1, 1, 0, 0)

def main(rank, patience=0, name="count"):
    count, result = rank.world.alloc(8, np.int32, name=name), rank.zeros(8, np.int32)
    rank.launch(signal, count, 0, blocks=2)
    if rank.id == 0:
        rank.launch(wait, count, 2 * rank.world.size, patience, result)
    rank.barrier()
    return int(rank.to_host(result)[0]), int(rank.to_host(count)[0])
"""
