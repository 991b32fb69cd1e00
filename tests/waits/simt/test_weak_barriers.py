"""A barrier that is too weak for one waiter in one turn is a race, whoever happens to arrive last.

Only that waiter reads, and only the row of `source`, which is neither the first nor the last to add.
"""

from pathlib import Path

import numpy as np
import pytest
from kit import kinds
from steps import NO_TRIALS, on

import commsim
from commsim import native, simt
from commsim.simt import asc_atomic_add, asc_ldcg, asc_threadfence

TURNS, SOUND = 4, -1
slow = pytest.mark.slow


def counting(count, me, parties, turn, is_weak):
    asc_atomic_add(count, 1)
    while asc_ldcg(count) < parties * (turn + 1) - is_weak:
        pass


def a_count_for_each_turn(count, me, parties, turn, is_weak):
    counting(count + turn, me, parties, 0, is_weak)


def a_bit_each(count, me, parties, turn, is_weak):
    simt.asc_atomic_or(count + turn, 1 << me)
    while asc_ldcg(count + turn) | is_weak << 1 != (1 << parties) - 1:
        pass


def sense_reversing(count, me, parties, turn, is_weak):
    if asc_atomic_add(count, 1) >= parties - 1 - is_weak:
        count[0] = 0
        asc_threadfence()
        count[32] = (turn + 1) % 2
    while asc_ldcg(count + 32) != (turn + 1) % 2:
        pass


def with_a_stale_generation(count, me, parties, turn, is_weak):
    if asc_atomic_add(count, 1) == parties * (turn + 1) - 1:
        asc_threadfence()
        asc_atomic_add(count + 32, 1)
    while asc_ldcg(count + 32) <= turn - is_weak:
        pass


def with_a_collector(count, me, parties, turn, is_weak):
    if me:
        asc_atomic_add(count, 1)
        while asc_ldcg(count + 32) <= turn:
            pass
    else:
        while asc_ldcg(count) < (parties - 1) * (turn + 1) - is_weak:
            pass
        asc_threadfence()
        count[32] = turn + 1


def exchange(barrier, me, parties, weak, weak_turn, source, rows, count, out):
    for turn in range(TURNS):
        rows[turn * parties + me] = 1
        asc_threadfence()
        barrier(count, me, parties, turn, (me == weak) & (turn == weak_turn))
        if weak == SOUND or me == weak:
            out[me] = asc_ldcg(rows + turn * parties + source)


def of_blocks(barrier, *rest):
    exchange(barrier, simt.blockIdx.x, simt.gridDim.x, *rest)


