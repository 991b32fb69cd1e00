"""The matrix multiplication, from L0A and L0B into L0C."""

from typing import NamedTuple

import numpy as np
from ml_dtypes import bfloat16

from ..._engine import Operand
from ...diagnostics import origins
from ...errors import Fault
from ...log.recorder import Step
from ...machine.core import Core
from ...machine.local_memory import ALIGNMENTS, BLOCK
from ...machine.op import Op
from ...machine.operand_errors import field
from ...machine.pointer import Pointer
from ...memory.arena import align
from ...memory.pattern import Array, Pattern, dense, strided
from ...memory.poison import merged
from ..addressing import pointer_at
from ..control import Control, Ctrl, has
from ..definition import M, require_chip, variant
from ..small_types import (
    PAIRS,
    bits_of,
    decoded,
    fp4x2_e1m2_t,
    fp4x2_e2m1_t,
    fp8_e4m3fn_t,
    fp8_e5m2_t,
    fp8_e8m0_t,
    hifloat8_t,
    int4x2_t,
    name_of,
)
from ..vector.element_types import saturated, type_of
from .fractals import FRACTAL, SIDE, beside
from .unit_flags import C_FRACTAL, issue_with_unit_flag

_SELF_ORDERING = 10  # an Mmad of this many result fractals has finished with them when the next one starts
_FLOAT, _INT, _BYTE = np.dtype(np.float32), np.dtype(np.int32), np.dtype(np.uint8)
_HALF, _BRAIN, _INT8 = np.dtype(np.float16), np.dtype(bfloat16), np.dtype(np.int8)
_FP8, _FP4 = (fp8_e4m3fn_t, fp8_e5m2_t), (fp4x2_e2m1_t, fp4x2_e1m2_t)
_SCALED_TOGETHER = 32
_HF32_DROPS = 13  # bits of a float32


class _Form(NamedTuple):
    families: tuple[tuple[np.dtype, ...], ...]
    """The types of `a` and `b`, which must both be of one family."""
    is_scaled: bool = False
    is_sparse: bool = False


class _Matrix(NamedTuple):
    values: Array
    tags: Array | None


class _Plan(NamedTuple):
    sizes: tuple[int, int, int]
    factors: tuple[tuple[Operand, np.dtype], ...]
    scales: tuple[Operand, ...]
    indices: Operand | None
    start: Operand | None
    saturates: bool
    hf32_ties_away: bool | None


