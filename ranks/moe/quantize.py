"""int8 on the wire: one scale a row for dispatch, and one for every eight elements for combine."""

from collections.abc import Callable, Iterator

import numpy as np

from commsim import Pointer, cce
from commsim.cce import PIPE_MTE2, PIPE_MTE3, PIPE_S, PIPE_V

from .moves import BLOCK, BYTE, Scalars, align, load, pieces, share, store, sync
from .operands import Batch, Outbox
from .routes import active_tokens
from .shape import Shape
from .vectors import BINARY, UNARY, count_mode, lanes, narrow_down, round_to_int8, widen, widen_int8

_PIECE = 8192  # elements
_REPEAT = 64  # fp32 lanes
_GROUP = 8  # elements that share a scale in combine: one block of fp32
_LARGEST = np.float32(127)


class _Buffers:
    """A piece of a row on its way from 16 bits to 8."""

    def __init__(self, shape: Shape) -> None:
        self.piece = piece = min(align(shape.hidden, _REPEAT), _PIECE)
        self.narrow = cce.alloc_ub(piece, shape.dtype, name="narrow")
        self.wide = cce.alloc_ub(piece, np.float32, name="wide")
        self.other = cce.alloc_ub(piece, np.float32, name="other")
        self.small = cce.alloc_ub(piece, np.int8, name="small")

    def fetch(self, source: Pointer, count: int) -> None:
        load(self.narrow, source, count * source.dtype.itemsize)
        sync(PIPE_MTE2, PIPE_V)
        lanes(count)
        widen(self.wide, self.narrow)
        cce.pipe_barrier(PIPE_V)

    def put(self, target: Pointer, count: int) -> None:
        cce.pipe_barrier(PIPE_V)
        round_to_int8(self.small, self.narrow, self.wide)
        sync(PIPE_V, PIPE_MTE3)
        store(target, self.small, count)


