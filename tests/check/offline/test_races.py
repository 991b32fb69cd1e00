"""Faulty protocols: each way in which flags are inferred has a counter-example here that must be reported."""

import numpy as np
import pytest
from steps import block, copy, explore, fill, get, marks, on, only, put, run, sync, wait, wait_equal

import commsim
from commsim import cce
from commsim.cce import PIPE_MTE2, PIPE_MTE3, PIPE_S


def races(result):
    return [marks(finding) for finding in result.findings if finding.kind == "race"]


def test_one_helper_serves_a_poll_and_a_payload():
    def kernel(w):
        put(on(w.flags, w.right), 1)
        put(on(w.data, w.right), 7)  # write
        wait(on(w.flags, w.me))
        put(w.out, get(on(w.data, w.me)))  # read

    assert races(explore(kernel)) == [["read", "write"]]


def test_only_the_checked_block_of_a_row_is_a_flag():
    def kernel(w):
        fill(on(w.data, w.right), 7, 8)  # write
        row = cce.alloc_ub(64, np.int32)
        while True:
            cce.copy_gm_to_ubuf(row, on(w.data, w.me), 0, 1, 8, 0, 0)  # read
            sync(PIPE_MTE2, PIPE_S)
            if row[0]:
                break
        cce.copy_ubuf_to_gm(w.out, row, 0, 1, 8, 0, 0)

    race = only(run(kernel), "race")
    assert marks(race) == ["read", "write"]
    assert race.sites[1].subject == "data[8:64]"
    assert run(kernel, chip="A3").findings == []


def test_a_stale_flag_set_again_orders_nothing():
    def kernel(w):
        put(on(w.data + 8 * w.turn, w.right), 7)  # write
        put(on(w.flags, w.right), 1)
        wait(on(w.flags, w.me))
        copy(w.out, on(w.data + 8 * w.turn, w.me))  # read

    for schedule in ("early", "late"):
        result = run(kernel, launches=2, schedule=schedule)
        assert races(result) == [["read", "write"]]
        assert "left by an earlier signal" in only(result, "race").why
        assert only(result, "event").severity == "warning"


def test_a_flag_left_set_is_no_finding_if_it_misleads_nobody():
    def kernel(w):
        put(on(w.flags + 8 * w.turn, w.right), 1)
        wait(on(w.flags + 8 * w.turn, w.me))

    assert explore(kernel, launches=2).findings == []


def test_two_ranks_signal_and_only_one_has_sent_the_data():
    def kernel(w):
        if w.me == 1:
            put(on(w.data, 0), 7)  # write
        if w.me:
            put(on(w.flags, 0), 1)
        else:
            wait(on(w.flags, 0))
            copy(w.out, on(w.data, 0))  # read

    for seed in range(3):
        result = run(kernel, 3, schedule="late", seed=seed)
        assert races(result) == [["read", "write"]]
        assert "same value" in only(result, "race").why


def test_a_count_that_is_one_short():
    """Each rank signals itself last, so it cannot look before all its signals have landed."""

    def kernel(w):
        for step in range(1, w.size + 1):
            peer = (w.me + step) % w.size
            put(on(w.data + 8 * w.me, peer), 7)  # write
            put(on(w.flags, peer), 1, 0, add=True)
        wait(on(w.flags, w.me), w.size - 1)
        copy(w.out, on(w.data, w.me), w.size)  # read

    result = run(kernel, 4)
    assert races(result) == [["read", "write"]]
    assert "can end without" in only(result, "race").why


def test_a_count_that_is_one_short_after_work_in_private_memory():
    """Reading its own store back makes a rank wait until all its earlier ones have landed, the signals among them."""

    def kernel(w):
        for peer in range(w.size):
            put(on(w.data + 8 * w.me, peer), 7)  # write
            put(on(w.flags, peer), 1, add=True)
        put(w.out, 1)
        get(w.out)
        wait(on(w.flags, w.me), w.size - 1)
        copy(w.out + 8, on(w.data, w.me), w.size)  # read

    assert races(run(kernel, 4)) == [["read", "write"]]


