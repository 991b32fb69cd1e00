"""A hang's arrows point only at ranks that owe a signal. A guess is no arrow."""

from bisect import bisect
from collections import Counter

import numpy as np
import pytest
from commsim.ranks import moe
from kit import cli_here
from shipped_programs import plan_of
from steps import World, on, only, put, run, wait

import commsim
from commsim import cce

FLAGS = {
    "fused": ("even_flags", "odd_flags", "counters"),
    "v2": ("dispatch_flags_0", "dispatch_flags_1", "combine_flags_0", "combine_flags_1"),
}


def run_moe(protocol, out, *faults):
    params = moe.Params(tokens=2, hidden=32, experts=8, top_k=2, layers=2, blocks=2, protocol=protocol)
    plan = plan_of(moe, params, 4)
    result = commsim.run(moe.main, 4, args=[plan], schedule="early", spin_turns=20, faults=faults, out=out)
    return result, commsim.SavedRun(out)


def launches(saved, rank):
    return [each.number for each in saved.records(rank=rank, kind="release") if each.core_kind == "host"]


def signals(saved, buffer, owner=None):
    found = [each for kind in ("store", "atomic") for each in saved.records(buffer=buffer, owner=owner, kind=kind)]
    return [each for each in found if each.kind != "clear"]


def senders(saved, edge, launch):
    """Of the edge's word, in one launch."""
    found = signals(saved, edge.on, edge.rank)
    return Counter(each.rank for each in found if bisect(launches(saved, each.rank), each.number) == launch)


def check_drops(protocol, folder, step):
    """Returns how many waits there were, and how many of them had an arrow."""
    _, clean = run_moe(protocol, folder / "clean")
    drops = [
        (flag, rank, nth + 1)
        for flag in FLAGS[protocol]
        for rank, count in sorted(Counter(each.rank for each in signals(clean, flag)).items())
        for nth in range(count)
    ]
    assert len(drops) == 64
    waits = arrows = 0
    for flag, sender, nth in drops[::step]:
        result, faulty = run_moe(protocol, folder / "faulty", f"drop:flag={flag},rank={sender},nth={nth}")
        hang = only(result, "deadlock")
        assert f"a signal of rank {sender} to it was dropped" in hang.message
        for edge in (edge for edge in hang.waits if edge.seen is not None):
            launch = len(launches(faulty, edge.rank))
            owing = set(senders(clean, edge, launch) - senders(faulty, edge, launch))
            if edge.rank in hang.ranks and edge.on.startswith(flag):
                owing |= {sender} & set(senders(clean, edge, launch))
            assert set(edge.waits_for) <= owing, (flag, sender, nth, edge)
            waits, arrows = waits + 1, arrows + bool(edge.waits_for)
    return waits, arrows


@pytest.mark.parametrize("step", [23, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("protocol", FLAGS)
def test_no_arrow_is_wrong_when_a_signal_of_a_routed_moe_is_dropped(protocol, step, tmp_path):
    waits, arrows = check_drops(protocol, tmp_path, step)
    assert arrows > waits / 2


def test_routed_signals_are_owed_by_the_rank_that_made_no_launch():
    experts = {0: (3, 2), 1: (0, 3), 2: (0, 1), 3: (2, 1)}

    def kernel(w):
        for owner in experts:
            if w.me in experts[owner]:
                put(on(w.flags, owner), 1, add=True)
        wait(on(w.flags, w.me), 2)

    def main(rank):
        w = World(rank)
        if rank.id != 2:
            rank.launch(kernel, w)

    hang = only(commsim.run(main, 4), "deadlock")
    assert "rank 2 has returned from `main` without a launch" in hang.message
    assert [(e.rank, e.waits_for, e.seen, e.awaited, e.arrived_from) for e in hang.waits] == [
        (0, (2,), 1, 2, (3,)),
        (3, (2,), 1, 2, (1,)),
    ]


def test_a_sender_that_the_log_does_not_show_is_only_a_guess():
    hang = only(run(lambda w: w.me or wait(on(w.flags, 0)), 3), "deadlock")
    assert [(edge.waits_for, edge.suspects) for edge in hang.waits] == [((), (1, 2))]
    assert "a guess: one of ranks 1-2" in hang.why


def test_a_rank_with_no_part_in_the_exchange_gets_no_arrow():
    def send(w):
        put(on(w.flags, 0), 1, add=True)

    def receive(w):
        wait(on(w.flags, 0), 2)

    def main(rank):
        w = World(rank)
        if rank.id < 2:
            rank.launch((receive, send)[rank.id], w)

    assert [(edge.waits_for, edge.suspects) for edge in only(commsim.run(main, 3), "deadlock").waits] == [((), (1, 2))]


def test_a_flag_that_a_sibling_core_may_owe_gets_no_arrow():
    hang = only(run(lambda w: w.me or cce.get_block_idx() or wait(on(w.flags, 0)), blocks=2), "deadlock")
    assert [edge.waits_for for edge in hang.waits] == [()]


def page(folder):
    assert cli_here("report", folder).returncode == 0
    return (folder / "report.html").read_text()


def test_each_core_has_its_own_word(tmp_path):
    def kernel(w):
        core = cce.get_block_idx()
        if w.me == 0:
            wait(on(w.flags + 8 * core, 0), 2)
        elif w.me == core + 1:
            put(on(w.flags + 8 * core, 0), 1)

    hang = only(run(kernel, 3, blocks=2, out=tmp_path), "deadlock")
    assert [(edge.cores, edge.on, edge.waits_for) for edge in hang.waits] == [
        (("core 0",), "flags[0]", (1,)),
        (("core 1",), "flags[8]", (2,)),
    ]
    for shown in (str(hang), page(tmp_path)):
        assert "core 1: waiting for flags[8] from rank 2; it is 1, and 2 would end the wait" in shown


def test_ranks_that_share_a_node_of_the_page_keep_their_own_words(tmp_path):
    def main(rank):
        go = rank.world.alloc(80, np.int32)
        rank.launch(lambda: rank.id and wait(on(go, 0) + 8 * rank.id))

    commsim.run(main, 9, out=tmp_path)
    shown = page(tmp_path)
    assert all(f"rank {r}: waiting for go[{8 * r}] on rank 0 from rank 0" in shown for r in range(1, 9))
