"""A vector core's copies of float32 rectangles. In UB, rows are padded to a multiple of 16 floats."""

from commsim import Pointer, cce

from .problem import up

_PER_BLOCK = 8


def load_rows(dst: Pointer, src: Pointer, pitch: int, rows: int, columns: int) -> None:
    """The padding is zeros."""
    cce.set_mov_pad_val(0)
    pad = min(up(columns) - columns, _PER_BLOCK)  # the copy itself fills up the last block
    cce.copy_gm_to_ubuf_align_b32(dst, src, 0, rows, 4 * columns, 0, pad, 4 * (pitch - columns), 0)


def store_rows(dst: Pointer, src: Pointer, pitch: int, rows: int, columns: int, width: int = 0) -> None:
    """`width` is that of the rows in UB, if it is not the usual one."""
    gap = ((width or up(columns)) - columns) // _PER_BLOCK
    cce.copy_ubuf_to_gm_align_b32(dst, src, 0, rows, 4 * columns, 0, 0, gap, 4 * (pitch - columns))


def set_count(count: int) -> None:
    """Later vector instructions take this many elements, whatever their `repeat`."""
    cce.set_mask_count()
    cce.set_vector_mask(0, count)


def restore_mask() -> None:
    """The mask outlives a kernel, so it is put back as the next one expects it."""
    cce.set_mask_norm()
    cce.set_vector_mask(-1, -1)
