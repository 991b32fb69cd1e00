"""Upstream's bucket layout and hash, and the protocol by which threads claim a bucket."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from commsim import Pointer, cce, simt

KEY, COUNTER, STATE, FLAGS, VALUES = 0, 8, 16, 20, 24
"""Where each field of a bucket starts, in bytes."""
BUCKETS, SIZE, UNEXPORTED, RECORD_WORDS = 0, 2, 4, 5
"""The int64 words of the record that a handle points to."""
VALID, FILTERED, EXPORTED = 0x01000000, 0x02000000, 0x04000000
EVICTED = 0x08000008
"""Upstream's export knows the upper of these bits and its lookup the lower. Here, either evicts a key for all."""


@dataclass(frozen=True)
class Layout:
    bucket_size: int
    """The number of buckets."""
    dim: int

    @property
    def stride(self) -> int:
        return -(-(VALUES + 4 * self.dim) // 8) * 8


@dataclass(frozen=True)
class Buckets:
    """A table as a kernel sees it."""

    record: Pointer
    start: Pointer
    count: int
    dim: int
    stride: int

    @classmethod
    def behind(cls, handle: Pointer, layout: Layout) -> "Buckets":
        record = cce.pointer(handle[0], np.int64)
        return cls(record, cce.pointer(record[BUCKETS], np.uint8), layout.bucket_size, layout.dim, layout.stride)

    def field(self, bucket: Any, offset: int, dtype: type) -> Any:
        return (self.start + (np.int64(bucket) * self.stride + offset)).view(dtype)


def murmur3(key: Any) -> Any:
    """MurmurHash3_x86_32 with seed 0, over the 8 bytes of an int64."""
    h = np.uint32(0)
    for word in (np.uint32(key), np.uint32(key >> 32)):
        k = word * 0xCC9E2D51
        h ^= (k << 15 | k >> 17) * 0x1B873593
        h = (h << 13 | h >> 19) * 5 + 0xE6546B64
    h ^= 8
    h = (h ^ h >> 16) * 0x85EBCA6B
    h = (h ^ h >> 13) * 0xC2B2AE35
    return h ^ h >> 16


def find_or_insert(table: Buckets, key: Any) -> tuple[Any, Any]:
    """The key's bucket, or -1 if the table is full; and the flags that it had, which are 0 if the key is new."""
    home = murmur3(key) % table.count
    for step in range(table.count):
        bucket = np.int32((home + step) % table.count)
        stored = table.field(bucket, KEY, np.int64)
        words = stored.view(np.int32)
        state = words + STATE // 4
        flags = simt.asc_atomic_cas(words + FLAGS // 4, 0, VALID)
        if flags == 0:
            stored[0] = key
            simt.asc_threadfence()  # `state` announces the key
            state[0] = 1
        # The warp rejoins here, so a loser never waits for a winner that is masked off beside it.
        if flags == 0:
            return bucket, flags
        while simt.asc_ldcg(state) != 1:
            pass
        if simt.asc_ldcg(stored) == key:
            return bucket, flags
    return -1, 0


def find(table: Buckets, key: Any) -> Any:
    """The bucket of a live key, or -1. Its plain loads are right only while nothing inserts."""
    home = murmur3(key) % table.count
    for step in range(table.count):
        bucket = np.int32((home + step) % table.count)
        flags = table.field(bucket, FLAGS, np.int32)[0]
        if not flags & VALID:
            break
        if table.field(bucket, KEY, np.int64)[0] == key:
            return -1 if flags & EVICTED else bucket
    return -1


def row_width(dim: int) -> int:
    """How many threads share a key: the next power of two, up to a warp."""
    return min(simt.WARP_SIZE, 1 << (dim - 1).bit_length())


def first_row() -> Any:
    return simt.blockIdx.x * simt.blockDim.y + simt.threadIdx.y


def all_rows() -> Any:
    return simt.gridDim.x * simt.blockDim.y
