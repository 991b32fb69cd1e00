"""Evict and export do not mean the same bit by "evicted".

Evict sets bit 3 of byte 20 and lowers the table's size. Export tests bit 3 of byte 23, so it still emits that key,
into an output that was sized without it.

Source: evict and export in the embedding hash table of hicann/ops-nn.
"""

import numpy as np

from commsim import Pointer, Rank, simt

from ..hash_table import Table
from ..hash_table.buckets import FLAGS, KEY, SIZE, VALID, Buckets, find
from .common import Params, expect, for_ranks

prepare = for_ranks(1)
EVICTED_IN_BYTE_20, EVICTED_IN_BYTE_23 = 0x8, 0x08000000


def evict(buckets: Buckets, key: int) -> None:
    buckets.field(find(buckets, np.int64(key)), FLAGS, np.int32)[0] |= EVICTED_IN_BYTE_20
    simt.asc_atomic_sub(buckets.record + SIZE, 1)


def export(buckets: Buckets, keys: Pointer, fixed: bool) -> None:
    evicted = EVICTED_IN_BYTE_23 | (EVICTED_IN_BYTE_20 if fixed else 0)
    at = 0
    for bucket in range(buckets.count):
        if buckets.field(bucket, FLAGS, np.int32)[0] & (VALID | evicted) == VALID:
            keys[at] = buckets.field(bucket, KEY, np.int64)[0]
            at += 1


def main(rank: Rank, params: Params) -> None:
    table = Table(rank, 8, 1)
    table.lookup_or_insert(rank.to_device(np.array([0, 3], np.int64)), 2)
    rank.launch(simt.asc_vf_call, evict, simt.dim3(1), table.in_kernel, 0)
    keys = rank.empty(table.size, np.int64)
    rank.launch(simt.asc_vf_call, export, simt.dim3(1), table.in_kernel, keys, params.fixed)
    expect(rank, "keys", keys, [3])
