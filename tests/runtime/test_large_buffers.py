"""Jobs whose hosts hold more than commsim keeps in memory."""

from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from kit import kinds
from steps import on, put, wait_equal

import commsim
from commsim import cce

MIB = 1 << 20


def fill_memory(rank):
    """Each later upload of a rank of two is kept on disk."""
    rank.free(rank.to_device(np.zeros(128 * MIB, np.uint8)))


def test_equal_uploads_are_kept_once_in_a_file_with_no_name():
    def main(rank):
        if rank.id:
            return None
        fill_memory(rank)
        data = np.zeros(4 * MIB, np.uint8)
        for data[1] in (1, 2, 1, 2, 1):
            rank.free(rank.to_device(data))
        files = (each.stat() for each in Path("/proc/self/fd").iterdir() if each.exists())
        return [each.st_size for each in files if not each.st_nlink and MIB < each.st_size < 100 * MIB]

    assert commsim.run(main, 2, schedule="early").outputs[0] == [8 * MIB]


def test_uploads_that_the_disk_has_no_room_for_end_the_job_with_a_message():
    def main(rank):
        with mock.patch("shutil.disk_usage", lambda _: SimpleNamespace(free=0)):
            rank.to_device(np.zeros(MIB, np.uint8))  # memory has room for this one
            rank.to_device(np.zeros(513 * MIB * (rank.id == 0), np.uint8))

    with pytest.raises(commsim.InputError, match=r"cannot keep the job's uploads .* set COMMSIM_CACHE"):
        commsim.run(main, 2)


def meet(own, other, first, turns, out):
    for turn in range(first, first + turns):
        other[0] = turn
        cce.dcci(other)
        while own[0] < turn:
            cce.dcci(own)
        seen = own[0]  # the other rank may be a turn ahead by now
        if out is not None:
            out[turn % 16] = seen


@pytest.mark.parametrize(("is_used", "expected"), [(False, []), (True, ["race"])])
def test_a_racy_load_after_uploads_that_are_kept_on_disk_is_judged_like_any_other(is_used, expected):
    def main(rank):
        flag, out = rank.world.alloc(16, np.int32), rank.zeros(16, np.int32)
        first = np.array([1])

        def kernel(turns):
            own, other = (cce.map_virtual_addr(flag, each) for each in (rank.id, 1 - rank.id))
            meet(own, other, int(first[0]), turns[0], out if is_used and first[0] > 1 else None)

        rank.launch(kernel, rank.to_device(np.array([4], np.int32)))
        if rank.id == 0:
            fill_memory(rank)
        first[0] = 5
        rank.copy(turns := rank.empty(1, np.int32), [3])
        rank.launch(kernel, turns)

    result = commsim.run(main, 2, schedule="early", try_fixes=False)
    assert [(each.kind, each.severity) for each in result.findings] == [(each, "error") for each in expected]


def test_one_used_load_among_over_a_thousand_dropped_ones_is_a_race():
    def main(rank):
        flag, out = rank.world.alloc(16, np.int32), rank.zeros(16, np.int32)

        def kernel():
            own, other = (cce.map_virtual_addr(flag, each) for each in (rank.id, 1 - rank.id))
            for turn in range(1, 521):
                meet(own, other, turn, 1, out if turn == 260 else None)

        rank.launch(kernel)

    assert kinds(commsim.run(main, 2, schedule="early", try_fixes=False)) == ["race"]


def test_another_order_of_a_launch_after_large_uploads_shows_its_hang():
    def main(rank):
        flag = rank.world.alloc(8, np.int32)

        def overtaken(last):
            for count in range(1, last[0] + 1):
                wait_equal(on(flag, 1), count) if rank.id else put(on(flag, 1), count)

        if rank.id == 0:
            fill_memory(rank)
        rank.launch(overtaken, rank.to_device(np.array([3], np.int32)))

    assert kinds(commsim.run(main, 2, try_fixes=False)) == ["deadlock"]
