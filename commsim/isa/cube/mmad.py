"""The matrix multiplication, from L0A and L0B into L0C."""

from typing import NamedTuple

import numpy as np
from ml_dtypes import bfloat16

from ...diagnostics import origins
from ...errors import Fault
from ...log.recorder import Step
from ...machine.core import Core
from ...machine.local_memory import ALIGNMENTS, BLOCK
from ...machine.op import Op
from ...machine.operand import Operand
from ...machine.operand_errors import field
from ...machine.pointer import Pointer
from ...memory.arena import align
from ...memory.pattern import Array, dense, strided
from ...memory.poison import merged
from ..addressing import pointer_at
from ..control import Control
from ..definition import M, instruction
from ..vector.element_types import saturated, type_of
from .l0_loads import FRACTAL
from .unit_flags import C_FRACTAL, issue_with_unit_flag

_SIDE = 16
_SELF_ORDERING = 10  # an Mmad of this many result fractals has finished with them when the next one starts
_FLOAT, _INT = np.dtype(np.float32), np.dtype(np.int32)
_ACCUMULATORS = {_FLOAT: _FLOAT, np.dtype(np.float16): _FLOAT, np.dtype(bfloat16): _FLOAT, np.dtype(np.int8): _INT}
_FACTORS = tuple(_ACCUMULATORS)


class _Matrix(NamedTuple):
    values: Array
    tags: Array | None


