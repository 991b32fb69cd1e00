"""Protocol `shmem`: pypto's second form of dispatch and combine, written on symmetric tensors.

Dispatch puts rows and counts at their experts' ranks, and adds to a signal for each kind. Combine puts each
result at its token's rank, and adds 1 to that token's signal there. Every wait is for equality, and clears.

Layers follow one another safely for the reasons given in `fused`: the counts and dispatch's two signals exist
twice, and are used in turn.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, cycle

import numpy as np

import commsim
from commsim import Group, Pointer, cce, shmem
from commsim.cce import PIPE_MTE3, PIPE_S
from commsim.shmem import ADD, ShmemTensor, Tensor

from .moves import BLOCK, WORD, Scalars, align, pieces, share, sync
from .operands import INFO_WORDS, Batch, Inbox, Outbox, Results
from .protocol import DEFAULT_BLOCKS, Protocol, pypto_shared_targets
from .returns import own_origins, return_tile
from .routes import Route, Token, find_routes, own_peers, own_routes, rows_due
from .shape import MIB, Shape
from .slots import report_counts, runs_of
from .summing import sum_tokens
from .vectors import count_mode

_WORDS = BLOCK // WORD
_TABLE_ROWS = 256
_SIGNAL_TENSORS = 8  # those with one slot for each rank


@dataclass(frozen=True)
class Layout:
    """The tensors that one layer uses. Block `expert * ranks + source` has `batch` rows of `tokens` and `info`."""

    tokens: ShmemTensor
    info: ShmemTensor
    counts: ShmemTensor
    """A row for each block."""
    data_signal: ShmemTensor
    """Protects `tokens` and `info`. It counts the routes of all ranks, as if each had a full batch."""
    count_signal: ShmemTensor
    """Protects `counts`. It counts the rows that are filled."""
    places: ShmemTensor
    """A row for each token and k. A token's rows are one tile, whose signal counts those that are filled."""


def dispatch(layout: Layout, batch: Batch, outbox: Outbox, inbox: Inbox) -> None:
    shape, scalars = batch.shape, Scalars()
    table = cce.alloc_ub(_TABLE_ROWS * _WORDS, np.int32, name="records")
    routes, sent = find_routes(scalars, batch, pypto_shared_targets(batch))
    _put_rows(layout, table, batch, outbox, own_routes(routes, batch))
    _put_counts(layout, table, batch, sent)
    blocks = len(shape.targets_of(batch.rank)) * shape.ranks
    if cce.get_block_idx() == 0:
        all_routes = shape.ranks * shape.batch * shape.top_k
        shmem.shmem_wait_until(layout.data_signal, 0, all_routes, clear_signal=True)
        shmem.shmem_wait_until(layout.count_signal, 0, blocks, clear_signal=True)
    cce.sync_all()  # core 0 has waited for all
    received = _load_counts(layout, table, batch, blocks)
    _get_rows(layout, batch, inbox, received)
    report_counts(scalars, batch, inbox, received)


