"""Doubles 100 values in one of the 950's register functions."""

import numpy as np

import commsim
from commsim import cce, reg


@reg.simd_vf
def double(x, count):
    values = reg.RegTensor(np.float32)
    for at in range(0, count, 64):
        mask, count = reg.UpdateMask(np.float32, count)  # C++ lowers `count` in place
        reg.LoadAlign(values, x + at)
        reg.Muls(values, values, 2, mask)
        reg.StoreAlign(x + at, values, mask)


def kernel(data):
    tile = cce.alloc_ub(100, np.float32)
    cce.copy_gm_to_ubuf_align_b32(tile, data, 0, 1, 400, 0, 0, 0, 0)
    cce.pipe_barrier(cce.PIPE_ALL)
    double(tile, 100)
    cce.pipe_barrier(cce.PIPE_ALL)
    cce.copy_ubuf_to_gm_align_b32(data, tile, 0, 1, 400, 0, 0, 0, 0)


def main(rank):
    data = rank.to_device(np.arange(100, dtype=np.float32))
    rank.launch(kernel, data)
    return rank.to_host(data)[99]


if __name__ == "__main__":
    result = commsim.run(main, 1, chip="950")
    assert result.ok and result.outputs == [198]
