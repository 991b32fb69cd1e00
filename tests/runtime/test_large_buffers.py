"""Jobs whose hosts hold more than commsim keeps in memory, or keeps at all."""

import re
from pathlib import Path

import numpy as np
import pytest
from kit import kinds
from steps import on, put, wait_equal

import commsim
from commsim import cce

MIB = 1 << 20


def copy_last(data, out):
    out[0] = data[40 * MIB - 1]


def test_a_large_upload_is_kept_on_disk_in_a_file_with_no_name():
    def main(rank):
        data, out = np.zeros(40 * MIB, np.float32), rank.empty(8, np.float32)
        data[-1] = 7
        if rank.id == 0:
            rank.launch(copy_last, rank.to_device(data), out)
        return rank.to_host(out)[0], re.findall(r"(/\S+) \(deleted\)", Path("/proc/self/maps").read_text())

    (value, files), (_, others) = commsim.run(main, 2).outputs
    assert value == 7 and len({*files} - {*others}) == 1


def meet(own, other, first, turns, out):
    for turn in range(first, first + turns):
        other[0] = turn
        cce.dcci(other)
        while own[0] < turn:
            cce.dcci(own)
        seen = own[0]  # the other rank may be a turn ahead by now
        if out is not None:
            out[0] = seen


@pytest.mark.parametrize(
    ("used_from", "turns", "severity"), [(None, 520, "warning"), (5, 4, "warning"), (1, 4, "error")]
)
def test_a_racy_load_that_no_replay_reaches_is_neither_hidden_nor_taken_for_an_error(used_from, turns, severity):
    def main(rank):
        flag, out = rank.world.alloc(16, np.int32), rank.zeros(16, np.int32)

        def kernel(first, turns):
            own, other = (cce.map_virtual_addr(flag, each) for each in (rank.id, 1 - rank.id))
            meet(own, other, first, turns, out if used_from and first >= used_from else None)

        rank.launch(kernel, 1, 4)
        if rank.id == 0:
            rank.to_device(np.broadcast_to(np.uint8(0), 513 * MIB))  # so replays end here
        rank.launch(kernel, 5, turns)

    result = commsim.run(main, 2, schedule="early", try_fixes=False)
    assert {(each.kind, each.severity) for each in result.findings} == {("race", severity)}
    assert "only the first launches were repeated" in str(result)


def test_one_used_load_among_over_a_thousand_dropped_ones_is_a_race():
    def main(rank):
        flag, out = rank.world.alloc(16, np.int32), rank.zeros(16, np.int32)

        def kernel():
            own, other = (cce.map_virtual_addr(flag, each) for each in (rank.id, 1 - rank.id))
            for turn in range(1, 521):
                meet(own, other, turn, 1, out if turn == 260 else None)

        rank.launch(kernel)

    assert kinds(commsim.run(main, 2, schedule="early", try_fixes=False)) == ["race"]


def test_another_order_of_the_first_launches_shows_its_hang():
    def main(rank):
        flag = rank.world.alloc(8, np.int32)

        def overtaken():
            for count in (1, 2, 3):
                wait_equal(on(flag, 1), count) if rank.id else put(on(flag, 1), count)

        rank.launch(overtaken)
        rank.barrier()
        if rank.id == 0:
            rank.to_device(np.broadcast_to(np.uint8(0), 513 * MIB))
        rank.barrier()
        rank.launch(lambda: put(on(flag, rank.id), 0))

    assert kinds(commsim.run(main, 2, try_fixes=False)) == ["deadlock"]
