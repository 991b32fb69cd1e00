"""Litmus pairs for threads: each program is run with and without what orders it."""

from functools import partial

import numpy as np
import pytest
from jobs950 import each_on_a_rank, in_threads, ints, sync

import commsim
from commsim import cce, simt
from commsim.cce import PIPE_MTE2, PIPE_MTE3, PIPE_S, PIPE_V
from commsim.simt import asc_syncthreads, asc_threadfence, blockIdx, threadIdx, volatile

on = cce.map_virtual_addr
SCHEDULES = ["early", *(pytest.param(each, marks=pytest.mark.slow) for each in ("late", "random"))]


def wait(flag, value=1):
    while volatile(flag)[0] < value:
        pass


def neighbours(good, data, flag, out):
    if blockIdx.x == 0:
        data[threadIdx.x] = threadIdx.x + 1
        if good:
            asc_syncthreads()
        out[threadIdx.x] = data[threadIdx.x ^ 1]


def one_word(good, data, flag, out):
    data[0] = 5 if good else threadIdx.x


def counting(good, data, flag, out):
    if good:
        simt.asc_atomic_add(data, 1)
    else:
        data[0] += 1


def reading_a_count(good, data, flag, out):
    if blockIdx.x == 0:
        simt.asc_atomic_add(data, 1)
        if good:
            asc_syncthreads()
        out[threadIdx.x] = data[0]


def a_byte_of_a_word(good, data, flag, out):
    if blockIdx.x == 0 and threadIdx.x == 0:
        data.view(np.uint8)[4 if good else 3] = 1
    else:
        simt.asc_atomic_cas(data, 0, 1)


def publication(good, data, flag, out):
    if blockIdx.x == 0:
        data[threadIdx.x] = 7
        if good:
            asc_threadfence()
        flag[threadIdx.x] = 1
    else:
        wait(flag + threadIdx.x)
        out[threadIdx.x] = volatile(data)[threadIdx.x]


def one_flag_for_a_warp(good, data, flag, out):
    lane, warp = threadIdx.x % 32, threadIdx.x // 32
    if blockIdx.x == 0:
        data[threadIdx.x] = 7
        if good or lane == 0:
            asc_threadfence()
        if lane == 0:
            flag[warp] = 1
    else:
        wait(flag + warp)
        out[threadIdx.x] = volatile(data)[threadIdx.x]


def one_lane_waits_for_its_warp(good, data, flag, out):
    """In the faulty one, the second warp never meets the lane."""
    if blockIdx.x == 0 and threadIdx.x < 32:
        data[threadIdx.x] = 7
        simt.asc_threadfence_block()
        if threadIdx.x == 0:
            asc_threadfence()
            flag[0] = 1
    elif blockIdx.x == 1:
        if threadIdx.x == 0:
            wait(flag)
        simt.asc_threadfence_block()
        if threadIdx.x < 33 - good:
            out[threadIdx.x] = volatile(data)[31 - threadIdx.x % 32]


def a_single_look(good, data, flag, out):
    if threadIdx.x == 0 and blockIdx.x == 0:
        data[0] = 7
        asc_threadfence()
        flag[0] = 1
    elif threadIdx.x == 32 and (not good or volatile(flag)[0] == 1):
        out[blockIdx.x] = volatile(data)[0]


def a_block_fence(good, data, flag, out):
    if threadIdx.x == 0 and blockIdx.x == 0:
        data[0] = 7
        simt.asc_threadfence_block()
        flag[0] = 1
    if threadIdx.x == 32 and blockIdx.x == (0 if good else 1):
        wait(flag)
        out[0] = volatile(data)[0]


def one_flag_for_a_block(good, data, flag, out):
    if blockIdx.x == 0:
        data[threadIdx.x] = 7
        if good:
            asc_syncthreads()
        if threadIdx.x == 0:
            asc_threadfence()
            flag[0] = 1
    else:
        if threadIdx.x == 0:
            wait(flag)
        asc_syncthreads()
        out[threadIdx.x] = data[threadIdx.x]


def the_last_block_sums(good, data, flag, out):
    data[blockIdx.x * 64 + threadIdx.x] = 1
    if good:
        asc_threadfence()
    asc_syncthreads()
    if threadIdx.x == 0 and simt.asc_atomic_add(flag, 1) == 1:
        out[0] = sum([volatile(data)[i] for i in range(128)])


def two_hops(good, data, flag, out):
    if threadIdx.x == 0 and blockIdx.x == 0:
        data[0] = 7
        asc_threadfence()
        flag[0] = 1
    if threadIdx.x == 0 and blockIdx.x == 1:
        if good:
            wait(flag)
        flag[32] = 1
    if threadIdx.x == 32 and blockIdx.x == 1:
        wait(flag + 32)
        data[0] = 8


