"""A wait relies only on the first write that would end it, whether a thread waits or the scalar code."""

from itertools import product

import numpy as np
import pytest
from jobs950 import each_on_a_rank
from kit import kinds
from steps import NO_TRIALS, block, get, on, put, run, wait

import commsim
from commsim import cce, simt

SLOTS, ROWS = 2, 6


def zeroed():
    words = block()
    for n in range(8):
        words[n] = 0
    cce.pipe_barrier(cce.PIPE_ALL)
    return words


def ring(w, producer, flags_in, extra_credit_at, rows=ROWS):
    """Its slots are in UB, between the scalar code and one thread."""

    def side(is_producer, load, store):
        for n in range(rows):
            if is_producer:
                while n - load(taken) >= SLOTS + (n in extra_credit_at):
                    pass
                slots[n % SLOTS] = n + 1
            else:
                while load(made) <= n:
                    pass
                if slots[n % SLOTS] < 0:
                    return
            store(made if is_producer else taken, n + 1)

    def publish(flag, value):
        simt.asc_threadfence()
        flag[0] = value

    slots, row = zeroed(), block()
    flags = on(w.flags, w.me) if flags_in == "window" else w.out
    made, taken = (zeroed(), zeroed()) if flags_in == "ub" else (flags, flags + 32)
    simt.asc_vf_call(side, 1, producer == "thread", simt.asc_ldcg, publish)
    if flags_in == "ub":
        side(producer == "scalar", lambda flag: flag[0], lambda flag, value: flag.__setitem__(0, value))
    else:
        side(producer == "scalar", lambda flag: get(flag, row), lambda flag, value: put(flag, value, ub=row))


@pytest.mark.parametrize(
    ("producer", "flags_in", "extra_credit_at"),
    [
        ("scalar", "ub", (4,)),
        ("thread", "ub", range(ROWS)),
        ("scalar", "private", range(ROWS)),
        ("thread", "window", range(ROWS)),
        *(
            pytest.param(producer, flags_in, at, marks=pytest.mark.slow)
            for producer in ("scalar", "thread")
            for flags_in in ("ub", "private", "window")
            for at in ((), (5,))
        ),
    ],
)
def test_a_credit_too_many_is_a_race(producer, flags_in, extra_credit_at):
    result = run(lambda w: ring(w, producer, flags_in, extra_credit_at), 1, chip="950", schedule="early")
    assert set(kinds(result)) == ({"race"} if extra_credit_at else set()), str(result)


@pytest.mark.parametrize(
    ("producer", "flags_in"),
    [
        ("scalar", "ub"),
        *(
            pytest.param(*each, marks=pytest.mark.slow)
            for each in [("thread", "ub"), *product(("scalar", "thread"), ("private", "window"))]
        ),
    ],
)
def test_a_credit_too_many_in_one_middle_turn_is_a_race(producer, flags_in):
    result = run(lambda w: ring(w, producer, flags_in, (21,) * w.me, 40), 2, chip="950", schedule="early", **NO_TRIALS)
    assert [(each.kind, *each.ranks) for each in result.findings] == [("race", 1)], str(result)


def long_loop(short_in=-1, newest_in=-1, stores_count_in=-1):
    """The reader starts when all is written. In those turns it asks for too little, or uses all that it has seen."""

    def hand_over(rows, count, out):
        for n in range(40):
            if simt.blockIdx.x == 0:
                rows[n] = n
                simt.asc_threadfence()
                count[0] = n + 1
            else:
                while (seen := simt.asc_ldcg(count)) <= n - (n == short_in):
                    pass
                out[n] = simt.asc_ldcg(rows + (seen - 1 if n == newest_in else n)) + seen * (n == stores_count_in)

    def main(rank):
        rank.launch(simt.asc_vf_call, hand_over, 1, *(rank.zeros(40, np.int32) for _ in range(3)), blocks=2)

    return main


def test_each_wait_of_a_long_loop_relies_only_on_what_it_needs():
    outcomes = each_on_a_rank([long_loop(), long_loop(newest_in=20), long_loop(short_in=20)], schedule="early")
    assert [[each.kind for each in findings] for _, findings in outcomes] == [[], [], ["race"]]


def count_rows(count, rows, total):
    for n in range(total):
        rows[n] = n
        simt.asc_threadfence()
        count[0] = n + 1


