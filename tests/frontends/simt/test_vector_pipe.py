"""A core's scalar code goes on while its SIMT threads run, and the two may wait for each other."""

from pathlib import Path

import numpy as np
import pytest
from kit import kinds
from steps import block, get, on, put, run, sync, wait

import commsim
from commsim import cce, native, simt
from commsim.cce import PIPE_MTE2, PIPE_S


def zeroed(count):
    words = [block() for _ in range(count)]
    for each in words:
        each[0] = 0
    cce.pipe_barrier(cce.PIPE_ALL)
    return words


def await_word(flag):
    while simt.asc_ldcg(flag) != 1:
        pass


def threads_wait(w, fault):
    """For a copy to UB."""

    def threads():
        if fault != "one warp does not wait" or simt.threadIdx.x < 32:
            await_word(flag)
        w.out[simt.threadIdx.x] = row[0] + 7

    flag, row = zeroed(2)
    simt.asc_vf_call(threads, 64)
    cce.copy_gm_to_ubuf(row, w.out + 256, 0, 1, 1, 0, 0)
    if fault != "the copy is not awaited":
        sync(PIPE_MTE2, PIPE_S)
    if fault == "a barrier comes first":
        cce.pipe_barrier(cce.PIPE_ALL)
    flag[0] = 1


def scalar_code_waits(w, fault):
    """For data in UB and in GM, from a function that never waits itself."""

    def threads():
        data[0] = w.out[8] = 3
        if fault != "no fence":
            simt.asc_threadfence()
        flag[0] = 1

    flag, data = zeroed(2)
    simt.asc_vf_call(threads, 1)
    if fault == "a counted loop":
        sum(flag[0] for _ in range(100))
    while not fault.startswith("a counted") and flag[0] != 1:
        pass
    put(w.out, data[0] + get(w.out + 8) + 1)


def take_turns(w, fault):
    """The second function is queued behind the first, and finds its flag set. The scalar waits have a time-out."""

    def first():
        for turn in (1, 2):
            ping[0] = turn
            while simt.asc_ldcg(pong) != turn:
                pass

    def second():
        await_word(flag)
        w.out[0] = 7

    ping, pong, flag = zeroed(3)
    simt.asc_vf_call(first, 1)
    simt.asc_vf_call(second, 1)
    flag[0] = 1
    for turn in (1, 2):
        any(ping[0] == turn for _ in range(1000))
        pong[0] = turn


def both_wait(w, fault):
    """Through GM, and by way of the other rank."""

    def threads():
        await_word(on(w.flags + 8, w.me))
        w.out[0] = 7

    simt.asc_vf_call(threads, 1)
    if fault != "no signal":
        put(on(w.flags, w.right), 1)
    wait(on(w.flags, w.me))
    put(on(w.flags + 8, w.me), 1)


@pytest.mark.parametrize(
    ("kernel", "fault", "expected"),
    [
        (threads_wait, "", None),
        (threads_wait, "one warp does not wait", "race"),
        (threads_wait, "the copy is not awaited", "race"),
        (threads_wait, "a barrier comes first", "deadlock"),
        (scalar_code_waits, "", None),
        (scalar_code_waits, "no fence", "race"),
        (scalar_code_waits, "a counted loop", "race"),
        (take_turns, "", None),
        (both_wait, "", None),
        (both_wait, "no signal", "deadlock"),
    ],
)
def test_flags_between_threads_and_scalar_code(kernel, fault, expected):
    result = run(lambda w: kernel(w, fault), 1 + (kernel is both_wait), chip="950", schedule="early")
    assert set(kinds(result)) == {expected} - {None}, str(result)
    assert expected or result.outputs[0][0] == 7


@pytest.mark.parametrize("is_fenced", [True, False])
def test_a_ring_in_cpp_needs_its_fence(is_fenced):
    kernels = native.load(Path(__file__).with_name("beside_threads.cpp"))

    def main(rank):
        table, out = rank.to_device(np.arange(48, dtype=np.int32)), rank.zeros(6, np.int32)
        rank.launch(kernels.serves, table, out, is_fenced)
        return rank.to_host(out).tolist()

    result = commsim.run(main, 1, chip="950", try_fixes=False, schedule="early")
    assert set(kinds(result)) == (set() if is_fenced else {"race"}), str(result)
    assert is_fenced or "`ring`" in str(result)  # the third variable of its line
    assert result.outputs == [[40, 32, 24, 16, 8, 0]]