def a_lock(good, data, flag, out):
    is_done = False
    while not is_done:
        if simt.asc_atomic_cas(flag, 0, 1) == 0:
            data[0] = volatile(data)[0] + 1
            if good:
                asc_threadfence()
            simt.asc_atomic_exch(flag, 0)
            is_done = True


def a_stale_line(good, data, flag, out):
    if threadIdx.x == 0 and blockIdx.x == 0:
        data[0] = 7
        asc_threadfence()
        flag[0] = 1
    if threadIdx.x == 0 and blockIdx.x == 1:
        out[1] = data[1]
        wait(flag)
        if good:
            simt.asc_dcci_entire()
        out[0] = data[0]


def a_plain_poll(good, data, flag, out):
    if threadIdx.x == 0 and blockIdx.x == 0:
        flag[0] = 1
    while blockIdx.x == 1 and (volatile(flag) if good else flag)[0] == 0:
        pass


def a_flag_that_was_already_set(good, data, flag, out):
    """`out` starts as ones."""
    if threadIdx.x == 0 and blockIdx.x == 0:
        data[0] = 7
        asc_threadfence()
        out[0] = 1 + good
    if threadIdx.x == 32 and blockIdx.x == 0:
        wait(out, 1 + good)
        flag[0] = volatile(data)[0]


def two_threads_set_one_flag(good, data, flag, out):
    if blockIdx.x == 0:
        if threadIdx.x == 0:
            data[0] = 7
            asc_threadfence()
        if good:
            asc_syncthreads()
        if threadIdx.x % 32 == 0:
            flag[0] = 1
    elif threadIdx.x == 0:
        wait(flag)
        out[0] = data[0]


AMONG_THREADS = [
    neighbours, one_word, counting, reading_a_count, a_byte_of_a_word, publication, a_single_look, a_block_fence,
    one_flag_for_a_block, the_last_block_sums, a_lock, a_stale_line, a_plain_poll, a_flag_that_was_already_set,
    two_threads_set_one_flag, two_hops, one_flag_for_a_warp, one_lane_waits_for_its_warp,
]  # fmt: skip


def among_threads(function, good):
    return in_threads(lambda *arrays: function(good, *arrays), 64, ints(128), ints(64), ints(64) + 1, blocks=2)


def fill(data, value):
    data[threadIdx.x] = value


def copy(target, source):
    target[threadIdx.x] = volatile(source)[threadIdx.x]


def threads_then_dma(good, data, flag):
    simt.asc_vf_call(fill, 8, data + 8 * cce.get_block_idx(), 1)
    if good:
        sync(PIPE_V, PIPE_MTE2)
    cce.copy_gm_to_ubuf(cce.alloc_ub(8, np.int32), data + 8 * cce.get_block_idx(), 0, 1, 1, 0, 0)


def dma_then_threads_in_ub(good, data, flag):
    block = cce.alloc_ub(8, np.int32)
    cce.copy_gm_to_ubuf(block, data, 0, 1, 1, 0, 0)
    if good:
        sync(PIPE_MTE2, PIPE_V)
    simt.asc_vf_call(copy, 8, flag + 8 * cce.get_block_idx(), block)


def threads_in_ub(good, data, flag):
    def exchange(shared):
        shared[threadIdx.x] = 1
        if good:
            asc_syncthreads()
        shared[threadIdx.x + 64] = shared[63 - threadIdx.x]

    simt.asc_vf_call(exchange, 64, cce.alloc_ub(128, np.int32))


def threads_then_another_core(good, data, flag):
    if cce.get_block_idx() == 0:
        simt.asc_vf_call(fill, 8, data, 1)
    if good:
        cce.sync_all()
    if cce.get_block_idx() == 1:
        flag[0] = data[3]


def threads_signal_the_scalar_unit(good, data, flag):
    def publish():
        data[0] = 7
        if good:
            asc_threadfence()
        flag[0] = 1

    if cce.get_block_idx() == 0:
        simt.asc_vf_call(publish, 1)
        return
    while flag[0] == 0:
        cce.dcci(flag)
    assert data[0] == 7


def dma_signals_threads(good, data, flag):
    def consume():
        wait(flag)
        copy(data + 64, data)

    if cce.get_block_idx() == 1:
        simt.asc_vf_call(consume, 8)
        return
    ones = cce.alloc_ub(64, np.int32)
    cce.vector_dup(ones, 1, 1, 1, 1, 8, 8)
    sync(PIPE_V, PIPE_MTE3)
    cce.copy_ubuf_to_gm(data, ones, 0, 1, 1, 0, 0)
    if good:
        cce.pipe_barrier(PIPE_MTE3)
    cce.copy_ubuf_to_gm(flag, ones, 0, 1, 1, 0, 0)


