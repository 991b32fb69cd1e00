"""Moving rectangles through UB: what every put and get comes down to.

Each piece is staged in a subroutine's own UB, so that no piece waits for an earlier one to leave. The only
ordering that a move adds is the flag from its load to its store, which the real libraries have too.

aclshmem's copies differ, as upstream's do: all those of a core pass through one area of its UB.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from ml_dtypes import bfloat16

from .. import cce
from ..cce import PIPE_MTE2, PIPE_MTE3, PIPE_V
from ..machine.core import issuing_core
from ..machine.pointer import Pointer
from ..pipes import Pipe

BLOCK = 32
FLOAT32 = np.dtype(np.float32)
HALVES = {np.dtype(np.float16): "f16", np.dtype(bfloat16): "bf16"}
_ATOMIC_MODES: dict[np.dtype, Callable[[], None]] = {
    FLOAT32: cce.set_atomic_f32,
    np.dtype(np.float16): cce.set_atomic_f16,
    np.dtype(bfloat16): cce.set_atomic_bf16,
    np.dtype(np.int32): cce.set_atomic_s32,
}
_PIECE_BYTES = 120 << 10  # with its converted half, a piece fits the smallest UB
_AREA_BYTES = 16 << 10
_MOST_BURSTS = 4095


class Rows(NamedTuple):
    """Rows that start `pitch` elements apart."""

    start: Pointer
    pitch: int

    def at(self, row: int, column: int) -> "Rows":
        return Rows(self.start + row * self.pitch + column, self.pitch)


class Piece(NamedTuple):
    row: int
    column: int
    rows: int
    columns: int


def follow(earlier: Pipe, later: Pipe) -> None:
    """Inside a subroutine: hold pipe `later` until pipe `earlier` has finished what it has been given."""
    cce.set_flag(earlier, later, cce.EVENT_ID0)
    cce.wait_flag(earlier, later, cce.EVENT_ID0)


def move(dst: Rows, src: Rows, rows: int, columns: int, *, add: bool = False) -> None:
    """From GM to GM, converting between fp32 and a 16-bit float if the types differ."""
    if dst.pitch == src.pitch == columns:
        rows, columns = 1, rows * columns
    for piece in _pieces(rows, columns, max(dst.start.dtype.itemsize, src.start.dtype.itemsize)):
        with cce.subroutine():
            staged = _staging(piece, src.start.dtype, dst.start.dtype)
            _copy_in(staged, src.at(piece.row, piece.column), piece)
            staged = _converted(staged, piece, dst.start.dtype, PIPE_MTE2, PIPE_MTE3)
            _copy_out(dst.at(piece.row, piece.column), staged, piece, add)


class _Area:
    """The UB that aclshmem's copies share."""

    start: Pointer | None = None


def move_through_area(dst: Rows, src: Rows, count: int) -> None:
    """Rows of one element. The last piece is still leaving the area on return, so the caller must wait for it."""
    area, dtype = issuing_core().unit(_Area), dst.start.dtype
    area.start = area.start or cce.alloc_ub(_AREA_BYTES, np.uint8, name="aclshmem's staging area")
    is_dense = dst.pitch == src.pitch == 1
    most = _AREA_BYTES // (dtype.itemsize if is_dense else BLOCK)
    for done in range(0, count, most):
        now = min(most, count - done)
        piece = Piece(0, 0, 1, now) if is_dense else Piece(0, 0, now, 1)
        staged = Rows(area.start.view(dtype), _padded(piece.columns, dtype.itemsize))
        with cce.subroutine():
            if done:
                follow(PIPE_MTE3, PIPE_MTE2)
            _copy_in(staged, src.at(done, 0), piece)
            follow(PIPE_MTE2, PIPE_MTE3)
            _copy_out(dst.at(done, 0), staged, piece, False)


def add_word(dst: Pointer, value: int) -> None:
    """An atomic copy of one element, between two barriers of all pipes."""
    with cce.subroutine():
        cce.pipe_barrier(cce.PIPE_ALL)
        word = cce.alloc_ub(1, dst.dtype, name="signal")
        word[0] = value
        follow(cce.PIPE_S, PIPE_MTE3)
        _copy_out(Rows(dst, 1), Rows(word, 1), Piece(0, 0, 1, 1), True)
        cce.pipe_barrier(cce.PIPE_ALL)


def store(dst: Rows, src: Rows, rows: int, columns: int, *, add: bool = False) -> None:
    """From the caller's UB to GM. To the caller it is an instruction on MTE3, even if it converts."""
    for piece in _pieces(rows, columns, dst.start.dtype.itemsize):
        with cce.subroutine():
            source = src.at(piece.row, piece.column)
            if src.start.dtype != dst.start.dtype:
                staged = _staging(piece, src.start.dtype, dst.start.dtype)
                follow(PIPE_MTE3, PIPE_V)
                _copy_within(staged, source, piece)
                cce.pipe_barrier(PIPE_V)
                source = _converted(staged, piece, dst.start.dtype, PIPE_V, PIPE_MTE3)
            _copy_out(dst.at(piece.row, piece.column), source, piece, add)


