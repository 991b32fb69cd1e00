"""Where the cube's results go: straight to C, or through a workspace to the block's two vector cores."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Protocol

from commsim import Pointer, cce

from .problem import ITEM_FLOATS, SIDE, Item, Matmul, cut, up
from .tiles import MOST_STRIDE

FREE, FULL = 2, 4
"""The cross-core flags of slot 0 of a workspace. Those of slot 1 are one higher."""
WORKSPACE_FLOATS = 2 * ITEM_FLOATS
"""For each block."""


def signal(pipe: cce.Pipe, flag_id: int, mode: int = 2) -> None:
    """Mode 2 joins a block's cube core with both of its vector cores."""
    cce.ffts_cross_core_sync(pipe, 1 | mode << 4 | flag_id << 8)


class Place(NamedTuple):
    """Row-major matrices in GM."""

    start: Pointer
    row_pitch: int
    matrix_pitch: int

    def at(self, matrix: int, row: int, column: int) -> "Place":
        return self._replace(start=self.start + matrix * self.matrix_pitch + row * self.row_pitch + column)


class Output(Protocol):
    def claim(self, item: Item) -> Place:
        """Before an item's first copy-out: where it goes."""

    def publish(self) -> None:
        """After its last."""

    def close(self) -> None:
        """After the last item."""


class Direct:
    """Items go to their place in C."""

    def __init__(self, problem: Matmul, c: Pointer) -> None:
        self._is_transposed = problem.trans_c
        self._c = Place(c, problem.ldc, problem.c_shape[1] * problem.ldc)

    def claim(self, item: Item) -> Place:
        rows, columns = (item.columns, item.rows) if self._is_transposed else (item.rows, item.columns)
        return self._c.at(item.matrices.start, rows.start, columns.start)

    def publish(self) -> None:
        """The end of the launch does that."""

    def close(self) -> None:
        """Nothing is owed to another core."""


class _Slots:
    """A block's two slots, which its items use in turn."""

    def __init__(self, problem: Matmul, workspace: Pointer) -> None:
        self._problem, self._workspace, self._turn = problem, workspace, 0

    def slot_in(self, workspace: Pointer) -> Place:
        start = workspace + cce.get_block_idx() * WORKSPACE_FLOATS + self._turn * ITEM_FLOATS
        return Place(start, self._problem.tile_n, self._problem.tile_m * self._problem.tile_n)


class Giver(_Slots):
    """The cube's side of the workspace handshake."""

    def claim(self, item: Item) -> Place:
        cce.wait_flag_dev(FREE + self._turn)  # both vector cores have read the slot's last item
        return self.slot_in(self._workspace)

    def publish(self) -> None:
        signal(cce.PIPE_FIX, FULL + self._turn)
        self._turn ^= 1

    def close(self) -> None:
        for turn in (0, 1):
            cce.wait_flag_dev(FREE + turn)  # the last sets must not outlive this multiplication


class Taker(_Slots):
    """A vector core's side. It borrows every item of its block, even if its share of one is empty."""

    def __init__(self, problem: Matmul, workspace: Pointer) -> None:
        super().__init__(problem, workspace)
        for turn in (0, 1):
            signal(cce.PIPE_MTE2, FREE + turn)  # both slots start free

    def shares(self) -> Iterator[tuple[Item, range]]:
        """Each item, and this core's rows within it. Rows go in pairs, since an FFT's belong together."""
        for item in self._problem.items(cce.get_block_idx(), cce.get_block_num()):
            middle = (len(item.rows) + 1) // 4 * 2  # neither core gets more than half a tile
            yield item, range(middle, len(item.rows)) if cce.get_subblockid() else range(middle)

    @contextmanager
    def borrowing(self) -> Iterator[Place]:
        """The slot is free again once MTE2 has finished the loads inside the block."""
        cce.wait_flag_dev(FULL + self._turn)  # the cube has written the item
        yield self.slot_in(self._workspace)
        signal(cce.PIPE_MTE2, FREE + self._turn)
        self._turn ^= 1


def copy_out(problem: Matmul, place: Place, l0c: Pointer, matrices: int, m: int, n: int) -> None:
    """Exactly m by n of each product, which lie one after another in L0C."""
    rows, columns = (n, m) if problem.trans_c else (m, n)
    fractals = up(m) * up(n) // SIDE**2
    for some in cut(matrices, matrices if place.matrix_pitch <= MOST_STRIDE else 1):
        cce.set_nd_para(len(some) | fractals << 16 | min(place.matrix_pitch, MOST_STRIDE) << 32)
        dst, src = place.at(some.start, 0, 0).start, l0c + some.start * up(m) * up(n)
        cce.copy_matrix_cc_to_gm(dst, src, 0, columns, rows, place.row_pitch, up(rows), 0, cce.NoQuant, 0, False, True)
