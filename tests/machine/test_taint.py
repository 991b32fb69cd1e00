"""A wait that looks at its flags only through the vector unit is still a wait."""

import numpy as np
import pytest
from harness import count_mode, drain
from kit import kinds

import commsim
from commsim import cce

RANKS = 3


def by_sum(blocks, spare):
    cce.vreducev2(spare, blocks, blocks, 1, 1, 3, 8, 0)
    drain()
    count_mode(2 * RANKS)
    cce.vcadd(spare.view(np.float32), spare.view(np.float32), 1, 1, 1, 8, 0)
    drain()
    return spare[0]


def by_total(blocks, spare):
    cce.vcadd(blocks.view(np.float32), blocks.view(np.float32), 1, 1, 1, 8, 1)
    drain()
    return cce.get_acc_val()


def by_count(blocks, spare):
    cce.vcmpvs_eq(spare, blocks, 1, 1, 1, 1, 8, 8)
    drain()
    cce.vreducev2(spare + 8, spare + 32, spare, 1, 1, 0, 8, 0)
    return cce.get_rsvd_cnt()


def gather_rows(rank, arrived, awaited):
    def kernel(inbox, flags, y):
        row, one, blocks, spare = (cce.alloc_ub(count, np.int32) for count in (8, 8, 8 * RANKS, 64))
        for i in range(8):
            row[i], one[i] = 10 + rank.id, i == 0
        for peer in range(RANKS):
            for dst, src in ((inbox, row), (flags, one)):
                drain()
                cce.copy_ubuf_to_gm(cce.map_virtual_addr(dst + 8 * rank.id, peer), src, 0, 1, 1, 0, 0)
        while True:
            cce.copy_gm_to_ubuf(blocks, cce.map_virtual_addr(flags, rank.id), 0, 1, RANKS, 0, 0)
            drain()
            count_mode(8 * RANKS)
            count = arrived(blocks, spare)
            drain()
            if count >= awaited:
                break
        cce.copy_gm_to_ubuf(blocks, cce.map_virtual_addr(inbox, rank.id), 0, 1, RANKS, 0, 0)
        drain()
        cce.copy_ubuf_to_gm(y, blocks, 0, 1, RANKS, 0, 0)

    y = rank.empty((RANKS, 8), np.int32)
    rank.launch(kernel, *(rank.world.alloc((RANKS, 8), np.int32, name=name) for name in ("inbox", "flags")), y)
    return rank.to_host(y)[:, 0].tolist()


@pytest.mark.parametrize("arrived", [by_sum, by_total, by_count])
def test_a_full_wait_is_quiet_and_a_short_one_races(arrived):
    full = commsim.run(gather_rows, RANKS, args=(arrived, RANKS))
    assert (full.findings, full.outputs) == ([], [[10, 11, 12]] * RANKS)
    assert set(kinds(commsim.run(gather_rows, RANKS, args=(arrived, RANKS - 1)))) == {"race"}
