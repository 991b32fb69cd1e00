"""What the aclshmem calls move and return, and their teams."""

import numpy as np
import pytest
from kit import kinds

import commsim
from commsim import cce, shmem
from commsim.shmem import ACLSHMEM_TEAM_WORLD as WORLD


def test_every_spelling_counts_in_its_own_unit():
    def kernel(heap, x, y, flag):
        shmem.aclshmem_putmem(heap, x, 6, 1)
        shmem.aclshmem_int16_put(heap + 8, x, 2, 1)
        shmem.aclshmem_put64_nbi(heap + 16, x, 1, 1)
        shmem.aclshmem_quiet()
        shmem.aclshmem_put128(heap + 24, x, 1, 1)
        shmem.aclshmem_int16_iput(heap + 32, x, 3, 2, 3, 1)
        shmem.aclshmem_put8_signal(heap + 48, x, 2, flag, 4, shmem.ACLSHMEM_SIGNAL_ADD, 1)
        shmem.aclshmem_put(heap, x, 0, 1)
        shmem.aclshmem_int16_p(heap + 64, -5, 1)
        shmem.aclshmem_quiet()
        shmem.aclshmem_iget16(y, heap + 32, 2, 3, 3, 1)
        shmem.aclshmem_getmem_nbi(y + 6, heap + 8, 4, 1)
        assert shmem.aclshmem_int16_g(heap + 64, 1) == -5

    def main(rank):
        heap, flag = rank.world.alloc(96, np.int16), rank.world.alloc(1, np.int32)
        x, y = rank.to_device(np.arange(1, 17, dtype=np.int16)), rank.zeros(8, np.int16)
        if rank.id == 0:
            rank.launch(kernel, heap, x, y, flag)
        rank.barrier()
        return rank.to_host(heap).tolist(), rank.to_host(y).tolist(), rank.to_host(flag).tolist()

    result = commsim.run(main)
    expected = [0] * 96
    for start, values in {0: [1, 2, 3], 8: [1, 2], 16: [1, 2, 3, 4], 24: range(1, 9), 48: [1], 64: [-5]}.items():
        expected[start : start + len(values)] = values
    expected[32:39:3] = [1, 3, 5]
    assert result.findings == []
    assert result.outputs[1][0] == expected
    assert result.outputs[0][1] == [1, 0, 3, 0, 5, 0, 1, 2]
    assert result.outputs[1][2] == [4]


def test_an_unknown_spelling_is_no_attribute():
    assert not hasattr(shmem, "aclshmem_float_barrier")
    assert not hasattr(shmem, "aclshmem_put24")


def test_waits_and_atomics():
    def kernel(counts, total, status, indices, seen):
        me = shmem.aclshmem_my_pe()
        shmem.aclshmem_float_atomic_add(total, 0.5, 0)
        if me:
            shmem.aclshmem_atomic_add(counts + me, me, 0)
            return
        seen.append(shmem.aclshmem_wait_until_any(counts, 4, None, shmem.EQ, 2))
        shmem.aclshmem_int32_wait_until_all(counts, 4, status, shmem.GT, 0)
        seen.append(shmem.aclshmem_wait_until_some(counts, 4, indices, status, shmem.NE, 2))
        seen.append(shmem.aclshmem_wait_until_any(counts, 1, status, shmem.EQ, 9))
        seen.append(shmem.aclshmem_signal_wait_until(counts + 3, shmem.GE, 1))
        comparisons = (shmem.EQ, shmem.NE, shmem.GT, shmem.GE, shmem.LT, shmem.LE)
        seen.append([[shmem.aclshmem_test(counts + 2, cmp, value) for cmp in comparisons] for value in (2, 3)])
        shmem.aclshmem_float_wait_until(total, shmem.EQ, 2.0)

    def main(rank):
        counts, total = rank.world.alloc(4, np.int32), rank.world.alloc(1, np.float32)
        status, indices, seen = rank.to_device(np.array([1, 0, 0, 0], np.int32)), rank.zeros(4, np.uint64), []
        rank.launch(kernel, counts, total, status, indices, seen)
        return seen, rank.to_host(indices).tolist()

    result = commsim.explore(main, ranks=4, schedules=2)
    assert result.findings == []
    assert result.outputs[0] == ([2, 2, 2**64 - 1, 3, [[1, 0, 0, 1, 0, 1], [0, 1, 0, 0, 1, 1]]], [1, 3, 0, 0])


