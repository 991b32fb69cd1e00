"""Correct waits, with no annotation: each must give its result and no finding, under every schedule."""

from collections import defaultdict

import numpy as np
import pytest
from steps import World, block, copy, explore, fill, get, on, put, run, sync, wait, wait_equal

import commsim
from commsim import cce
from commsim.cce import PIPE_MTE2, PIPE_MTE3, PIPE_S, PIPE_V

CASES = defaultdict(dict)
"""By ranks and chip: each kernel, with its blocks and the words that it leaves in `out[0]` of the ranks."""


def gives(*words, blocks=1, chip="910B2"):
    def register(kernel):
        CASES[len(words), chip][kernel] = blocks, words
        return kernel

    return register


def send(w, to, value=7):
    put(on(w.data, to), value)
    put(on(w.flags, to), 1)


@gives(7, 7)
def two_flags_awaited_in_reverse_order(w):
    send(w, w.right)
    put(on(w.data + 8, w.right), 8)
    put(on(w.flags + 8, w.right), 1)
    wait(on(w.flags + 8, w.me))
    wait(on(w.flags, w.me))
    copy(w.out, on(w.data, w.me), 2)


@gives(7, 7)
def a_wait_that_never_has_to_spin(w):
    """Flag 1 lands after flag 0, but is not ordered after the data; only the second wait orders that."""
    one, seven = block(), block()
    for i in range(8):
        one[i], seven[i] = 1, 7
    sync(PIPE_S, PIPE_MTE3)
    cce.copy_ubuf_to_gm(on(w.data, w.right), seven, 0, 1, 1, 0, 0)
    cce.pipe_barrier(PIPE_MTE3)
    cce.copy_ubuf_to_gm(on(w.flags, w.right), one, 0, 1, 1, 0, 0)
    cce.copy_ubuf_to_gm(on(w.flags + 8, w.right), one, 0, 1, 1, 0, 0)
    wait(on(w.flags + 8, w.me))
    wait_equal(on(w.flags, w.me), 1)
    copy(w.out, on(w.data, w.me))


@gives(7, 7)
def a_priming_read_before_the_loop(w):
    send(w, w.right)
    ub = block()
    seen = get(on(w.flags, w.me), ub)
    while seen != 1:
        seen = get(on(w.flags, w.me), ub)
    copy(w.out, on(w.data, w.me))


@gives(5, 5)
def a_priming_read_that_waits_while_it_sees_minus_one(w):
    put(on(w.data, w.me), -1)
    put(on(w.flags, w.right), 1)
    wait(on(w.flags, w.me))
    ub = block()
    seen = get(on(w.data, w.me), ub)
    put(on(w.data, w.right), 5)
    while seen == -1:
        seen = get(on(w.data, w.me), ub)
    put(w.out, seen)


@gives(1, 0, blocks=2)
def one_core_looks_and_all_leave_together(w):
    ub, is_first, seen = block(), cce.get_block_idx() == 0, w.me
    if w.me and is_first:
        put(on(w.flags, 0), 1)
    while not seen:
        if is_first:
            put(w.out, get(on(w.flags, 0), ub), ub=ub)
        cce.sync_all()
        seen = get(w.out, ub)
        cce.sync_all()


@gives(11, 12, 10)
def polling_a_peers_window(w):
    put(on(w.data, w.me), 10 + w.me)
    put(on(w.flags, w.me), 1)
    wait(on(w.flags, w.right))
    copy(w.out, on(w.data, w.right))


@gives(10, 10, 10, 10)
def polling_by_a_vector_sum(w):
    for peer in range(w.size):
        put(on(w.data + 8 * w.me, peer), 10 + w.me)
        put(on(w.flags + 8 * w.me, peer), 1, 0)
    flags, total = cce.alloc_ub(64, np.float32), cce.alloc_ub(8, np.float32)
    cce.set_vector_mask(0, (1 << 8 * w.size) - 1)
    while True:
        cce.copy_gm_to_ubuf(flags, on(w.flags, w.me), 0, 1, w.size, 0, 0)
        sync(PIPE_MTE2, PIPE_V)
        cce.vcadd(total, flags, 1, 1, 1, 8, 0)
        sync(PIPE_V, PIPE_S)
        if total.view(np.int32)[0] == w.size:
            break
    copy(w.out, on(w.data, w.me), w.size)


