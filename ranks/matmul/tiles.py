"""Moving float32 tiles from GM to L1 and on to L0, and multiplying them.

Tiles are padded to whole fractals with whatever the buffers held. That padding is moved and multiplied, but never
copied out.
"""

from dataclasses import dataclass

import numpy as np

from commsim import Pointer, cce

from .problem import ITEM_FLOATS, L0_FLOATS, L1_FLOATS, SIDE, Item, Matmul, cut, up

LINE = 8
"""The floats in a line of a fractal."""
FRACTAL = SIDE * LINE
MOST_STRIDE = 65535


@dataclass(frozen=True)
class Buffers:
    """All of a cube core's memory."""

    l1_a: Pointer
    l1_b: Pointer
    l0a: Pointer
    l0b: Pointer
    l0c: Pointer

    @staticmethod
    def allocate() -> "Buffers":
        return Buffers(
            cce.alloc("l1", L1_FLOATS, np.float32, name="l1_a"),
            cce.alloc("l1", L1_FLOATS, np.float32, name="l1_b"),
            cce.alloc("l0a", 2 * L0_FLOATS, np.float32, name="l0a"),
            cce.alloc("l0b", 2 * L0_FLOATS, np.float32, name="l0b"),
            cce.alloc("l0c", 2 * ITEM_FLOATS, np.float32, name="l0c"),
        )


def load_zn(dst: Pointer, src: Pointer, padded_rows: int, rows: int, columns: int, stride: int) -> None:
    """From row-major GM. A stride too large for the instruction's field takes one instruction a row."""
    for piece in cut(rows, rows if stride <= MOST_STRIDE else 1):
        to, start = dst + piece.start * LINE, src + piece.start * stride
        pitch = min(stride, MOST_STRIDE)
        cce.copy_gm_to_cbuf_multi_nd2nz_b32s(to, start, 0, 1, len(piece), columns, 0, pitch, padded_rows, 1, 0)


def load_zz(dst: Pointer, src: Pointer, rows: int, columns: int, stride: int) -> None:
    """From row-major GM, with `columns` a multiple of 16. Each band of 16 rows is a zN matrix."""
    bands = rows // SIDE if SIDE * stride <= MOST_STRIDE else 0
    if bands:
        cce.copy_gm_to_cbuf_multi_nd2nz_b32s(
            dst, src, 0, bands, SIDE, columns, SIDE * stride, stride, SIDE, 1, SIDE * columns
        )
    for row in range(bands * SIDE, rows, SIDE):
        load_zn(dst + row * columns, src + row * stride, SIDE, min(SIDE, rows - row), columns, stride)


def load_a(problem: Matmul, dst: Pointer, a: Pointer) -> None:
    load_zn(dst, a, up(problem.m), problem.m, problem.k, problem.lda)


def load_b(problem: Matmul, dst: Pointer, b: Pointer, item: Item, depths: range) -> None:
    """One tile for each matrix of the item: zN of the transpose with `trans_b`, and otherwise zZ."""
    for index, matrix in enumerate(item.matrices):
        tile = dst + index * problem.tile_k * problem.tile_n
        start = b + problem.b_offset(matrix, depths.start, item.columns.start)
        if problem.trans_b:
            load_zn(tile, start, problem.tile_n, len(item.columns), len(depths), problem.ldb)
        else:
            load_zz(tile, start, len(depths), problem.tile_n, problem.tile_n if problem.panel else problem.ldb)


def feed_a(problem: Matmul, dst: Pointer, l1_a: Pointer, rows: range, depths: range) -> None:
    """A part of A, from L1 to L0A; or with `trans_c`, to L0B."""
    _feed_zn(dst, l1_a, up(problem.m), rows, depths, is_left=not problem.trans_c)


def feed_b(problem: Matmul, dst: Pointer, tile: Pointer, columns: range, depths: range) -> None:
    """A part of one tile of B, from L1 to L0B; or with `trans_c`, to L0A. The ranges count within the tile."""
    if problem.trans_b:
        _feed_zn(dst, tile, problem.tile_n, columns, depths, is_left=problem.trans_c)
        return
    src = tile + depths.start * problem.tile_n + columns.start * SIDE
    across, down = up(len(columns)) // SIDE, up(len(depths)) // SIDE
    # A square turns into two fractals, which belong to consecutive fractal rows of nZ.
    for i in range(down):
        to, band = dst + 2 * i * across * FRACTAL, src + i * SIDE * problem.tile_n
        cce.load_cbuf_to_cb_transpose(to, band, 0, across, 1, 0, cce.inc, across - 1)


def _feed_zn(dst: Pointer, matrix: Pointer, padded_rows: int, rows: range, depths: range, is_left: bool) -> None:
    """L0B wants the fractals in their own order, as does the 950's L0A. Other chips' wants them by band."""
    src = matrix + depths.start * padded_rows + rows.start * LINE
    bands, lines, pitch = up(len(rows)) // SIDE, up(len(depths)) // LINE, padded_rows // SIDE
    for band in range(bands):
        start = src + band * FRACTAL
        if is_left and not cce.is_950():
            cce.load_cbuf_to_ca(dst + band * lines * FRACTAL, start, 0, lines, pitch, 0, 0, False, cce.inc)
        else:
            load = cce.load_cbuf_to_ca if is_left else cce.load_cbuf_to_cb
            load(dst + band * FRACTAL, start, 0, lines, pitch, bands - 1, 0, False, cce.inc)


def multiply(problem: Matmul, c: Pointer, a: Pointer, b: Pointer, m: int, k: int, n: int, is_first: bool) -> None:
    """`a @ b`, or with `trans_c` its transpose. Rows are rounded up, since one row alone has another layout."""
    left, right, rows, columns = (b, a, n, m) if problem.trans_c else (a, b, m, n)
    cce.mad(c, left, right, up(rows), k, columns, 0, True, False, is_first)
