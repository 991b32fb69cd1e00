"""Waits that are written as recursions, and waits that fail in their first turn."""

from functools import partial
from pathlib import Path

import pytest
from kit import kinds
from steps import World, block, get, on, put

import commsim
from commsim import native, simt


def recurses(flag, out, ub=None):
    ub = ub or block()
    if get(flag, ub) != 1:
        recurses(flag, out, ub)


def takes_turns(flag, out, ub=None):
    ub = ub or block()
    return get(flag, ub) == 1 or (lambda: takes_turns(flag, out, ub))()


def thread_recurses(flag, out):
    if simt.asc_ldcg(flag) != 1:
        thread_recurses(flag, out)


def counts_down(flag, out, left=4):
    if left:
        put(out + 8, get(flag))
        counts_down(flag, out, left - 1)


def gives_up(flag, out, left=20):
    if get(flag) != 1 and left:
        gives_up(flag, out, left - 1)


def fails_in_a_wait(flag, out):
    while get(flag) != 1:
        get(out + 600)


def thread_fails_in_a_wait(flag, out):
    while True:
        seen = simt.asc_ldcg(flag)
        if seen == 1:
            break
        out[600] = seen


def fails_on_an_index(flag, out):
    turn = 0
    while (turn := turn + 1) < 2:
        index = get(flag)
        get(out + 600 - 600 * index)


def run(name, sends=True):
    """Rank 0 publishes a word. Rank 1 runs the named kernel on the flag, and then reads that word."""
    if name.startswith("cpp "):
        kernel = getattr(native.load(Path(__file__).with_name("odd_loops.cpp")), name.removeprefix("cpp "))
    elif name.startswith("thread"):
        kernel = partial(simt.asc_vf_call, globals()[name], 1)
    else:
        kernel = globals()[name]

    def main(rank):
        w = World(rank)
        if w.me:
            rank.launch(kernel, on(w.flags, 1), w.out)
            rank.launch(lambda: put(w.out, get(on(w.data, 1))))
        elif sends:
            rank.launch(lambda: (put(on(w.data, 1), 5), put(on(w.flags, 1), 1)))
        return rank.to_host(w.out)[0]

    return commsim.run(
        main, chip="950", try_fixes=False, schedule=None if name in ("recurses", "gives_up") else "early"
    )


@pytest.mark.parametrize("name", ["recurses", "takes_turns", "thread_recurses", "cpp recurses"])
def test_a_recursion_is_a_wait_and_can_hang(name):
    result = run(name)
    assert (result.findings, result.outputs[1]) == ([], 5), str(result)
    assert kinds(run(name, sends=False)) == ["deadlock"]


@pytest.mark.parametrize("name", ["counts_down", "gives_up"])
def test_a_recursion_that_ends_without_the_flag_orders_nothing(name):
    assert set(kinds(run(name))) == {"race"}


@pytest.mark.parametrize("name", ["fails_in_a_wait", "thread_fails_in_a_wait", "cpp fails_in_a_wait"])
def test_a_wait_that_fails_in_its_first_turn_is_no_race(name):
    assert kinds(run(name)) == ["out-of-bounds"]


@pytest.mark.parametrize("name", ["fails_on_an_index", "cpp fails_on_an_index"])
def test_a_racy_value_that_causes_a_failure_is_reported_with_it(name):
    assert sorted(kinds(run(name))) == ["out-of-bounds", "race"]
