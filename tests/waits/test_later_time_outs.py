"""A loop that an abort flag ends comes first. The wait behind it can give up only if that loop has run out too."""

import numpy as np
import pytest
from kit import kinds
from steps import NO_TRIALS, block, get, on, put, run, wait

import commsim
from commsim import cce, simt

slow = pytest.mark.slow


def scalar_case(stores, is_checked):
    def kernel(w):
        words = {"abort": on(w.flags + 64, 1), "flag": on(w.flags, 1), "relay": on(w.flags, w.size - 1) + 8}
        if w.me == 0:
            put(on(w.data, 1), 5)
            for name in stores:
                put(words[name], 1)
        elif w.me == 2:
            wait(words["relay"])
            put(words["abort"], 1)
        else:
            ub = block()
            any(get(words["abort"], ub) for _ in range(300))
            if any(get(words["flag"], ub) for _ in range(3)) or not is_checked:
                put(w.out, get(on(w.data, 1)))

    return lambda **options: run(kernel, 2 + ("relay" in stores), **options)


def thread_case(stores, is_checked):
    def is_set_within(flag, tries):
        while tries and not simt.asc_ldcg(flag):
            tries -= 1
        return tries > 0

    def hand_over(data, flags, out):
        if simt.blockIdx.x == 0:
            data[0] = 5
            for name in stores:
                simt.asc_threadfence()
                flags[32 * (name == "abort")] = 1
        else:
            is_set_within(flags + 32, 300)
            if is_set_within(flags, 5) or not is_checked:
                out[0] = simt.asc_ldcg(data)

    def main(rank):
        rank.launch(simt.asc_vf_call, hand_over, 1, *(rank.zeros(64, np.int32) for _ in range(3)), blocks=2)

    return lambda **options: commsim.run(main, 1, chip="950", **NO_TRIALS | options)


def one_line_case(stores, is_checked):
    def kernel(w):
        flags, ub = {name: on(w.flags + 8 * n, 1) for n, name in enumerate(("abort", "other", "flag"))}, block()
        if w.me == 0:
            put(on(w.data, 1), 5)
            for name in stores:
                put(flags[name], 1)
        elif sum(any(get(flag, ub) for _ in range(30)) for flag in flags.values()) or not is_checked:
            put(w.out, get(on(w.data, 1)))

    return lambda **options: run(kernel, **options)


@pytest.mark.parametrize(
    ("case", "stores"),
    [
        (scalar_case, ("flag", "abort")),
        (thread_case, ("abort", "flag")),
        pytest.param(scalar_case, ("abort", "flag"), marks=slow),
        pytest.param(scalar_case, ("flag", "relay"), marks=slow),
        pytest.param(one_line_case, ("flag", "other", "abort"), marks=slow),
        pytest.param(one_line_case, ("abort", "other", "flag"), marks=slow),
        pytest.param(thread_case, ("flag", "abort"), marks=slow),
    ],
)
def test_a_read_behind_several_time_outs_is_a_race(case, stores):
    result = case(stores, is_checked=False)()
    assert kinds(result) == ["race"], str(result)
    assert "can end without" in result.findings[0].why
    assert kinds(case(stores, is_checked=False)(schedule=result.findings[0].schedule)) == ["race"]
    assert case(stores, is_checked=True)().findings == []


def test_a_fix_that_hangs_after_a_time_out_is_not_offered():
    def kernel(w):
        ub, core = block(), cce.get_block_idx()
        if core == 0:
            put(on(w.flags, 0), 1)
        elif core == 1:
            put(on(w.data, 0), 5)
        elif not any(get(on(w.flags, 0), ub) for _ in range(10)):
            put(w.out, get(on(w.data, 0)))

    (race,) = run(kernel, 1, blocks=3, try_fixes=True).findings
    assert (race.kind, race.edits) == ("race", ())


@pytest.mark.parametrize(("pause", "said"), [("r0c0.GIVESUP", "not like .*GIVES_UP"), ("r2c0.GIVES_UP", "last is 1")])
def test_a_mistyped_order_is_refused(pause, said):
    with pytest.raises(commsim.InputError, match=said):
        run(print, schedule=f"early+pause:{pause}")