@instruction(M, spaces={"c": "l0c", "a": "l0a", "b": "l0b"}, types={"c": (_FLOAT, _INT), "a": _FACTORS, "b": _FACTORS})
def mad(
    core: Core, c: Pointer, a: Pointer, b: Pointer, m: int, k: int, n: int,
    unit_flag: int, k_direction_align: bool, cmatrix_source: bool, cmatrix_init_val: bool, bias: int = 0,
) -> None:  # fmt: skip
    """Mmad: `c = start + a @ b`, where `a` is m by k in zZ, `b` is k by n in nZ, and `c` is in zN.

    `start` is zero with `cmatrix_init_val`; or else, with `cmatrix_source`, the row at byte `bias` of the bias
    table; or else `c`. With `k_direction_align`, a float32 `a` has its k padded to 16 and not to 8. With m = 1,
    `a` is k consecutive elements. Padding in `a` and `b` is ignored, and that of `c` is left uninitialised.
    The vendor gives no order of summation; this one is NumPy's, in float32. `set_saturation_flag` applies to
    16-bit inputs.
    """
    m, k, n = field("m", m, 4095), field("k", k, 4095), field("n", n, 4095)
    accumulator, dtype = type_of("c", c), type_of("a", a)
    if type_of("b", b) != dtype or (dtype, accumulator) not in _ACCUMULATORS.items():
        raise Fault("mad-types", a=dtype.name, b=b.dtype.name, c=accumulator.name)
    if not (m and k and n):
        return
    size, per_line = dtype.itemsize, BLOCK // dtype.itemsize
    bands, depth, groups = -(-m // _SIDE), -(-k // per_line), -(-n // _SIDE)
    band_pitch = FRACTAL * (align(depth, 2) if k_direction_align and dtype == _FLOAT else depth)
    in_zz = strided(size, (bands, band_pitch), (depth, FRACTAL), (_SIDE, BLOCK), (per_line, size))
    in_nz = strided(size, (depth, groups * FRACTAL), (groups * _SIDE, BLOCK), (per_line, size))
    in_zn = strided(4, (groups, bands * C_FRACTAL), (bands * _SIDE, 4 * _SIDE), (_SIDE, 4))
    target = core.operand("c", c, in_zn, "l0c", C_FRACTAL)
    left = core.operand("a", a, dense(size, k) if m == 1 else in_zz, "l0a", FRACTAL)
    right = core.operand("b", b, in_nz, "l0b", FRACTAL)
    start = None if cmatrix_init_val else _bias_row(core, bias, accumulator, n) if cmatrix_source else target
    reads = (left, right) if start is None else (left, right, start)
    op = Op(M, reads, (target,), _multiply, (target, reads, dtype, (m, k, n), core.unit(Control).saturates))
    issue_with_unit_flag(core, op, unit_flag, target)
    if (m // _SIDE) * (n // _SIDE) >= _SELF_ORDERING:
        core.queues.submit(M, core.order.pipe_barrier, M)


def _multiply(
    core: Core, step: Step, target: Operand, reads: tuple[Operand, ...],
    dtype: np.dtype, sizes: tuple[int, int, int], saturates: bool,
) -> None:  # fmt: skip
    m, k, n = sizes
    factors = [_read(core, reads[0], dtype, m, k), _read(core, reads[1], dtype, n, k)]
    if saturates:
        factors = [_Matrix(saturated(each.values), each.tags) for each in factors]
    values, tags = _product(core, step, *factors)
    for start in reads[2:]:
        addend = _read(core, start, _ACCUMULATORS[dtype], m, n)
        values, tags = values + addend.values, merged(tags, core.uninit.computed(addend.tags, step))
    _write(core, step, target, _Matrix(values, tags))


def _bias_row(core: Core, address: int, dtype: np.dtype, n: int) -> Operand:
    row = pointer_at(core, int(address), dtype, "bt")
    if row._buffer.space != "bt":
        raise Fault("bias-missing", address=int(address))
    return core.operand("bias", row, dense(4, n), "bt", ALIGNMENTS["bt"])


def _read(core: Core, operand: Operand, dtype: np.dtype, rows: int, columns: int) -> _Matrix:
    """Without its padding. An operand in nZ is the zN of its transpose, and reads as that."""

    def unpacked(cells: Array) -> Array:
        if cells.ndim == 1:
            return np.broadcast_to(cells, (rows, columns))
        lines = cells.swapaxes(-2, -3)
        return lines.reshape(-1, lines.shape[-2] * lines.shape[-1])[:rows, :columns]

    tags = core.uninit.of(operand)
    tags = None if tags is None else unpacked(tags)
    return _Matrix(unpacked(operand.get(dtype)), tags if tags is not None and tags.any() else None)


def _product(core: Core, step: Step, left: _Matrix, transposed: _Matrix) -> _Matrix:
    """Uninitialised data spoils every sum that it enters. Only an integer zero absorbs it, since it may be NaN."""
    is_integer = left.values.dtype == np.int8
    exact = np.float64 if is_integer else np.float32
    values = np.matmul(left.values.astype(exact, copy=False), transposed.values.astype(exact, copy=False).T)

    def spoiled(one: _Matrix, other: _Matrix) -> Array | None:
        by_row = None if one.tags is None else core.uninit.computed(one.tags.max(axis=1, keepdims=True), step)
        if by_row is None or not is_integer:
            return by_row
        passes = (other.values != 0) | (other.tags is not None and other.tags != 0)
        reached: Array = by_row * ((one.tags != 0) @ passes.T)
        return reached

    by_column = spoiled(transposed, left)
    tags = merged(spoiled(left, transposed), None if by_column is None else by_column.T)
    return _Matrix(values.astype(_INT) if is_integer else values, tags)


def _write(core: Core, step: Step, target: Operand, result: _Matrix) -> None:
    groups, height, _ = target.pattern.shape
    m, n = result.values.shape

    def packed(cells: Array | int, dtype: type, padding: int) -> Array:
        whole: Array = np.full((height, groups * _SIDE), padding, dtype)
        whole[:m, :n] = cells
        return whole.reshape(height, groups, _SIDE).swapaxes(0, 1)

    tags = None
    if m % _SIDE or n % _SIDE or result.tags is not None:
        padding_tag = core.uninit.source(origins.MATRIX_PADDING, step)
        tags = packed(0 if result.tags is None else result.tags, np.uint32, padding_tag)
    target.put(packed(result.values.view(_INT), np.int32, -1), tags)