@gives(7, 0, 0)
def waiting_for_either_of_two_flags(w):
    if w.me:
        put(on(w.data + 8 * w.me, 0), 7)
        put(on(w.flags + 8 * w.me, 0), 1)
        return
    ub, sender = block(), 0
    while not sender:
        sender = next((peer for peer in (1, 2) if get(on(w.flags + 8 * peer, 0), ub)), 0)
    copy(w.out, on(w.data + 8 * sender, 0))


@gives(7, 0)
def either_of_two_flags_that_are_both_up_already(w):
    if w.me:
        ub = block()
        for i in range(8):
            ub[i] = 7
        sync(PIPE_S, PIPE_MTE3)
        cce.copy_ubuf_to_gm(on(w.data, 0), ub, 0, 1, 1, 0, 0)
        cce.pipe_barrier(PIPE_MTE3)
        for slot in range(3):
            cce.copy_ubuf_to_gm(on(w.flags + 8 * slot, 0), ub, 0, 1, 1, 0, 0)
        return
    wait(on(w.flags + 16, 0))
    ub = block()
    while True:
        if get(on(w.flags, 0), ub) == 7:
            break
        if get(on(w.flags + 8, 0), ub) == 7:
            break
    copy(w.out, on(w.data, 0))


@gives(-1, -1)
def a_poll_that_gives_up_by_itself(w):
    ub, tries = block(), 0
    while tries < 300 and not get(on(w.flags, w.me), ub):
        tries += 1
    put(w.out, -1 if tries == 300 else 1)


@gives(0, 7)
def a_time_out_that_frees_another_rank(w):
    if w.me:
        wait(on(w.flags, 1))
        copy(w.out, on(w.data, 1))
        return
    ub = block()
    for _ in range(100):
        if get(on(w.flags, 0), ub):
            break
    send(w, 1)


@gives(7, 7)
def a_poll_that_stores_a_heartbeat(w):
    send(w, w.right)
    ub, beat, beats = block(), block(), 0
    while not get(on(w.flags, w.me), ub):
        beats += 1
        put(on(w.flags + 64, w.right), beats, ub=beat)
    copy(w.out, on(w.data, w.me))


@gives(1500)
def a_counted_loop_that_reads_one_block_again(w):
    put(w.out + 8, 3)
    ub, total = block(), 0
    for _ in range(500):
        total += get(w.out + 8, ub)
    put(w.out, total)


@gives(7, 7)
def a_row_that_is_its_own_flag(w):
    fill(on(w.data, w.right), 7, 8)
    row = cce.alloc_ub(64, np.int32)
    while True:
        cce.copy_gm_to_ubuf(row, on(w.data, w.me), 0, 1, 8, 0, 0)
        sync(PIPE_MTE2, PIPE_S)
        if all(row[8 * i] for i in range(8)):
            break
    copy(w.out, on(w.data, w.me), 8)


@gives(7, 7, chip="A3")
def one_word_vouches_for_512_bytes_on_a3(w):
    fill(on(w.data, w.right), 7, 16)
    wait(on(w.data, w.me))
    copy(w.out, on(w.data, w.me), 16)


@gives(2)
def loops_whose_progress_no_variable_shows(w):
    ub, retries = block(), 0
    put(on(w.flags + 8, 0), 1)
    while retries < 2:
        for _ in [0] * 40:
            get(on(w.flags, 0), ub)
        retries += 1
    for _ in [0] * 40:
        while not get(on(w.flags + 8, 0), ub):
            pass
    put(w.out, retries)


@gives(33, 33, 33)
def one_word_a_sender_in_one_block(w):
    word = block()
    word[0] = 1
    sync(PIPE_S, PIPE_MTE3)
    for peer in range(w.size):
        put(on(w.data + 8 * w.me, peer), 10 + w.me)
        cce.copy_ubuf_to_gm_align_b32(on(w.flags + w.me, peer), word, 0, 1, 4, 0, 0, 0, 0)
    ub, total = block(), 0
    for peer in range(w.size):
        while get(on(w.flags, w.me), ub) is None or not ub[peer]:
            pass
        total += get(on(w.data + 8 * peer, w.me))
    put(w.out, total)


