"""A sparse index is used without a look at the shape.

The entry (2, 0) of a 2 x 2 matrix sends an atomic add past the end of the result. The fix counts and skips it.

Source: sparse_tensor_dense_mat_mul of hicann/ops-nn.
"""

import numpy as np

from commsim import Pointer, Rank, simt

from .common import Params, expect, for_ranks

prepare = for_ranks(1)
M = N = P = 2


def multiply(indices: Pointer, values: Pointer, dense: Pointer, y: Pointer, strays: Pointer, fixed: bool) -> None:
    entry, j = simt.threadIdx.y, simt.threadIdx.x
    i, k = indices[2 * entry], indices[2 * entry + 1]
    if fixed and not (0 <= i < M and 0 <= k < N):
        simt.asc_atomic_add(strays, j == 0)
        return
    simt.asc_atomic_add(y + i * P + j, values[entry] * dense[k * P + j])


def main(rank: Rank, params: Params) -> None:
    indices = rank.to_device(np.array([[0, 1], [2, 0]], np.int32))
    values = rank.to_device(np.array([10, 20], np.int32))
    dense = rank.to_device(np.array([[1, 2], [3, 4]], np.int32))
    y = rank.zeros((M, P), np.int32)
    strays = rank.zeros(1, np.int32)
    rank.launch(simt.asc_vf_call, multiply, simt.dim3(P, 2), indices, values, dense, y, strays, params.fixed)
    expect(rank, "y", y, [30, 40, 0, 0])
    expect(rank, "strays", strays, [1])
