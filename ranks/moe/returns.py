"""Combine's data path: each expert's output goes back to a place of its own in its token's window."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from commsim import Pointer, cce
from commsim.cce import PIPE_MTE2, PIPE_MTE3

from .moves import BLOCK, BYTE, Scalars, align, load, pieces, share, store, sync
from .operands import INFO_WORDS, Results

RETURN_TILE_BYTES = 64 << 10


def return_tile() -> Pointer:
    """Rows pass through it on their way out, and then on their way in."""
    return cce.alloc_ub(RETURN_TILE_BYTES, BYTE, name="tile")


class Origin(NamedTuple):
    """A received row, and whose it is."""

    row: int
    rank: int
    token: int
    k: int


@dataclass(frozen=True)
class Places:
    """One place for each token and k."""

    first: Pointer
    """A virtual address, of bytes."""
    pitch: int
    fan_out: int
    own_rank: int

    def on(self, rank: int, token: int, k: int) -> Pointer:
        return cce.map_virtual_addr(self.first, rank) + (token * self.fan_out + k) * self.pitch

    def fetch(self, token: int, ks: range, ub: Pointer, offset: int, size: int) -> None:
        load(ub, self.on(self.own_rank, token, ks.start) + offset, size, len(ks), self.pitch)


def own_origins(scalars: Scalars, results: Results) -> list[Origin]:
    """Of this core's share of the valid rows."""
    (total,) = scalars.read(results.recv_counts, 1)
    rows = share(total)
    info = scalars.read(results.info + rows.start * INFO_WORDS, len(rows) * INFO_WORDS)
    return [Origin(row, *info[i * INFO_WORDS : (i + 1) * INFO_WORDS]) for i, row in enumerate(rows)]


def return_rows(tile: Pointer, places: Places, rows: Pointer, row_bytes: int, *runs: Sequence[Origin]) -> None:
    """Write rows to their places. Those of a run are consecutive, and so are loaded a tile at a time."""
    for origins in runs:
        for part in pieces(range(row_bytes), RETURN_TILE_BYTES):
            step = align(len(part), BLOCK)
            for some in pieces(range(len(origins)), RETURN_TILE_BYTES // step):
                source = rows.view(BYTE) + origins[some.start].row * row_bytes + part.start
                load(tile, source, len(part), len(some), row_bytes)
                sync(PIPE_MTE2, PIPE_MTE3)
                for i, (_, rank, token, k) in enumerate(origins[some.start : some.stop]):
                    store(places.on(rank, token, k) + part.start, tile + i * step, len(part))
                sync(PIPE_MTE3, PIPE_MTE2)  # the tile is free again
