"""Register instructions that work lane by lane. Disabled lanes become 0, unless the mode is MERGING."""

from collections.abc import Callable
from enum import IntEnum
from typing import Concatenate, NamedTuple

import numpy as np

from ...errors import Fault
from ...machine.core import Core
from ...machine.scalar import one_element
from ...machine.vector_registers import (
    ALL_BYTES,
    EVERYWHERE,
    VECTOR_REG_WIDTH,
    MaskReg,
    RegTensor,
    blend,
    constant_mask,
    enabled,
    settled,
)
from ...memory.pattern import Array
from ..definition import P, V, instruction, variant
from .register_checks import FLOATS, INTEGERS, NUMBERS, SIGNED, Types, common_type, require, require_mask
from .vector_function import Function, running

Formula = Callable[..., Array]
_WIDE = tuple(dtype for dtype in NUMBERS if dtype.itemsize > 1)
EXPORTS = ["MaskMergeMode"]


class MaskMergeMode(IntEnum):
    """What becomes of the destination's disabled lanes."""

    MERGING = 1
    ZEROING = 2


ZEROING, MERGING = MaskMergeMode.ZEROING, MaskMergeMode.MERGING


class _Row(NamedTuple):
    types: Types
    formula: Formula
    merges: bool = False
    moves: bool = False
    """It does no arithmetic on its data."""


def _lanewise(
    row: _Row, core: Core, dst: RegTensor, sources: dict[str, RegTensor], mask: MaskReg,
    mode: MaskMergeMode = ZEROING, *scalars: float,
) -> None:  # fmt: skip
    function = running(core)
    dtype = common_type(row.types, dst=dst, **sources)
    require_mask(mask)
    require("mode", mode, MaskMergeMode)
    if mode is MERGING and not row.merges:
        raise Fault("no-merging-mode")
    constants = [one_element(scalar, dtype) for scalar in scalars]
    function.run(_compute, core.locate(), row, dst, list(sources.values()), constants, mask, mode)


def _compute(
    function: Function, site: int, row: _Row, dst: RegTensor, sources: list[RegTensor], constants: list[Array],
    mask: MaskReg, mode: MaskMergeMode,
) -> None:  # fmt: skip
    size = dst.dtype.itemsize
    on, operands = enabled(mask._bits, size), [function.read(each, site) for each in sources]
    result = row.formula(*(values for values, _ in operands), *constants).astype(dst.dtype, copy=False)
    parts = [(mask._lineage, EVERYWHERE), *((lineage, on) for _, lineage in operands)]
    old = np.zeros(1, dst.dtype)
    if mode is MERGING:
        old, kept = function.read(dst, site)
        parts.append((kept, enabled(mask._bits ^ ALL_BYTES, size)))
    lineage = blend(parts, size)
    if lineage.tags is not None and not row.moves:
        lineage = lineage._replace(tags=function.core.uninit.computed(lineage.tags, function.step(site)))
    function.write(dst, np.where(on.lanes, result, old), lineage)


def _unary(row: _Row, core: Core, dst: RegTensor, src: RegTensor, mask: MaskReg, mode: MaskMergeMode = ZEROING) -> None:
    _lanewise(row, core, dst, {"src": src}, mask, mode)


def _binary(
    row: _Row,
    core: Core,
    dst: RegTensor,
    src0: RegTensor,
    src1: RegTensor,
    mask: MaskReg,
    mode: MaskMergeMode = ZEROING,
) -> None:
    if row.formula in (np.left_shift, np.right_shift) and isinstance(src1, RegTensor) and isinstance(src0, RegTensor):
        src1 = src1.view(src0.dtype) if src1.dtype == np.dtype(f"i{src0.dtype.itemsize}") else src1
    _lanewise(row, core, dst, {"src0": src0, "src1": src1}, mask, mode)


def _with_scalar(
    row: _Row, core: Core, dst: RegTensor, src: RegTensor, scalar: float, mask: MaskReg, mode: MaskMergeMode = ZEROING
) -> None:
    _lanewise(row, core, dst, {"src": src}, mask, mode, scalar)


def _row(
    form: Callable[Concatenate[_Row, Core, P], None], types: Types, formula: Formula, meaning: str, merges: bool = False
) -> Callable[P, None]:
    meaning = f"dst = {meaning}, in the enabled lanes. Takes {', '.join(each.name for each in types)}."
    return variant(form, _Row(types, formula, merges), V, meaning, chips="950", types={"dst": types})


def _flushing(formula: Formula) -> Formula:
    """The 950 takes the subnormal operands and results of these instructions as zero."""

    def flush(values: Array) -> Array:
        return np.where(np.abs(values) < np.finfo(values.dtype).smallest_normal, values * 0, values)

    def apply(*operands: Array) -> Array:
        exact = formula(*(flush(each).astype(np.float64) for each in operands))
        return flush(exact.astype(operands[0].dtype))

    return apply


def _divide(a: Array, b: Array) -> Array:
    if a.dtype in FLOATS:
        return _flushing(np.divide)(a, b)
    quotient: Array = (a - np.fmod(a, b)) // b
    return quotient


def _multiply_add(a: Array, addend: Array, b: Array) -> Array:
    """Assumed to be fused: a float product is not rounded before it is added."""
    return np.asarray(a * b + addend if a.dtype in INTEGERS else a.astype(np.float64) * b + addend)


