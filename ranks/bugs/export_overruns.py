"""Export never reads the length of its output.

The caller's `table_sizes` only shapes the output tensors. If a key has been inserted since the caller read the size,
the last thread writes past their end. The fix stops there.

Source: export in the embedding hash table of hicann/ops-nn.
"""

import numpy as np

from commsim import Pointer, Rank, simt

from ..hash_table import Table
from ..hash_table.buckets import FLAGS, KEY, VALID, Buckets
from .common import Params, expect, for_ranks

prepare = for_ranks(1)


def export(buckets: Buckets, keys: Pointer, length: int, fixed: bool) -> None:
    bucket = simt.threadIdx.x
    if buckets.field(bucket, FLAGS, np.int32)[0] & VALID:
        at = np.bitwise_count(simt.asc_activemask() & (1 << bucket) - 1)
        if not fixed or at < length:
            keys[at] = buckets.field(bucket, KEY, np.int64)[0]


def main(rank: Rank, params: Params) -> None:
    table = Table(rank, 8, 1)
    inserted = rank.to_device(np.array([3, 0, 4, 5], np.int64))
    table.lookup_or_insert(inserted, 3)
    length = table.size
    table.lookup_or_insert(inserted + 3, 1)
    keys = rank.empty(length, np.int64)
    rank.launch(simt.asc_vf_call, export, simt.dim3(8), table.in_kernel, keys, length, params.fixed)
    expect(rank, "keys", keys, [3, 0, 4])