@gives(7, 7)
def scalar_flags_with_cache_maintenance(w):
    for buffer, value in ((w.data, 7), (w.flags, 1)):
        on(buffer, w.right)[0] = value
        cce.dcci(on(buffer, w.right), cce.SINGLE_CACHE_LINE)
        cce.dsb(cce.DSB_DDR)
    flag = on(w.flags, w.me)
    while flag[0] != 1:
        cce.dcci(flag, cce.SINGLE_CACHE_LINE)
    w.out[0] = on(w.data, w.me)[0]


@pytest.mark.parametrize("tries", [3, 50])
def test_a_wait_with_a_time_out_that_passes_at_once_in_every_step(tries):
    def kernel(w):
        if w.me == 0:
            put(on(w.flags, 1), 1)
            return
        ub = block()
        put(w.out, 1, ub=ub)
        get(w.out, ub)  # a round passes
        for _ in range(10):
            if not any(get(on(w.flags, 1), ub) for _ in range(tries)):
                raise TimeoutError

    result = run(kernel, schedule="late")
    assert result.findings == [], str(result)


@gives(7, 7)
def a_wait_within_a_wait(w):
    put(on(w.data + 8, w.right), 7)
    put(on(w.flags + 8, w.right), 1)
    send(w, w.right)
    ub = block()
    while True:
        is_up = get(on(w.flags + 8, w.me), ub)
        if any(get(on(w.flags, w.me), ub) for _ in range(4)) and is_up:
            break
    copy(w.out, on(w.data, w.me), 2)


@pytest.mark.parametrize("longest", [3, 4])
def test_a_wait_with_a_back_off_whose_flag_comes_after_anothers_time_out(longest):
    """By then the wait is known never to end by itself, and its core may sleep within the inner loop."""

    def kernel(w):
        ub, pause = block(), 1
        if w.me == 0:
            any(get(on(w.flags, 0), ub) for _ in range(200))
            send(w, 1)
            return
        while not get(on(w.flags, 1), ub):
            for _ in range(pause):
                get(w.out + 8, ub)
            pause = min(2 * pause, longest)
        copy(w.out, on(w.data, 1))

    result = run(kernel)
    assert (result.findings, result.outputs[1][0]) == ([], 7), str(result)


def test_a_wait_within_a_wait_whose_outer_flag_is_up_in_many_steps():
    def kernel(w):
        ub = block()
        if w.me == 0:
            send(w, 1)
            put(on(w.flags + 8, 1), 1)
            return
        put(w.out, 1, ub=ub)
        get(w.out, ub)  # a round passes
        for _ in range(40):
            outer = inner = 0
            while not (outer and inner):
                outer = get(on(w.flags, 1), ub)
                for _ in range(2):
                    inner = get(on(w.flags + 8, 1), ub)

    result = run(kernel, schedule="late")
    assert result.findings == [], str(result)


def test_a_loop_that_works_until_it_is_told_to_stop():
    def kernel(w):
        if w.me == 0:
            wait(on(w.flags, 0))
            send(w, 1)
            return
        ub, done = block(), 0
        while not get(on(w.flags, 1), ub):
            w.out[done] = 1
            done += 1
            if done <= 4:
                put(on(w.flags, 0), 1, ub=ub)
                get(on(w.flags, 0), ub)  # a round passes
        get(on(w.data, 1), ub)

    result = run(kernel, schedule="late")
    assert result.findings == [], str(result)


@pytest.mark.parametrize(("ranks", "chip"), CASES)
def test_they_are_quiet_one_after_the_other(ranks, chip):
    def main(rank):
        words = {}
        for kernel, (blocks, _) in CASES[ranks, chip].items():
            rank.launch(kernel, w := World(rank), blocks=blocks)
            words[kernel.__name__] = rank.to_host(w.out)[0]
            rank.barrier()
        return words

    result = commsim.explore(main, ranks, schedules=4, chip=chip)
    assert result.findings == [], str(result)
    for kernel, (_, words) in CASES[ranks, chip].items():
        assert tuple(each[kernel.__name__] for each in result.outputs) == words, kernel.__name__


@pytest.mark.slow
@pytest.mark.parametrize(("ranks", "chip", "kernel"), [(*key, each) for key in CASES for each in CASES[key]])
def test_each_is_quiet_with_all_further_orders_to_itself(ranks, chip, kernel):
    blocks, words = CASES[ranks, chip][kernel]
    result = explore(kernel, ranks, blocks, chip=chip)
    assert (result.findings, tuple(out[0] for out in result.outputs)) == ([], words), str(result)
