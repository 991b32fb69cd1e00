"""What a fetched cache line already holds."""

import numpy as np
import pytest
from kit import kinds
from steps import marks, only

import commsim
from commsim import cce


@pytest.mark.parametrize(("is_ordered", "expected"), [(True, []), (False, ["race"])])
def test_clearing_a_polled_flag_keeps_the_data_that_came_before_it(is_ordered, expected):
    def kernel(line, me):
        line = cce.map_virtual_addr(line, 0)
        if me:
            ones = cce.alloc_ub(8, np.int32)
            for place in range(8):
                ones[place] = 1
            cce.pipe_barrier(cce.PIPE_ALL)
            cce.copy_ubuf_to_gm(line, ones, 0, 1, 1, 0, 0)
            if is_ordered:
                cce.pipe_barrier(cce.PIPE_MTE3)
            cce.copy_ubuf_to_gm(line + 8, ones, 0, 1, 1, 0, 0)
            return
        while not line[8]:
            cce.dcci(line)
        line[8] = 0

    result = commsim.run(lambda rank: rank.launch(kernel, rank.world.alloc(16, np.int32, name="line"), rank.id), 2)
    assert kinds(result) == expected


@pytest.mark.parametrize(("word", "expected"), [(1, []), (8, ["race"])])
def test_a_word_that_arrives_in_the_block_of_a_polled_flag_can_be_read_from_the_same_line(word, expected):
    def kernel(line, out, me):
        line = cce.map_virtual_addr(line, 0)
        if me:
            ones = cce.alloc_ub(16, np.int32)
            for place in range(16):
                ones[place] = 1
            cce.pipe_barrier(cce.PIPE_ALL)
            cce.copy_ubuf_to_gm(line, ones, 0, 1, 2, 0, 0)
            return
        while not line[0]:
            cce.dcci(line)
        out[0] = line[word]

    def main(rank):
        rank.launch(kernel, rank.world.alloc(16, np.int32, name="line"), rank.zeros(1, np.int32), rank.id)

    assert kinds(commsim.run(main, 2)) == expected


@pytest.mark.parametrize("stores", [3, 64, 65, 1000])
def test_a_line_remembers_which_store_wrote_each_byte_last(stores):
    def kernel(line, me):
        line = cce.map_virtual_addr(line, 0)
        if me:
            cce.copy_gm_to_ubuf_align_b8(cce.alloc_ub(32, np.uint8), line + 1, 0, 1, 1, 0, 0, 0, 0)  # reads
            return
        line[1] = 7  # kept
        for turn in range(stores):
            line[2 + turn % 62] = turn % 256
        line.view(np.uint16)[2] = 0x0809

    def main(rank):
        line = rank.world.alloc(64, np.uint8, name="line")
        rank.launch(kernel, line, rank.id)
        rank.barrier()
        return rank.to_host(line).tolist()

    expected = [0, 7, *[0] * 62]
    for turn in range(stores):
        expected[2 + turn % 62] = turn % 256
    expected[4:6] = 9, 8
    result = commsim.run(main, 2, schedule="early", try_fixes=False)
    assert (marks(only(result, "race")), result.outputs[0]) == (["kept", "reads"], expected)
