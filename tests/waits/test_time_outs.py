"""Waits for a signal that never comes end by their own count or clock. Most cases have a rank of their own."""

import itertools

import numpy as np
import pytest
from jobs950 import each_on_a_rank, in_threads, ints
from kit import kinds
from steps import World, block, copy, get, on, put, run, wait

import commsim
from commsim import cce, native, simt
from commsim.simt import threadIdx, volatile

SOURCE = """
#include "kernel_operator.h"
static int get(volatile __gm__ int32_t* flag) { dcci((__gm__ int32_t*)flag, SINGLE_CACHE_LINE); return *flag; }
static int64_t now() { return AscendC::GetSystemCycle(); }
static int64_t count(__gm__ int32_t* flag, int way)
{
    int tries = 0, high = 0;
    int64_t left = 30000000000, total = 0, start = now();
    switch (way) {
    case 0: while (!get(flag) && tries < 123456789) tries++; return tries;
    case 1: while (!get(flag) && ++tries != 100000000) {} return tries;
    case 2: while (!get(flag) && left > 7) left--; return left;
    case 3: while (!get(flag) && now() - start < 3000000000) {} return now() - start >= 3000000000;
    case 4: while (now() - start < 3000000000) {} return 1;
    case 5: for (int n = 0; n < 9000; n++) for (int m = 0; m < 70001; m++, total++) if (get(flag)) return 0;
            return total;
    case 6: while (!get(flag) && high < 4321) if (++tries == 1000003) tries = 0, high++; return high;
    case 8: while (!get(flag) && tries < 400) { tries++; for (start = now(); now() - start < 20;) {} }
            return tries;
    default: while (!get(flag) && tries < 50000000) tries++, total = now(); return tries;
    }
}
static void watch(__gm__ int32_t* flag, int way)
{
    int tries = 0, key = 0xC0FFEE;
    if (way == 0) while (!get(flag)) if (++tries > 100000000) trap();
    if (way == 1) while (get(flag) != key + way) if (++tries > 3) trap();
    if (way == 2) while (get(flag) * 77777 % 100003 != 5) if (++tries > 5) trap();
    if (way == 3) while (get(flag) != key * way) {}
    if (way == 4) { for (int n = 0; n < 40; n++) tries += get(flag); if (tries != 40) trap(); }
}
extern "C" __global__ __aicore__ void counts(__gm__ int32_t* at, __gm__ int64_t* to, int n) { *to = count(at, n); }
extern "C" __global__ __aicore__ void watches(__gm__ int32_t* flag, int way) { watch(flag, way); }
extern "C" __global__ __aicore__ void reports(__gm__ int32_t* flag)
{
    auto* block = (__ubuf__ int32_t*)get_imm(0);
    for (int step = 0; get_block_idx() && step < 2; step++) {
        for (int word = 0; word < 8; word++) block[word] = 1;
        pipe_barrier(PIPE_ALL);
        copy_ubuf_to_gm(flag + 16 - 16 * step, block, 0, 1, 1, 0, 0);
        pipe_barrier(PIPE_ALL);
        copy_gm_to_ubuf(block, flag + 16, 0, 1, 1, 0, 0);
        pipe_barrier(PIPE_ALL);
    }
    const int64_t start = AscendC::GetSystemCycle();
    while (!get_block_idx()) {
        copy_gm_to_ubuf(block, flag, 0, 1, 1, 0, 0);
        pipe_barrier(PIPE_ALL);
        if (block[0]) break;
        if (AscendC::GetSystemCycle() - start > 2500000) copy_ubuf_to_gm(flag + 32, block, 0, 1, 1, 0, 0);
    }
}
"""


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    (source := tmp_path_factory.mktemp("time-outs") / "waits.cpp").write_text(SOURCE)
    return native.load(source)


def by_a_variable(is_up):
    tries = 0
    while tries < 10**9 + 7 and not is_up():
        tries += 1
    return tries


def by_equality(is_up):
    tries = 0
    while not is_up() and (tries := tries + 1) != 7_654_321:
        pass
    return tries


def by_three_ranges(is_up):
    total = 0
    for _ in range(1234):
        for _ in range(70):
            for _ in range(9001):
                total += 1
                if is_up():
                    return -1
    return total


def by_a_carry(is_up):
    counts = [0, 0]
    while counts[1] < 54_321 and not is_up():
        counts[0] += 1
        if counts[0] % 1237 == 0:
            counts[1] += 1
    return counts[0]


def by_a_back_off(is_up):
    for power in range(18):
        for _ in range(2**power):
            if is_up():
                return -1
    return power


def by_an_iterator(is_up):
    with cce.polling():
        for tries in itertools.count():
            if is_up() or tries >= 123_456_789:
                break
    return tries


