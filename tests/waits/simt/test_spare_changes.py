"""A wait relies only on the first write that would end it, whether a thread waits or the scalar code."""

from itertools import product

import numpy as np
import pytest
from jobs950 import each_on_a_rank
from kit import kinds
from steps import NO_TRIALS, block, get, on, put, run, wait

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


def test_each_wait_of_a_long_loop_relies_only_on_what_it_needs():
    """The reader starts when all is written. In turn 20 it asks for too little, or uses all that it has seen."""

    def hand_over(is_short, uses_value, rows, count, out):
        for n in range(40):
            if simt.blockIdx.x == 0:
                rows[n] = n
                simt.asc_threadfence()
                count[0] = n + 1
            else:
                while (seen := simt.asc_ldcg(count)) <= n - (is_short and n == 20):
                    pass
                out[n] = simt.asc_ldcg(rows + (seen - 1 if uses_value and n == 20 else n))

    def case(*switches):
        return lambda rank: rank.launch(
            simt.asc_vf_call, hand_over, 1, *switches, *(rank.zeros(40, np.int32) for _ in range(3)), blocks=2
        )

    outcomes = each_on_a_rank([case(False, False), case(False, True), case(True, False)], schedule="early")
    assert [[each.kind for each in findings] for _, findings in outcomes] == [[], [], ["race"]]


def far_behind(is_short, flag_in_gm=False):
    """The thread has written 300 rows before the scalar code looks, which uses what it saw only after another wait."""

    def fill(count, rows):
        for n in range(300):
            rows[n] = n
            simt.asc_threadfence()
            count[0] = n + 1

    def kernel(out):
        if cce.get_block_idx():
            put(out + 16, 1)
            return
        count, rows, row = out if flag_in_gm else zeroed(), cce.alloc_ub(300, np.int32), block()
        simt.asc_vf_call(fill, 1, count, rows)
        while (seen := get(count, row) if flag_in_gm else count[0]) < 5 - is_short:
            pass
        seen = 5 if is_short else seen
        wait(out + 16)
        put(out + 8, rows[seen - 1])

    return lambda rank: rank.launch(kernel, rank.zeros(32, np.int32), blocks=2)


def test_a_wait_spares_any_number_of_writes_but_not_a_value_that_it_uses():
    outcomes = each_on_a_rank([far_behind(False), far_behind(False, True), far_behind(True)], schedule="early")
    assert [[each.kind for each in findings] for _, findings in outcomes] == [[], [], ["race"]]
