"""Computes 2x + 1 on the vector unit, in count mode."""

import numpy as np

import commsim
from commsim import cce


def scale(x, y, count):
    row = cce.alloc_ub(count, np.float32)
    cce.copy_gm_to_ubuf_align_b32(row, x, 0, 1, 4 * count, 0, 0, 0, 0)
    cce.set_flag(cce.PIPE_MTE2, cce.PIPE_V, 0)
    cce.wait_flag(cce.PIPE_MTE2, cce.PIPE_V, 0)
    cce.set_mask_count()
    cce.set_vector_mask(0, count)
    cce.vmuls(row, row, 2.0, 1, 1, 1, 8, 8)
    cce.pipe_barrier(cce.PIPE_V)  # on A2 and A3, one vector instruction does not wait for another
    cce.vadds(row, row, 1.0, 1, 1, 1, 8, 8)
    cce.set_flag(cce.PIPE_V, cce.PIPE_MTE3, 0)
    cce.wait_flag(cce.PIPE_V, cce.PIPE_MTE3, 0)
    cce.copy_ubuf_to_gm_align_b32(y, row, 0, 1, 4 * count, 0, 0, 0, 0)


def main(rank):
    y = rank.empty(100, np.float32)
    rank.launch(scale, rank.to_device(np.arange(100, dtype=np.float32)), y, 100)
    return rank.to_host(y)


if __name__ == "__main__":
    result = commsim.run(main, ranks=1)
    assert result.ok and result.outputs[0][99] == 199