def _mad(
    form: _Form, core: Core, c: Pointer, a: Pointer, b: Pointer, m: int, k: int, n: int,
    unit_flag: int, k_direction_align: bool, cmatrix_source: bool, cmatrix_init_val: bool, bias: int = 0,
) -> None:  # fmt: skip
    """Mmad: `c = start + a @ b`, where `a` is m by k in zZ (on the 950 in zN), `b` is k by n in nZ, and `c` is in zN.

    `start` is zero with `cmatrix_init_val`; or else, with `cmatrix_source`, the row at byte `bias` of the bias
    table; or else `c`. With `k_direction_align`, a float32 `a` has its k padded to 16 and not to 8. With m = 1,
    `a` is k consecutive elements; on the 950, `k_direction_align` turns that off instead. Padding in `a` and `b` is
    ignored, and that of `c` is left uninitialised. The vendor gives no order of summation; this one is NumPy's, in
    float32. `set_saturation_flag` applies to 16-bit inputs.
    """
    m, k, n = field("m", m, 4095), field("k", k, 4095), field("n", n, 4095)
    is_950, types = core.device.chip.family == "950", _factor_types(core, form, c, a, b)
    if not (m and k and n):
        return
    size, per_line = a.dtype.itemsize, 8 * BLOCK // bits_of(a.dtype)
    bands, depth, groups, line = -(-m // SIDE), -(-k // per_line), -(-n // SIDE), (BLOCK // size, size)

    def in_zn(fractals: int, columns: int) -> Pattern:
        return strided(size, (columns, fractals * FRACTAL), (fractals * SIDE, BLOCK), line)

    is_row = m == 1 and not (is_950 and k_direction_align)
    if is_row:
        left = dense(size, -(-k * line[0] // per_line))
    elif is_950:
        left = in_zn(bands, depth)
    else:
        band_pitch = FRACTAL * (align(depth, 2) if k_direction_align and a.dtype == _FLOAT else depth)
        left = strided(size, (bands, band_pitch), (depth, FRACTAL), (SIDE, BLOCK), line)
    right = in_zn(groups, -(-k // (2 * per_line)) if form.is_sparse else depth)
    in_c = strided(4, (groups, bands * C_FRACTAL), (bands * SIDE, 4 * SIDE), (SIDE, 4))
    target = core.operand("c", c, in_c, "l0c", C_FRACTAL)
    factors = core.operand("a", a, left, "l0a", FRACTAL), core.operand("b", b, right, "l0b", FRACTAL)
    scales: tuple[Operand, ...] = ()
    if form.is_scaled:
        if is_row or k % (2 * _SCALED_TOGETHER):
            raise Fault("mad-row-scales" if is_row else "mad-scales", k=k)
        scales = _scales(core, a, "l0a_mx", bands, k), _scales(core, b, "l0b_mx", groups, k)
    indices = None
    if form.is_sparse:
        indices = core.operand("b", beside(core, b, "l0b_index"), dense(1, right.span // 4), "l0b_index")
    start = None if cmatrix_init_val else _bias_row(core, bias, c.dtype, n) if cmatrix_source else target
    rounds = has(core, Ctrl.HF32_TIES_AWAY) if a.dtype == _FLOAT and has(core, Ctrl.HF32) else None
    if rounds is not None and not is_950:
        raise Fault("hf32-width", chip=core.device.chip.name)
    saturates = core.unit(Control).saturates
    plan = _Plan((m, k, n), tuple(zip(factors, types, strict=True)), scales, indices, start, saturates, rounds)
    reads = (*factors, *scales, *filter(None, (indices, start)))
    issue_with_unit_flag(core, Op(M, reads, (target,), _multiply, (target, plan)), unit_flag, target)
    if (m // SIDE) * (n // SIDE) >= _SELF_ORDERING:
        core.queues.submit(M, core.order.pipe_barrier, M)


def _accumulator(factor: np.dtype) -> np.dtype:
    return _INT if factor in (_INT8, int4x2_t) else _FLOAT


_SPACES = {"c": "l0c", "a": "l0a", "b": "l0b"}
_PLAIN = _Form(((_FLOAT,), (_HALF,), (_BRAIN,), (_INT8,), _FP8, (hifloat8_t,)))
_MX, _S4, _SPARSE = _Form((_FP8, _FP4), is_scaled=True), _Form(((int4x2_t,),)), _Form(((_INT8,),), is_sparse=True)


def _types(form: _Form) -> dict[str, tuple[np.dtype, ...]]:
    factors = tuple(each for family in form.families for each in family)
    return {"c": tuple(dict.fromkeys(map(_accumulator, factors))), "a": factors, "b": factors}


mad = variant(_mad, _PLAIN, M, "Only the 950 takes 8-bit floats.", spaces=_SPACES, types=_types(_PLAIN))
mad_s4 = variant(_mad, _S4, M, "Of 4-bit integers.", spaces=_SPACES, types=_types(_S4), chips="before 950")
mad_mx = variant(
    _mad, _MX, M, "Each 32 elements along k have a scale; see `load_cbuf_to_ca_mx`.",
    spaces=_SPACES, types=_types(_MX), chips="950",
)  # fmt: skip
mad_sp = variant(
    _mad, _SPARSE, M,
    "`b` holds two of each four rows. With 2-bit indices i and j from `load_cbuf_to_cb_sp`, they are rows i and j + 1.",
    spaces=_SPACES, types=_types(_SPARSE), chips="before 950",
)  # fmt: skip


def _factor_types(core: Core, form: _Form, c: Pointer, a: Pointer, b: Pointer) -> tuple[np.dtype, np.dtype]:
    accumulator, left, right = type_of("c", c), type_of("a", a), type_of("b", b)
    if not any(left in each and right in each for each in form.families) or accumulator != _accumulator(left):
        raise Fault("mad-types", a=name_of(left), b=name_of(right), c=name_of(accumulator))
    if left in (*_FP8, hifloat8_t):
        require_chip(core.device.chip, "950")
    if left == right == fp8_e4m3fn_t and form is _PLAIN and has(core, Ctrl.FP8_IS_HIFLOAT8):
        return hifloat8_t, hifloat8_t
    return left, right


def _scales(core: Core, fractals: Pointer, space: str, bands: int, k: int) -> Operand:
    depth = k // (2 * _SCALED_TOGETHER)
    pattern = strided(1, (bands, depth * BLOCK), (depth, BLOCK), (SIDE, 2), (2, 1))
    return core.operand("the scales", beside(core, fractals, space), pattern, space)


def _multiply(core: Core, step: Step, target: Operand, plan: _Plan) -> None:
    m, k, n = plan.sizes
    left = _read(core, *plan.factors[0], m, k)
    right = _read(core, *plan.factors[1], n, k) if plan.indices is None else _spread(core, plan, plan.indices)
    factors = [left, right]
    if plan.saturates:
        factors = [_Matrix(saturated(each.values), each.tags) for each in factors]
    if plan.hf32_ties_away is not None:
        factors = [_Matrix(_as_hf32(each.values, plan.hf32_ties_away), each.tags) for each in factors]
    for i, operand in enumerate(plan.scales):
        scale = _read(core, operand, fp8_e8m0_t, (m, n)[i], k // _SCALED_TOGETHER)
        tags = None if scale.tags is None else scale.tags.repeat(_SCALED_TOGETHER, axis=1)
        values = factors[i].values.astype(np.float64) * scale.values.repeat(_SCALED_TOGETHER, axis=1)
        factors[i] = _Matrix(values, merged(factors[i].tags, tags))
    accumulator = _accumulator(plan.factors[0][1])
    values, tags = _product(core, step, accumulator, *factors)
    if plan.start is not None:
        addend = _read(core, plan.start, accumulator, m, n)
        values, tags = values + addend.values, merged(tags, core.uninit.computed(addend.tags, step))
    _write(core, step, target, _Matrix(values, tags))


def _as_hf32(values: Array, ties_away: bool) -> Array:
    bits, half = np.ascontiguousarray(values).view(np.uint32), np.uint32(1 << _HF32_DROPS - 1)
    rounded = bits + (half if ties_away else half - 1 + (bits >> _HF32_DROPS & 1)) >> _HF32_DROPS << _HF32_DROPS
    return np.where(np.isnan(values), values, rounded.view(_FLOAT))


def _spread(core: Core, plan: _Plan, indices: Operand) -> _Matrix:
    """The transpose of a sparse `b`, with its zeros."""
    (_, k, n), (operand, dtype) = plan.sizes, plan.factors[1]
    kept, shape = _read(core, operand, dtype, n, 2 * -(-k // 4)), operand.pattern.shape
    width = kept.values.shape[1]
    places = _matrix((indices.get(_BYTE)[:, None] >> np.arange(0, 8, 2) & 3).reshape(shape), n, width)
    columns = np.minimum(places + np.arange(width) % 2, 3) + np.arange(width) // 2 * 4
    values = np.zeros((n, 2 * width), _INT)
    np.add.at(values, (np.arange(n)[:, None], columns), kept.values)
    tags = core.uninit.of(indices)
    tags = merged(kept.tags, None if tags is None else _matrix(tags.repeat(4).reshape(shape), n, width))
    return _Matrix(values[:, :k], tags.repeat(2, axis=1)[:, :k] if tags is not None and tags.any() else None)


def _bias_row(core: Core, address: int, dtype: np.dtype, n: int) -> Operand:
    row = pointer_at(core, int(address), dtype, "bt")
    if row._buffer.space != "bt":
        raise Fault("bias-missing", address=int(address))
    return core.operand("bias", row, dense(4, n), "bt", ALIGNMENTS["bt"])


def _matrix(cells: Array, rows: int, columns: int) -> Array:
    """Without its padding. An operand in nZ is the zN of its transpose, and reads as that."""
    if cells.ndim == 1:
        return np.broadcast_to(cells[:columns], (rows, columns))
    lines = cells.swapaxes(-2, -3)
    return lines.reshape(-1, lines.shape[-2] * lines.shape[-1])[:rows, :columns]


def _read(core: Core, operand: Operand, dtype: np.dtype, rows: int, columns: int) -> _Matrix:
    tags = core.uninit.of(operand)
    tags = None if tags is None else _matrix(tags.repeat(1 + (dtype in PAIRS), axis=-1), rows, columns)
    values = _matrix(decoded(operand.get(dtype)), rows, columns)
    return _Matrix(values, tags if tags is not None and tags.any() else None)


def _product(core: Core, step: Step, accumulator: np.dtype, left: _Matrix, transposed: _Matrix) -> _Matrix:
    """Uninitialised data spoils every sum that it enters. Only an integer zero absorbs it, since it may be NaN."""
    is_integer = accumulator == _INT
    exact = np.float64 if is_integer or left.values.dtype == np.float64 else np.float32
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
    return _Matrix(values.astype(accumulator, copy=False), tags)


def _write(core: Core, step: Step, target: Operand, result: _Matrix) -> None:
    groups, height, _ = target.pattern.shape
    m, n = result.values.shape

    def packed(cells: Array | int, dtype: type, padding: int) -> Array:
        whole: Array = np.full((height, groups * SIDE), padding, dtype)
        whole[:m, :n] = cells
        return whole.reshape(height, groups, SIDE).swapaxes(0, 1)

    tags = None
    if m % SIDE or n % SIDE or result.tags is not None:
        padding_tag = core.uninit.source(origins.MATRIX_PADDING, step)
        tags = packed(0 if result.tags is None else result.tags, np.uint32, padding_tag)
    target.put(packed(result.values.view(_INT), np.int32, -1), tags)
