"""The import and export operators. Each serves a list of tables in one launch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from commsim import Pointer, cce, simt

from .buckets import (
    COUNTER,
    EVICTED,
    EXPORTED,
    FILTERED,
    FLAGS,
    KEY,
    SIZE,
    UNEXPORTED,
    VALID,
    VALUES,
    Buckets,
    Layout,
    find_or_insert,
)

IMPORT_THREADS, EXPORT_THREADS, MOST_EXPORT_CORES = 512, 256, 64
_WARP = simt.WARP_SIZE


@dataclass(frozen=True)
class Entries:
    """`count` keys in GM, with their counters (uint64), filter flags (uint8) and rows (float32)."""

    count: int
    keys: Pointer
    counters: Pointer
    values: Pointer
    filter_flags: Pointer | None = None
    """Import ignores them, as upstream does."""


@dataclass(frozen=True)
class Task:
    handle: Pointer
    layout: Layout
    entries: Entries
    left_out: Pointer
    """Counts the keys that found no room: in the table for an import, in `entries` for an export."""


def _import(table: Buckets, entries: Entries, dropped: Pointer) -> None:
    """The keys are distinct, so a thread has its bucket's counter and values to itself."""
    for i in range(
        simt.blockIdx.x * simt.blockDim.x + simt.threadIdx.x, entries.count, simt.gridDim.x * simt.blockDim.x
    ):
        bucket, flags = find_or_insert(table, entries.keys[i])
        if bucket < 0:
            simt.asc_atomic_add(dropped, 1)
            continue
        if flags == 0 or flags & EVICTED:
            simt.asc_atomic_add(table.record + SIZE, 1)
        elif not flags & EXPORTED:
            simt.asc_atomic_sub(table.record + UNEXPORTED, 1)
        # Atomic, because other keys' probes compare and swap this word.
        simt.asc_atomic_exch(table.field(bucket, FLAGS, np.int32), flags & ~EVICTED | VALID | EXPORTED)
        table.field(bucket, COUNTER, np.uint64)[0] = entries.counters[i]
        values = table.field(bucket, VALUES, np.float32)
        for column in range(table.dim):
            values[column] = entries.values[np.int64(i) * table.dim + column]


def import_entries(tasks: Sequence[Task]) -> None:
    for task in tasks:
        table = Buckets.behind(task.handle, task.layout)
        simt.asc_vf_call(_import, simt.dim3(IMPORT_THREADS), table, task.entries, task.left_out)


def _own_buckets(table: Buckets) -> tuple[Any, Any]:
    """Cores, and threads within them, own consecutive buckets, so that the output is in the order of the table."""
    per_core = max(EXPORT_THREADS, -(-table.count // simt.gridDim.x))
    per_thread, start = -(-per_core // EXPORT_THREADS), simt.blockIdx.x * per_core
    first = start + simt.threadIdx.x * per_thread
    return first, min(first + per_thread, start + per_core, table.count)


def _count(table: Buckets, skipped: int, counts: Pointer, core_counts: Pointer) -> None:
    first, end = _own_buckets(table)
    count = 0
    for bucket in range(first, end):
        count += table.field(bucket, FLAGS, np.int32)[0] & (VALID | skipped) == VALID
    counts[simt.threadIdx.x] = count
    total = simt.asc_reduce_add(count)
    if simt.threadIdx.x % _WARP == 0:
        simt.asc_atomic_add(core_counts + simt.blockIdx.x, total)


def _first_output(counts: Pointer, core_counts: Pointer) -> Any:
    """How many keys the lower cores and the lower threads export."""
    lane, before = simt.threadIdx.x % _WARP, 0
    for core in range(lane, simt.blockIdx.x, _WARP):
        before += simt.asc_ldcg(core_counts + core)  # a cached line may be from before the last table's barrier
    for thread in range(lane, simt.threadIdx.x - lane, _WARP):
        before += counts[thread]
    running = own = counts[simt.threadIdx.x]
    for distance in (1, 2, 4, 8, 16):
        lower = simt.asc_shfl_up(running, distance)
        running += lower if lane >= distance else 0
    return simt.asc_reduce_add(before) + running - own


def _write(table: Buckets, skipped: int, counts: Pointer, core_counts: Pointer, task: Task) -> None:
    out, at, marked = task.entries, _first_output(counts, core_counts), 0
    first, end = _own_buckets(table)
    for bucket in range(first, end):
        word = table.field(bucket, FLAGS, np.int32)
        flags = word[0]
        if flags & (VALID | skipped) != VALID:
            continue
        if at >= out.count:
            simt.asc_atomic_add(task.left_out, 1)
            continue
        out.keys[at] = table.field(bucket, KEY, np.int64)[0]
        out.counters[at] = table.field(bucket, COUNTER, np.uint64)[0]
        if out.filter_flags is not None:
            out.filter_flags[at] = flags & FILTERED != 0
        values = table.field(bucket, VALUES, np.float32)
        for column in range(table.dim):
            out.values[np.int64(at) * table.dim + column] = values[column]
        word[0] = flags | EXPORTED
        marked += not flags & EXPORTED
        at += 1
    marked = simt.asc_reduce_add(marked)
    if simt.threadIdx.x % _WARP == 0 and marked:
        simt.asc_atomic_sub(table.record + UNEXPORTED, marked)


def export_entries(tasks: Sequence[Task], only_new: bool, workspace: Pointer) -> None:
    """`workspace` has a zeroed int32 for each table and core."""
    counts = cce.alloc_ub(EXPORT_THREADS, np.int32)
    block, skipped = simt.dim3(EXPORT_THREADS), EVICTED | (EXPORTED if only_new else 0)
    for number, task in enumerate(tasks):
        table, core_counts = Buckets.behind(task.handle, task.layout), workspace + number * cce.get_block_num()
        simt.asc_vf_call(_count, block, table, skipped, counts, core_counts)
        cce.sync_all()
        simt.asc_vf_call(_write, block, table, skipped, counts, core_counts, task)