def load(dst: Rows, src: Rows, rows: int, columns: int) -> None:
    """From GM to the caller's UB. To the caller it is an instruction on MTE2, even if it converts."""
    for piece in _pieces(rows, columns, src.start.dtype.itemsize):
        with cce.subroutine():
            target, source = dst.at(piece.row, piece.column), src.at(piece.row, piece.column)
            if src.start.dtype == dst.start.dtype:
                _copy_in(target, source, piece)
            else:
                staged = _staging(piece, src.start.dtype, dst.start.dtype)
                _copy_in(staged, source, piece)
                staged = _converted(staged, piece, dst.start.dtype, PIPE_MTE2, PIPE_V)
                cce.pipe_barrier(PIPE_V)
                _copy_within(target, staged, piece)
                follow(PIPE_V, PIPE_MTE2)


def zero(dst: Rows, rows: int, columns: int) -> None:
    """Store zeros all over a rectangle of GM, on MTE3."""
    if dst.pitch == columns:
        rows, columns = 1, rows * columns
    for piece in _pieces(rows, columns, dst.start.dtype.itemsize):
        with cce.subroutine():
            staged = _staging(piece, dst.start.dtype, dst.start.dtype)
            cce.set_mask_count()
            cce.set_vector_mask(0, piece.rows * staged.pitch * dst.start.dtype.itemsize // 4)
            cce.vector_dup(staged.start.view(np.int32), 0, 1, 1, 1, 8, 8)
            follow(PIPE_V, PIPE_MTE3)
            _copy_out(dst.at(piece.row, piece.column), staged, piece, False)


def _copy_in(dst: Rows, src: Rows, piece: Piece) -> None:
    size = src.start.dtype.itemsize
    gm_gap, ub_gap = (src.pitch - piece.columns) * size, _gap_in_blocks(dst, piece)
    copy = cce.copy_gm_to_ubuf_align_b8 if size == 1 else cce.copy_gm_to_ubuf_align_b16
    copy = cce.copy_gm_to_ubuf_align_b32 if size >= 4 else copy
    copy(dst.start, src.start, 0, piece.rows, piece.columns * size, 0, 0, gm_gap * (piece.rows > 1), ub_gap)


def _copy_out(dst: Rows, src: Rows, piece: Piece, add: bool) -> None:
    size = dst.start.dtype.itemsize
    if add:
        _ATOMIC_MODES[dst.start.dtype]()
    gm_gap, ub_gap = (dst.pitch - piece.columns) * size, _gap_in_blocks(src, piece)
    cce.copy_ubuf_to_gm_align_b8(
        dst.start, src.start, 0, piece.rows, piece.columns * size, 0, 0, ub_gap, gm_gap * (piece.rows > 1)
    )


def _copy_within(dst: Rows, src: Rows, piece: Piece) -> None:
    blocks = -(-piece.columns * src.start.dtype.itemsize // BLOCK)
    cce.copy_ubuf_to_ubuf(
        dst.start, src.start, 0, piece.rows, blocks, _gap_in_blocks(src, piece), _gap_in_blocks(dst, piece)
    )


def _gap_in_blocks(local: Rows, piece: Piece) -> int:
    return (local.pitch - piece.columns) * local.start.dtype.itemsize // BLOCK if piece.rows > 1 else 0


def _staging(piece: Piece, dtype: np.dtype, other: np.dtype) -> Rows:
    """Its rows start on a block in both types, so that one vector instruction converts them all."""
    pitch = _padded(piece.columns, min(dtype.itemsize, other.itemsize))
    return Rows(cce.alloc_ub(piece.rows * pitch, dtype, name="staging"), pitch)


def _converted(staged: Rows, piece: Piece, dtype: np.dtype, writer: Pipe, reader: Pipe) -> Rows:
    """What pipe `writer` has staged, in `dtype` and ready for pipe `reader`. Narrowing rounds to nearest-even."""
    source = staged.start.dtype
    if source == dtype:
        follow(writer, reader)
        return staged
    result = _staging(piece, dtype, source)
    if writer != PIPE_V:
        follow(writer, PIPE_V)
    cce.set_mask_count()
    cce.set_vector_mask(0, piece.rows * staged.pitch)
    if dtype == FLOAT32:
        getattr(cce, f"vconv_{HALVES[source]}2f32")(result.start, staged.start, 1, 1, 1, 8, 4)
    else:
        getattr(cce, f"vconv_f322{HALVES[dtype]}r")(result.start, staged.start, 1, 1, 1, 4, 8)
    if reader != PIPE_V:
        follow(PIPE_V, reader)
    return result


def _padded(columns: int, size: int) -> int:
    return -(-columns * size // BLOCK) * BLOCK // size


def _pieces(rows: int, columns: int, size: int) -> Iterator[Piece]:
    if not rows or not columns:
        return
    width = min(columns, _PIECE_BYTES // size)
    height = min(_PIECE_BYTES // (_padded(width, min(size, 2)) * size), _MOST_BURSTS)
    for row in range(0, rows, height):
        for column in range(0, columns, width):
            yield Piece(row, column, min(height, rows - row), min(width, columns - column))