@pytest.mark.parametrize(
    ("kind", "barrier"),
    [pytest.param("vector", "barrier", marks=pytest.mark.slow), ("mix", "barrier"), ("mix", "barrier_vec")],
)
def test_barriers_of_a_grid_of_teams_cover_every_core(kind, barrier):
    """Each core passes its row to the next core of the next member: along a row of the grid, then a column."""

    def kernel(teams, x, inbox):
        cores = cce.get_block_num() * cce.get_subblockdim()
        core = cce.get_block_idx() * cce.get_subblockdim() + cce.get_subblockid()
        meet = shmem.aclshmem_barrier if barrier == "barrier" else shmem.aclshmemx_barrier_vec
        for team in teams * 2:
            following = (shmem.aclshmem_team_my_pe(team) + 1) % shmem.aclshmem_team_n_pes(team)
            pe = shmem.aclshmem_team_translate_pe(team, following, WORLD)
            if not cce.is_cube():
                shmem.aclshmem_put_nbi(inbox + 64 * ((core + 1) % cores), x + 64 * core, 64, pe)
            meet(team)
            if not cce.is_cube():
                shmem.aclshmem_get_nbi(x + 64 * core, inbox + 64 * core, 64, shmem.aclshmem_my_pe())
            meet(WORLD)

    def main(rank):
        shmem.aclshmem_init(rank)
        row = shmem.aclshmem_team_split_strided(WORLD, rank.id // 3 * 3, 1, 3)
        column = shmem.aclshmem_team_split_strided(WORLD, rank.id % 3, 3, 2)
        x, inbox = rank.to_device(np.full((4, 64), rank.id, np.int32)), rank.world.alloc((4, 64), np.int32)
        rank.launch(kernel, [row, column], x, inbox, blocks=2 if kind == "mix" else 4, kind=kind)
        return np.unique(rank.to_host(x)).tolist()

    result = commsim.explore(main, ranks=6, schedules=2)
    assert result.findings == []
    assert result.outputs == [[1], [2], [0], [4], [5], [3]]


def test_outsiders_get_the_invalid_team():
    def main(rank):
        shmem.aclshmem_init(rank)
        odd = shmem.aclshmem_team_split_strided(WORLD, 1, 2, 2)
        last = shmem.aclshmem_team_split_strided(odd, 1, 1, 1)
        rank.launch(lambda: [shmem.aclshmem_barrier(team) for team in (odd, last)])
        places = [shmem.aclshmem_team_my_pe(team) for team in (odd, last)]
        return *places, shmem.aclshmem_team_n_pes(odd), shmem.aclshmem_team_translate_pe(WORLD, 2, odd)

    result = commsim.run(main, ranks=4)
    assert result.findings == []
    assert result.outputs == [(-1, -1, -1, -1), (0, -1, 2, -1), (-1, -1, -1, -1), (1, 0, 2, -1)]


def test_a_barrier_that_one_pe_skips_is_a_hang_at_the_call():
    def main(rank):
        shmem.aclshmem_init(rank)
        if rank.id != 2:
            rank.launch(lambda: shmem.aclshmem_barrier_all())

    (finding,) = commsim.run(main, ranks=3).findings
    assert finding.kind == "deadlock"
    assert "rank 2" in finding.message
    assert "aclshmem_barrier_all" in finding.sites[0].source


def test_barriers_of_different_teams_do_not_pass_for_each_other():
    def main(rank):
        shmem.aclshmem_init(rank)
        pair = shmem.aclshmem_team_split_strided(WORLD, 0, 1, 2)
        rank.launch(shmem.aclshmem_barrier, pair if rank.id == 0 else WORLD)

    messages = [finding.message for finding in commsim.run(main, ranks=3).findings if finding.kind == "invalid"]
    assert any("PEs [0, 1]" in message and "PEs [0, 1, 2]" in message for message in messages)


def count_under_a_lock(rank, has_quiet):
    def kernel(lock, total, tickets, drawn):
        drawn.append(shmem.aclshmem_int64_atomic_fetch_add(tickets, 1, 0))
        while shmem.aclshmem_atomic_compare_swap(lock, 0, rank.id + 1, 0):
            pass
        shmem.aclshmem_p(total, shmem.aclshmem_g(total, 0) + 1, 0)
        if has_quiet:
            shmem.aclshmem_quiet()
        if rank.id % 2:
            shmem.aclshmem_atomic_set(lock, 0, 0)
        else:
            assert shmem.aclshmem_atomic_swap(lock, 0, 0) == rank.id + 1

    lock, total = (rank.world.alloc(1, np.int32, name=name) for name in ("lock", "total"))
    tickets, drawn = rank.world.alloc(1, np.int64), []
    rank.launch(kernel, lock, total, tickets, drawn)
    rank.barrier()
    return drawn[0], int(rank.to_host(total)[0])


def test_the_950s_atomics_make_a_lock():
    result = commsim.explore(count_under_a_lock, ranks=4, args=[True], chip="950", schedules=4)
    assert result.findings == []
    assert sorted(ticket for ticket, _ in result.outputs) == [0, 1, 2, 3]
    assert result.outputs[0][1] == 4


def test_a_lock_that_is_released_without_a_quiet_races():
    assert set(kinds(commsim.run(count_under_a_lock, args=[False], chip="950"))) == {"race"}


def test_other_chips_refuse_atomics_that_return():
    (finding,) = commsim.run(count_under_a_lock, args=[True]).findings
    assert finding.kind == "invalid"
    assert "950" in finding.message + finding.fix
