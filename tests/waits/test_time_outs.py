"""Waits for a signal that never comes end by their own count or clock."""

import numpy as np
import pytest
from kit import kinds
from steps import block, copy, get, on, only, put, run

import commsim
from commsim import native

SOURCE = """
#include "kernel_operator.h"
static int get(volatile __gm__ int32_t* flag) { dcci((__gm__ int32_t*)flag, SINGLE_CACHE_LINE); return *flag; }
extern "C" __global__ __aicore__ void waits(__gm__ int32_t* flag, __gm__ int64_t* out, int way)
{
    int tries = 0;
    int64_t left = 30000000000, start = AscendC::GetSystemCycle();
    if (way == 0) while (!get(flag) && tries < 123456789) tries++;
    if (way == 1) while (!get(flag) && ++tries != 100000000) {}
    if (way == 2) while (!get(flag) && left > 7) left--;
    if (way == 3) while (!get(flag) && AscendC::GetSystemCycle() - start < 3000000000) {}
    if (way == 4) while (AscendC::GetSystemCycle() - start < 3000000000) {}
    if (way == 5) while (!get(flag)) if (++tries > 100000000) trap();
    if (way == 6) { for (int n = 0; n < 40; n++) tries += get(flag); if (tries != 40) trap(); }
    if (way == 7) while (get(flag) != 0xC0FFEE) if (++tries > 30) trap();
    if (way == 8) for (int n = 0; n < 90; n++) for (int m = 0; m < 70; m++) if (get(flag)) return;
    if (way == 9) for (int n = 0; n < 3; n++) for (int m = 0; m < 7654321; m++) if (get(flag)) return;
    *out = way < 2 ? tries : way == 2 ? left : AscendC::GetSystemCycle() - start >= 3000000000;
}
"""
REPORTING = """
#include "kernel_operator.h"
extern "C" __global__ __aicore__ void waits(__gm__ int32_t* flag)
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


def test_python_loops_end_with_the_count_that_they_would_have():
    def kernel(w):
        ub, flag, tries = block(), on(w.flags, w.me), 0
        if w.me == 0:
            while tries < 10**9 + 7 and not get(flag, ub):
                tries += 1
        elif w.me == 1:
            for tries in range(123_456_789):  # noqa: B007
                if get(flag, ub):
                    break
        else:
            while not get(flag, ub) and (tries := tries + 1) != 7_654_321:
                pass
        put(w.out, tries)

    result = run(kernel, 3)
    assert (result.findings, [out[0] for out in result.outputs]) == ([], [10**9 + 7, 123_456_788, 7_654_321])


def test_cpp_loops_end_by_their_count_or_their_clock(tmp_path):
    (tmp_path / "waits.cpp").write_text(SOURCE)
    kernels = native.load(tmp_path / "waits.cpp")

    def main(rank):
        rank.launch(kernels.waits, rank.zeros(16, np.int32), out := rank.zeros(8, np.int64), rank.id)
        return rank.to_host(out)[0]

    result = commsim.run(main, 6)
    assert result.outputs == [123456789, 100000000, 7, 1, 1, None]
    assert (
        kinds(result) == ["deadlock"] and "time-out then stopped the kernel at waits.cpp:13" in result.findings[0].why
    )


def test_a_wait_that_only_reports_its_delay_has_no_time_out(tmp_path):
    """Its reports race with each other, but no order needs them: the wait goes on until its signal comes."""
    (tmp_path / "waits.cpp").write_text(REPORTING)
    kernels = native.load(tmp_path / "waits.cpp")
    result = commsim.run(lambda rank: rank.launch(kernels.waits, rank.zeros(64, np.int32), blocks=2), 1)
    assert result.findings == [] and "other order" in str(result), str(result)


def test_a_watchdog_is_reported_as_the_hang_that_it_caught():
    def kernel(w):
        ub = block()
        for _ in range(1000):
            if get(on(w.flags, 0), ub):
                return
        put(w.out, -1)
        raise TimeoutError

    hang = only(run(kernel, 1), "deadlock")
    assert "flags[0]" in hang.message and "own time-out" in hang.why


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
        for step in range(450):  # a round each
            put(on(w.data, 0), step, ub=ub)
            get(on(w.data, 0), ub)
        put(on(w.flags, 1), 1)

    assert run(kernel).findings == []


@pytest.mark.parametrize("kind", ["crash", "deadlock"])
def test_a_trap_after_a_loop_is_a_hang_only_if_some_value_would_have_ended_the_loop(kind):
    def kernel(w):
        ub, total = block(), 0
        for _ in range(20):
            total += (value := get(on(w.flags, 0), ub))
            if kind == "deadlock" and value == 0xC0FFEE:
                return
        assert total == 20

    assert kinds(run(kernel, 1)) == [kind]


@pytest.mark.parametrize(("way", "found"), [(6, ["crash"]), (7, ["deadlock"]), (8, []), (9, [])])
def test_cpp_loops_that_are_counted_watched_or_nested(tmp_path, way, found):
    (tmp_path / "waits.cpp").write_text(SOURCE)
    kernels = native.load(tmp_path / "waits.cpp")

    def main(rank):
        rank.launch(kernels.waits, rank.zeros(16, np.int32), rank.zeros(8, np.int64), way)

    assert kinds(commsim.run(main, 1)) == found


def test_a_wait_may_have_fewer_tries_than_signals():
    def kernel(w):
        if w.me:
            put(on(w.data + 8 * w.me, 0), 7)
            return put(on(w.flags, 0), 1, add=True)
        assert any(get(on(w.flags, 0)) == 5 for _ in range(3))
        return copy(w.out, on(w.data + 8, 0), 5)

    result = run(kernel, 6)
    assert (result.findings, result.outputs[0][0]) == ([], 7), str(result)


@pytest.mark.parametrize(("outer", "inner"), [(90, 70), (3, 10**7)])
def test_nested_loops_end_by_their_counts(outer, inner):
    def kernel(w):
        ub = block()
        for _ in range(outer):
            for _ in range(inner):
                if get(on(w.flags, 0), ub):
                    return
        put(w.out, -1)

    result = run(kernel, 1)
    assert (result.findings, result.outputs[0][0]) == ([], -1)
