"""Counters in windows that are raised by atomics with a result, for which their ranks wait."""

from functools import partial

import numpy as np
import pytest
from steps import copy, put, wait

import commsim
from commsim import cce, simt


def by_a_thread(data, count, out, me, ranks, due):
    for peer in range(ranks):
        cce.map_virtual_addr(data, peer)[16 * me] = 7
    simt.asc_threadfence()
    for peer in range(ranks):
        simt.asc_atomic_add(cce.map_virtual_addr(count, peer), 1)
    while simt.volatile(cce.map_virtual_addr(count, me))[0] < due:
        pass
    for peer in range(ranks):
        out[peer] = simt.volatile(cce.map_virtual_addr(data, me))[16 * peer]


def by_the_scalar_unit(data, count, out, me, ranks, due):
    for peer in range(ranks):
        put(cce.map_virtual_addr(data, peer) + 16 * me, 7)
    for peer in range(ranks):
        cce.atomicAdd(cce.map_virtual_addr(count, peer), 1)
    wait(cce.map_virtual_addr(count, me), due)
    copy(out, cce.map_virtual_addr(data, me), 2 * ranks)


@pytest.mark.parametrize("kernel", [partial(simt.asc_vf_call, by_a_thread, 1), by_the_scalar_unit])
@pytest.mark.parametrize(("due", "expected"), [(3, set()), (2, {"race"})])
def test_a_count_that_is_one_short_shows_under_the_default_schedule(kernel, due, expected):
    def main(rank):
        data, count = rank.world.alloc(64, np.int32), rank.world.alloc(8, np.int32)
        rank.launch(kernel, data, count, rank.zeros(64, np.int32), rank.id, 3, due)

    assert {finding.kind for finding in commsim.run(main, 3, chip="950").findings} == expected
