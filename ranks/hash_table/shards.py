"""A table that is sharded over the ranks: keys travel to their owners, and rows come back, through windows.

Every operator has three steps, which all ranks take together: send, work on the own shard, reply. The ranks meet
after the first and after the last, so that an inbox is read only when it is whole, and refilled only when it has
been read.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from commsim import InputError, Pointer, cce, simt

from .adamw import AdamW, Moments
from .buckets import all_rows, first_row, murmur3
from .checkpoints import Entries
from .lookup import Filter, lookup_block
from .table import Table, import_entries

on = cce.map_virtual_addr
_THREADS = 1024


@dataclass(frozen=True)
class Windows:
    """The inbox has room for all ranks' keys, since one rank may own them all."""

    met: Pointer
    """For each rank, how many meetings it has come to. It announces all that the rank has sent before."""
    arrived: Pointer
    """How many keys the inbox holds. Senders take their slots from it."""
    keys: Pointer
    origins: Pointer
    """For each key, `sender * most_keys + position`."""
    counters: Pointer
    values: Pointer
    replies: Pointer
    me: int
    ranks: int
    most_keys: int


class _Field(NamedTuple):
    """What travels with each key: `width` elements of `source`."""

    source: Pointer
    inbox: Pointer
    width: int


def window_bytes(ranks: int, most_keys: int, dim: int) -> int:
    """An upper bound, with each of the seven allocations' alignment."""
    return ranks * (4 + most_keys * (24 + 4 * dim)) + 4 * most_keys * dim + 7 * 512


def owner_of(key: Any, ranks: int) -> Any:
    """By the hash's upper bits, so that a shard's keys are spread over all its buckets."""
    return np.int32(np.uint64(murmur3(key)) * ranks >> 32)


def _send(w: Windows, keys: Pointer, count: int, fields: Sequence[_Field], rule: Filter | None) -> None:
    x, width = simt.threadIdx.x, simt.blockDim.x
    for i in range(first_row(), count, all_rows()):
        owner = slot = 0
        if x == 0:
            key = keys[i]
            if rule is not None and rule.default_key is not None and key == rule.key:
                key = keys[i] = np.int64(rule.default_key)
            owner = owner_of(key, w.ranks)
            slot = simt.asc_atomic_add(on(w.arrived, owner), 1)
            on(w.keys, owner)[slot] = key
            on(w.origins, owner)[slot] = np.int64(i) + w.me * w.most_keys
        owner, slot = simt.asc_shfl(owner, 0, width), simt.asc_shfl(slot, 0, width)
        for field in fields:
            for column in range(x, field.width, width):
                value = field.source[np.int64(i) * field.width + column]
                on(field.inbox, owner)[np.int64(slot) * field.width + column] = value


def _reply(w: Windows, rows: Pointer | None, count: int, dim: int) -> None:
    if simt.blockIdx.x == 0 and simt.threadIdx.x == 0 and simt.threadIdx.y == 0:
        on(w.arrived, w.me)[0] = 0
    if rows is not None:
        for slot in range(first_row(), count, all_rows()):
            origin = on(w.origins, w.me)[slot]
            reply = on(w.replies, origin // w.most_keys) + origin % w.most_keys * dim
            for column in range(simt.threadIdx.x, dim, simt.blockDim.x):
                reply[column] = rows[np.int64(slot) * dim + column]


def _meet(w: Windows, meeting: int) -> None:
    """One thread for each rank."""
    peer = simt.threadIdx.x
    on(w.met, peer)[w.me] = meeting
    while simt.volatile(on(w.met, w.me))[peer] < meeting:
        pass


def _then_meet(function: Any, block: simt.dim3, w: Windows, meeting: int, *args: Any) -> None:
    simt.asc_vf_call(function, block, w, *args)
    cce.sync_all()  # all of this rank's stores precede its flags
    if cce.get_block_idx() == 0:
        simt.asc_vf_call(_meet, simt.dim3(w.ranks), w, meeting)


class ShardedTable:
    """Each rank makes one around its own shard, and all call the same operators in the same order."""

    def __init__(self, shard: Table, most_keys: int) -> None:
        """`most_keys` is the most that one rank passes to one operator."""
        world, dim = shard.rank.world, shard.layout.dim
        slots = world.size * most_keys
        self.shard = shard
        self._meetings = 0
        self._windows = Windows(
            world.alloc(world.size, np.int32, name="met"),
            world.alloc(1, np.int32, name="arrived"),
            world.alloc(slots, np.int64, name="inbox_keys"),
            world.alloc(slots, np.int64, name="inbox_origins"),
            world.alloc(slots, np.uint64, name="inbox_counters"),
            world.alloc((slots, dim), np.float32, name="inbox_values"),
            world.alloc((most_keys, dim), np.float32, name="replies"),
            world.rank_id,
            world.size,
            most_keys,
        )

    def lookup_or_insert(self, keys: Pointer, count: int, rule: Filter | None = None, threads: int = 2048) -> Pointer:
        """The rows are in this rank's window, and stay until its next lookup."""
        w = self._windows
        received = self._send(keys, count, [], rule)
        self._reply(self.shard.lookup_or_insert(on(w.keys, w.me), received, rule, threads), received)
        return on(w.replies, w.me)

    def import_entries(self, entries: Entries) -> None:
        w = self._windows
        fields = [_Field(entries.counters, w.counters, 1), _Field(entries.values, w.values, self.shard.layout.dim)]
        received = self._send(entries.keys, entries.count, fields)
        import_entries([self.shard], [Entries(received, *(on(each, w.me) for each in (w.keys, w.counters, w.values)))])
        self._reply(None, 0)

    def apply_adamw(self, keys: Pointer, count: int, grads: Pointer, state: Moments, how: AdamW) -> None:
        """`state` belongs to this rank's shard. No key may come twice, not even from two ranks."""
        w = self._windows
        inbox = w.values.view(grads.dtype)
        received = self._send(keys, count, [_Field(grads, inbox, self.shard.layout.dim)])
        self.shard.apply_adamw(on(w.keys, w.me), received, on(inbox, w.me), state, how)
        self._reply(None, 0)

    def _send(self, keys: Pointer, count: int, fields: list[_Field], rule: Filter | None = None) -> int:
        """Returns how many keys this rank has received."""
        w = self._windows
        if count > w.most_keys:
            raise InputError(f"{count} keys are given to a table that was made for {w.most_keys}; raise `most_keys`")
        width = max((field.width for field in fields), default=1)
        self._launch(_send, width, count, keys, count, fields, rule)
        return int(self.shard.rank.to_host(w.arrived)[0])

    def _reply(self, rows: Pointer | None, count: int) -> None:
        dim = self.shard.layout.dim
        self._launch(_reply, dim, count, rows, count, dim)

    def _launch(self, function: Any, width: int, count: int, *args: Any) -> None:
        block = lookup_block(width, _THREADS)
        self._meetings += 1
        blocks = self.shard.blocks_for(count, block.y)
        self.shard.rank.launch(_then_meet, function, block, self._windows, self._meetings, *args, blocks=blocks)
