"""Driving a barrier. Each rank writes before it, and reads from all ranks after it, so a leaky barrier is a race."""

import numpy as np

from commsim import Pointer, Rank, cann, cce

from ..moe.moves import BLOCK, WORD, Scalars

_WORDS = BLOCK // WORD


def run_barriers(rank: Rank, barrier: cann.Operator, layers: int) -> None:
    ranks = rank.world.size
    group = rank.group(range(ranks), name="witness")  # its windows are not those of the barrier
    marks = group.alloc(layers * _WORDS, np.int32, name="written_before_barrier")
    for layer in range(layers):
        x, mark, seen = np.full(_WORDS, layer, np.float32), marks + layer * _WORDS, rank.empty(ranks, np.int32)
        rank.launch(write_mark, mark, rank.id, layer + 1)
        out = barrier(rank, x_ref=x, group=rank.world, world_size=ranks)
        rank.launch(read_marks, mark, ranks, seen)
        if len(late := np.flatnonzero(rank.to_host(seen) != layer + 1)):
            call = f"call {layer} of {barrier.name}"
            rank.mismatch("barrier", f"rank {rank.id} left {call} before rank {late[0]} had entered it")
        if not np.array_equal(rank.to_host(out["x_ref"]), x):
            rank.mismatch("x_ref", f"on rank {rank.id}, call {layer} of {barrier.name} has changed `x_ref`")


def write_mark(mark: Pointer, me: int, value: int) -> None:
    Scalars().write(cce.map_virtual_addr(mark, me), [value])


def read_marks(mark: Pointer, ranks: int, seen: Pointer) -> None:
    scalars = Scalars()
    scalars.write(seen, [scalars.read(cce.map_virtual_addr(mark, peer), 1)[0] for peer in range(ranks)])
