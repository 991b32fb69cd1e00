"""Protocols of many turns, whose wait is faulty in just one of them."""

import numpy as np
import pytest
from kit import kinds
from steps import NO_TRIALS, block, copy, fill, get, on, put, run, sync, wait

import commsim
from commsim import cce

TURNS = 16


def linger(w, ub, rounds):
    for _ in range(rounds):
        put(on(w.flags + 16, w.me), 1, add=True, ub=ub)
        get(on(w.flags + 16, w.me), ub)


def sender_runs_ahead(w, is_due):
    """The reader's first wait sees the last count."""
    ub = block()
    if not w.me:
        for turn in range(TURNS):
            put(on(w.data + 8 * turn, 1), 5, ub=ub)
            put(on(w.flags, 1), turn + 1, ub=ub)
        return
    linger(w, ub, 101)  # beyond the round in which all stores arrive
    for turn in range(TURNS):
        while not is_due(turn, get(on(w.flags, 1), ub) > turn):
            pass
        put(w.out, get(on(w.data + 8 * turn, 1), ub), ub=ub)


def data_is_read_inside_the_wait(w, is_due):
    if not w.me:
        return sender_runs_ahead(w, is_due)
    ub, total = block(), 0
    for turn in range(TURNS):
        is_ready = False
        while not is_ready:
            is_ready = is_due(turn, get(on(w.flags, 1), ub) > turn)
            value = get(on(w.data + 8 * turn, 1), ub)
        total += value
    return put(w.out, total)


def prefetch_is_used(w, is_due):
    """Here the turn waits, but takes the value that it read before."""
    if not w.me:
        return sender_runs_ahead(w, is_due)
    ub, total = block(), 0
    linger(w, ub, 101)
    for turn in range(TURNS):
        early = get(on(w.data + 8 * turn, 1), ub)
        wait(on(w.flags, 1), turn + 1)
        value = get(on(w.data + 8 * turn, 1), ub)
        total += early if is_due(turn, False) else value
    return put(w.out, total)


def flag_is_always_there(w, is_due):
    """The reader clears the flag. A signal that rank 2 waits for brings it along, before the reader looks."""
    ub = block()
    for turn in range(TURNS):
        if w.me == 0:
            while get(on(w.flags + 8, 0), ub) < turn:
                pass
            put(on(w.data, 1), turn, ub=ub)
            put(on(w.flags, 1), 1, ub=ub)
            put(on(w.flags, 2), turn + 1, ub=ub)
        elif w.me == 2:
            while get(on(w.flags, 2), ub) <= turn:
                pass
        else:
            linger(w, ub, 3)
            while not is_due(turn, get(on(w.flags, 1), ub)):
                pass
            put(w.out, get(on(w.data, 1), ub), ub=ub)
            put(on(w.flags, 1), 0, ub=ub)
            put(on(w.flags + 8, 0), turn + 1, ub=ub)


def writer_overtakes_reader(w, is_due):
    """A ring of four slots, whose credits are there long before the writer needs them."""
    ub = block()
    for turn in range(TURNS):
        slot = on(w.data + 8 * (turn % 4), 1)
        if w.me:
            while get(on(w.flags, 1), ub) <= turn:
                pass
            put(w.out, get(slot, ub), ub=ub)
            put(on(w.flags, 0), 1, add=True, ub=ub)
            linger(w, ub, 1)
            continue
        while not is_due(turn, get(on(w.flags, 0), ub) > turn - 4):
            pass
        put(slot, turn, ub=ub)
        put(on(w.flags, 1), turn + 1, ub=ub)
        linger(w, ub, 3)


@pytest.mark.parametrize("skipped", [None, 9])
@pytest.mark.parametrize(
    ("protocol", "ranks"),
    [
        (sender_runs_ahead, 2),
        (data_is_read_inside_the_wait, 2),
        (flag_is_always_there, 3),
        (writer_overtakes_reader, 2),
    ],
)
def test_a_wait_that_is_skipped_in_one_turn_is_a_race(protocol, ranks, skipped):
    result = run(lambda w: protocol(w, lambda turn, has_come: has_come or turn == skipped), ranks)
    assert {*kinds(result)} == ({"race"} if skipped else set()), str(result)


@pytest.mark.parametrize("is_short", [False, True])
def test_a_sum_of_flags_that_is_one_short_in_one_turn_of_a_wait_with_a_watchdog(is_short):
    def kernel(w):
        ub, both = block(), cce.alloc_ub(16, "int32")
        if w.me:
            for turn in range(TURNS):
                put(on(w.data + 8 * (2 * turn + w.me), 0), 5, ub=ub)
                put(on(w.flags + 32 + 8 * (2 * turn + w.me), 0), 1, ub=ub)
            return
        linger(w, ub, 101)
        for turn in range(TURNS):
            for _ in range(10**6):
                cce.copy_gm_to_ubuf(both, on(w.flags + 40 + 16 * turn, 0), 0, 1, 2, 0, 0)
                sync(cce.PIPE_MTE2, cce.PIPE_S)
                if both[0] + both[8] >= 2 - (is_short and turn == 9):
                    break
            else:
                raise TimeoutError
            put(w.out, sum(get(on(w.data + 8 * (2 * turn + each), 0), ub) for each in (1, 2)), ub=ub)

    result = run(kernel, 3)
    assert {*kinds(result)} == ({"race"} if is_short else set()), str(result)


