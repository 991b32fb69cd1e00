"""The two kernels: one tile a block for small inputs, and a ping-pong pipeline for large ones."""

from commsim import Pointer, cce
from commsim.cce import EVENT_ID0, PIPE_MTE2, PIPE_MTE3, PIPE_V

from .formula import Formula
from .tiling import Tiling

_SLOTS = 2


def _load(tile: Pointer, x: Pointer, count: int, event: int) -> None:
    """Byte copies end with the tensor, where block copies would round its length up."""
    cce.copy_gm_to_ubuf_align_b16(tile, x, 0, 1, count * x.dtype.itemsize, 0, 0, 0, 0)
    cce.set_flag(PIPE_MTE2, PIPE_V, event)  # the input has arrived
    cce.wait_flag(PIPE_MTE2, PIPE_V, event)


def _store(y: Pointer, tile: Pointer, count: int, event: int) -> None:
    cce.set_flag(PIPE_V, PIPE_MTE3, event)  # the result is complete
    cce.wait_flag(PIPE_V, PIPE_MTE3, event)
    cce.copy_ubuf_to_gm_align_b16(y, tile, 0, 1, count * y.dtype.itemsize, 0, 0, 0, 0)


def single_tile(x: Pointer, y: Pointer, tiling: Tiling) -> None:
    first, count = tiling.shares[cce.get_block_idx()]
    x_tile = cce.alloc_ub(tiling.tile, x.dtype)
    y_tile = cce.alloc_ub(tiling.tile, y.dtype)
    _load(x_tile, x + first, count, EVENT_ID0)
    Formula(tiling.tile, x.dtype).apply(y_tile, x_tile, count)
    _store(y + first, y_tile, count, EVENT_ID0)


def double_buffered(x: Pointer, y: Pointer, tiling: Tiling) -> None:
    """Tiles alternate between two slots. Each slot has an event id of its own."""
    first, length = tiling.shares[cce.get_block_idx()]
    x_tiles = [cce.alloc_ub(tiling.tile, x.dtype, name=f"x_tile{slot}") for slot in range(_SLOTS)]
    y_tiles = [cce.alloc_ub(tiling.tile, y.dtype, name=f"y_tile{slot}") for slot in range(_SLOTS)]
    formula = Formula(tiling.tile, x.dtype)
    for slot in range(_SLOTS):
        cce.set_flag(PIPE_V, PIPE_MTE2, slot)
        cce.set_flag(PIPE_MTE3, PIPE_V, slot)
    for number, done in enumerate(range(0, length, tiling.tile)):
        slot, count = number % _SLOTS, min(tiling.tile, length - done)
        cce.wait_flag(PIPE_V, PIPE_MTE2, slot)  # the slot's last input has been read
        _load(x_tiles[slot], x + first + done, count, slot)
        cce.wait_flag(PIPE_MTE3, PIPE_V, slot)  # the slot's last result has left
        formula.apply(y_tiles[slot], x_tiles[slot], count)
        cce.set_flag(PIPE_V, PIPE_MTE2, slot)
        _store(y + first + done, y_tiles[slot], count, slot)
        cce.set_flag(PIPE_MTE3, PIPE_V, slot)
    for slot in range(_SLOTS):
        cce.wait_flag(PIPE_V, PIPE_MTE2, slot)
        cce.wait_flag(PIPE_MTE3, PIPE_V, slot)
