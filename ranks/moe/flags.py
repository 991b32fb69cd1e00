"""Flags in a window: raising them for others, waiting for one's own, and lowering those again."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from commsim import Pointer, cce
from commsim.cce import PIPE_MTE2, PIPE_MTE3, PIPE_S, PIPE_V

from .moves import BLOCK, WORD, Scalars, pieces, share, store, sync
from .operands import Batch
from .routes import own_peers
from .vectors import UNARY, lanes

_WORDS = BLOCK // WORD
_PER_COPY = 128
_PER_POLL = 256
_PER_REPEAT = 64  # the fp32 lanes that `vcadd` turns into one sum


@dataclass(frozen=True)
class Flags:
    """A row of flags. Word 0 of each is 1 while it is raised, as an int32 or a float by the pointer's type."""

    first: Pointer
    """A virtual address."""
    pitch: int

    def on(self, rank: int, index: int) -> Pointer:
        return cce.map_virtual_addr(self.first, rank) + index * self.pitch // WORD


def announce_counts(tile: Pointer, flags: Flags, batch: Batch, counts: Sequence[int]) -> None:
    """Raise flag `expert * ranks + source` at every expert, with its number of rows in word 1, even if that is 0."""
    shape, table = batch.shape, tile.view(np.int32)
    peers = own_peers(batch)
    targets = [target for peer in peers for target in shape.targets_of(peer)]
    lanes(len(targets) * _WORDS)
    cce.vector_dup(table.view(flags.first.dtype), 1, *UNARY)
    sync(PIPE_V, PIPE_S)
    for entry, target in enumerate(targets):
        table[entry * _WORDS + 1] = counts[target]
    sync(PIPE_S, PIPE_MTE3)
    for peer in peers:
        for experts in pieces(range(len(shape.targets_of(peer))), _PER_COPY):
            first = flags.on(peer, experts.start * shape.ranks + batch.rank)
            store(first, table, BLOCK, len(experts), shape.ranks * flags.pitch)
            table += len(experts) * _WORDS


def await_counts(scalars: Scalars, flags: Flags, batch: Batch) -> list[int]:
    """The other side of `announce_counts`: the rows that have arrived, by local expert and then by source."""
    total = len(batch.shape.targets_of(batch.rank)) * batch.shape.ranks
    mine = share(total)
    Watcher(flags, batch.rank).wait(mine.start, [True] * len(mine))
    lower(flags, batch.rank, mine)
    cce.sync_all()  # each core has seen only its own flags, and goes on to read every count and any slot
    return scalars.read(flags.on(batch.rank, 0).view(np.int32) + 1, total, flags.pitch)


class Watcher:
    """Waits for many flags at once, by summing them on the vector unit."""

    def __init__(self, flags: Flags, rank: int) -> None:
        self._flags = flags
        self._rank = rank
        self._seen = cce.alloc_ub(_PER_POLL * _WORDS, np.float32, name="seen")
        self._sums = cce.alloc_ub(_PER_POLL * _WORDS // _PER_REPEAT, np.float32, name="sums")
        self._total = cce.alloc_ub(_WORDS, np.float32, name="raised")

    def wait(self, first: int, is_due: Sequence[bool]) -> None:
        """Until, of the flags from `first` on, all that are due are raised."""
        for part in pieces(range(len(is_due)), _PER_POLL):
            due = sum(is_due[part.start : part.stop])
            while due and self._raised(first + part.start, len(part)) != due:
                pass

    def _raised(self, first: int, count: int) -> float:
        """The float adder is exact on the bits of small integers, so it serves both kinds of flag."""
        flags = self._flags
        with cce.polling():  # the copy fills each flag's block of UB with its word 0
            cce.copy_gm_to_ubuf_align_b32(
                self._seen, flags.on(self._rank, first), 0, count, WORD, 0, 0, flags.pitch - WORD, 0
            )
        sync(PIPE_MTE2, PIPE_V)
        lanes(count * _WORDS)
        cce.vcadd(self._sums, self._seen, 1, 1, 1, 8)
        cce.pipe_barrier(PIPE_V)
        lanes(-(-count * _WORDS // _PER_REPEAT))
        cce.vcadd(self._total, self._sums, 1, 1, 1, 8)
        sync(PIPE_V, PIPE_S)
        return float(self._total.view(flags.first.dtype)[0]) / _WORDS


def lower(flags: Flags, rank: int, run: range) -> None:
    """Zero word 0 of flags that this core has waited for. Nobody may raise them again before the launch ends."""
    zeros = cce.alloc_ub(_PER_COPY * _WORDS, np.int32)
    lanes(min(len(run), _PER_COPY) * _WORDS)
    cce.vector_dup(zeros, 0, *UNARY)
    sync(PIPE_V, PIPE_MTE3)
    for part in pieces(run, _PER_COPY):
        store(flags.on(rank, part.start), zeros, WORD, len(part), flags.pitch)


def raised_flag(flags: Flags) -> Pointer:
    """A block of ones in UB, ready for MTE3."""
    ones = cce.alloc_ub(_WORDS, flags.first.dtype)
    lanes(_WORDS)
    cce.vector_dup(ones, 1, *UNARY)
    sync(PIPE_V, PIPE_MTE3)
    return ones
