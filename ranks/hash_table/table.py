"""The host's side of the five operators: their checks, buffers and launches.

No launch has more blocks than the chip has cores, so all can meet at `sync_all`; and none has no block.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from commsim import InputError, Pointer, Rank

from . import adamw, checkpoints, lookup
from .adamw import AdamW, Moments
from .buckets import BUCKETS, RECORD_WORDS, SIZE, UNEXPORTED, Buckets, Layout
from .checkpoints import Entries, Task
from .lookup import Filter

MOST_BUCKETS = (1 << 31) - 1


class TableFull(InputError):
    """Some keys found no bucket. All others have been served."""


class Table:
    """One embedding table in a rank's private GM. Making it runs the init operator."""

    def __init__(
        self, rank: Rank, bucket_size: int, dim: int, sampled: ArrayLike | None = None, constant_value: float = 0.0
    ) -> None:
        """A new key inherits its bucket's row of `sampled` (mode "random"), or else `constant_value`."""
        for name, value in (("bucket_size", bucket_size), ("embedding_dim", dim)):
            if not 1 <= value <= MOST_BUCKETS:
                raise InputError(f"`{name}` is {value}, but must be from 1 to {MOST_BUCKETS}")
        if sampled is not None and np.size(sampled) != bucket_size * dim:
            raise InputError(f"`sampled` has {np.size(sampled)} values, but the table needs {bucket_size} x {dim}")
        self.rank = rank
        self.layout = layout = Layout(bucket_size, dim)
        self.buckets = rank.empty(bucket_size * layout.stride, np.uint8, name="buckets")
        words = np.zeros(RECORD_WORDS, np.int64)
        words[BUCKETS] = int(self.buckets)
        self.record = rank.to_device(words, name="record")
        self.handle = rank.to_device([int(self.record)], name="handle")
        rows = None if sampled is None else rank.to_device(np.asarray(sampled, np.float32), name="sampled")
        blocks = self.blocks_for(bucket_size * layout.stride // 4, lookup.INIT_THREADS)
        rank.launch(lookup.init, self.handle, layout, rows, constant_value, blocks=blocks)

    @property
    def size(self) -> int:
        """The number of live keys."""
        return int(self.rank.to_host(self.record)[SIZE])

    @property
    def unexported(self) -> int:
        return int(self.rank.to_host(self.record)[UNEXPORTED])

    @property
    def in_kernel(self) -> Buckets:
        """For SIMT functions of your own."""
        return Buckets(self.record, self.buckets, self.layout.bucket_size, self.layout.dim, self.layout.stride)

    def lookup_or_insert(self, keys: Pointer, count: int, rule: Filter | None = None, threads: int = 2048) -> Pointer:
        """The float32 rows of `count` int64 keys, which may repeat."""
        rank, block = self.rank, lookup.lookup_block(self.layout.dim, threads)
        rows, dropped = rank.empty((count, self.layout.dim), np.float32, name="rows"), _counter(rank)
        arguments = (self.handle, self.layout, block, keys, count, rows, rule, dropped)
        rank.launch(lookup.lookup_or_insert, *arguments, blocks=self.blocks_for(count, block.y))
        self._require_room(dropped)
        return rows

    def new_moments(self, dtype: DTypeLike) -> Moments:
        rank, shape = self.rank, (self.layout.bucket_size, self.layout.dim)
        m, v, most = (rank.zeros(shape, dtype, name=name) for name in ("m", "v", "max_grad_norm"))
        return Moments(m, v, most, *(rank.to_device(np.ones(1, dtype), name=f"beta{n}_power") for n in (1, 2)))

    def apply_adamw(self, keys: Pointer, count: int, grads: Pointer, state: Moments, how: AdamW) -> None:
        """One step for `count` distinct keys, each with its row of `grads`. Absent keys are skipped."""
        if grads.dtype.name not in ("float16", "float32") or grads.dtype != state.m.dtype:
            raise InputError(
                f"the gradients are {grads.dtype.name} and the moments {state.m.dtype.name}; make both float16 or "
                "both float32"
            )
        self._require_distinct("AdamW", keys, count, "sum their gradients first")
        blocks = self.blocks_for(count, adamw.adamw_block(self.layout.dim).y)
        self.rank.launch(adamw.apply_adamw, self.handle, self.layout, keys, count, grads, state, how, blocks=blocks)

    def blocks_for(self, items: int, per_block: int) -> int:
        return max(1, min(-(-items // per_block), self.rank.chip.vector_cores))

    def _require_distinct(self, operator: str, keys: Pointer, count: int, cure: str) -> None:
        values, times = np.unique(self.rank.to_host(keys, count), return_counts=True)
        if len(values) < count:
            raise InputError(f"{operator} is given key {values[times.argmax()]} {times.max()} times; {cure}")

    def _require_room(self, dropped: Pointer) -> None:
        if count := self.rank.to_host(dropped)[0]:
            raise TableFull(
                f"the table of rank {self.rank.id} is full: {count} of the given keys found no place among its "
                f"{self.layout.bucket_size} buckets; raise `bucket_size`"
            )


def import_entries(tables: Sequence[Table], entries: Sequence[Entries]) -> None:
    """Insert or overwrite each table's entries, whose keys are distinct, and mark them exported."""
    rank = _rank_of(tables)
    for table, each in zip(tables, entries, strict=True):
        table._require_distinct("import", each.keys, each.count, "keep one entry for each key")
    tasks = [Task(t.handle, t.layout, each, _counter(rank)) for t, each in zip(tables, entries, strict=True)]
    blocks = tables[0].blocks_for(max(each.count for each in entries), checkpoints.IMPORT_THREADS)
    rank.launch(checkpoints.import_entries, tasks, blocks=blocks)
    for table, task in zip(tables, tasks, strict=True):
        table._require_room(task.left_out)


def export_entries(tables: Sequence[Table], mode: Literal["all", "new"] = "all") -> list[Entries]:
    """Each table's live keys, or those not yet exported, in the order of its buckets. All are marked exported."""
    if mode not in ("all", "new"):
        raise InputError(f"`export_mode` is `{mode}`; choose from all, new")
    rank = _rank_of(tables)
    tasks = [
        Task(t.handle, t.layout, _room_for(t, t.size if mode == "all" else t.unexported), _counter(rank))
        for t in tables
    ]
    most = max(table.layout.bucket_size for table in tables)
    blocks = min(tables[0].blocks_for(most, checkpoints.EXPORT_THREADS), checkpoints.MOST_EXPORT_CORES)
    workspace = rank.zeros((len(tables), blocks), np.int32, name="workspace")
    rank.launch(checkpoints.export_entries, tasks, mode == "new", workspace, blocks=blocks)
    for task in tasks:
        if extra := rank.to_host(task.left_out)[0]:
            raise InputError(
                f"a table holds {extra} more keys than the {task.entries.count} that its record counts; whatever "
                "changes buckets must keep `size` and `unexported` right"
            )
    return [task.entries for task in tasks]


def _rank_of(tables: Sequence[Table]) -> Rank:
    if not tables or len(set(tables)) < len(tables):
        raise InputError("name one or more tables, each once")
    return tables[0].rank


def _counter(rank: Rank) -> Pointer:
    return rank.zeros(1, np.int32, name="left_out")


def _room_for(table: Table, count: int) -> Entries:
    rank = table.rank
    return Entries(
        count,
        rank.empty(count, np.int64, name="exported_keys"),
        rank.empty(count, np.uint64, name="exported_counters"),
        rank.empty((count, table.layout.dim), np.float32, name="exported_values"),
        rank.empty(count, np.uint8, name="exported_filter_flags"),
    )