def by_a_word_of_ub(is_up):
    tries = block()
    tries[0] = 0
    while tries[0] < 5_000_000 and not is_up():
        tries[0] += 1
    return tries[0]


COUNTS = {
    by_a_variable: 10**9 + 7,
    by_equality: 7_654_321,
    by_three_ranges: 1234 * 70 * 9001,
    by_a_carry: 54_321 * 1237,
}


def test_python_loops_end_with_the_count_that_they_would_have():
    counts = COUNTS | {by_a_back_off: 17, by_an_iterator: 123_456_789, by_a_word_of_ub: 5_000_000}

    def kernel(w):
        ub, flag = block(), on(w.flags, w.me)
        put(w.out, [*counts][w.me](lambda: get(flag, ub)))

    result = run(kernel, len(counts))
    assert (result.findings, [out[0] for out in result.outputs]) == ([], [*counts.values()])


def test_a_loop_that_computes_with_what_it_loads_makes_all_its_turns():
    def kernel(w):
        ub, total = block(), 0
        put(w.out + 8, 3)
        for turn in range(7000):
            total += get(w.out + 8, ub) * (turn % 1001 == 0)
        put(w.out, total)

    def converges(w):
        ub, error = block(), 1.0
        put(w.out + 8, 3)
        while error > 0.1:
            error *= 1 - get(w.out + 8, ub) / 7500
        put(w.out, 1)

    assert [out[0] for out in run(lambda w: [kernel, converges][w.me](w)).outputs] == [21, 1]


def test_cpp_loops_end_by_their_count_or_their_clock(kernels):
    def main(rank):
        rank.launch(kernels.counts, rank.zeros(16, np.int32), out := rank.zeros(8, np.int64), rank.id)
        return rank.to_host(out)[0]

    result = commsim.run(main, 9)
    counts = [123456789, 10**8, 7, 1, 1, 9000 * 70001, 4321, 50000000, 400]
    assert (result.findings, result.outputs) == ([], counts)


def test_threads_end_by_their_count_or_their_clock():
    def counting(count):
        def function(flag, out):
            out[threadIdx.x] = count(lambda: volatile(flag)[0])

        return function

    def by_the_clock(flag, out):
        start = simt.clock()
        while not volatile(flag)[0] and simt.clock() - start < 10**12:
            pass
        out[threadIdx.x] = 1

    def one_warp_sooner(flag, out):
        for tries in range(10**7 if threadIdx.x < 32 else 10**9):
            if volatile(flag)[0]:
                break
            out[threadIdx.x] = tries

    def one_for_all(flag, out):
        tries = np.int32(0)
        while tries < 10**8 and not out[63]:
            simt.asc_syncthreads()
            if threadIdx.x == 0:
                out[63] = volatile(flag)[0]
            simt.asc_syncthreads()
            tries += 1
        if threadIdx.x < 63:
            out[threadIdx.x] = tries

    functions = [counting(by_equality), counting(by_a_carry), by_the_clock, one_warp_sooner, one_for_all]
    outcomes = each_on_a_rank(in_threads(each, 64, ints(1), ints(64)) for each in functions)
    assert [findings for _, findings in outcomes] == [[]] * len(functions)
    expected = [[7_654_321] * 2, [54_321 * 1237] * 2, [1, 1], [10**7 - 1, 10**9 - 1], [10**8] * 2]
    assert [out[[0, 62]].tolist() for (_, out), _ in outcomes] == expected


def test_a_wait_that_only_reports_its_delay_has_no_time_out(kernels):
    """Its reports race with each other, but no order needs them: the wait goes on until its signal comes."""
    result = commsim.run(lambda rank: rank.launch(kernels.reports, rank.zeros(64, np.int32), blocks=2), 1)
    assert result.findings == [] and "other order" in str(result), str(result)


def watchdog(tries, is_met):
    def kernel(w):
        ub = block()
        for _ in range(tries):
            if is_met(get(on(w.flags, w.me), ub), w.me):
                return
        put(w.out, -1)
        raise TimeoutError

    return lambda rank: rank.launch(kernel, World(rank))


