"""What a fetched cache line already holds."""

import numpy as np
import pytest
from kit import kinds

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
