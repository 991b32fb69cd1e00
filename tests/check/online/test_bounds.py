"""Overruns that stay in an allocation's padding."""

import numpy as np
import pytest
from kit import kinds

import commsim
from commsim import cce


@pytest.mark.parametrize(("blocks", "runs_on"), [(1, True), (2, False)])
def test_a_read_of_less_than_a_block_too_much_is_reported_and_the_rank_runs_on(blocks, runs_on):
    def main(rank):
        def kernel(x):
            cce.copy_gm_to_ubuf(cce.alloc_ub(16, np.int32), x, 0, 1, blocks, 0, 0)

        rank.launch(kernel, rank.zeros(3, np.int32))
        return True

    result = commsim.run(main, 1)
    assert (kinds(result), bool(result.outputs[0])) == (["out-of-bounds"], runs_on)
