"""pypto's four collectives on `commsim.shmem`, made safe to repeat on the same windows.

The tiles of a block are dealt to the cores, and a core talks only to the cores of its own number on other ranks.
It uses its signals in a fixed cycle. Each is a wait for all ranks, so whoever has passed one knows that every
rank has cleared the one before, and may add to that again.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from commsim import Group, Pointer, Rank, cce, shmem
from commsim.shmem import ADD, ShmemTensor, Tensor, Token
from commsim.tileop import align_up

Kind = Literal["all-gather", "reduce-scatter", "all-reduce", "all-reduce-two-shot"]
Pair = tuple[int, int]
MOST_TILES = 1024
EVERY_RANK = -1


class Tile(NamedTuple):
    shape: Pair
    offsets: Pair


@dataclass(frozen=True)
class Layout:
    """The sizes of one collective, which all ranks agree on."""

    kind: Kind
    ranks: int
    shape: Pair
    """Of each rank's input."""
    dtype: np.dtype
    tile: Pair | None
    """Of one put. By default each core takes one band of rows."""
    blocks: int

    @property
    def chunk(self) -> Pair:
        """What one rank sends to one other."""
        rows, columns = self.shape
        return (rows if self.kind in ("all-gather", "all-reduce") else -(-rows // self.ranks)), columns

    @property
    def block(self) -> Pair:
        return (self.ranks * self.chunk[0], self.chunk[1]) if self.kind == "all-gather" else self.chunk

    @property
    def block_dtype(self) -> np.dtype:
        """16-bit floats are summed in fp32, and narrowed once."""
        return np.dtype(np.float32) if self.kind != "all-gather" and self.dtype.itemsize == 2 else self.dtype

    @property
    def output(self) -> Pair:
        return self.block if self.kind in ("all-gather", "reduce-scatter") else self.shape

    @property
    def window_bytes(self) -> int:
        return align_up(self.block[0] * self.block[1] * self.block_dtype.itemsize, 512)

    @property
    def status_bytes(self) -> int:
        """The signals of the cores, and the block's own."""
        return (len(_SIGNALS) * self.blocks + 1) * align_up(32 * self.ranks, 512)

    def tiles(self) -> list[Tile]:
        """Of a chunk. A tile that would give more than MOST_TILES grows into a band of whole rows."""
        rows, columns = self.chunk
        height, width = self.tile or (-(-rows // self.blocks), columns)
        if -(-rows // height) * -(-columns // width) > MOST_TILES:
            height, width = max(height, -(-rows // MOST_TILES)), columns
        return [
            Tile((min(height, rows - row), min(width, columns - column)), (row, column))
            for row in range(0, rows, height)
            for column in range(0, columns, width)
        ]


@dataclass(frozen=True)
class Lane:
    """One core's share of a collective."""

    block: ShmemTensor
    chunk_rows: int
    tiles: list[Tile]
    ready: ShmemTensor
    """Every rank's tiles may be written: the last call's contents have been read, and a sum's are zero."""
    arrived: ShmemTensor
    """Row `pe` counts the ranks whose puts to rank `pe` are visible."""
    released: ShmemTensor
    """Two-shot only: every rank has fetched the sums, so their owners may clear them."""

    @property
    def me(self) -> int:
        return shmem.my_symbolic_pe(self.block.group)

    @property
    def pes(self) -> range:
        return range(self.block.group.size)

    def of_chunk(self, tensor: Tensor, chunk: int, tile: Tile) -> Tensor:
        """A tile of one chunk of a local tensor. Rows that do not divide evenly leave the last chunks short."""
        row = min(chunk * self.chunk_rows + tile.offsets[0], tensor.shape[0])
        return tensor.view((min(tile.shape[0], tensor.shape[0] - row), tile.shape[1]), (row, tile.offsets[1]))


class Collective:
    """A collective's windows on one rank. Every member makes it, and then calls it equally often."""

    def __init__(self, rank: Rank, group: Group, layout: Layout, name: str = "block") -> None:
        self._rank, self._layout = rank, layout
        block = shmem.create_shmem_tensor(group, layout.block_dtype, layout.block, name=name)
        tiles = layout.tiles()
        cores = min(layout.blocks, len(tiles))
        self._lanes = [
            Lane(
                block,
                layout.chunk[0],
                tiles[core::cores],
                *(shmem.create_shmem_signal(group, name=f"{name}_{use}{core}") for use in _SIGNALS),
            )
            for core in range(cores)
        ]

    def __call__(self, x: Pointer, y: Pointer) -> None:
        layout = self._layout
        source, result = Tensor(x, layout.shape), Tensor(y, layout.output)
        self._rank.launch(_KERNELS[layout.kind], self._lanes, source, result, blocks=len(self._lanes))


def all_gather(lanes: list[Lane], x: Tensor, y: Tensor) -> None:
    lane = lanes[cce.get_block_idx()]
    rows_of = [shmem.shmem_view(lane.block, x.shape, (source * lane.chunk_rows, 0)) for source in lane.pes]
    shmem.shmem_barrier_all(lane.ready)
    for pe in lane.pes:
        puts = [shmem.shmem_put(x.view(*tile), tile.offsets, rows_of[lane.me], pe) for tile in lane.tiles]
        _announce(lane, puts, pe, to=pe)
    _await_puts(lane, lane.me)
    for source, rows in enumerate(rows_of):
        for tile in lane.tiles:
            shmem.shmem_get(rows, lane.me, *tile, out=lane.of_chunk(y, source, tile))


def reduce_scatter(lanes: list[Lane], x: Tensor, y: Tensor) -> None:
    lane = lanes[cce.get_block_idx()]
    _start_sum(lane)
    for pe in lane.pes:
        _announce(lane, _add_chunk(lane, x, pe, pe), pe, to=pe)
    _fetch_sum(lane, y, 0, lane.me)


def all_reduce(lanes: list[Lane], x: Tensor, y: Tensor) -> None:
    """One shot: every rank sums the whole input."""
    lane = lanes[cce.get_block_idx()]
    _start_sum(lane)
    for pe in lane.pes:
        _announce(lane, _add_chunk(lane, x, 0, pe), pe, to=pe)
    _fetch_sum(lane, y, 0, lane.me)


def all_reduce_two_shot(lanes: list[Lane], x: Tensor, y: Tensor) -> None:
    """Each rank sums one chunk, and all fetch it from there."""
    lane = lanes[cce.get_block_idx()]
    _start_sum(lane)
    for pe in lane.pes:
        _announce(lane, _add_chunk(lane, x, pe, pe), pe, to=EVERY_RANK)
    gets = [get for pe in lane.pes for get in _fetch_sum(lane, y, pe, pe)]
    shmem.complete(*gets)
    shmem.shmem_barrier_all(lane.released)


def _start_sum(lane: Lane) -> None:
    clears = [shmem.shmem_clear_data(lane.block, *tile) for tile in lane.tiles]
    shmem.complete(*clears)
    shmem.shmem_barrier_all(lane.ready)


def _add_chunk(lane: Lane, x: Tensor, chunk: int, pe: int) -> list[Token]:
    return [
        shmem.shmem_put(lane.of_chunk(x, chunk, tile), tile.offsets, lane.block, pe, put_op=ADD) for tile in lane.tiles
    ]


def _fetch_sum(lane: Lane, y: Tensor, chunk: int, pe: int) -> list[Tensor]:
    _await_puts(lane, pe)
    parts = [(tile, lane.of_chunk(y, chunk, tile)) for tile in lane.tiles]
    return [shmem.shmem_get(lane.block, pe, *tile, out=part, valid_shape=part.shape) for tile, part in parts]


def _announce(lane: Lane, puts: list[Token], pe: int, to: int) -> None:
    shmem.complete(*puts)  # and with them the clear of `ready`, which is ahead of them on their pipe
    shmem.shmem_signal(lane.arrived, pe, 1, target_pe=to, sig_op=ADD)


def _await_puts(lane: Lane, pe: int) -> None:
    shmem.shmem_wait_until(lane.arrived, pe, len(lane.pes), clear_signal=True)


_SIGNALS = ("ready", "arrived", "released")
_KERNELS = {
    "all-gather": all_gather,
    "reduce-scatter": reduce_scatter,
    "all-reduce": all_reduce,
    "all-reduce-two-shot": all_reduce_two_shot,
}
