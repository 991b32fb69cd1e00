"""One batched multiplication: its shapes, how it is cut into items, and what the two kernels cannot do."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Literal, NamedTuple

from commsim import InputError

SIDE = 16
"""The rows of a fractal, and the multiple to which every tile is padded."""
L1_FLOATS = 65536
"""A has the lower half of L1, and B the upper."""
L0_FLOATS = 8192
"""Half of L0A or L0B."""
ITEM_FLOATS = 16384
"""Half of L0C, and one slot of the workspace."""
MOST_TILE = 128
Kernel = Literal["split-n", "split-k"]


def up(size: int, multiple: int = SIDE) -> int:
    return -(-size // multiple) * multiple


def cut(total: int, size: int) -> Iterator[range]:
    """0 to `total` in pieces of `size`, of which the last may be shorter."""
    return (range(start, min(start + size, total)) for start in range(0, total, size))


def share(total: int, index: int, takers: int) -> range:
    """Consecutive shares that differ by at most one, the larger first."""
    each, extra = divmod(total, takers)
    start = index * each + min(index, extra)
    return range(start, start + each + (index < extra))


def within(key: str, value: int, least: int, most: int, reason: str = "") -> None:
    if not least <= value <= most:
        raise InputError(f"`{key}` is {value}, but must be from {least} to {most}{reason}")


class Item(NamedTuple):
    """One tile of C, in each of some consecutive matrices of the batch."""

    matrices: range
    rows: range
    columns: range


class Tiles(NamedTuple):
    m: int
    n: int
    k: int


class _Need(NamedTuple):
    what: str
    shape: tuple[int, int]
    buffer: str
    room: int
    keys: str

    def check(self) -> None:
        if prod(self.shape) > self.room:
            raise InputError(
                f"{self.what} takes {self.shape[0]} x {self.shape[1]} = {prod(self.shape)} floats, "
                f"but {self.buffer} holds {self.room}; lower {self.keys}"
            )


@dataclass(frozen=True, kw_only=True)
class Matmul:
    """`C[t] = A @ B[t]` in float32, where A is m by k and each B is k by n. Pitches count elements.

    B is stored as k rows of `ldb`; with `trans_b`, as n rows; and with `panel`, as strips of k rows by `tile_n`.
    C is stored as m rows of `ldc`, or with `trans_c` as n rows.
    """

    kernel: Kernel
    batch: int
    m: int
    n: int
    k: int
    lda: int
    ldb: int
    ldc: int
    tile_m: int
    tile_n: int
    tile_k: int
    trans_b: bool = False
    trans_c: bool = False
    panel: bool = False

    def __post_init__(self) -> None:
        self._check_layouts()
        self._check_tiles()
        self._check_kernel()
        for need in (_Need("A", (up(self.m), up(self.k)), "its half of L1", L1_FLOATS, "`m` or `k`"), *self._needs()):
            need.check()

    @cached_property
    def group(self) -> int:
        """The matrices of an item: as many as every buffer has room for."""
        return min(self.batch, *(need.room // prod(need.shape) for need in self._needs()))

    def items(self, block: int, blocks: int) -> Iterator[Item]:
        """A block takes all row tiles of a column tile in a row, so that they can share its B."""
        groups, strips = list(cut(self.batch, self.group)), list(cut(self.n, self.tile_n))
        for unit in share(len(groups) * len(strips), block, blocks):
            strip, group = divmod(unit, len(groups))
            for rows in cut(self.m, self.tile_m):
                yield Item(groups[group], rows, strips[strip])

    def b_offset(self, matrix: int, row: int, column: int) -> int:
        if self.trans_b:
            return (matrix * self.n + column) * self.ldb + row
        if self.panel:
            strip, within_strip = divmod(column, self.tile_n)
            return matrix * self.k * up(self.ldb, self.tile_n) + (strip * self.k + row) * self.tile_n + within_strip
        return (matrix * self.k + row) * self.ldb + column

    @property
    def b_floats(self) -> int:
        """Without the over-read."""
        return self.b_offset(self.batch, 0, 0)

    @property
    def b_over_read(self) -> int:
        """A plain B is read in whole tile widths, so this many floats past its end must be there."""
        return 0 if self.trans_b or self.panel else max(up(self.n, self.tile_n) - self.ldb, 0)

    @property
    def c_shape(self) -> tuple[int, int, int]:
        return self.batch, self.n if self.trans_c else self.m, self.ldc

    def _check_layouts(self) -> None:
        if self.trans_c and not self.trans_b:
            raise InputError(
                "`trans_c` is true, which needs `trans_b`: any other B lies in L1 as zZ, which L0A would read as zN"
            )
        if self.panel and self.trans_b:
            raise InputError("`panel` and `trans_b` are both true, but B has one layout; choose one of them")
        rows = {"lda": "k", "ldb": "k" if self.trans_b else "n", "ldc": "m" if self.trans_c else "n"}
        for pitch, length in rows.items():
            if getattr(self, pitch) < getattr(self, length):
                raise InputError(
                    f"`{pitch}` is {getattr(self, pitch)}, but must be at least `{length}`, {getattr(self, length)}"
                )

    def _check_tiles(self) -> None:
        for key, most in (("tile_m", MOST_TILE), ("tile_n", ITEM_FLOATS // SIDE), ("tile_k", MOST_TILE)):
            size = getattr(self, key)
            if size % SIDE or not SIDE <= size <= most:
                raise InputError(f"`{key}` is {size}, but must be a multiple of {SIDE} from {SIDE} to {most}")

    def _check_kernel(self) -> None:
        for key, size, tile in (("m", self.m, self.tile_m), ("k", self.k, self.tile_k)):
            if self.kernel == "split-n" and size > tile:
                raise InputError(
                    f"`{key}` is {size}, but split-n keeps all of A in one tile, and `tile_{key}` is {tile}; "
                    f'raise `tile_{key}`, up to {MOST_TILE}, or set `kernel` to "split-k"'
                )
        if self.kernel == "split-k" and self.m > self.tile_m and self.k <= self.tile_k:
            raise InputError(
                f"split-k cannot take `m` {self.m} above `tile_m` {self.tile_m} while `k` {self.k} fits `tile_k` "
                f"{self.tile_k}: the second row tile would read the half of L1 that was not loaded; "
                "bring `m` within `tile_m`, or `k` above `tile_k`"
            )

    def _needs(self) -> Iterator[_Need]:
        """What each matrix of an item takes."""
        yield _Need("a tile of B", (self.tile_k, self.tile_n), "L0B", 2 * L0_FLOATS, "`tile_k` or `tile_n`")
        yield _Need("a tile of C", (self.tile_m, self.tile_n), "half of L0C", ITEM_FLOATS, "`tile_m` or `tile_n`")
        if self.kernel == "split-k":
            strip = (up(self.k, self.tile_k), self.tile_n)
            yield _Need("the thinnest slice of B", (SIDE, self.tile_n), "half of L0B", L0_FLOATS, "`tile_n`")
            yield _Need("a strip of B", strip, "its half of L1", L1_FLOATS, "`k` or `tile_n`")


def fitting_tiles(kernel: Kernel, m: int, n: int, k: int) -> Tiles:
    """Large tiles that the kernel takes, if it takes any."""
    tile_m, tile_k = min(up(m), MOST_TILE), min(up(k), MOST_TILE)
    if kernel == "split-k" and m > tile_m and k <= tile_k:
        tile_k = up(tile_k // 2)
    widest = max(L1_FLOATS // up(k, tile_k) // SIDE * SIDE, SIDE)
    return Tiles(tile_m, min(up(n), MOST_TILE, widest), tile_k)