def test_one_senders_signal_can_stand_in_for_anothers_in_any_order_of_arrival():
    def kernel(w):
        if w.me > 1:
            for receiver in (0, 1):
                put(on(w.data + 8 * w.me, receiver), 7)  # write
                put(on(w.flags, receiver), 1, 0, add=True)
            return
        for count, sender in enumerate((2, 3) if w.me else (3, 2), 1):
            wait(on(w.flags, w.me), count)
            copy(w.out, on(w.data + 8 * sender, w.me))  # read

    race = only(run(kernel, 4), "race")
    assert (marks(race), race.count, race.ranks) == (["read", "write"], 2, (0, 1, 2, 3))


def test_a_clear_against_a_signal():
    def kernel(w):
        put(on(w.flags, w.me), 0)  # clear
        put(on(w.flags, w.right), 1)  # signal
        wait(on(w.flags, w.me))

    assert races(explore(kernel)) == [["clear", "signal"]]


def test_a_plain_store_against_an_atomic():
    def kernel(w):
        if w.me:
            put(on(w.data, 0), 1, add=True)  # add
        else:
            put(on(w.data, 0), 1)  # store

    assert races(run(kernel)) == [["add", "store"]]


def test_a_buffer_is_reused_without_an_acknowledgement():
    def kernel(w):
        if w.me == 0:
            put(on(w.data, 1), w.turn)  # write
            put(on(w.flags, 1), w.turn + 1)
        else:
            wait(on(w.flags, 1), w.turn + 1)
            copy(w.out, on(w.data, 1))  # read

    result = run(kernel, launches=2)
    assert races(result) == [["read", "write"]]
    assert "acknowledgement" in only(result, "race").fix


def test_one_credit_too_many():
    def kernel(w):
        head, tail = on(w.flags, 0), on(w.flags + 8, 1)
        for item in range(8):
            slot = on(w.data + 8 * (item % 3), 1)
            if w.me == 0:
                wait(head, item - 3)
                put(slot, item + 1)  # write
                put(tail, item + 1)
            else:
                wait(tail, item + 1)
                copy(w.out, slot)  # read
                put(head, item + 1)

    assert races(run(kernel)) == [["read", "write"]]


def test_one_core_signals_for_its_siblings():
    def kernel(w):
        core = cce.get_block_idx()
        put(on(w.data + 8 * core, w.right), 7)  # write
        if core == 0:
            put(on(w.flags, w.right), 1)
            wait(on(w.flags, w.me))
            copy(w.out, on(w.data, w.me), 2)  # read

    race = only(run(kernel, blocks=2), "race")
    assert marks(race) == ["read", "write"]
    assert "sync_all" in race.fix


def test_blocks_that_share_a_core_in_turn_are_not_ordered_by_that():
    def kernel(w):
        if cce.get_block_idx() in (0, 59):
            put(w.out, cce.get_block_idx())

    assert {site.core for site in only(run(kernel, 1, blocks=60), "race").sites} == {0, 59}


def test_a_racy_scalar_value_is_not_taken_for_a_flag():
    def kernel(w):
        put(on(w.data, w.right), 3)  # write
        for tile in range(get(on(w.data, w.me))):  # read
            copy(w.out + 8 * tile, w.out + 256)

    assert races(explore(kernel)) == [["read", "write"]]


def test_a_racy_value_read_in_every_step_between_barriers_is_not_taken_for_a_flag():
    def kernel(w):
        ub = block()
        put(on(w.data, w.right), 3)  # write
        for _ in range(120):
            get(on(w.data, w.me), ub)  # read
            cce.sync_all()

    assert races(run(kernel)) == [["read", "write"]]


@pytest.mark.parametrize("is_constant", [False, True])
def test_a_racy_value_read_between_the_waits_of_a_loop_is_not_taken_for_a_flag(is_constant):
    def kernel(w):
        for step in range(7):
            slot = on(w.data + 8 * (step % 2), 1)
            if w.me == 0:
                wait(on(w.flags, 0), step - 2)  # one credit too many
                put(slot, 5 if is_constant else step)  # write
            else:
                wait(on(w.flags, 1), step + 1)
                get(slot)  # read
            put(on(w.flags, w.right), step + 1)

    assert races(run(kernel)) == [["read", "write"]]


