"""A finding cites the line that tells two accesses apart, in the kernel's own dialect, and only facts."""

from pathlib import Path

import numpy as np
from commsim.ranks.bugs import skipped_call
from steps import World, block, copy, get, on, only, put, run, wait

import commsim
from commsim import cce, native


def line_of(mark):
    lines = Path(__file__).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {mark}"))


def raw(member, dtype, offset=0):
    return on((cce.window(0, 0) + offset).view(dtype), member)


def test_stores_through_one_helper_are_told_apart_by_their_callers():
    def store(to, ub):
        cce.copy_ubuf_to_gm(to, ub, 0, 1, 1, 0, 0)

    def kernel(w):
        ub = block()
        put(w.out, 1, ub=ub)
        store(on(w.data, w.right), ub)  # data
        store(on(w.flags, w.right), ub)  # flag
        wait(on(w.flags, w.me))  # wait
        get(on(w.data, w.me))

    race = only(run(kernel), "race")
    assert f"(test_words.py:{line_of('wait')}), stored at test_words.py:{line_of('flag')}" in race.why
    assert race.fix.endswith(f"between lines {line_of('data')} and {line_of('flag')}")
    assert [edit.line for edit in race.edits] == [line_of("flag")]


def test_launches_with_other_flags_and_the_same_bytes():
    def kernel(w):
        flag = w.flags + w.turn % 2 * 8
        put(on(w.data, w.right), w.turn + 1)
        put(on(flag, w.right), w.turn + 1)
        wait(on(flag, w.me), w.turn + 1)
        copy(w.out, on(w.data, w.me))

    race = only(run(kernel, launches=4), "race")
    assert "launches 1 and 2 use different flags but the same bytes" in race.why
    assert "check the offset" in race.fix


def test_two_kernels_that_use_the_same_window_bytes_are_named():
    def swap(out, me):
        put(raw(1 - me, np.int32), 5)
        put(raw(1 - me, np.int32, 512), 1)
        wait(raw(me, np.int32, 512))
        copy(out, raw(me, np.int32))

    def attention(*args):
        swap(*args)

    def experts(*args):
        swap(*args)

    def main(rank):
        for kernel in (attention, experts):
            rank.launch(kernel, rank.zeros(8, np.int32), rank.id)

    race = next(each for each in commsim.run(main, 2).findings if each.kind == "race")
    assert "`attention` and `experts` each write and read these same window bytes" in race.why
    assert race.fix.startswith("give each kernel its own bytes")


def test_ascend_c_on_a_raw_window():
    kernels = native.load(Path(__file__).with_name("words.cpp"), auto_sync=False)

    def main(rank):
        window = []
        rank.launch(lambda: window.append(raw(rank.id, np.float32)))
        rank.launch(kernels.float_wait if rank.id else kernels.two_stores, *window)

    result = commsim.run(main, 2)
    races = {race.fix.partition(" between")[0]: race for race in result.findings if race.kind == "race"}
    flag = "Flag<HardEvent::MTE3_MTE2>(GetTPipePtr()->FetchEventID(HardEvent::MTE3_MTE2))"
    assert races[f"add Set{flag}; Wait{flag}"].tried
    assert races["add PipeBarrier<PIPE_MTE3>()"].sites[0].subject == "data_window[32:64] (through inboxGm)"
    assert only(result, "deadlock").sites[0].subject.endswith("last saw 0.0, waits for 2.0")


def test_the_user_s_line_comes_before_a_shipped_operator_s():
    (hang,) = commsim.run(skipped_call.main, 4, args=[skipped_call.Params()], spin_turns=20).findings
    assert str(hang).splitlines()[2].split()[0].startswith("skipped_call.py:")


def test_a_cross_core_flag_that_is_waited_for_once_too_often():
    def kernel():
        for _ in range(4 if cce.is_cube() else 3):
            if cce.is_cube():
                cce.wait_flag_dev(1)
            else:
                cce.ffts_cross_core_sync(cce.PIPE_MTE3, 0x121)  # credit

    hang = only(commsim.run(lambda rank: rank.launch(kernel, kind="mix"), 1), "deadlock")
    where = f"test_words.py:{line_of('credit')}"
    assert hang.why == f"cores 0-1 each set it 3 times ({where}) and have ended; this is wait 4"


def test_a_clear_that_a_late_round_s_signal_can_meet():
    def kernel(w):
        put(on(w.flags, w.right), 1)
        wait(on(w.flags, w.me))
        put(on(w.flags, w.me), 0)

    def main(rank):
        w = World(rank)
        for _ in range(2):
            rank.launch(kernel, w)

    assert any("clear of `flags` can erase" in each.message for each in commsim.run(main, 2).findings)


def test_a_float_flag_in_plain_bytes_is_shown_as_one_in_a_race():
    def kernel(w, flag):
        ub = cce.alloc_ub(64, np.float32)
        if w.me == 0:
            cce.vector_dup(ub, 1, 1, 1, 1, 8, 8)
            cce.pipe_barrier(cce.PIPE_ALL)
            for word in (0, 8):
                put(on(w.data, 1) + word, 7)
                cce.pipe_barrier(cce.PIPE_ALL)
                cce.copy_ubuf_to_gm(on(flag, 1), ub, 0, 1, 1, 0, 0)
                cce.pipe_barrier(cce.PIPE_ALL)
                cce.vadds(ub, ub, 1, 1, 1, 1, 8, 8)
                cce.pipe_barrier(cce.PIPE_ALL)
            return
        while True:
            cce.copy_gm_to_ubuf(ub, on(flag, 1), 0, 1, 1, 0, 0)
            cce.pipe_barrier(cce.PIPE_ALL)
            if ub[0] >= 1:
                break
        get(on(w.data, 1) + 8)

    def main(rank):
        rank.launch(kernel, World(rank), rank.world.alloc(32, np.uint8).view(np.float32))

    assert "it saw 1.0 as a float32" in only(commsim.run(main), "race").why


def test_a_flag_that_a_loop_stores_before_its_data():
    def kernel(w):
        flag, rows = on(w.flags, 1), on(w.data, 1)
        for turn in range(3):
            if w.me == 0:
                put(flag, turn + 1)  # the early flag
                put(rows + 8 * turn, 5)
            else:
                wait(flag, turn + 1)
                copy(w.out + 8 * turn, rows + 8 * turn)

    race = only(run(kernel), "race")
    assert f"a signal (test_words.py:{line_of('the early flag')}) that rank 0 sends before its write" in race.why
    assert race.fix.startswith("send the signal after the write")