def test_a_watchdog_is_reported_as_the_hang_that_it_caught(kernels):
    """With the value that it waited for, if that can be found."""

    def in_cpp(way):
        return lambda rank: rank.launch(kernels.watches, rank.zeros(16, np.int32), way)

    def threads_trap(flag):
        for _ in range(5):
            if volatile(flag)[threadIdx.x] >= 9:
                return
        raise TimeoutError

    cases = {
        watchdog(1000, lambda value, _: value >= 3): 3,
        watchdog(2, lambda value, _: value): 1,
        watchdog(3, lambda value, me: value == 1000 * 0xC0FF + me): 1000 * 0xC0FF + 2,
        watchdog(5, lambda value, _: value * 77777 % 100003 == 5): None,
        in_threads(threads_trap, 4, ints(4)): 9,
        in_cpp(0): 1,
        in_cpp(1): 0xC0FFEE + 1,
        in_cpp(2): None,
        in_cpp(3): 0xC0FFEE * 3,
    }
    outcomes = each_on_a_rank(cases)
    assert [{str(each.kind) for each in findings} for _, findings in outcomes] == [{"deadlock"}] * len(cases)
    assert [edge.awaited for edge in outcomes[0][1][0].waits] == [*cases.values()]
    assert all("own time-out then stopped the kernel" in findings[0].why for _, findings in outcomes[:-1])


def test_a_trap_after_a_loop_that_waits_for_nothing_is_reported_where_it_is(kernels):
    def adds(w):
        ub, total = block(), 0
        for _ in range(20):
            total += get(on(w.flags, w.me), ub)
        assert total == 20

    def checks_a_bound(w):
        ub = block()
        put(w.out, 5)
        for row in range(8):
            assert row < get(w.out, ub)

    cases = [lambda rank, kernel=kernel: rank.launch(kernel, World(rank)) for kernel in (adds, checks_a_bound)]
    cases.append(lambda rank: rank.launch(kernels.watches, rank.zeros(16, np.int32), 4))
    assert [[each.kind for each in findings] for _, findings in each_on_a_rank(cases)] == [["crash"]] * 3


def test_looking_for_the_end_of_a_loop_prints_and_writes_nothing(tmp_path):
    def kernel(w):
        ub = block()
        while w.turn < 10**8 and not get(on(w.flags, 0), ub):
            w.turn += 1
        with open(tmp_path / "notes", "a") as file:
            print("gave up after", w.turn, file=file)

    assert run(kernel, 1).findings == []
    assert (tmp_path / "notes").read_text() == "gave up after 100000000\n"


def test_the_shorter_of_two_time_outs_ends_first():
    def kernel(w):
        ub = block()
        for _ in range(10**9 if w.me else 10**7):
            if get(on(w.flags, w.me), ub):
                return copy(w.out, on(w.data, 1))
        assert w.me == 0
        put(on(w.data, 1), 7)
        return put(on(w.flags, 1), 1)

    result = run(kernel)
    assert (result.findings, result.outputs[1][0]) == ([], 7), str(result)


def test_a_slow_sender_does_not_make_a_short_wait_give_up():
    def kernel(w):
        ub = block()
        if w.me:
            assert any(get(on(w.flags, 1), ub) for _ in range(3))
            return
        for step in range(220):  # a round each
            put(on(w.data, 0), step, ub=ub)
            get(on(w.data, 0), ub)
        put(on(w.flags, 1), 1)

    assert run(kernel).findings == []


@pytest.mark.parametrize(("sender", "waiter"), [(0, 1), (8, 0), (0, 8)])
def test_a_sender_that_repeats_a_load_does_not_make_a_short_wait_fail(sender, waiter):
    def kernel(w):
        ub = block()
        if w.me == waiter:
            assert any(get(on(w.flags, waiter), ub) for _ in range(2))
        if w.me == sender:
            for _ in range(6):
                put(w.out, 1, ub=ub)
                get(w.out, ub)
            put(on(w.flags, waiter), 1)

    result = run(kernel, 1 + max(sender, waiter), schedule="early")
    assert result.findings == [], str(result)


@pytest.mark.parametrize("words", [1, 2])
def test_a_wait_of_two_tries_may_need_many_signals(words):
    def kernel(w):
        if w.me:
            put(on(w.data + 8 * w.me, 0), 7)
            return put(on(w.flags + 8 * (w.me % words), 0), 1, add=True)
        ub = block()
        assert any(sum(get(on(w.flags + 8 * n, 0), ub) for n in range(words)) == 4 for _ in range(2))
        return copy(w.out, on(w.data + 8, 0), 4)

    result = run(kernel, 5)
    assert (result.findings, result.outputs[0][0]) == ([], 7), str(result)


@pytest.mark.parametrize("gives_up", [True, False])
def test_a_wait_that_gave_up_is_told_from_one_that_asks_for_too_little(gives_up):
    def kernel(w):
        if w.me == 0:
            put(on(w.flags + 8, 1), 5)
            put(on(w.flags, 1), 1)
            return
        for _ in range(1000):
            if get(on(w.flags, 1)) >= gives_up:
                break
        put(on(w.flags + 16, 1), get(on(w.flags + 8, 1)))

    (race,) = commsim.run(lambda rank: rank.launch(kernel, World(rank)), 2).findings
    assert "it ended with the word still at its initial value" in race.why
    assert ("several times" in race.why, race.fix.startswith("if the loop can give up")) == (gives_up, gives_up)