@count_mode()
def combine(layout: Layout, batch: Batch, results: Results) -> None:
    shape, scalars, places = batch.shape, Scalars(), layout.places
    tile, size = (shape.fan_out, shape.hidden), shape.dtype.itemsize
    origins = own_origins(scalars, results)
    puts = [
        shmem.shmem_put(_row(results.rows, row, shape), (token * shape.fan_out + k, 0), places, rank)
        for row, rank, token, k in origins
    ]
    shmem.complete(*puts)  # no signal may overtake its row
    for _, rank, token, _ in origins:
        shmem.shmem_signal(places, rank, 1, tile, (token * shape.fan_out, 0), target_pe=rank, sig_op=ADD)

    def await_rows(token: Token) -> None:
        due, corner = sum(rows_due(batch, token)), (token.number * shape.fan_out, 0)
        shmem.shmem_wait_until(places, batch.rank, due, tile, corner, clear_signal=True)

    def fetch(token: int, ks: range, ub: Pointer, offset: int, length: int) -> None:
        rows = Tensor(ub, (len(ks), length // size), align(length, BLOCK) // size)
        shmem.shmem_load(places, batch.rank, rows.shape, (token * shape.fan_out + ks.start, offset // size), out=rows)

    sum_tokens(scalars, return_tile(), fetch, batch, results, "r", await_rows)


def _row(rows: Pointer, number: int, shape: Shape) -> Tensor:
    return Tensor(rows + number * shape.hidden, (1, shape.hidden))


def _put_rows(layout: Layout, table: Pointer, batch: Batch, outbox: Outbox, routes: Sequence[Route]) -> None:
    shape = batch.shape
    for some in pieces(range(len(routes)), _TABLE_ROWS):
        for entry, route in enumerate(routes[some.start : some.stop]):
            for word, value in enumerate((batch.rank, route.token, route.k)):
                table[entry * _WORDS + word] = value
        sync(PIPE_S, PIPE_MTE3)
        for entry, route in enumerate(routes[some.start : some.stop]):
            corner = ((route.expert * shape.ranks + batch.rank) * shape.batch + route.place, 0)
            shmem.shmem_put(_row(outbox.rows, route.token, shape), corner, layout.tokens, route.rank)
            shmem.shmem_store(Tensor(table + entry * _WORDS, (1, INFO_WORDS)), corner, layout.info, route.rank)
        sync(PIPE_MTE3, PIPE_S)  # the table is free again, and no signal can overtake these rows
    if covered := len(share(shape.batch)) * shape.top_k:
        shmem.shmem_signal(layout.data_signal, 0, covered, target_pe=-1, sig_op=ADD)


def _put_counts(layout: Layout, table: Pointer, batch: Batch, counts: Sequence[int]) -> None:
    """Seen as [experts, ranks * 8], one rank's counts are a column, and so one store."""
    for peer in own_peers(batch):
        targets = batch.shape.targets_of(peer)
        for experts in pieces(range(len(targets)), _TABLE_ROWS):
            for entry, expert in enumerate(experts):
                table[entry * _WORDS] = counts[targets[expert]]
            sync(PIPE_S, PIPE_MTE3)
            column = Tensor(table, (len(experts), 1), _WORDS)
            put = shmem.shmem_store(column, (experts.start, batch.rank * _WORDS), layout.counts, peer)
            shmem.complete(put)  # the table is free again, and no signal can overtake these counts
        shmem.shmem_signal(layout.count_signal, 0, len(targets), target_pe=peer, sig_op=ADD)


def _load_counts(layout: Layout, table: Pointer, batch: Batch, blocks: int) -> list[int]:
    ranks, counts = batch.shape.ranks, list[int]()
    for expert in range(blocks // ranks):
        for sources in pieces(range(ranks), _TABLE_ROWS):
            extent, corner = (1, len(sources) * _WORDS), (expert, sources.start * _WORDS)
            loaded = shmem.shmem_load(layout.counts, batch.rank, extent, corner, out=table)
            shmem.complete(loaded)
            counts += [table[entry * _WORDS] for entry in range(len(sources))]
    return counts


def _get_rows(layout: Layout, batch: Batch, inbox: Inbox, counts: Sequence[int]) -> None:
    shape, firsts = batch.shape, [0, *accumulate(counts)]
    for run, block, place in runs_of(firsts, share(firsts[-1])):
        corner = (block * shape.batch + place, 0)
        for source, out, width in (layout.tokens, inbox.expand_x, shape.hidden), (layout.info, inbox.info, INFO_WORDS):
            shmem.shmem_get(source, batch.rank, (len(run), width), corner, out=out + run.start * width)


def _extents(shape: Shape) -> tuple[int, int]:
    """The rows of `tokens` and of `places`. A symmetric tensor cannot be empty."""
    batch = max(shape.batch, 1)
    return shape.experts_per_rank * shape.ranks * batch, batch * shape.fan_out


class Shmem(Protocol):
    def __init__(self, group: Group, shape: Shape, blocks: int = DEFAULT_BLOCKS) -> None:
        super().__init__(group, shape, blocks)
        slots, returned = _extents(shape)
        create, tile = shmem.create_shmem_tensor, (shape.fan_out, shape.hidden)
        tokens = create(group, shape.dtype, (slots, shape.hidden), name="tokens")
        info = create(group, np.int32, (slots, _WORDS), name="info")
        places = create(group, shape.dtype, (returned, shape.hidden), tile=tile, name="places")
        layouts = [
            Layout(
                tokens,
                info,
                create(group, np.int32, (shape.experts_per_rank, shape.ranks * _WORDS), name=f"{turn}_counts"),
                shmem.create_shmem_signal(group, name=f"{turn}_data_signal"),
                shmem.create_shmem_signal(group, name=f"{turn}_count_signal"),
                places,
            )
            for turn in ("even", "odd")
        ]
        self._layouts, self._layout = cycle(layouts), layouts[0]

    @staticmethod
    def window_bytes(shape: Shape) -> int:
        slots, returned = _extents(shape)
        counts = shape.experts_per_rank * shape.ranks * BLOCK
        sizes = (slots * shape.row_bytes, slots * BLOCK, returned * shape.row_bytes, counts, counts)
        return sum(align(size, 512) for size in sizes)

    @classmethod
    def check_window(cls, shape: Shape, available: int) -> None:
        super().check_window(shape, available)
        most = (MIB - _SIGNAL_TENSORS * align(shape.ranks * BLOCK, 512)) // (shape.ranks * BLOCK)
        if shape.batch > most:
            raise commsim.InputError(
                f"`tokens` is {shape.batch}, but on {shape.ranks} ranks the status window has signals for {most} "
                "under `protocol` shmem; use fewer, or another protocol"
            )

    def dispatch(self, batch: Batch, outbox: Outbox, inbox: Inbox) -> None:
        self._layout = next(self._layouts)
        self.rank.launch(dispatch, self._layout, batch, outbox, inbox, blocks=self.blocks)

    def combine(self, batch: Batch, results: Results) -> None:
        self.rank.launch(combine, self._layout, batch, results, blocks=self.blocks)
