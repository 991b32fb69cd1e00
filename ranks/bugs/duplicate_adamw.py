"""The optimizer is given one key twice.

Two rows of threads read, change and write the same weights, and one update is lost. The operator's definition asks
for distinct keys, but nothing checks. The fix sums the gradients of a key first. The update is cut down to a
plain gradient step.

Source: apply_adam_w in the embedding hash table of hicann/ops-nn.
"""

import numpy as np

from commsim import Pointer, Rank, simt

from ..hash_table import Table
from ..hash_table.buckets import VALUES, Buckets, find
from .common import Params, expect, for_ranks

prepare = for_ranks(1)
DIM = 32


def train(buckets: Buckets, keys: Pointer, grads: Pointer) -> None:
    i, column = simt.threadIdx.y, simt.threadIdx.x
    weights = buckets.field(find(buckets, keys[i]), VALUES, np.float32)
    weights[column] -= 0.5 * grads[i * DIM + column]


def main(rank: Rank, params: Params) -> None:
    table = Table(rank, 8, DIM, constant_value=10)
    keys = rank.to_device(np.array([7, 7], np.int64))
    table.lookup_or_insert(keys, 1)
    given = np.array([[2] * DIM, [4] * DIM], np.float32)
    if params.fixed:
        given = given.sum(axis=0, keepdims=True)
    grads = rank.to_device(given)
    rank.launch(simt.asc_vf_call, train, simt.dim3(DIM, len(given)), table.in_kernel, keys, grads)
    expect(rank, "weights", table.lookup_or_insert(keys, 1), [7] * DIM)
