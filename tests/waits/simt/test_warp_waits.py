"""Threads that wait: what a wait orders, which loops are no waits, and hangs."""

import numpy as np
import pytest
from jobs950 import clean, each_on_a_rank, in_threads, ints
from kit import cli_here

import commsim
from commsim import cce, simt
from commsim.simt import asc_atomic_add, asc_atomic_cas, asc_syncthreads, asc_threadfence, blockIdx, threadIdx, volatile


def wait(flag, value=1):
    while volatile(flag)[0] < value:
        pass


def ring(good, slots, flags, out, is_producer):
    """The faulty one has a credit too many."""
    for i in range(10):
        if is_producer:
            while i - volatile(flags)[1] >= 5 - good:
                pass
            slots[i % 4] = i + 1
        else:
            wait(flags, i + 1)
            out[i] = volatile(slots)[i % 4]
        asc_threadfence()
        flags[0 if is_producer else 1] = i + 1


def a_ring_between_cores(good, data, flag, out, shared):
    if threadIdx.x == 0:
        ring(good, data, flag, out, blockIdx.x == 0)


def a_ring_between_warps(good, data, flag, out, shared):
    shared[threadIdx.x] = 0
    asc_syncthreads()
    if threadIdx.x % 32 == 0:
        ring(good, shared, shared + 8, out + 16 * blockIdx.x, threadIdx.x == 0)


def a_barrier_of_cores(good, data, flag, out, shared):
    """The faulty one has one buffer, where a fast core needs two."""
    for turn in range(2):
        row = data + turn * 128 * good
        row[blockIdx.x * 64 + threadIdx.x] = turn + 1
        asc_syncthreads()
        if threadIdx.x == 0:
            asc_threadfence()
            asc_atomic_add(flag, 1)
            wait(flag, 2 * turn + 2)
        asc_syncthreads()
        out[blockIdx.x * 64 + threadIdx.x] = volatile(row)[(1 - blockIdx.x) * 64 + threadIdx.x]


def a_short_count(good, data, flag, out, shared):
    """Any lane signals for its warp, so 33 are enough."""
    if blockIdx.x == 0:
        data[threadIdx.x] = 1
        asc_threadfence()
        asc_atomic_add(flag, 1)
    else:
        while asc_atomic_add(flag, 0) < 32 + good:
            pass
        out[threadIdx.x] = volatile(data)[threadIdx.x]


def publish(fences, data, flag):
    for turn in range(3):
        data[turn] = 7
        if fences:
            asc_threadfence()
        flag[0] = turn + 1


def a_batch_of_all_that_has_come(good, data, flag, out, shared):
    done = 0
    if threadIdx.x == 0 and blockIdx.x == 0:
        publish(good, data, flag)
    while threadIdx.x == 0 and blockIdx.x == 1 and done < 3:
        while (ready := volatile(flag)[0]) <= done:
            pass
        out[done] = sum(volatile(data)[i] for i in range(done, ready))
        done = ready


def one_thread_polls_for_its_block(good, data, flag, out, shared):
    if threadIdx.x == 0 and blockIdx.x == 0:
        publish(good, data, flag)
    while blockIdx.x == 1:
        if threadIdx.x == 0:
            shared[0] = volatile(flag)[0] == 3
        asc_syncthreads()
        is_ready = shared[0]
        asc_syncthreads()
        if is_ready:
            out[threadIdx.x] = volatile(data)[2]
            break


def a_priming_read(good, data, flag, out, shared):
    if blockIdx.x == 0:
        flag[threadIdx.x] = threadIdx.x + 1
    else:
        value = volatile(flag)[threadIdx.x]
        while value == 0:
            value = volatile(flag)[threadIdx.x]
        out[threadIdx.x] = value if good else volatile(flag)[threadIdx.x ^ 1]


def a_total_read_past_the_cache(good, data, flag, out, shared):
    asc_atomic_add(data + blockIdx.x, 1)
    if good:
        asc_syncthreads()
    asc_atomic_add(out, volatile(data)[blockIdx.x])


def equal_stores_and_then_another(good, data, flag, out, shared):
    shared[0] = 5
    if good:
        asc_syncthreads()
    if threadIdx.x == 63:
        shared[0] = 6


def a_read_and_then_equal_stores(good, data, flag, out, shared):
    if threadIdx.x == 0:
        out[blockIdx.x] = data[blockIdx.x]
    if good:
        asc_syncthreads()
    data[blockIdx.x] = 5


PAIRS = [
    a_ring_between_cores, a_ring_between_warps, a_barrier_of_cores, a_short_count, a_batch_of_all_that_has_come,
    one_thread_polls_for_its_block, a_priming_read, a_total_read_past_the_cache, equal_stores_and_then_another,
    a_read_and_then_equal_stores,
]  # fmt: skip


def on_two_cores(function, good):
    def kernel(*tensors):
        simt.asc_vf_call(function, 64, good, *tensors, cce.alloc_ub(64, np.int32))

    return lambda rank: rank.launch(kernel, *(rank.zeros(256, np.int32) for _ in range(3)), blocks=2)