def threads_carry_the_order_of_copies(good, data, flag):
    block = cce.alloc_ub(64, np.int32)
    if cce.get_block_idx() == 0:
        cce.vector_dup(block, 1, 1, 1, 1, 8, 8)
        sync(PIPE_V, PIPE_MTE3)
        cce.copy_ubuf_to_gm(data, block, 0, 1, 8, 0, 0)
        if good:
            sync(PIPE_MTE3, PIPE_V)
        simt.asc_vf_call(fill, 1, flag, 1)
    else:
        simt.asc_vf_call(wait, 1, flag)
        sync(PIPE_V, PIPE_S)
        cce.copy_gm_to_ubuf(block, data, 0, 1, 8, 0, 0)
        sync(PIPE_MTE2, PIPE_S)
        assert block[63] == 1


def a_scalar_store_then_threads(good, data, flag):
    own = 32 * cce.get_block_idx()
    data[own] = 1
    if good:
        cce.dcci(data + own)
        cce.dsb()
    simt.asc_vf_call(copy, 1, flag + own, data + own)


WITH_PIPES = [
    threads_then_dma, dma_then_threads_in_ub, threads_in_ub, threads_then_another_core,
    threads_signal_the_scalar_unit, dma_signals_threads, threads_carry_the_order_of_copies, a_scalar_store_then_threads,
]  # fmt: skip


def with_pipes(kernel, good):
    return lambda rank: rank.launch(kernel, good, rank.zeros(128, np.int32), rank.zeros(64, np.int32), blocks=2)


CASES = {
    **{each.__name__: partial(among_threads, each) for each in AMONG_THREADS},
    **{each.__name__: partial(with_pipes, each) for each in WITH_PIPES},
}


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_the_ordered_programs_are_quiet(schedule):
    def main(rank):
        for case in CASES.values():
            case(True)(rank)

    assert [str(each) for each in commsim.run(main, 1, chip="950", schedule=schedule).findings] == []


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_the_others_race(schedule):
    cases, split = [case(False) for case in CASES.values()], len(AMONG_THREADS)
    # Apart, since a race with the scalar unit has its whole job run again.
    outcomes = [each for part in (cases[:split], cases[split:]) for each in each_on_a_rank(part, schedule=schedule)]
    races = {name: [f for f in found if f.kind == "race"] for name, (_, found) in zip(CASES, outcomes, strict=True)}
    assert [name for name, found in races.items() if not found] == []
    for function in AMONG_THREADS:
        for race in races[function.__name__]:
            assert all(f"thread {site.thread}" in race.message for site in race.sites)
    assert "asc_threadfence" in races["publication"][0].fix
    assert "run the fence together" in races["one_flag_for_a_warp"][0].why
    assert "dcci" in races["a_scalar_store_then_threads"][0].fix
    assert "stale" in races["a_stale_line"][0].message
    assert "volatile" in races["a_plain_poll"][0].fix


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_threads_publish_to_another_rank(schedule):
    def exchange(inbox, ready, out, me, fenced):
        on(inbox, (me + 1) % 3)[threadIdx.x] = me * 100 + threadIdx.x
        if threadIdx.x < fenced:
            asc_threadfence()
        simt.asc_atomic_add(on(ready, (me + 1) % 3), 1)
        wait(on(ready, me), 64)
        out[threadIdx.x] = volatile(on(inbox, me))[63 - threadIdx.x]

    def main(rank, fenced):
        inbox, ready, out = rank.world.alloc(64, np.int32), rank.world.alloc(1, np.int32), rank.empty(64, np.int32)
        rank.launch(simt.asc_vf_call, exchange, 64, inbox, ready, out, rank.id, fenced)
        return rank.to_host(out)[0]

    good, bad = (commsim.run(main, 3, args=[fenced], chip="950", schedule=schedule) for fenced in (64, 63))
    assert (good.findings, good.outputs) == ([], [263, 63, 163])
    (race,) = bad.findings
    assert [site.thread for site in race.sites] == [63, 0]
    assert race.sites[0].rank != race.sites[1].rank


def test_a_load_of_unwritten_memory_names_its_thread():
    def main(rank):
        half, out = rank.empty(200, np.int32), rank.empty(200, np.int32)
        rank.launch(simt.asc_vf_call, fill, 199, half, 1)
        rank.launch(simt.asc_vf_call, copy, 199 + rank.id, out, half)

    (_, none), (_, (finding,)) = each_on_a_rank([main, main])
    assert (none, finding.kind) == ([], "uninitialized")
    assert finding.message.startswith("thread 199 reads `")
    assert (finding.sites[0].thread, finding.sites[0].pipe) == (199, "V")
