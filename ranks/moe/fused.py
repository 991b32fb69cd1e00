"""Protocol `fused`: pypto's MoE dispatch and combine, made safe to repeat on the same windows.

Dispatch writes each row into a slot at its expert's rank, then raises one flag for each expert, with a count.
Combine writes each result back to its token's rank, and adds 1 to that token's counter there.

Why a later layer cannot disturb an earlier one:

- A slot is rewritten only by a rank that has had the slot's last row back, so that row has been read.
- A place or a counter is written only by a rank that has seen this rank's flags of the same layer, which were
  raised after this rank had finished the layer before and cleared its counters.
- A rank that sent us nothing can finish a layer while we still wait in it, so there are two sets of flags, used
  in turn. It cannot finish the next layer as well, since that needs our flags.
"""

from dataclasses import dataclass
from itertools import cycle
from typing import NamedTuple

import numpy as np

from commsim import Group, cce
from commsim.cce import PIPE_MTE2, PIPE_MTE3, PIPE_S

from .flags import Flags, announce_counts, await_counts, lower, raised_flag
from .moves import BYTE, WORD, Scalars, align, load, store, sync
from .operands import INFO_WORDS, Batch, Inbox, Outbox, Results
from .protocol import DEFAULT_BLOCKS, Protocol, pypto_shared_targets
from .returns import Places, own_origins, return_rows, return_tile
from .routes import Token, find_routes, own_routes, rows_due
from .shape import Shape
from .slots import TILE_BYTES, Column, Slots, pack_rows, report_counts, send_rows
from .summing import sum_tokens
from .vectors import count_mode

_FLAG_PITCH = 512


@dataclass(frozen=True)
class Layout:
    """The areas of the data window that one layer uses."""

    slots: Slots
    """A slot's label is the source rank, the token and k."""
    flags: Flags
    """Flag `expert * ranks + source` protects that pair's slots."""
    places: Places
    counters: Flags
    """Counter t protects token t's places: it counts those that are filled."""


@count_mode()
def dispatch(layout: Layout, batch: Batch, outbox: Outbox, inbox: Inbox) -> None:
    scalars, tile, slots = Scalars(), cce.alloc_ub(TILE_BYTES, BYTE, name="tile"), layout.slots
    routes, sent = find_routes(scalars, batch, pypto_shared_targets(batch))
    send_rows(tile, slots, batch, outbox, own_routes(routes, batch), lambda route: (batch.rank, route.token, route.k))
    cce.sync_all()  # a flag vouches for the rows of every core
    announce_counts(tile, layout.flags, batch, sent)
    received = await_counts(scalars, layout.flags, batch)
    columns = Column(inbox.expand_x, 0, slots.row_bytes), Column(inbox.info, slots.label_offset, INFO_WORDS * WORD)
    pack_rows(tile, slots, batch, received, columns)
    report_counts(scalars, batch, inbox, received)


@count_mode()
def combine(layout: Layout, batch: Batch, results: Results) -> None:
    scalars, tile, counters = Scalars(), return_tile(), layout.counters
    one, seen = raised_flag(counters), cce.alloc_ub(1, np.int32, name="seen")
    origins = own_origins(scalars, results)
    return_rows(tile, layout.places, results.rows, batch.shape.row_bytes, origins)
    cce.pipe_barrier(PIPE_MTE3)  # no count may overtake its row
    cce.set_atomic_add()
    cce.set_atomic_s32()
    for origin in origins:
        store(counters.on(origin.rank, origin.token), one, WORD)
    cce.set_atomic_none()

    def await_rows(token: Token) -> None:
        due, arrived = sum(rows_due(batch, token)), 0
        while arrived != due:
            with cce.polling():
                load(seen, counters.on(batch.rank, token.number), WORD)
            sync(PIPE_MTE2, PIPE_S)
            arrived = seen[0]

    tokens = sum_tokens(scalars, tile, layout.places.fetch, batch, results, "a", await_rows)
    lower(counters, batch.rank, tokens)


class _Sizes(NamedTuple):
    """Of the window's allocations, in bytes."""

    slots: int
    even_flags: int
    odd_flags: int
    places: int
    counters: int

    @staticmethod
    def of(shape: Shape) -> "_Sizes":
        pairs = shape.ranks * shape.experts_per_rank
        return _Sizes(
            pairs * shape.batch * _slot_pitch(shape),
            pairs * _FLAG_PITCH,
            pairs * _FLAG_PITCH,
            align(shape.batch * shape.fan_out * shape.row_bytes, 512),
            shape.batch * _FLAG_PITCH,
        )


def _slot_pitch(shape: Shape) -> int:
    return shape.dtype.itemsize * (align(shape.hidden, 512) + 512)


class Fused(Protocol):
    def __init__(self, group: Group, shape: Shape, blocks: int = DEFAULT_BLOCKS) -> None:
        super().__init__(group, shape, blocks)
        sizes = _Sizes.of(shape)

        def flags(size: int, name: str) -> Flags:
            return Flags(group.alloc(size // WORD, np.int32, name=name), _FLAG_PITCH)

        slots = Slots(group.alloc(sizes.slots, BYTE, name="slots"), _slot_pitch(shape), shape.row_bytes)
        turns = flags(sizes.even_flags, "even_flags"), flags(sizes.odd_flags, "odd_flags")
        places = Places(group.alloc(sizes.places, BYTE, name="places"), shape.row_bytes, shape.fan_out, group.rank_id)
        counters = flags(sizes.counters, "counters")
        self._layouts = cycle([Layout(slots, each, places, counters) for each in turns])
        self._layout = Layout(slots, turns[0], places, counters)

    @staticmethod
    def window_bytes(shape: Shape) -> int:
        return sum(_Sizes.of(shape))

    def dispatch(self, batch: Batch, outbox: Outbox, inbox: Inbox) -> None:
        self._layout = next(self._layouts)
        self.rank.launch(dispatch, self._layout, batch, outbox, inbox, blocks=self.blocks)

    def combine(self, batch: Batch, results: Results) -> None:
        self.rank.launch(combine, self._layout, batch, results, blocks=self.blocks)
