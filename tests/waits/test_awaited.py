"""A hung core is asked which value would end its wait. Each case has its own rank."""

from importlib import import_module

import numpy as np
import pytest
from steps import World, block, get, on, only, put, run, sync

import commsim
from commsim import cce
from commsim.cce import PIPE_MTE2, PIPE_S

CONDITIONS = {
    "at least": (lambda v: v >= 7, 7),
    "equal, and below": (lambda v: v == 3, 3),
    "far above": (lambda v: v * 3 > 300_000, 100_001),
    "far below": (lambda v: v * 3 < -3000, -1001),
    "a magic number": (lambda v: v == 0xC0FFEE, 0xC0FFEE),
    "a bit": (lambda v: v & 8, 8),
    "nothing": (lambda v: v != v, None),
}


def test_the_nearest_value_that_ends_a_loop():
    def kernel(w):
        is_met, ub = [*CONDITIONS.values()][w.me][0], block()
        put(on(w.flags, w.me), 5)
        while not is_met(get(on(w.flags, w.me), ub)):
            pass
        put(w.out, 0xC0FFEE)

    edges = run(kernel, len(CONDITIONS), spin_turns=30).findings[0].waits
    assert [(edge.seen, edge.awaited) for edge in edges] == [(5, awaited) for _, awaited in CONDITIONS.values()]


def test_a_loop_that_fails_on_a_value_does_not_wait_for_it():
    def kernel(w):
        ub = block()
        while (value := get(on(w.flags, 0), ub)) < 2:
            assert value != 1

    assert only(run(kernel, 1, spin_turns=30), "deadlock").waits[0].awaited == 2


def test_asking_leaves_no_trace(tmp_path, capfd):
    def kernel(w):
        ub = block()
        while not get(on(w.flags, 0), ub):
            pass
        print("after the wait")
        (tmp_path / "after").write_text("the wait")

    assert only(run(kernel, 1), "deadlock").waits[0].awaited == 1
    assert ([*tmp_path.iterdir()], capfd.readouterr().out) == ([], "")


def floats(flag, tile):
    cce.copy_gm_to_ubuf(tile, flag, 0, 1, 1, 0, 0)
    sync(PIPE_MTE2, PIPE_S)
    return [tile[word] for word in range(8)]


def bits(*values):
    return np.array(values, np.float32).view(np.int32).tolist()


def test_a_value_has_the_type_of_its_load():
    def kernel(status):
        tile = cce.alloc_ub(8, np.float32)
        put(on(status, 0), *bits(1))
        while floats(on(status, 0), tile)[0] != 2:
            pass

    hang = only(commsim.run(lambda rank: rank.launch(kernel, rank.world.alloc(32, np.uint8)), 1), "deadlock")
    assert hang.sites[0].subject.endswith("last saw 1.0, waits for 2.0")
    assert (hang.waits[0].seen, hang.waits[0].awaited) == (1.0, 2.0)


def test_data_that_equals_the_marker_has_arrived_and_is_rejected():
    def gather(w):
        tile = cce.alloc_ub(8, np.float32)
        put(on(w.data, w.right), *bits(1, 2, 3, 4, 5, 0, 7, 8))
        while -0.0 in floats(on(w.data, w.me), tile):
            pass

    def main(rank):
        w = World(rank)
        rank.launch(lambda: put(on(w.data, w.me), *bits(-0.0)))
        rank.barrier()
        rank.launch(gather, w)

    hang = only(commsim.run(main, 2), "deadlock")
    assert "every store to it has arrived, and the loop rejects what it sees" in hang.message
    assert "changed `data[5]` from -0.0 to 0.0" in hang.why


@pytest.mark.parametrize(
    ("entry", "waits"),
    [("dropped_route", [("returned[0]", 1, 2)]), ("late_credits", [("head[0]", 1, 2), ("tail[0]", 3, 4)])],
)
def test_the_gallery_s_hangs(entry, waits):
    program = import_module(f"commsim.ranks.bugs.{entry}")
    hang = only(commsim.run(program.main, 2, args=[program.Params()]), "deadlock")
    assert [(edge.on, edge.seen, edge.awaited) for edge in hang.waits] == waits
