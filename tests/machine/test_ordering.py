"""The ordering rules within one core. Each litmus kernel runs twice: without its edge it races, with it it is clean."""

import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
from steps import World, apply_edits, get, only, put, run, sync

import commsim
from commsim import cce
from commsim.cce import PIPE_ALL, PIPE_MTE2, PIPE_MTE3, PIPE_S, PIPE_V

LITMUS = {}


def litmus(rule):
    return lambda kernel: LITMUS.setdefault(kernel.__name__, (rule, kernel))[1]


@litmus("R1")
def a_flag_orders_two_pipes(a, b, gm, edge):
    cce.copy_gm_to_ubuf(a, gm, 0, 1, 8, 0, 0)
    if edge:
        sync(PIPE_MTE2, PIPE_MTE3)
    cce.copy_ubuf_to_gm(gm + 64, a, 0, 1, 8, 0, 0)


@litmus("R1")
def flags_chain_through_an_idle_pipe(a, b, gm, edge):
    cce.copy_gm_to_ubuf(a, gm, 0, 1, 8, 0, 0)
    sync(PIPE_MTE2, PIPE_V)
    sync(PIPE_V if edge else PIPE_S, PIPE_MTE3)
    cce.copy_ubuf_to_gm(gm + 64, a, 0, 1, 8, 0, 0)


@litmus("R1")
def a_set_covers_only_what_precedes_it(a, b, gm, edge):
    if not edge:
        cce.set_flag(PIPE_MTE2, PIPE_V, 1)
    cce.copy_gm_to_ubuf(a, gm, 0, 1, 8, 0, 0)
    if edge:
        cce.set_flag(PIPE_MTE2, PIPE_V, 1)
    cce.wait_flag(PIPE_MTE2, PIPE_V, 1)
    cce.vector_dup(a, 1, 1, 1, 1, 8, 8)


@litmus("R1")
def a_wait_on_the_scalar_unit_holds_every_pipe(a, b, gm, edge):
    cce.copy_gm_to_ubuf(a, gm, 0, 1, 8, 0, 0)
    sync(PIPE_MTE2, PIPE_S if edge else PIPE_MTE3)  # R2
    cce.vector_dup(a, 1, 1, 1, 1, 8, 8)


@litmus("R3")
def any_other_wait_lets_the_scalar_unit_run_ahead(a, b, gm, edge):
    cce.copy_gm_to_ubuf(a, gm, 0, 1, 8, 0, 0)
    sync(PIPE_MTE2, PIPE_S if edge else PIPE_V)
    return a[0]


@litmus("R4")
def issue_does_not_publish_a_scalar_store(a, b, gm, edge):
    a[0] = 1
    sync(PIPE_V, PIPE_S)
    sync(PIPE_S if edge else PIPE_V, PIPE_MTE3)
    cce.copy_ubuf_to_gm(gm, a, 0, 1, 8, 0, 0)


@litmus("R4")
def a_scalar_load_is_complete_but_a_store_is_not(a, b, gm, edge):
    if edge:
        assert a[0] == 0  # R5
    else:
        a[0] = 0
    cce.copy_gm_to_ubuf(a, gm, 0, 1, 8, 0, 0)


@litmus("R3")
def scalar_accesses_keep_their_order(a, b, gm, edge):
    if edge:
        a[0] = 2  # R6
    else:
        cce.vector_dup(a, 1, 1, 1, 1, 8, 8)
    a[0] = a[0] + 1


@litmus("R7")
def vector_instructions_overlap(a, b, gm, edge):
    cce.vector_dup(a, 1, 1, 1, 1, 8, 8)
    if edge:
        cce.pipe_barrier(PIPE_V)
    cce.vadd(b, a, a, 1, 1, 1, 1, 8, 8, 8)


@litmus("R8")
def two_loads_are_not_ordered(a, b, gm, edge):
    cce.copy_gm_to_ubuf(a, gm, 0, 1, 8, 0, 0)
    cce.pipe_barrier(PIPE_MTE2 if edge else PIPE_MTE3)
    cce.copy_gm_to_ubuf(a, gm + 64, 0, 1, 8, 0, 0)


