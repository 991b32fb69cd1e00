"""Import is given one key twice.

Both threads find the same bucket and overwrite its values with plain stores, so the row can end up as a mix of the
two. The fix keeps only the last entry of each key.

Source: import in the embedding hash table of hicann/ops-nn.
"""

import numpy as np

from commsim import Pointer, Rank, simt

from ..hash_table import Table
from ..hash_table.buckets import VALUES, Buckets, find_or_insert
from .common import Params, expect, for_ranks

prepare = for_ranks(1)
DIM = 4


def import_rows(buckets: Buckets, keys: Pointer, rows: Pointer) -> None:
    i = simt.threadIdx.x
    bucket, _ = find_or_insert(buckets, keys[i])
    for column in range(DIM):
        buckets.field(bucket, VALUES, np.float32)[column] = rows[i * DIM + column]


def main(rank: Rank, params: Params) -> None:
    table = Table(rank, 8, DIM)
    entries = [(7, [1.0] * DIM), (7, [2.0] * DIM)]
    if params.fixed:
        entries = list(dict(entries).items())
    keys = rank.to_device(np.array([key for key, _ in entries], np.int64))
    rows = rank.to_device(np.array([row for _, row in entries], np.float32))
    rank.launch(simt.asc_vf_call, import_rows, simt.dim3(len(entries)), table.in_kernel, keys, rows)
    expect(rank, "row", table.lookup_or_insert(keys, 1), [2.0] * DIM)
