"""The arithmetic that the composite cases do between two collectives."""

from typing import NamedTuple

import numpy as np
from ml_dtypes import bfloat16

from commsim import Pointer, cce, tileop
from commsim.cce import EVENT_ID0, PIPE_FIX, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3
from commsim.shmem import Tensor

PIECE = 32 << 10
"""The elements that `double` moves at a time."""
SIDE, TILE = 16, 128
"""The side of a fractal, and that of the square which one `mad` takes from each matrix."""
MOST_PITCH = 65535
_NARROWING = {np.dtype(np.float16): cce.F322F16, np.dtype(bfloat16): cce.F322BF16}


class Product(NamedTuple):
    """`c = a @ b`, summed in fp32 and narrowed once."""

    c: Tensor
    a: Tensor
    b: Tensor


class Buffers(NamedTuple):
    l1_a: Pointer
    l1_b: Pointer
    l0a: Pointer
    l0b: Pointer
    l0c: Pointer


def double(x: Pointer, y: Pointer, count: int) -> None:
    """`y = x + x`. The second copy adds, since copies can add bf16 and the vector unit cannot."""
    piece = cce.alloc_ub(PIECE, x.dtype)
    for start in range(cce.get_block_idx() * PIECE, count, cce.get_block_num() * PIECE):
        size = min(PIECE, count - start) * x.dtype.itemsize
        cce.copy_gm_to_ubuf_align_b16(piece, x + start, 0, 1, size, 0, 0, 0, 0)
        _follow(PIPE_MTE2, PIPE_MTE3)
        cce.copy_ubuf_to_gm_align_b16(y + start, piece, 0, 1, size, 0, 0, 0, 0)
        cce.pipe_barrier(PIPE_MTE3)  # the add needs the first copy in place
        tileop.set_atomic_type(x.dtype)
        cce.copy_ubuf_to_gm_align_b16(y + start, piece, 0, 1, size, 0, 0, 0, 0)
        cce.set_atomic_none()
        _follow(PIPE_MTE3, PIPE_MTE2)  # `piece` is free again


def multiply(products: list[Product]) -> None:
    """On the cube cores, which take the tiles of the results in turn."""
    dtype = products[0].c.pointer.dtype
    operands = (cce.alloc(space, TILE * TILE, dtype, name=name) for name, space in _OPERAND_SPACES.items())
    buffers = Buffers._make([*operands, cce.alloc("l0c", TILE * TILE, np.float32, name="l0c")])
    tiles = [
        (product, row, column)
        for product in products
        for row in range(0, product.c.shape[0], TILE)
        for column in range(0, product.c.shape[1], TILE)
    ]
    for product, row, column in tiles[cce.get_block_idx() :: cce.get_block_num()]:
        for depth in range(0, product.a.shape[1], TILE):
            _accumulate(buffers, _tile(product.a, row, depth), _tile(product.b, depth, column), is_first=not depth)
        _follow(PIPE_M, PIPE_FIX)
        _copy_out(_tile(product.c, row, column), buffers.l0c)
        _follow(PIPE_FIX, PIPE_M)  # L0C is free again


def _accumulate(buffers: Buffers, a: Tensor, b: Tensor, is_first: bool) -> None:
    (m, k), n, size = a.shape, b.shape[1], a.pointer.dtype.itemsize
    _load_bands(buffers.l1_a, a)
    _load_bands(buffers.l1_b, b)
    _follow(PIPE_MTE2, PIPE_MTE1)
    bands, depth = _up(m) // SIDE, _up(k) * size // 32
    if cce.is_950():  # its L0A has the fractals column by column
        for band in range(bands):
            to = buffers.l0a + band * 512 // size
            cce.load_cbuf_to_ca(to, buffers.l1_a, band * depth, depth, 1, bands - 1, 0, False, cce.inc)
    else:
        cce.load_cbuf_to_ca(buffers.l0a, buffers.l1_a, 0, bands * depth, 1, 0, 0, False, cce.inc)
    squares = _up(n) // SIDE
    for band in range(0, _up(k) * _up(n), SIDE * _up(n)):
        cce.load_cbuf_to_cb_transpose(buffers.l0b + band, buffers.l1_b + band, 0, squares, 1, 0, cce.inc, squares - 1)
    _follow(PIPE_MTE1, PIPE_M)
    cce.mad(buffers.l0c, buffers.l0a, buffers.l0b, _up(m), k, n, 0, True, False, is_first)
    _follow(PIPE_M, PIPE_MTE2)  # L1 and L0 are free again, and the next `mad` follows this one


def _load_bands(dst: Pointer, matrix: Tensor) -> None:
    """Into fractals, band by band of 16 rows. A pitch too large for its field takes one instruction a row."""
    (rows, columns), size = matrix.shape, dst.dtype.itemsize
    load = cce.copy_gm_to_cbuf_multi_nd2nz_b16 if size == 2 else cce.copy_gm_to_cbuf_multi_nd2nz_b32s
    step, pitch = SIDE if matrix.pitch <= MOST_PITCH else 1, min(matrix.pitch, MOST_PITCH)
    for row in range(0, rows, step):
        to = dst + row // SIDE * SIDE * _up(columns) + row % SIDE * 32 // size
        load(to, matrix.pointer + row * matrix.pitch, 0, 1, min(step, rows - row), columns, 0, pitch, SIDE, 1, 0)


def _copy_out(c: Tensor, l0c: Pointer) -> None:
    (m, n), narrowing = c.shape, _NARROWING.get(c.pointer.dtype, cce.NoQuant)
    cce.set_nd_para(1)
    cce.copy_matrix_cc_to_gm(c.pointer, l0c, 0, n, m, c.pitch, _up(m), 0, narrowing, 0, False, True)


def _tile(matrix: Tensor, row: int, column: int) -> Tensor:
    return matrix.view((min(TILE, matrix.shape[0] - row), min(TILE, matrix.shape[1] - column)), (row, column))


def _up(length: int) -> int:
    return tileop.align_up(length, SIDE)


def _follow(earlier: cce.Pipe, later: cce.Pipe) -> None:
    cce.set_flag(earlier, later, EVENT_ID0)
    cce.wait_flag(earlier, later, EVENT_ID0)


_OPERAND_SPACES = {"l1_a": "l1", "l1_b": "l1", "l0a": "l0a", "l0b": "l0b"}