def of_warps(barrier, *rest):
    warps = simt.blockDim.x // 32
    if simt.threadIdx.x % 32 == 0:
        exchange(barrier, simt.blockIdx.x * warps + simt.threadIdx.x // 32, simt.gridDim.x * warps, *rest)


def launch(*arguments, blocks, **options):
    def main(rank):
        rank.launch(*arguments, *(rank.zeros(512, np.int32) for _ in range(3)), blocks=blocks)

    return commsim.run(main, 1, chip="950", **NO_TRIALS | options)


@pytest.mark.parametrize(
    ("barrier", "blocks", "weak", "turn", "source"),
    [
        (counting, 3, 2, 2, 1),
        (sense_reversing, 4, 3, 1, 2),
        pytest.param(counting, 3, 1, TURNS - 1, 2, marks=slow),
        pytest.param(counting, 24, 23, TURNS - 1, 11, marks=slow),
        pytest.param(a_count_for_each_turn, 4, 2, 1, 1, marks=slow),
        pytest.param(a_bit_each, 4, 3, 2, 1, marks=slow),
        pytest.param(with_a_stale_generation, 24, 23, TURNS - 1, 11, marks=slow),
        pytest.param(with_a_collector, 4, 0, 1, 2, marks=slow),
    ],
)
def test_a_weak_block_is_a_race(barrier, blocks, weak, turn, source):
    result = launch(simt.asc_vf_call, of_blocks, 1, barrier, weak, turn, source, blocks=blocks)
    assert "race" in kinds(result), str(result)


@pytest.mark.parametrize(
    "barrier",
    [
        counting,
        *(
            pytest.param(each, marks=slow)
            for each in (a_count_for_each_turn, a_bit_each, sense_reversing, with_a_stale_generation, with_a_collector)
        ),
    ],
)
def test_a_sound_barrier_is_quiet(barrier):
    result = launch(simt.asc_vf_call, of_blocks, 1, barrier, SOUND, 0, 1, blocks=4)
    assert result.findings == [], str(result)
    assert barrier is not counting or str(result).endswith("and 3 other orders")


@pytest.mark.parametrize(("blocks", "threads"), [(3, 64), pytest.param(1, 128, marks=slow)])
def test_a_weak_warp_is_a_race_that_its_order_shows_again(blocks, threads):
    arguments = simt.asc_vf_call, of_warps, threads, counting, 1, 2, 2
    result = launch(*arguments, blocks=blocks)
    assert "race" in kinds(result), str(result)
    assert blocks == 1 or "can end without core 1 thread 0's signal" in result.findings[0].why
    assert kinds(launch(*arguments, blocks=blocks, schedule=result.findings[0].schedule)) == kinds(result)


def test_a_wait_that_gives_up_on_a_slow_warp_is_no_hang():
    def has_two_tries(rows, count, out):
        asc_threadfence()
        ticket = asc_atomic_add(count, 1)
        if simt.blockIdx.x == 2:
            if ticket < 2 and not any(asc_ldcg(count) == 3 for _ in range(2)):
                return
            count[32] = 1
        while asc_ldcg(count) < 3 or not asc_ldcg(count + 32):
            pass

    assert launch(simt.asc_vf_call, has_two_tries, 1, blocks=3).findings == []


def test_a_lacking_barrier_is_not_blamed_on_a_sound_one():
    def reuses_rows(rows, count, out):
        for turn in range(3):
            rows[simt.blockIdx.x] = turn + 1
            asc_threadfence()
            counting(count, 0, 2, turn, False)
            out[simt.blockIdx.x] = asc_ldcg(rows + 1 - simt.blockIdx.x)

    (race,) = launch(simt.asc_vf_call, reuses_rows, 1, blocks=2).findings
    assert race.why.startswith("no barrier")
    assert "sync_all" not in race.fix  # threads cannot call it


@slow
@pytest.mark.parametrize("weak", range(3))
def test_a_thread_that_misses_a_warp_is_a_race(weak):
    def all_add(rows, count, out):
        me = 64 * simt.blockIdx.x + simt.threadIdx.x
        for turn in range(2):
            rows[192 * turn + me] = 1
            asc_threadfence()
            counting(count, me, 192, turn, 32 * turn * (me == 64 * weak + 37))
            if me == 64 * weak + 37:
                out[0] = asc_ldcg(rows + 192 * turn + 70)

    assert kinds(launch(simt.asc_vf_call, all_add, 64, blocks=3)) == ["race"]


@pytest.mark.parametrize(("weak", "turn"), [(2, 1), pytest.param(0, TURNS - 1, marks=slow)])
def test_a_weak_rank_is_a_race(weak, turn):
    def kernel(me, rows, count, out):
        simt.asc_vf_call(exchange, 1, counting, me, 4, weak, turn, 1, on(rows, 0), on(count, 0), out)

    def main(rank):
        rank.launch(kernel, rank.id, *(rank.world.alloc(64, np.int32) for _ in range(2)), rank.zeros(8, np.int32))

    assert kinds(commsim.run(main, 4, chip="950", **NO_TRIALS)) == ["race"]


@slow
@pytest.mark.parametrize("weak", [SOUND, 2])
def test_a_weak_block_is_a_race_in_cpp(weak):
    kernels = native.load(Path(__file__).with_name("weak_barriers.cpp"))
    assert kinds(launch(kernels.counting, weak, 2, 1, blocks=3)) == ["race"] * (weak != SOUND)


@pytest.mark.parametrize(("weak", "expected"), [(SOUND, []), (0, ["race"]), (1, ["race"])])
def test_a_block_that_takes_the_last_ticket_but_one_for_the_last_races_although_nobody_waits(weak, expected):
    def last_block_sums(rows, count, out):
        rows[simt.blockIdx.x] = 1
        asc_threadfence()
        if asc_atomic_add(count, 1) >= 3 - (simt.blockIdx.x == weak):
            out[simt.blockIdx.x] = sum(asc_ldcg(rows + each) for each in range(4))

    assert kinds(launch(simt.asc_vf_call, last_block_sums, 1, blocks=4)) == expected