def far_behind(is_short, flag_in_gm=False):
    """The thread has written 300 rows before the scalar code looks, which uses what it saw only after another wait."""

    def kernel(out):
        if cce.get_block_idx():
            put(out + 16, 1)
            return
        count, rows, row = out if flag_in_gm else zeroed(), cce.alloc_ub(300, np.int32), block()
        simt.asc_vf_call(count_rows, 1, count, rows, 300)
        while (seen := get(count, row) if flag_in_gm else count[0]) < 5 - is_short:
            pass
        seen = 5 if is_short else seen
        wait(out + 16)
        put(out + 8, rows[seen - 1])

    return lambda rank: rank.launch(kernel, rank.zeros(32, np.int32), blocks=2)


def test_a_wait_spares_any_number_of_writes_but_not_a_value_that_it_uses():
    outcomes = each_on_a_rank([far_behind(False), far_behind(False, True), far_behind(True)], schedule="early")
    assert [[each.kind for each in findings] for _, findings in outcomes] == [[], [], ["race"]]


def readers(threads, short=None, turns=1, blocks=2):
    """All is written before they start. In each turn, every `threads`-th row is a thread's, and one asks for less."""

    def hand_over(rows, count, out):
        for turn in range(turns):
            if simt.blockIdx.x == 0:
                for n in range(turn * threads, (turn + 1) * threads * (simt.threadIdx.x == 0)):
                    rows[n] = n
                    simt.asc_threadfence()
                    count[0] = n + 1
            else:
                n = turn * threads + simt.threadIdx.x
                while simt.asc_ldcg(count) <= n - (
                    short is not None and (simt.blockIdx.x == short[0]) & (n == short[1])
                ):
                    pass
                out[simt.blockIdx.x * threads * turns + n] = simt.asc_ldcg(rows + n)

    def main(rank):
        buffers = (rank.zeros(threads * turns * blocks, np.int32) for _ in range(3))
        rank.launch(simt.asc_vf_call, hand_over, threads, *buffers, blocks=blocks)

    return main


def test_a_wait_that_is_too_weak_in_just_one_thread_is_a_race():
    cases = [readers(40, turns=2), readers(40, (1, 37)), readers(8, (1, 19), turns=4), readers(1, (2, 0), blocks=4)]
    outcomes = each_on_a_rank(cases, schedule="early")
    assert [[each.kind for each in findings] for _, findings in outcomes] == [[], ["race"], ["race"], ["race"]]


def test_a_wait_that_is_too_weak_in_just_one_cores_scalar_code_is_a_race():
    def kernel(w):
        count, rows = zeroed(), block()
        simt.asc_vf_call(count_rows, 1, count, rows, 4)
        while count[0] < 3 - (cce.get_block_idx() == w.me == 1):
            pass
        put(w.out + 8 * cce.get_block_idx(), rows[2])

    result = run(kernel, blocks=3, chip="950", schedule="early")
    assert [(each.kind, *each.ranks) for each in result.findings] == [("race", 1)], str(result)


def test_a_wait_whose_value_is_used_does_not_hide_the_others():
    main = long_loop(short_in=20, stores_count_in=25)
    assert kinds(commsim.run(main, 1, chip="950", schedule="early", **NO_TRIALS)) == ["race"]


@pytest.mark.parametrize(("threads", "is_cut_short"), [(32, False), (1024, True)])
def test_the_last_line_says_when_some_threads_were_left_out(threads, is_cut_short):
    result = commsim.run(readers(threads), 1, chip="950", schedule="early")
    assert (result.findings, "not every wait" in str(result)) == ([], is_cut_short), str(result)


def test_a_value_that_another_lane_uses_is_not_spared():
    """All rows are equal, so only the address that lane 5 reads shows it."""

    def hand_over(rows, count, out):
        lane, seen = simt.threadIdx.x % 32, np.int32(0)
        for n in range(8 * (simt.blockIdx.x + simt.threadIdx.x == 0)):
            rows[n] = 0
            simt.asc_threadfence()
            count[0] = n + 1
        while simt.blockIdx.x and lane == 0 and seen < 2:
            seen = simt.asc_ldcg(count)
        seen = simt.asc_shfl(seen, 0)
        simt.asc_threadfence()
        if simt.blockIdx.x and lane == 5:
            out[simt.threadIdx.x] = simt.asc_ldcg(rows + seen - 1)

    def main(rank):
        rank.launch(simt.asc_vf_call, hand_over, 64, *(rank.zeros(64, np.int32) for _ in range(3)), blocks=2)

    assert commsim.run(main, 1, chip="950", schedule="early").findings == []