def test_a_value_that_an_outer_loop_has_read_twice_is_no_part_of_the_next_wait():
    def kernel(w):
        if w.me == 0:
            put(on(w.flags, 1), 1)
            wait(on(w.flags, 0))
            put(on(w.flags, 1), 2)
            put(on(w.data, 1), 7)  # write
            return
        put(on(w.flags, 0), 1)
        for due in (1, 1, 2):
            wait(on(w.flags, 1), due)
            get(on(w.data, 1))  # read

    assert races(run(kernel)) == [["read", "write"]]


def test_a_racy_value_that_a_counted_loop_reads_only_after_its_arrival_is_not_taken_for_a_flag():
    def kernel(w):
        if w.me == 0:
            put(on(w.flags, 1), 1)
            put(on(w.data, 1), 7)  # write
        else:
            wait(on(w.flags, 1))
            ub = block()
            put(w.out, sum(get(on(w.data, 1), ub) for _ in range(20)))  # read

    assert [found[-2:] for found in races(run(kernel, schedule="late"))] == [["read", "write"]]


def test_a_racy_bound_that_a_loop_loads_in_every_turn_is_not_taken_for_a_flag():
    def kernel(w):
        if w.me == 0:
            put(on(w.data, 1), 3)  # write
            return
        ub, done = block(), 0
        while done < get(on(w.data, 1), ub):  # read
            w.out[done] = 1
            done += 1

    assert races(run(kernel)) == [["read", "write"]]


def test_a_probe_that_is_taken_for_a_count_of_billions_is_cut_short():
    def kernel(w):
        put(on(w.data, w.right), 3)  # write
        count = get(on(w.data, w.me))  # read
        return [-row for row in range(count)], [row for row in range(-count) if row < 0]

    assert races(run(kernel)) == [["read", "write"]]


def test_a_poll_can_overtake_its_own_cores_clear():
    def kernel(w):
        zero, one = block(), block()
        for i in range(8):
            zero[i], one[i] = 0, 1
        sync(PIPE_S, PIPE_MTE3)
        for turn in range(2):
            if w.me == 0:
                wait_equal(on(w.flags, 0), 1)  # poll
                cce.copy_ubuf_to_gm(on(w.flags, 0), zero, 0, 1, 1, 0, 0)  # clear
                cce.pipe_barrier(PIPE_MTE3)
                cce.set_atomic_s32()
                cce.copy_ubuf_to_gm(on(w.flags + 8, 1), one, 0, 1, 1, 0, 0)
                cce.set_atomic_none()
            else:
                put(on(w.flags, 0), 1)
                wait(on(w.flags + 8, 1), turn + 1)

    assert races(run(kernel)) == [["clear", "poll"]]


def test_one_waiter_clears_a_flag_that_others_wait_for():
    def kernel(w):
        if cce.get_block_idx() == 0:
            put(on(w.flags, w.right), 1)
        wait(on(w.flags, w.me))  # poll
        if w.me:
            cce.sync_all()
        if cce.get_block_idx() == 0:
            put(on(w.flags, w.me), 0)  # clear

    race = only(run(kernel, blocks=3), "race")
    assert (marks(race), race.ranks) == (["clear", "poll"], (0,))
    assert "sync_all" in race.fix


def test_two_cores_write_different_words_of_one_cache_line():
    def kernel(w):
        w.out[cce.get_block_idx()] = 5
        cce.sync_all()

    result = run(kernel, 1, blocks=2)
    assert "cache line" in only(result, "race").message
    assert sorted(result.outputs[0][:2]) == [0, 5]


def test_the_host_reads_a_window_that_a_peer_may_be_writing():
    def main(rank):
        data = rank.world.alloc(8, np.int32)
        rank.launch(lambda: put(on(data, 1 - rank.id), 1))
        return rank.to_host(data)

    assert {site.core_kind for site in only(commsim.run(main), "race").sites} == {"vector", "host"}


def test_a_probe_prints_nothing(capfd):
    def kernel(w):
        put(on(w.data, w.right), 3)
        print("saw", get(on(w.data, w.me)))

    assert not run(kernel).ok
    assert capfd.readouterr().out.count("saw") == 2