@pytest.mark.parametrize("schedule", ["early", *(pytest.param(s, marks=pytest.mark.slow) for s in ("late", "random"))])
def test_a_wait_orders_only_what_it_needs_to_pass(schedule):
    def all_good(rank):
        for function in PAIRS:
            on_two_cores(function, True)(rank)

    outcomes = each_on_a_rank([all_good, *(on_two_cores(each, False) for each in PAIRS)], schedule=schedule)
    assert [{str(each.kind) for each in findings} for _, findings in outcomes] == [set()] + [{"race"}] * len(PAIRS)


@pytest.mark.parametrize("is_on_same_words", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_time_out_in_the_last_wait_of_a_long_run_is_found(is_on_same_words):
    """The replay that asks skips the long block, and must still have what that leaves in GM and UB.

    On the same words, its loop sleeps like a wait. It must end before the paused writer goes on.
    """

    def prepare(ones, shared):
        shared[0] = 1
        for n in range(2100):
            read, written = (1, 0) if is_on_same_words else (n, n)
            ones[written] = ones[read] + ones[read] + ones[read] + ones[read] + 1

    def hand_over(data, flags, ones, shared):
        step = volatile(ones)[0] * shared[0] if blockIdx.x else 0
        for turn in range(2):
            if blockIdx.x == 0:
                data[turn] = 1
                asc_threadfence()
                flags[turn] = 1
            else:
                tries = 0
                while volatile(flags)[turn] == 0 and tries < 100:
                    tries += turn * (step == 1)
                data[2 + turn] = volatile(data)[turn]

    def kernel(data, flags, ones):
        shared = cce.alloc_ub(8, np.int32)
        if cce.get_block_idx():
            simt.asc_vf_call(prepare, 1, ones, shared)
        simt.asc_vf_call(hand_over, 1, data, flags, ones, shared)

    def main(rank):
        rank.launch(kernel, *(rank.zeros(2100, np.int32) for _ in range(3)), blocks=2)

    ((_, (race,)),) = each_on_a_rank([main])
    assert race.kind == "race"


def load(flag):
    value = volatile(flag)[0]
    return np.int64(value)


def through_a_variable(flag, least):
    seen = load(flag)
    while seen < least:
        seen = load(flag)


def through_a_break(flag, least):
    while True:
        seen = simt.asc_ldcg(flag)
        if seen >= least:
            break


def by_truth(flag, least):
    while threadIdx.x == 0 and not volatile(flag)[0] // least:
        pass


def by_a_bare_condition(flag, least):
    while volatile(flag)[0] - least & 1 << 30:
        pass


def with_a_second_use(flag, least):
    """Its first test would pass on 1."""
    seen = 0
    while seen < least:
        seen = volatile(flag)[0]
        if min(seen, 8) > 0:
            continue


@pytest.mark.parametrize("schedule", ["early", pytest.param("random", marks=pytest.mark.slow)])
def test_a_short_count_is_found_however_the_wait_is_written(schedule):
    def waits(least, how, data, flag):
        if blockIdx.x == 0:
            publish(True, data, flag)
        else:
            how(flag, least)
            data[3] = volatile(data)[2]

    def case(least, how):
        return lambda rank: rank.launch(
            simt.asc_vf_call, waits, 1, least, how, rank.zeros(4, np.int32), rank.zeros(1, np.int32), blocks=2
        )

    ways = [through_a_variable, through_a_break, by_truth, by_a_bare_condition]
    cases = [*((least, how) for how in ways for least in (3, 2)), (3, with_a_second_use)]
    outcomes = each_on_a_rank((case(*each) for each in cases), schedule=schedule)
    assert [[each.kind for each in findings] for _, findings in outcomes] == [[], ["race"]] * len(ways) + [[]]


def test_a_flag_owes_nothing_to_the_values_of_an_earlier_launch():
    def counts_down(flag):
        flag[0] = 2
        flag[0] = 1

    def clears(flag):
        flag[threadIdx.x] = 0

    def hands_over(data, flag):
        if blockIdx.x == 0:
            data[threadIdx.x] = 7
            asc_threadfence()
            flag[threadIdx.x] = 1
        else:
            wait(flag + threadIdx.x)
            data[threadIdx.x] = volatile(data)[threadIdx.x] + 1

    def main(rank):
        data, flag = rank.zeros(32, np.int32), rank.zeros(32, np.int32)
        rank.launch(simt.asc_vf_call, counts_down, 1, flag)
        rank.launch(simt.asc_vf_call, clears, 32, flag)
        rank.launch(simt.asc_vf_call, hands_over, 32, data, flag, blocks=2)
        return rank.to_host(data).tolist()

    assert clean([main]) == [[8] * 32]


def test_a_flag_that_nothing_tests_is_named_as_the_cause():
    def untested(data, flag):
        if blockIdx.x == 0:
            publish(True, data, flag)
        else:
            data[3] = volatile(data)[max(volatile(flag)[0] - 1, 0)]

    def tested(data, flag):
        if blockIdx.x == 0:
            publish(True, data, flag)
        elif (count := volatile(flag)[0]) > 0:
            data[3] = volatile(data)[count - 1]

    (_, (race,)), (_, none) = each_on_a_rank(in_threads(f, 1, ints(4), ints(1), blocks=2) for f in (untested, tested))
    assert (race.fix.startswith("if it is a flag, test that value"), none) == (True, [])


def test_a_ring_between_ranks_with_a_credit_too_many_races():
    def main(rank):
        pair = rank.group([rank.id & 2, rank.id | 1])
        slots, flags = (cce.map_virtual_addr(pair.alloc(4, np.int32), 1) for _ in range(2))
        rank.launch(simt.asc_vf_call, ring, 1, rank.id < 2, slots, flags, rank.zeros(10, np.int32), rank.id % 2 == 0)

    (race,) = commsim.run(main, 4, chip="950").findings
    assert (race.kind, sorted(race.ranks)) == ("race", [2, 3])


@pytest.mark.slow
def test_a_loop_that_gets_on_by_itself_waits_for_no_masked_lane():
    def add(word, value):
        while True:
            old = volatile(word)[0]
            if asc_atomic_cas(word, old, old + value) == old:
                return

    def add_from(word, old):
        while (seen := asc_atomic_cas(word, old, old + 1)) != old:
            old = seen

    def retries(words):
        if threadIdx.x % 2:
            add(words, 1)
        else:
            add(words, 2)
        add_from(words, volatile(words)[0])

    def locks(words):
        for thread in (0, 1):
            if threadIdx.x == thread:
                while asc_atomic_cas(words + 1, 0, 1):
                    pass
                words[0] += 1
                asc_threadfence()
                simt.asc_atomic_exch(words + 1, 0)
                return

    def searches(words):
        for i in range(threadIdx.x, 100, 8):
            if volatile(words)[0]:
                break
            if i == 20:
                simt.asc_atomic_exch(words, i)
                break

    def draws_tickets(words):
        while not volatile(words)[0]:
            if asc_atomic_add(words + 1, 1) == 20:
                simt.asc_atomic_exch(words, 1)
                break

    outputs = clean(in_threads(function, 8, ints(2)) for function in (retries, locks, searches, draws_tickets))
    assert [words[0] for (words,) in outputs] == [20, 2, 20, 1]


def test_hangs_are_diagnosed():
    def waits_for_its_neighbour(flag):
        if threadIdx.x == 0:
            wait(flag)
        if threadIdx.x == 5:
            flag[0] = 1

    def naive_lock(flag):
        while simt.asc_atomic_cas(flag, 0, 1) != 0:
            pass
        simt.asc_atomic_exch(flag, 0)

    def waits_for_nobody(flag):
        if threadIdx.x == 33:
            while simt.asc_ldcg(flag + 1) == 0:
                pass
        asc_syncthreads()

    def half_a_warp_skips(flag):
        if threadIdx.x < 48:
            asc_syncthreads()

    def a_warp_returns(flag):
        if threadIdx.x >= 32:
            return
        asc_syncthreads()

    def the_writer_happens_to_go_first(flag):
        if threadIdx.x == 0:
            flag[0] = 1
        else:
            wait(flag)

    expected = {
        the_writer_happens_to_go_first: "can wait for ever for thread 0",
        waits_for_its_neighbour: "thread 0 waits for thread 5, a masked lane of its own warp",
        naive_lock: "a masked lane of its own warp",
        waits_for_nobody: "thread 33 waits for `array0[1]`",
        half_a_warp_skips: "skipped by threads 48-63",
        a_warp_returns: "skipped by threads 32-63",
    }
    hung = [waits_for_its_neighbour, naive_lock, waits_for_nobody]  # apart, since a failed rank hides hangs
    parts = [each for each in expected if each not in hung], hung
    outcomes = [each for part in parts for each in each_on_a_rank(in_threads(f, 64, ints(2)) for f in part)]
    for function, (_, (finding,)) in zip(parts[0] + hung, outcomes, strict=True):
        assert finding.kind == "deadlock" and expected[function] in finding.message
    assert [(edge.seen, edge.awaited) for edge in finding.waits] == [(0, 1), (1, 0), (0, 1)]
    assert finding.sites[0].subject == "polls array0[1], last saw 0, waits for 1"


def test_a_saved_run_keeps_what_trials_found(tmp_path):
    main = on_two_cores(a_ring_between_cores, True)
    assert commsim.run(main, 1, chip="950", schedule="early", out=tmp_path / "run").findings == []
    listed = cli_here("log", tmp_path / "run", "--kind", "poll", "--json").stdout
    assert "while volatile(flag)[0] < value" in listed or f'"line": {wait.__code__.co_firstlineno + 1}' in listed
