"""The init and lookup-or-insert operators."""

from dataclasses import dataclass

import numpy as np

from commsim import Pointer, cce, reg, simt

from .buckets import (
    COUNTER,
    EVICTED,
    EXPORTED,
    FLAGS,
    SIZE,
    UNEXPORTED,
    VALUES,
    Buckets,
    Layout,
    all_rows,
    find_or_insert,
    first_row,
    row_width,
)

INIT_THREADS = 2048
_LANES = reg.VECTOR_REG_WIDTH // 4
_FILTERED_OUT = -2  # in place of a bucket


@dataclass(frozen=True)
class Filter:
    """Upstream's `filter_key_flag` and what goes with it."""

    key: int = -1
    default_key: int | None = None
    """Is looked up in place of `key`, and written back into the input. With None, the row is `default_value`."""
    default_value: float = 0.0


@simt.simt_vf(launch_bound=INIT_THREADS)
def _fill(table: Buckets, sampled: Pointer | None, constant: int) -> None:
    """One 32-bit word a thread, so that a warp's stores are neighbours."""
    words, header = table.stride // 4, VALUES // 4
    first = np.int64(simt.blockIdx.x * simt.blockDim.x + simt.threadIdx.x)
    for at in range(first, table.count * words, simt.gridDim.x * simt.blockDim.x):
        column = at % words - header
        if column < table.dim:
            word = -1 if column < 2 - header else 0  # the key is -1, and the rest of the header 0
            if column >= 0:
                word = constant if sampled is None else sampled.view(np.int32)[at // words * table.dim + column]
            table.start.view(np.int32)[at] = word


def init(handle: Pointer, layout: Layout, sampled: Pointer | None, constant: float) -> None:
    bits = int(np.float32(constant).view(np.int32))
    simt.asc_vf_call(_fill, simt.dim3(INIT_THREADS), Buckets.behind(handle, layout), sampled, bits)


@simt.simt_vf(launch_bound=2048)
def _look_up(
    table: Buckets, keys: Pointer, count: int, rows: Pointer, rule: Filter | None, inserts: Pointer, dropped: Pointer
) -> None:
    """A row of threads for each key: its first thread probes, and all copy."""
    x, width, inserted = simt.threadIdx.x, simt.blockDim.x, 0
    for i in range(first_row(), count, all_rows()):
        bucket = _FILTERED_OUT
        if x == 0:
            key = keys[i]
            if rule is not None and rule.default_key is not None and key == rule.key:
                key = keys[i] = np.int64(rule.default_key)
            if rule is None or rule.default_key is not None or key != rule.key:
                bucket, flags = find_or_insert(table, key)
                if bucket < 0:
                    simt.asc_atomic_add(dropped, 1)
                else:
                    simt.asc_atomic_add(table.field(bucket, COUNTER, np.int64), 1)
                    inserted += flags == 0
                    if flags & EVICTED:  # of the threads that revive it, one sees it evicted
                        before = simt.asc_atomic_and(table.field(bucket, FLAGS, np.int32), ~(EVICTED | EXPORTED))
                        inserted += before & EVICTED != 0
        bucket = simt.asc_shfl(bucket, 0, width)
        values, row = table.field(bucket, VALUES, np.float32), rows + np.int64(i) * table.dim
        for column in range(x, table.dim, width):
            row[column] = values[column] if bucket >= 0 else rule.default_value if rule else 0.0
    if x == 0:
        inserts[simt.threadIdx.y] = inserted


@reg.simd_vf
def _sum(total: Pointer, values: Pointer, count: int) -> None:
    part, sums = reg.RegTensor(np.int32), reg.RegTensor(np.int32)
    reg.Duplicate(sums, 0)
    for at in range(0, count, _LANES):
        mask, count = reg.UpdateMask(np.int32, count)
        reg.LoadAlign(part, values + at)
        reg.Add(sums, sums, part, mask, reg.MaskMergeMode.MERGING)
    reg.Reduce(sums, sums, reg.CreateMask(np.int32))
    reg.StoreAlign(total, sums, reg.CreateMask(np.int32, reg.MaskPattern.VL1))


def lookup_block(dim: int, threads: int) -> simt.dim3:
    return simt.dim3(row_width(dim), max(threads // row_width(dim), 1))


def lookup_or_insert(
    handle: Pointer,
    layout: Layout,
    block: simt.dim3,
    keys: Pointer,
    count: int,
    rows: Pointer,
    rule: Filter | None,
    dropped: Pointer,
) -> None:
    table = Buckets.behind(handle, layout)
    inserts = cce.alloc_ub(block.y, np.int32)
    total = cce.alloc_ub(1, np.int32)
    simt.asc_vf_call(_look_up, block, table, keys, count, rows, rule, inserts, dropped)
    _sum(total, inserts, block.y)
    cce.set_flag(cce.PIPE_V, cce.PIPE_S, cce.EVENT_ID0)
    cce.wait_flag(cce.PIPE_V, cce.PIPE_S, cce.EVENT_ID0)
    if inserted := total[0]:
        cce.atomicAdd(table.record + SIZE, inserted)
        cce.atomicAdd(table.record + UNEXPORTED, inserted)
