"""A job that cannot move ends as a diagnosis, with the cause first."""

import numpy as np
import pytest
from steps import World, block, copy, explore, get, marks, on, only, put, run, wait, wait_equal

import commsim
from commsim import cce
from commsim.cce import PIPE_MTE2, PIPE_MTE3, PIPE_S, PIPE_V


def test_a_rank_that_never_sends_is_named_and_the_rest_are_counted():
    def kernel(w):
        if w.me == 0:
            return
        wait(on(w.flags, w.me))  # waits
        put(on(w.flags, w.right), 1)

    def main(rank):
        w = World(rank)
        rank.launch(lambda: (put(on(w.flags + 8, w.right), 1), wait(on(w.flags + 8, w.me))))
        rank.launch(kernel, w)

    hang = only(commsim.run(main, 4), "deadlock")
    assert "rank 0 has returned" in hang.message
    assert marks(hang) == ["waits"]
    assert hang.sites[0].subject == "polls flags[0], last saw 0, waits for 1"


def test_a_counter_names_the_rank_whose_signal_is_missing():
    def kernel(w):
        for peer in range(w.size):
            if (w.me, peer) != (2, 1):
                put(on(w.flags, peer), 1, 0, add=True)
        wait(on(w.flags, w.me), w.size)

    def main(rank):
        rank.launch(kernel, World(rank))
        rank.barrier()

    hang = only(commsim.run(main, 4), "deadlock")
    assert (hang.sites[0].rank, hang.sites[0].subject) == (1, "polls flags[0], last saw 3, waits for 4")
    assert [edge.waits_for for edge in hang.waits if edge.rank == 1] == [(2,)]


def test_an_erased_flag():
    def kernel(w):
        if w.me == 0:
            put(on(w.flags, 1), 1)  # sets
            put(on(w.flags + 8, 1), 1)
        elif w.me == 1:
            wait(on(w.flags + 8, 1))
            put(on(w.flags, 1), 0)  # clears
            wait(on(w.flags, 1))  # waits

    def main(rank):
        rank.launch(kernel, World(rank))
        rank.barrier()

    hang = only(commsim.run(main, 4), "deadlock")
    assert hang.message == "rank 1 waits for a flag that was erased; 3 other ranks wait for rank 1"
    assert marks(hang) == ["clears", "sets", "waits"]


def test_a_counter_that_is_overtaken_needs_the_late_schedule():
    def kernel(w):
        for peer in range(w.size):
            put(on(w.flags, peer), 1, 0, add=True)
        wait_equal(on(w.flags, w.me), w.size * (w.turn + 1))

    hang = only(run(kernel, 4, launches=3, schedule="late"), "deadlock")
    assert "went past 4" in hang.message


def test_ranks_that_wait_before_they_signal():
    def kernel(w):
        wait(on(w.flags, w.me))
        put(on(w.flags, w.right), 1)

    result = explore(kernel, 2)
    assert only(result, "deadlock").message == "ranks 0-1 wait for each other"
    assert result.outputs == [None] * 2


def test_guessed_senders_make_no_cycle():
    """Each rank has signalled before it waits, but the wrong word."""

    def kernel(w):
        put(on(w.data, w.right), 1)
        wait(on(w.flags, w.me))

    hang = only(run(kernel, 3), "deadlock")
    assert hang.message == "ranks 0-2 all wait, and no core that could signal them is still running"
    assert "a guess" in hang.why and hang.fix.startswith("if a signal comes after")


def test_ranks_are_not_said_to_wait_for_a_cause_on_a_guess():
    hang = only(run(lambda w: wait(on(w.flags, w.me)) if w.me else cce.wait_flag_dev(2), 3), "deadlock")
    assert hang.message.endswith("which no core sets; 2 other ranks may be waiting for rank 0")


def test_a_wait_for_a_value_that_is_never_sent():
    def kernel(w):
        put(on(w.flags, w.right), 2)  # sets
        wait_equal(on(w.flags, w.me), 1)  # waits

    hang = only(run(kernel, 4), "deadlock")
    assert "do not end the wait" in hang.message
    assert (marks(hang), hang.sites[0].subject) == (["sets", "waits"], "polls flags[0], last saw 2, waits for 1")


def test_a_wait_on_another_word_than_is_signalled():
    def kernel(w):
        put(on(w.flags + 8 * w.me, w.right), 1)  # sets
        wait(on(w.flags + 8 * w.me, w.me))  # waits

    hang = only(run(kernel), "deadlock")
    assert marks(hang) == ["sets", "waits"]
    assert "has set `flags[8:16]`, which no core has polled" in hang.why


def test_a_loop_that_provably_repeats_is_not_run_to_the_limit():
    def kernel(w):
        ub = block()
        for _ in range(2):
            while not any(get(on(w.flags + 8 * i, 0), ub) for i in range(3)):
                for _ in range(2):
                    cce.pipe_barrier(PIPE_V)

    assert "given up" not in only(run(kernel, 1), "deadlock").why


def test_a_pipe_flag_that_nobody_sets():
    def kernel(w):
        cce.set_flag(PIPE_MTE2, PIPE_V, 0)
        cce.wait_flag(PIPE_MTE2, PIPE_V, 0)
        cce.wait_flag(PIPE_MTE2, PIPE_MTE3, 1)  # unanswered
        copy(w.out, w.out + 8)

    result = run(kernel, 1)
    assert marks(only(result, "event")) == marks(only(result, "deadlock")) == ["unanswered"]


def test_a_wait_may_be_issued_before_its_set():
    def kernel(w):
        ub = block()
        for i in range(8):
            ub[i] = 4
        cce.wait_flag(PIPE_S, PIPE_MTE3, 1)
        cce.copy_ubuf_to_gm(w.out, ub, 0, 1, 1, 0, 0)
        ub[0] = 5
        cce.set_flag(PIPE_S, PIPE_MTE3, 1)

    result = run(kernel, 1)
    assert (result.findings, list(result.outputs[0][:2])) == ([], [5, 4])


