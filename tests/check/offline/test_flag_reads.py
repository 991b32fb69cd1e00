"""Correct barriers, rings and buffers that are used again: each must give its result and no finding."""

import numpy as np
from steps import copy, fill, get, gives, on, put, wait, wait_equal

import commsim
from commsim import cce
from commsim.cce import PIPE_MTE2


@gives(0, 0, 7)
def test_order_passed_on_through_a_third_rank(w):
    if w.me == 0:
        put(on(w.data, 2), 7)
    else:
        wait(on(w.flags, w.me))
    if w.me < 2:
        put(on(w.flags, w.right), 1)
    else:
        copy(w.out, on(w.data, 2))


@gives(3, 3, 3, launches=4)
def test_credits_subtracted_atomically(w):
    full, free = w.flags, w.flags + 8
    if w.turn:
        wait(on(free, w.me))
        put(on(free, w.me), -1, 0, add=True)
    put(on(w.data, w.right), w.turn)
    put(on(full, w.right), 1, 0, add=True)
    wait(on(full, w.me))
    put(on(full, w.me), -1, 0, add=True)
    copy(w.out, on(w.data, w.me))
    put(on(free, w.left), 1, 0, add=True)


@gives(3, 3, launches=4)
def test_flags_cleared_before_the_acknowledgement(w):
    put(on(w.data, w.right), w.turn)
    put(on(w.flags, w.right), 1)
    wait_equal(on(w.flags, w.me), 1)
    put(on(w.flags, w.me), 0)
    copy(w.out, on(w.data, w.me))
    put(on(w.flags + 8, w.left), w.turn + 1)
    wait(on(w.flags + 8, w.me), w.turn + 1)


@gives(5, 5, 5, launches=6)
def test_two_buffers_in_turn(w):
    half = 64 * (w.turn % 2)
    for peer in range(w.size):
        put(on(w.data + half + 8 * w.me, peer), w.turn)
        put(on(w.flags + half + 8 * w.me, peer), 1)
    for peer in range(w.size):
        wait(on(w.flags + half + 8 * peer, w.me))
    put(on(w.flags + half, w.me), 0)
    fill(on(w.flags + half + 8, w.me), 0, w.size - 1)
    copy(w.out, on(w.data + half, w.me), w.size)


@gives(6, blocks=4)
def test_a_software_barrier_in_private_gm(w):
    core = cce.get_block_idx()
    put(w.out + 64 + 8 * core, core)
    put(w.out + 256, 1, 0, add=True)
    wait(w.out + 256, 4)
    if core == 0:
        put(w.out, sum(get(w.out + 64 + 8 * other) for other in range(4)))


@gives(0, 15)
def test_a_ring_that_never_fills(w):
    head, tail = on(w.flags, 0), on(w.flags + 8, 1)
    total = 0
    for item in range(6):
        if w.me == 0:
            wait(head, item - 15)
            put(on(w.data + 8 * item, 1), item)
            put(tail, item + 1)
        else:
            wait(tail, item + 1)
            total += get(on(w.data + 8 * item, 1))
            put(head, item + 1)
    put(w.out, total)


@gives(0, 3)
def test_a_ring_that_is_full_only_at_one_value(w):
    head, tail = on(w.flags, 0), on(w.flags + 8, 1)
    for item in range(3):
        if w.me == 0:
            while (item + 1) % 8 == get(head):
                pass
            put(tail, item + 1)
        else:
            wait(tail, item + 1)
            put(head, item + 1)
            put(w.out, item + 1)


@gives(0, 45)
def test_a_ring_that_wraps(w):
    head, tail = on(w.flags, 0), on(w.flags + 8, 1)
    total = 0
    for item in range(10):
        slot = on(w.data + 8 * (item % 3), 1)
        if w.me == 0:
            wait(head, item - 2)
            put(slot, item)
            put(tail, item + 1)
        else:
            wait(tail, item + 1)
            total += get(slot)
            put(head, item + 1)
    put(w.out, total)


@gives(7, 7, blocks=3)
def test_every_core_sends_the_same_flag_after_a_barrier(w):
    core = cce.get_block_idx()
    put(on(w.data + 8 * core, w.right), 7)
    cce.sync_all()
    put(on(w.flags, w.right), 1)
    if core == 0:
        wait(on(w.flags, w.me))
        assert get(on(w.flags, w.me)) == 1
        copy(w.out, on(w.data, w.me), 3)


@gives(6, 6, 6)
def test_atomic_sums_behind_a_counter(w):
    for peer in range(w.size):
        put(on(w.data, peer), w.me + 1, add=True)
        put(on(w.flags, peer), 1, 0, add=True)
    wait_equal(on(w.flags, w.me), w.size)
    copy(w.out, on(w.data, w.me))


@gives(6, 6, 6, 6, launches=3)
def test_a_barrier_on_one_growing_counter(w):
    """A fast rank's next signal can stand in for a slow one's, but carries all that the slow one had done."""
    row = w.data + 64 * (w.turn % 2)
    for peer in range(w.size):
        put(on(row + 8 * w.me, peer), w.me)
    for step in range(w.size):
        put(on(w.flags, (w.me + step) % w.size), 1, 0, add=True)
    wait(on(w.flags, w.me), w.size * (w.turn + 1))
    put(w.out, sum(get(on(row + 8 * peer, w.me)) for peer in range(w.size)))


@gives(7, 7, blocks=2)
def test_one_core_waits_and_tells_its_sibling(w):
    if cce.get_block_idx() == 0:
        put(on(w.data, w.right), 7)
        put(on(w.flags, w.right), 1)
        wait(on(w.flags, w.me))
    cce.ffts_cross_core_sync(PIPE_MTE2, 1 | 1 << 4 | 3 << 8)
    cce.wait_flag_dev(3)
    if cce.get_block_idx() == 1:
        copy(w.out, on(w.data, w.me))


def test_a_host_barrier_orders_launches_and_the_host_may_poll():
    def main(rank):
        data, flag = rank.world.alloc(8, np.int32), rank.world.alloc(8, np.int32)
        peer = 1 - rank.id
        rank.launch(lambda: put(on(data, peer), 1 + rank.id))
        rank.barrier()
        first = rank.to_host(data)[0]
        rank.barrier()
        rank.launch(lambda: (put(on(data, peer), 3 + rank.id), put(on(flag, peer), 1)))
        while not rank.to_host(flag)[0]:
            pass
        return first, rank.to_host(data)[0]

    result = commsim.explore(main, schedules=4)
    assert (result.findings, result.outputs) == ([], [(2, 4), (1, 3)])
