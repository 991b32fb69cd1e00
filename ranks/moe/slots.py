"""Dispatch's data path: rows go to slots in their experts' windows, and are packed from there."""

from bisect import bisect_left, bisect_right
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


class Run(NamedTuple):
    """Received rows that lie in consecutive slots, so that one copy fetches them."""

    rows: range
    pair: int
    """`expert * ranks + source`"""
    place: int
    """Of the first row, among that pair's slots."""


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
    me, firsts = batch.rank, [0, *accumulate(counts)]
    for tensor, offset, size in columns:
        for part in pieces(range(size), TILE_BYTES):
            step = align(len(part), BLOCK)
            for rows in pieces(share(firsts[-1]), min(TILE_BYTES // step, _MOST_BURSTS)):
                for run, pair, place in runs_of(firsts, rows):
                    expert, source = divmod(pair, batch.shape.ranks)
                    first = slots.on(me, slot_number(batch, me, source, expert, place)) + offset + part.start
                    load(tile + (run.start - rows.start) * step, first, len(part), len(run), slots.pitch)
                sync(PIPE_MTE2, PIPE_MTE3)
                store(tensor.view(BYTE) + rows.start * size + part.start, tile, len(part), len(rows), size)
                sync(PIPE_MTE3, PIPE_MTE2)  # the tile is free again


def runs_of(firsts: Sequence[int], rows: range) -> Iterator[Run]:
    """Cut `rows` where their pair changes. `firsts` has each pair's first row, and then the total."""
    for pair in range(bisect_right(firsts, rows.start) - 1, bisect_left(firsts, rows.stop)):
        if run := range(max(firsts[pair], rows.start), min(firsts[pair + 1], rows.stop)):
            yield Run(run, pair, run.start - firsts[pair])


def report_counts(scalars: Scalars, batch: Batch, inbox: Inbox, counts: Sequence[int]) -> None:
    """Write the tables of counts. The last core does it, since it has the fewest rows to pack."""
    if cce.get_block_idx() != cce.get_block_num() - 1:
        return
    ranks = batch.shape.ranks
    by_expert = [sum(counts[first : first + ranks]) for first in range(0, len(counts), ranks)]
    scalars.write(inbox.expert_counts, list(accumulate(by_expert)) if inbox.is_cumulative else by_expert)
    scalars.write(inbox.recv_counts, [sum(counts)])
    if inbox.running_counts is not None:
        scalars.write(inbox.running_counts, list(accumulate(counts)))