def test_a_read_after_a_time_out_is_not_blamed_on_the_writer_s_wait_for_a_credit():
    def kernel(w):
        for turn in range(2):
            if w.me == 0:
                wait(on(w.flags + 8, 0), turn)
                put(on(w.data, 1), 5 + turn)
                put(on(w.flags, 1), 1, add=True)
                continue
            ub, tries = block(), 5 if turn else 10**9
            while tries and get(on(w.flags, 1), ub) <= turn:
                tries -= 1
            put(w.out, get(on(w.data, 1)))
            put(on(w.flags + 8, 0), 1, add=True)

    (race,) = run(kernel, schedule="early+pause:r0c0.MTE3.3,r1c0.GIVES_UP").findings
    assert race.why.startswith("the wait for `flags[0]`")
    assert race.fix.startswith("if the loop can give up")


def wait_for(flag, value, tries):
    ub = block()
    while 0 <= get(flag, ub) < value:
        if tries is not None and not (tries := tries - 1):
            break
    return ub[0]


@pytest.mark.parametrize(("low", "high", "is_same_line"), [(None, None, False), (None, None, True), (None, 2, True)])
def test_a_high_rank_is_woken_as_a_low_one_is(low, high, is_same_line):
    """A counted wait must keep its last try, and any other see the first signal."""

    def kernel(w):
        ub, tries = block(), low if w.me == 4 else high
        if w.me == 4 or (w.me == 9 and is_same_line):
            w.out[0] = wait_for(on(w.flags, w.me), 3 if tries else 1, tries)
        if w.me == 9 and not is_same_line:
            w.out[0] = wait_for(on(w.flags, w.me), 3 if tries else 1, tries)
        if 1 <= w.me <= 3:
            for step in range(4 * w.me):  # so that the signals come in different rounds
                put(on(w.data, w.me), step, ub=ub)
                get(on(w.data, w.me), ub)
            for waiter in (4, 9):
                put(on(w.flags, waiter), 1, add=True)

    result = run(kernel, 10, schedule="early")
    assert result.findings == [], str(result)
    assert [result.outputs[rank][0] for rank in (4, 9)] == [3 if tries else 1 for tries in (low, high)]


def signal_one_by_one(w, waiters, ub):
    for waiter in waiters:
        for step in range(4):  # so that the signals come in different rounds
            put(on(w.data, 1), step, ub=ub)
            get(on(w.data, 1), ub)
        put(on(w.flags, waiter), 1, add=True)


@pytest.mark.parametrize(("signals", "limit", "expected"), [(7, 3, []), (7, 2, []), (0, 6, ["deadlock"])])
def test_a_high_ranks_time_out_counts_although_low_ranks_have_none(signals, limit, expected):
    def kernel(w):
        ub, tries, most = block(), 0, limit * w.me // 9
        while w.me in (0, 9) and get(on(w.flags, w.me), ub) < (7 if w.me else 1):
            assert not most or (tries := tries + 1) < most
        if w.me == 1:
            put(on(w.flags, 0), 1)
            signal_one_by_one(w, [9] * signals, ub)

    assert kinds(run(kernel, 10, schedule="early")) == expected


def test_a_high_ranks_count_may_end_at_zero_and_live_in_a_list():
    def kernel(w):
        ub, retries = block(), [1 if w.me == 9 else -1]
        while w.me in (0, 3, 9) and get(on(w.flags, w.me), ub) < (2 if w.me == 9 else 1):
            assert retries[0]
            retries[0] -= retries[0] > 0
        if w.me == 1:
            signal_one_by_one(w, (0, 3, 9, 9), ub)

    assert kinds(run(kernel, 10, schedule="early")) == []


def test_a_wait_of_two_tries_keeps_its_last_although_it_is_endless_on_other_ranks():
    def kernel(w):
        ub, me, retries = block(), w.me, 10 - w.me
        while me in (0, 3, 9) and get(on(w.flags, me), ub) < (2 if me == 9 else 1):
            assert retries
            retries -= me == 9
        if w.me == 1:
            signal_one_by_one(w, (0, 3, 9, 9), ub)

    assert kinds(run(kernel, 10, schedule="early")) == []


def test_a_count_may_live_in_a_private_attribute_of_a_class():
    class Budget:
        _left = 100

        @classmethod
        def spend(cls):
            cls._left -= 1
            return cls._left

    def kernel(w):
        ub = block()
        while not get(on(w.flags, 0), ub) and Budget.spend():
            pass

    assert kinds(run(kernel, 1)) == []
