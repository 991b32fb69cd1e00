"""Dispatch's data path: rows go to slots in their experts' windows, and are packed from there."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np

from commsim import Pointer, cce
from commsim.cce import PIPE_MTE2, PIPE_MTE3, PIPE_S

from .moves import BLOCK, BYTE, WORD, Scalars, align, load, pieces, share, store, sync
from .operands import Batch, Inbox, Outbox
from .routes import Route

TILE_BYTES = 160 << 10
_PIECE_BYTES = 128 << 10  # of a row, so that its label has room behind it
_MOST_BURSTS = 4095


@dataclass(frozen=True)
class Slots:
    """Each pair of a source rank and a local expert has `batch` slots. A slot holds a row, then its label."""

    first: Pointer
    """A virtual address, of bytes."""
    pitch: int
    row_bytes: int

    @property
    def label_offset(self) -> int:
        return align(self.row_bytes, BLOCK)

    def on(self, rank: int, slot: int) -> Pointer:
        return cce.map_virtual_addr(self.first, rank) + slot * self.pitch


class Column(NamedTuple):
    """Some bytes of every slot, and the tensor that they are packed into."""

    tensor: Pointer
    offset: int
    size: int


def slot_number(batch: Batch, receiver: int, source: int, expert: int, place: int) -> int:
    return (source * len(batch.shape.targets_of(receiver)) + expert) * batch.shape.batch + place


def row_number(batch: Batch, outbox: Outbox, route: Route) -> int:
    return route.token * batch.shape.fan_out + route.k if outbox.per_route else route.token


def send_rows(
    tile: Pointer,
    slots: Slots,
    batch: Batch,
    outbox: Outbox,
    routes: Sequence[Route],
    label_of: Callable[[Route], Sequence[int]],
) -> None:
    """Write each route's slot. A row is loaded once, and its last piece leaves with the label in one copy."""
    label, held = (tile + _PIECE_BYTES).view(np.int32), dict[int, int]()
    for row, group in groupby(routes, lambda route: row_number(batch, outbox, route)):
        sharers = list(group)
        for part in pieces(range(slots.row_bytes), _PIECE_BYTES):
            size = align(len(part), BLOCK)
            piece = tile + (_PIECE_BYTES - size)  # it ends where the label starts
            load(piece, outbox.rows.view(BYTE) + row * slots.row_bytes + part.start, len(part))
            sync(PIPE_MTE2, PIPE_MTE3)
            for route in sharers:
                words = label_of(route) if part.stop == slots.row_bytes else ()
                for index, word in enumerate(words):
                    if held.get(index) != word:
                        label[index] = held[index] = word
                sync(PIPE_S, PIPE_MTE3)
                slot = slots.on(route.rank, slot_number(batch, route.rank, batch.rank, route.expert, route.place))
                store(slot + part.start, piece, size + len(words) * WORD)
                sync(PIPE_MTE3, PIPE_S)  # the piece and the label may change again


def pack_rows(tile: Pointer, slots: Slots, batch: Batch, counts: Sequence[int], columns: Sequence[Column]) -> None:
    """Copy this core's share of the filled slots out of the window. `counts` is by local expert, then source."""
    ranks, me = batch.shape.ranks, batch.rank
    filled = filled_slots(counts, lambda block: slot_number(batch, me, block % ranks, block // ranks, 0))
    for tensor, offset, size in columns:
        for part in pieces(range(size), TILE_BYTES):
            step = align(len(part), BLOCK)
            for rows in pieces(share(len(filled)), min(TILE_BYTES // step, _MOST_BURSTS)):
                for run in adjacent(filled, rows):
                    source = slots.on(me, filled[run.start]) + offset + part.start
                    load(tile + (run.start - rows.start) * step, source, len(part), len(run), slots.pitch)
                sync(PIPE_MTE2, PIPE_MTE3)
                store(tensor.view(BYTE) + rows.start * size + part.start, tile, len(part), len(rows), size)
                sync(PIPE_MTE3, PIPE_MTE2)  # the tile is free again


def report_counts(scalars: Scalars, batch: Batch, inbox: Inbox, counts: Sequence[int]) -> None:
    """Write the three tables of counts. The last core does it, since it has the fewest rows to pack."""
    if cce.get_block_idx() != cce.get_block_num() - 1:
        return
    ranks, running = batch.shape.ranks, list(accumulate(counts))
    by_expert = [sum(counts[first : first + ranks]) for first in range(0, len(counts), ranks)]
    scalars.write(inbox.expert_counts, list(accumulate(by_expert)) if inbox.is_cumulative else by_expert)
    scalars.write(inbox.running_counts, running)
    scalars.write(inbox.recv_counts, running[-1:])


def filled_slots(counts: Sequence[int], first_slot: Callable[[int], int]) -> list[int]:
    """The slot of each received row, given the first slot for each entry of `counts`."""
    return [first_slot(block) + place for block, count in enumerate(counts) for place in range(count)]


def adjacent(slots: Sequence[int], rows: range) -> Iterator[range]:
    """The runs of `rows` whose slots follow one another, so that one copy fetches each run."""
    for _, group in groupby(rows, lambda row: slots[row] - row):
        run = list(group)
        yield range(run[0], run[-1] + 1)
