"""Each rank sends one row to the next, and raises a flag there to say that it has arrived."""

import numpy as np

from commsim import cce
from commsim.cce import EVENT_ID0, PIPE_MTE2, PIPE_MTE3, PIPE_S

WIDTH = 128
BLOCKS = WIDTH * 4 // 32  # copies count 32-byte blocks


def order(first, then):
    cce.set_flag(first, then, EVENT_ID0)
    cce.wait_flag(first, then, EVENT_ID0)


def send(source, mailbox, full):
    tile = cce.alloc_ub(WIDTH, np.float32)
    one = cce.alloc_ub(8, np.int32)
    for word in range(8):
        one[word] = 1
    order(PIPE_S, PIPE_MTE3)
    cce.copy_gm_to_ubuf(tile, source, 0, 1, BLOCKS, 0, 0)
    order(PIPE_MTE2, PIPE_MTE3)
    cce.copy_ubuf_to_gm(mailbox, tile, 0, 1, BLOCKS, 0, 0)
    cce.pipe_barrier(PIPE_MTE3)  # the row must land before its flag does
    cce.copy_ubuf_to_gm(full, one, 0, 1, 1, 0, 0)


def receive(result, mailbox, full):
    tile = cce.alloc_ub(WIDTH, np.float32)
    seen = cce.alloc_ub(8, np.int32)
    arrived = False
    while not arrived:
        cce.copy_gm_to_ubuf(seen, full, 0, 1, 1, 0, 0)
        order(PIPE_MTE2, PIPE_S)
        arrived = seen[0] == 1
    cce.copy_gm_to_ubuf(tile, mailbox, 0, 1, BLOCKS, 0, 0)
    order(PIPE_MTE2, PIPE_MTE3)
    cce.copy_ubuf_to_gm(result, tile, 0, 1, BLOCKS, 0, 0)


def ring(source, result, mailbox, full, me, right):
    send(source, cce.map_virtual_addr(mailbox, right), cce.map_virtual_addr(full, right))
    receive(result, cce.map_virtual_addr(mailbox, me), cce.map_virtual_addr(full, me))


def main(rank):
    source = rank.to_device(np.full(WIDTH, rank.id, np.float32))
    result = rank.empty(WIDTH, np.float32)
    mailbox = rank.world.alloc(WIDTH, np.float32)
    full = rank.world.alloc(8, np.int32)
    rank.launch(ring, source, result, mailbox, full, rank.id, (rank.id + 1) % rank.world.size)
    return rank.to_host(result)
