"""Counts the even values with the 950's SIMT threads."""

import numpy as np

import commsim
from commsim import simt
from commsim.simt import blockDim, blockIdx, gridDim, threadIdx


@simt.simt_vf(launch_bound=256)
def count_even(values, count, total):
    found = 0
    for i in range(blockIdx.x * blockDim.x + threadIdx.x, count, gridDim.x * blockDim.x):
        if values[i] % 2 == 0:
            found += 1
    found = simt.asc_reduce_add(found)
    if threadIdx.x % 32 == 0:
        simt.asc_atomic_add(total, found)


def kernel(values, total):
    simt.asc_vf_call(count_even, simt.dim3(256), values, 5000, total)


def main(rank):
    total = rank.zeros(1, np.int32)
    rank.launch(kernel, rank.to_device(np.arange(5000, dtype=np.int32)), total, blocks=4)
    return rank.to_host(total)[0]


if __name__ == "__main__":
    result = commsim.run(main, 1, chip="950")
    assert result.ok and result.outputs == [2500]