@count_mode()
def quantize(batch: Batch, x: Pointer, smoothing: Pointer | None, outbox: Outbox) -> None:
    """Fill `outbox` with `x * m` as int8 and with `1 / m`, where m takes a row's largest magnitude to 127.

    With `smoothing`, each route's row is first multiplied by its expert's row of that table.
    """
    assert outbox.scales is not None
    scalars, hidden = Scalars(), batch.shape.hidden
    buffers, peaks = _Buffers(batch.shape), cce.alloc_ub(_PIECE // _REPEAT + 2 * _GROUP, np.float32)

    def fetch(token: int, expert: int, part: range) -> None:
        if smoothing is not None:
            load(buffers.other, smoothing + expert * hidden + part.start, len(part) * smoothing.dtype.itemsize)
        buffers.fetch(x + token * hidden + part.start, len(part))
        if smoothing is not None:
            cce.vmul(buffers.wide, buffers.wide, buffers.other, *BINARY)
            cce.pipe_barrier(PIPE_V)

    for row, token, expert in _rows_to_quantize(scalars, batch, outbox.per_route):
        peak = np.float32(0)
        for part in pieces(range(hidden), buffers.piece):
            fetch(token, expert, part)
            peak = np.maximum(peak, _largest_magnitude(buffers, peaks, len(part)))
        multiplier = _LARGEST / peak
        for part in pieces(range(hidden), buffers.piece):
            if hidden > buffers.piece:  # otherwise the row is still there
                fetch(token, expert, part)
            lanes(len(part))
            cce.vmuls(buffers.wide, buffers.wide, float(multiplier), *UNARY)
            buffers.put(outbox.rows + row * hidden + part.start, len(part))
            sync(PIPE_MTE3, PIPE_MTE2)  # all buffers are free again
        scalars.write(outbox.scales + row, [1 / multiplier])


def _rows_to_quantize(scalars: Scalars, batch: Batch, per_route: bool) -> Iterator[tuple[int, int, int]]:
    """This core's rows of the outbox, each with its token and its row of the smoothing table."""
    shape = batch.shape
    for token, expert_ids in active_tokens(scalars, batch, share(batch.tokens)):
        if not per_route:
            yield token, token, 0
            continue
        routed = [(k, shape.shared_experts + e) for k, e in enumerate(expert_ids) if 0 <= e < shape.experts]
        for k, expert in [*routed, *enumerate(range(shape.shared_experts), shape.top_k)]:
            yield token * shape.fan_out + k, token, expert


def _largest_magnitude(buffers: _Buffers, peaks: Pointer, count: int) -> np.float32:
    repeats, finals = -(-count // _REPEAT), peaks + _PIECE // _REPEAT
    cce.vabs(buffers.other, buffers.wide, *UNARY)
    cce.pipe_barrier(PIPE_V)
    cce.vcmax(peaks, buffers.other, 1, 1, 1, 8, cce.ONLY_VALUE)
    cce.pipe_barrier(PIPE_V)
    lanes(repeats)
    cce.vcmax(finals, peaks, 1, 1, 1, 8, cce.ONLY_VALUE)
    sync(PIPE_V, PIPE_S)
    return np.float32(max(finals[i] for i in range(-(-repeats // _REPEAT))))


def packed_bytes(shape: Shape) -> int:
    """A packed row is its int8 elements, then from the next block their scales in the tokens' type."""
    return align(shape.hidden, BLOCK) + _groups(shape.hidden) * shape.dtype.itemsize


@count_mode()
def pack(shape: Shape, rows: Pointer, count: int, packed: Pointer) -> None:
    """Quantise `count` rows for combine. A group's scale is its largest magnitude over 127."""
    buffers = _Buffers(shape)
    peaks = cce.alloc_ub(buffers.piece // _GROUP, np.float32)
    scales = cce.alloc_ub(buffers.piece // _GROUP, shape.dtype)
    for row in share(count):
        target = packed + row * packed_bytes(shape)
        for part in pieces(range(shape.hidden), buffers.piece):
            buffers.fetch(rows + row * shape.hidden + part.start, len(part))
            cce.vabs(buffers.other, buffers.wide, *UNARY)
            cce.pipe_barrier(PIPE_V)
            cce.vcgmax(peaks, buffers.other, 1, 1, 1, 8)
            cce.pipe_barrier(PIPE_V)
            lanes(_groups(len(part)))
            cce.vmuls(peaks, peaks, float(1 / _LARGEST), *UNARY)
            cce.pipe_barrier(PIPE_V)
            narrow_down(scales, peaks)
            _spread(buffers.other, peaks, len(part))
            cce.vdiv(buffers.wide, buffers.wide, buffers.other, *BINARY)
            buffers.put(target + part.start, len(part))
            store(target + _scales_offset(shape, part), scales, _groups(len(part)) * shape.dtype.itemsize)
            sync(PIPE_MTE3, PIPE_MTE2)  # all buffers are free again


class Unpacker:
    """The receiving side of `pack`."""

    def __init__(self, shape: Shape, piece: int) -> None:
        self._shape = shape
        self._small = cce.alloc_ub(piece, BYTE, name="small")
        self._narrow = cce.alloc_ub(piece, shape.dtype, name="narrow")
        self._scales = cce.alloc_ub(piece // _GROUP, shape.dtype, name="scales")
        self._wide_scales = cce.alloc_ub(piece // _GROUP, np.float32, name="wide_scales")

    def fetch(self, wide: Pointer, scratch: Pointer, read: Callable[[Pointer, int, int], object], part: range) -> None:
        """Bring a part of a packed row into `wide`, rescaled and then rounded to the tokens' type.

        `read` loads bytes of that row, given a place in UB, an offset and a size.
        """
        shape, groups = self._shape, _groups(len(part))
        sync(PIPE_V, PIPE_MTE2)  # the vector unit has finished with all these buffers
        read(self._small, part.start, len(part))
        read(self._scales, _scales_offset(shape, part), groups * shape.dtype.itemsize)
        sync(PIPE_MTE2, PIPE_V)
        lanes(groups)
        widen(self._wide_scales, self._scales)
        lanes(len(part))
        widen_int8(wide, self._narrow, self._small)
        _spread(scratch, self._wide_scales, len(part))
        cce.vmul(wide, wide, scratch, *BINARY)
        cce.pipe_barrier(PIPE_V)
        narrow_down(self._narrow, wide)
        cce.pipe_barrier(PIPE_V)
        widen(wide, self._narrow)


def _groups(elements: int) -> int:
    return -(-elements // _GROUP)


def _scales_offset(shape: Shape, part: range) -> int:
    return align(shape.hidden, BLOCK) + part.start // _GROUP * shape.dtype.itemsize


def _spread(wide: Pointer, scales: Pointer, count: int) -> None:
    """Give each of `count` elements its group's scale."""
    cce.vbrcb(wide.view(np.uint32), scales.view(np.uint32), 1, 8, -(-count // _REPEAT))
    cce.pipe_barrier(PIPE_V)
    lanes(count)