def test_a_prefetch_that_one_turn_uses_is_a_race_although_the_sender_ran_ahead():
    assert kinds(run(lambda w: prefetch_is_used(w, lambda turn, _: turn == 9))) == ["race"]


@pytest.mark.parametrize(("forgotten", "is_reader_late"), [(None, False), (0, False), (1, True)])
def test_one_of_many_flags_in_a_load_that_is_forgotten_in_one_turn(forgotten, is_reader_late):
    def kernel(w):
        ub, seen = block(), cce.alloc_ub(32, "int32")
        for turn in range(5):
            if w.me:
                wait(on(w.flags, w.me), turn)
                put(on(w.data + 8 * w.me, 0), turn, ub=ub)
                put(on(w.flags + 24 + 8 * w.me, 0), turn + 1, ub=ub)
                continue
            linger(w, ub, 6 * is_reader_late)
            while True:
                cce.copy_gm_to_ubuf(seen, on(w.flags + 32, 0), 0, 1, 4, 0, 0)
                sync(cce.PIPE_MTE2, cce.PIPE_S)
                if sum(seen[8 * each] > turn or (turn, each) == (2, forgotten) for each in range(4)) == 4:
                    break
            put(w.out, sum(get(on(w.data + 8 * each, 0), ub) for each in range(1, 5)), ub=ub)
            for each in range(1, 5):
                put(on(w.flags, each), turn + 1, ub=ub)

    result = run(kernel, 5)
    assert {*kinds(result)} == (set() if forgotten is None else {"race"}), str(result)


def many_flags(flags, turns, is_due=lambda turn, flag: True, forgotten=None):
    """The last rank waits for all flags that are due in one load. The others take turns to send them."""

    def kernel(me, last, data, counts, credits, out):
        ub, seen, due = block(), cce.alloc_ub(8 * flags, "int32"), np.zeros(flags, int)
        for turn in range(turns):
            own = [each for each in range(flags) if is_due(turn, each)]
            due[own] += 1
            if me < last:
                wait(on(credits, me), turn)
                for each in (each for each in own if each % last == me):
                    put(on(data + 8 * each, last), turn, ub=ub)
                    put(on(counts + 8 * each, last), due[each], ub=ub)
                continue
            while True:
                cce.copy_gm_to_ubuf(seen, on(counts, me), 0, 1, flags, 0, 0)
                sync(cce.PIPE_MTE2, cce.PIPE_S)
                if sum(seen[8 * n] >= due[n] or (turn, n) == forgotten for n in range(flags)) == flags:
                    break
            for each in own:
                copy(out, on(data + 8 * each, me))
            for each in range(last):
                put(on(credits, each), turn + 1, ub=ub)

    def main(rank):
        buffers = [rank.world.alloc(8 * flags, np.int32) for _ in range(3)]
        rank.launch(kernel, rank.id, rank.world.size - 1, *buffers, rank.zeros(8, np.int32))

    return main


@pytest.mark.parametrize(
    ("ranks", "flags", "turns", "forgotten"),
    [
        (4, 128, 1, (0, 127)),
        pytest.param(4, 48, 24, (23, 47), marks=pytest.mark.slow),
        pytest.param(129, 128, 1, (0, 127), marks=pytest.mark.slow),
    ],
)
def test_a_flag_that_is_forgotten_among_very_many(ranks, flags, turns, forgotten):
    assert kinds(commsim.run(many_flags(flags, turns, forgotten=forgotten), ranks, **NO_TRIALS)) == ["race"]


def test_a_flag_that_is_forgotten_in_a_turn_in_which_only_some_are_due():
    main = many_flags(12, 3, lambda turn, flag: flag % 3 != turn, forgotten=(1, 9))
    assert kinds(commsim.run(main, 5, **NO_TRIALS)) == ["race"]


@pytest.mark.parametrize(("turns", "is_cut_short"), [(1, False), (3, True)])
def test_the_last_line_says_when_only_some_flags_were_tried(turns, is_cut_short):
    def kernel(me, flags):
        seen = cce.alloc_ub(8 * 400, "int32")
        for row in (on(flags + 8 * 400 * turn, 0) for turn in range(turns)):
            while not me:
                cce.copy_gm_to_ubuf(seen, row, 0, 1, 400, 0, 0)
                sync(cce.PIPE_MTE2, cce.PIPE_S)
                if sum(seen[8 * n] for n in range(400)) == 400:
                    break
            else:
                fill(row, 1, 400)

    result = commsim.run(lambda rank: rank.launch(kernel, rank.id, rank.world.alloc(8 * 400 * turns, np.int32)))
    assert (result.findings, "only some waits for many flags were tried" in str(result)) == ([], is_cut_short)