@litmus("R8")
def two_stores_are_not_ordered(a, b, gm, edge):
    cce.copy_ubuf_to_gm(gm, a, 0, 1, 8, 0, 0)
    if edge:
        cce.pipe_barrier(PIPE_MTE3)
    cce.copy_ubuf_to_gm(gm, b, 0, 1, 8, 0, 0)


@litmus("R7")
def a_round_trip_orders_one_pipe(a, b, gm, edge):
    cce.vector_dup(a, 1, 1, 1, 1, 8, 8)
    sync(PIPE_V, PIPE_MTE3)
    if edge:
        sync(PIPE_MTE3, PIPE_V)  # R9
    cce.vector_dup(a, 1, 1, 1, 1, 8, 8)


@litmus("R4")
def a_full_barrier_orders_scalar_stores_too(a, b, gm, edge):
    a[0] = 1
    cce.pipe_barrier(PIPE_ALL if edge else PIPE_V)  # R10
    cce.vector_dup(a, 1, 1, 1, 1, 8, 8)


@litmus("R7")
def a_mask_needs_no_flag(a, b, gm, edge):
    cce.set_vector_mask(0, 0x0F0F)
    cce.vector_dup(a, 1, 1, 1, 1, 8, 8)
    cce.set_vector_mask(0, 0xF0F0 if edge else 0xF0F1)  # R11
    cce.vector_dup(a, 1, 1, 1, 1, 8, 8)


@litmus("R12")
def gm_is_no_exception(a, b, gm, edge):
    cce.copy_ubuf_to_gm(gm, a, 0, 1, 8, 0, 0)
    if edge:
        sync(PIPE_MTE3, PIPE_MTE2)
    cce.copy_gm_to_ubuf(b, gm, 0, 1, 8, 0, 0)


@litmus("R8")
def atomics_race_only_with_plain_accesses(a, b, gm, edge):
    cce.set_atomic_s32()
    cce.copy_ubuf_to_gm(gm, a, 0, 1, 8, 0, 0)
    if not edge:
        cce.set_atomic_none()  # R13
    cce.copy_ubuf_to_gm(gm, b, 0, 1, 8, 0, 0)


@litmus("R1")
def aliases_count(a, b, gm, edge):
    cce.vector_dup(cce.alloc_ub(64, np.int32, at=int(b if edge else a), name="alias"), 1, 1, 1, 1, 8, 8)
    cce.copy_gm_to_ubuf(a, gm, 0, 1, 8, 0, 0)


@litmus("R1")
def gaps_between_bursts_are_not_touched(a, b, gm, edge):
    cce.copy_gm_to_ubuf(a, gm, 0, 4, 1, 0, 1)
    cce.copy_ubuf_to_gm(gm + 64, a + (8 if edge else 16), 0, 3, 1, 1, 0)


@litmus("cache")
def a_scalar_store_needs_dcci_and_dsb(a, b, gm, edge):
    gm[0] = 1
    cce.dcci(gm, cce.SINGLE_CACHE_LINE)
    if edge:
        cce.dsb(cce.DSB_DDR)
    sync(PIPE_S, PIPE_MTE2)
    cce.copy_gm_to_ubuf(a, gm, 0, 1, 8, 0, 0)


@litmus("cache")
def a_full_barrier_flushes_no_cache(a, b, gm, edge):
    gm[0] = 1
    if edge:
        cce.dcci(gm, cce.ENTIRE_DATA_CACHE)
    cce.pipe_barrier(PIPE_ALL)
    cce.copy_gm_to_ubuf(a, gm, 0, 1, 8, 0, 0)


@litmus("cache")
def a_cached_line_goes_stale(a, b, gm, edge):
    before = gm[0]
    cce.copy_ubuf_to_gm(gm, a, 0, 1, 8, 0, 0)
    sync(PIPE_MTE3, PIPE_S)
    if edge:
        cce.dcci(gm, cce.SINGLE_CACHE_LINE)
    return before, gm[0]