def test_a_barrier_that_one_core_skips():
    def kernel(w):
        if cce.get_block_idx() != 2:
            cce.sync_all()

    hang = only(run(kernel, 1, blocks=4), "deadlock")
    assert "core 2 ended without reaching it" in hang.message
    assert hang.count == 3


def test_cores_at_a_barrier_merely_wait_for_the_one_that_polls():
    def kernel(w):
        if w.me == 0:
            if cce.get_block_idx() == 1:
                wait(on(w.flags, 0))  # polls
            cce.sync_all()

    hang = only(run(kernel, blocks=4), "deadlock")
    assert marks(hang) == ["polls"]
    assert "rank 1 has returned" in hang.message


def test_spinning_blocks_hold_every_core():
    def kernel(w):
        if cce.get_block_idx() == 48:
            put(w.out, 1)
        wait(w.out)

    assert "block 48 of `kernel` cannot start" in only(run(kernel, 1, blocks=49), "deadlock").message


def test_a_host_barrier_that_one_rank_skips():
    hang = only(commsim.run(lambda rank: rank.id == 1 or rank.barrier(), 3), "deadlock")
    assert "rank 1 has returned" in hang.message


def test_a_cross_core_flag_that_nobody_sets():
    assert "no core sets" in only(run(lambda w: cce.wait_flag_dev(2), 1), "deadlock").message


def test_a_scalar_poll_without_dcci():
    def kernel(w):
        put(on(w.flags, w.right), 1)
        while on(w.flags, w.me)[0] != 1:
            pass

    hang = only(run(kernel), "deadlock")
    assert "stale copy" in hang.message
    assert "dcci" in hang.fix


def test_a_scalar_signal_without_dcci():
    def kernel(w):
        on(w.flags, w.right)[0] = 1  # cached
        wait(on(w.flags, w.me))

    hang = only(run(kernel), "deadlock")
    assert "still in the data cache" in hang.message
    assert marks(hang) == ["cached"]


def test_a_loop_that_never_loads_its_flag_again():
    def kernel(w):
        ub = block()
        get(on(w.flags, w.me), ub)
        while ub[0] == 0:
            pass

    assert "never ends" in only(run(kernel), "deadlock").message


def test_a_poll_that_counts_its_turns_is_given_up_at_the_limit():
    def kernel(w):
        ub, turns = block(), 0
        while turns < 200 and not get(on(w.flags, w.me), ub):
            turns += 1

    assert "--spin-turns" in only(run(kernel, 1, spin_turns=100), "deadlock").why
    assert run(kernel, 1).ok


def test_a_heartbeat_in_the_polled_block_is_no_progress():
    def kernel(w):
        ub, turns = block(), 0
        while not get(on(w.flags, 0), ub):
            ub[0] = turns = turns + 1
            cce.pipe_barrier(cce.PIPE_ALL)
            cce.copy_ubuf_to_gm_align_b32(on(w.flags + 1, 0), ub, 0, 1, 4, 0, 0, 0, 0)
            cce.pipe_barrier(cce.PIPE_ALL)

    assert only(run(kernel, 1, spin_turns=50), "deadlock").sites[0].subject == "polls flags[0], last saw 0, waits for 1"


def test_the_instruction_limit_ends_any_other_endless_run():
    def kernel(w):
        ub, n = cce.alloc_ub(8, np.int32), 0
        while True:
            n += 1
            ub[0] = n

    assert "--instruction-limit" in only(run(kernel, 1, instruction_limit=50_000), "deadlock").fix


@pytest.mark.parametrize("steps", [4, 30])
def test_a_hang_is_not_blamed_on_what_an_outer_loop_read_before(steps):
    def kernel(w):
        if w.me == 0:
            put(on(w.flags, 1), 1)
            return
        for step in range(1, steps + 1):
            wait(on(w.flags, 1), 1 + step // steps)
            get(on(w.data, 1))

    hang = only(run(kernel, spin_turns=200), "deadlock")
    assert hang.sites[0].subject == "polls flags[0], last saw 1, waits for 2"


def test_a_rank_that_needs_its_own_stores_does_not_wait_for_a_slow_rank_to_see_each():
    def kernel(w):
        if w.me:
            wait(on(w.flags, 1), 3)
            return
        for _ in range(3):
            put(on(w.flags, 1), 1, add=True)
        put(w.out, 7)
        put(w.out + 8, get(w.out))

    result = run(kernel, faults=["slow:rank=1"])
    assert (result.findings, result.outputs[0][8]) == ([], 7)


def test_a_hang_in_a_loop_with_an_abort_flag_names_the_awaited_word_too():
    def kernel(w):
        if w.me == 0:
            put(on(w.flags, 1), 1)
            return
        ub = block()
        while get(on(w.flags, 1), ub) < 2:
            if get(on(w.flags + 8, 1), ub):
                return

    hang = only(run(kernel), "deadlock")
    assert hang.sites[0].subject == "polls flags[0], last saw 1, waits for 2"
    assert "also ends if `flags[8]` goes from 0 to 1" in hang.why


def test_a_wrong_value_is_not_blamed_on_the_barrier_of_its_senders_host():
    def kernel(w):
        if w.me == 0:
            put(on(w.flags, 1), 2)
        else:
            wait_equal(on(w.flags, 1), 1)

    def main(rank):
        rank.launch(kernel, World(rank))
        rank.barrier()

    assert only(commsim.run(main, 2), "deadlock").fix.startswith("compare the loop's condition with what is sent")