Add = _row(_binary, NUMBERS, np.add, "src0 + src1", merges=True)
Sub = _row(_binary, NUMBERS, np.subtract, "src0 - src1")
Mul = _row(_binary, _WIDE, np.multiply, "src0 * src1")
Div = _row(_binary, FLOATS + tuple(t for t in INTEGERS if t in _WIDE), _divide, "src0 / src1, as in C")
Max = _row(_binary, NUMBERS, np.maximum, "max(src0, src1)", merges=True)
Min = _row(_binary, NUMBERS, np.minimum, "min(src0, src1)", merges=True)
And = _row(_binary, INTEGERS, np.bitwise_and, "src0 & src1")
Or = _row(_binary, INTEGERS, np.bitwise_or, "src0 | src1")
Xor = _row(_binary, INTEGERS, np.bitwise_xor, "src0 ^ src1")
ShiftLeft = _row(_binary, INTEGERS, np.left_shift, "src0 << src1")
ShiftRight = _row(_binary, INTEGERS, np.right_shift, "src0 >> src1, which keeps the sign")
Adds = _row(_with_scalar, NUMBERS, np.add, "src + scalar")
Muls = _row(_with_scalar, _WIDE, np.multiply, "src * scalar")
Maxs = _row(_with_scalar, NUMBERS, np.maximum, "max(src, scalar)")
Mins = _row(_with_scalar, NUMBERS, np.minimum, "min(src, scalar)")
ShiftLefts = _row(_with_scalar, INTEGERS, np.left_shift, "src << scalar")
ShiftRights = _row(_with_scalar, INTEGERS, np.right_shift, "src >> scalar, which keeps the sign")
Abs = _row(_unary, FLOATS + SIGNED, np.abs, "|src|")
Neg = _row(_unary, FLOATS + SIGNED, np.negative, "-src")
Relu = _row(_unary, FLOATS + SIGNED[2:], lambda values: np.maximum(values, 0), "max(src, 0)")
Exp = _row(_unary, FLOATS, _flushing(np.exp), "e ** src")
Ln = _row(_unary, FLOATS, _flushing(np.log), "ln(src)")
Sqrt = _row(_unary, FLOATS, _flushing(np.sqrt), "sqrt(src)")
Not = _row(_unary, INTEGERS, np.invert, "~src")


@instruction(V, chips="950")
def Axpy(
    core: Core, dst: RegTensor, src: RegTensor, scalar: float, mask: MaskReg, mode: MaskMergeMode = ZEROING
) -> None:
    """dst = src * scalar + dst, in the enabled lanes."""
    _lanewise(_Row(_WIDE, _multiply_add), core, dst, {"src": src, "addend": dst}, mask, mode, scalar)


@instruction(V, chips="950")
def MulAddDst(
    core: Core, dst: RegTensor, src0: RegTensor, src1: RegTensor, mask: MaskReg, mode: MaskMergeMode = ZEROING
) -> None:
    """dst = src0 * src1 + dst, in the enabled lanes."""
    _lanewise(_Row(_WIDE, _multiply_add), core, dst, {"src0": src0, "addend": dst, "src1": src1}, mask, mode)


@instruction(V, chips="950")
def Move(
    core: Core, dst: RegTensor, src: RegTensor, mask: MaskReg | None = None, mode: MaskMergeMode = MERGING
) -> None:
    """Copy the enabled lanes, or with no mask all."""
    row = _Row((), np.asarray, merges=True, moves=True)
    _lanewise(row, core, dst, {"src": src}, _or_all(mask), ZEROING if mask is None else mode)


@instruction(V, chips="950")
def Duplicate(
    core: Core, dst: RegTensor, value: float | RegTensor, mask: MaskReg | None = None, mode: MaskMergeMode = ZEROING
) -> None:
    """Fill the enabled lanes, or with no mask all, with a scalar or with lane 0 of a register."""
    if not isinstance(value, RegTensor):
        _lanewise(_Row((), np.asarray, merges=True), core, dst, {}, _or_all(mask), mode, value)
        return
    spread = RegTensor(value.dtype)
    running(core).run(_spread_first, core.locate(), spread, value)
    _lanewise(_Row((), np.asarray, merges=True), core, dst, {"value": spread}, _or_all(mask), mode)


@instruction(V, chips="950")
def Arange(core: Core, dst: RegTensor, start: float) -> None:
    """Lane k becomes start + k."""
    _lanewise(_Row(FLOATS + SIGNED, _count), core, dst, {}, _or_all(None), ZEROING, start)


@instruction(V, chips="950")
def Select(core: Core, dst: RegTensor, src0: RegTensor, src1: RegTensor, mask: MaskReg) -> None:
    """Take `src0` in the enabled lanes, and `src1` in the others."""
    running(core)
    chosen = RegTensor(common_type((), dst=dst, src0=src0, src1=src1))
    require_mask(mask)
    Move(chosen, src1)
    Move(chosen, src0, mask)
    Move(dst, chosen)


def _spread_first(function: Function, site: int, dst: RegTensor, src: RegTensor) -> None:
    (values, lineage), size = function.read(src, site), src.dtype.itemsize
    lineage = settled(blend([(lineage, enabled(1, size))], size))
    tags = None if lineage.tags is None else np.full(VECTOR_REG_WIDTH, lineage.tags[0])
    function.write(dst, values[:1].repeat(values.size), lineage._replace(tags=tags))


def _count(first: Array) -> Array:
    return np.asarray(first + np.arange(VECTOR_REG_WIDTH // first.itemsize).astype(first.dtype))


def _or_all(mask: MaskReg | None) -> MaskReg:
    return constant_mask(ALL_BYTES) if mask is None else mask