def each_litmus(rank, edge):
    def kernel(body, gm):
        a, b = cce.alloc_ub(64, np.int32), cce.alloc_ub(64, np.int32)
        cce.vector_dup(a, 0, 1, 1, 1, 8, 8)
        cce.vector_dup(b, 0, 1, 1, 1, 8, 8)
        cce.pipe_barrier(PIPE_ALL)
        body(a, b, gm, edge)

    name = list(LITMUS)[rank.id]
    rank.launch(kernel, LITMUS[name][1], rank.zeros(128, np.int32))


def by_litmus(result):
    return {name: [f for f in result.findings if rank in f.ranks] for rank, name in enumerate(LITMUS)}


@pytest.fixture(scope="module")
def without_edges():
    return by_litmus(commsim.run(each_litmus, len(LITMUS), args=[False], try_fixes=False))


@pytest.mark.parametrize("name", LITMUS)
def test_without_its_edge_each_litmus_races(name, without_edges):
    assert {(finding.kind, finding.rule) for finding in without_edges[name]} == {("race", LITMUS[name][0])}


def test_with_its_edge_each_litmus_is_clean():
    assert commsim.run(each_litmus, len(LITMUS), args=[True]).findings == []


def test_the_950_orders_vector_instructions():
    found = by_litmus(commsim.run(each_litmus, len(LITMUS), args=[False], chip="950", try_fixes=False))
    assert {name for name in LITMUS if not found[name]} == {name for name, (rule, _) in LITMUS.items() if rule == "R7"}


def test_each_suggested_fix_removes_its_finding(tmp_path):
    def run_copy():
        return commsim.run(runpy.run_path(str(path))["each_litmus"], len(LITMUS), args=[False])

    path = Path(shutil.copy(__file__, tmp_path))
    findings = run_copy().findings
    assert len(findings) >= len(LITMUS)
    apply_edits(findings)
    assert run_copy().findings == []


def test_sets_without_a_partner():
    def kernel(w):
        if w.me == 0:
            cce.set_flag(PIPE_V, PIPE_MTE3, 2)
        elif w.me == 1:
            for _ in range(2):
                cce.set_flag(PIPE_MTE2, PIPE_V, 1)
            for _ in range(2):
                cce.wait_flag(PIPE_MTE2, PIPE_V, 9)
        else:
            cce.ffts_cross_core_sync(PIPE_MTE3, 1 | 1 << 4 | 5 << 8)

    result = run(kernel, 3)
    assert not result.ok
    told = {finding.ranks: finding.message for finding in result.findings if finding.kind == "event"}
    assert "still set" in told[0,]
    assert "set twice" in told[1,]
    assert "never waits" in told[2,]


@pytest.mark.parametrize("mode", [0, 1])
def test_a_cross_core_counter_holds_fifteen(mode):
    def kernel(w):
        for _ in range(15 + w.me):
            cce.ffts_cross_core_sync(PIPE_MTE3, 1 | mode << 4)
        for _ in range(15 + w.me):
            cce.wait_flag_dev(0)

    assert only(run(kernel, blocks=2), "event").ranks == (1,)


def test_a_counter_can_overflow_although_its_receiver_kept_up():
    def kernel(w):
        for _ in range(16):
            if cce.is_cube():
                cce.wait_flag_dev(1)
                if w.me:
                    cce.ffts_cross_core_sync(cce.PIPE_FIX, 1 | 2 << 4 | 2 << 8)
                continue
            put(w.out + 8 * cce.get_subblockid(), 1)
            get(w.out + 8 * cce.get_subblockid())  # lets the round end
            cce.ffts_cross_core_sync(PIPE_MTE3, 1 | 2 << 4 | 1 << 8)
            if w.me:
                cce.wait_flag_dev(2)

    assert only(commsim.run(lambda rank: rank.launch(kernel, World(rank), kind="mix")), "event").ranks == (0,)
