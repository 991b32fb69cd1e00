"""Register instructions that work lane by lane. Disabled lanes become 0, unless the mode is MERGING."""

from collections.abc import Callable
from enum import IntEnum
from functools import partial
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
)
from ...memory.pattern import Array
from ..definition import P, V, instruction, variant
from ..small_types import SMALL_TYPES
from ..vector.arithmetic import divided
from ..vector.element_types import BYTE, flushed
from .rearranging import HighLowPart, rearrange
from .register_checks import FLOATS, INTEGERS, NUMBERS, SIGNED, WORDS, Types, common_type, require, require_mask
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
    constants = [one_element(scalar, BYTE if dtype in SMALL_TYPES else dtype).view(dtype) for scalar in scalars]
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
    function.write(dst, np.where(on.lanes, result.view(f"u{size}"), old.view(f"u{size}")), lineage)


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


def _approximated(formula: Formula, keeps_subnormals: bool, *operands: Array) -> Array:
    dtype, kept = operands[0].dtype, np.asarray if keeps_subnormals else flushed
    if dtype in INTEGERS:
        return formula(*operands)
    return kept(formula(*(kept(each).astype(np.float64) for each in operands)).astype(dtype))


def _inexact_unary(
    row: _Row, core: Core, dst: RegTensor, src: RegTensor, mask: MaskReg,
    mode: MaskMergeMode = ZEROING, keeps_subnormals: bool = False,
) -> None:  # fmt: skip
    """Subnormal operands and results count as zero, unless it `keeps_subnormals`."""
    _unary(row._replace(formula=partial(_approximated, row.formula, keeps_subnormals)), core, dst, src, mask, mode)


def _inexact_binary(
    row: _Row, core: Core, dst: RegTensor, src0: RegTensor, src1: RegTensor, mask: MaskReg,
    mode: MaskMergeMode = ZEROING, keeps_subnormals: bool = False,
) -> None:  # fmt: skip
    """Subnormal operands and results count as zero, unless it `keeps_subnormals`."""
    row = row._replace(formula=partial(_approximated, row.formula, keeps_subnormals))
    _binary(row, core, dst, src0, src1, mask, mode)


def _on_bits(function: np.ufunc) -> Formula:
    return lambda *values: function(*(each.view(f"u{each.itemsize}") for each in values)).view(values[0].dtype)


def _sloped(x: Array, slope: Array) -> Array:
    return np.where(x < 0, x * slope, x)


def _multiply_add(a: Array, addend: Array, b: Array) -> Array:
    """Assumed to be fused: a float product is not rounded before it is added."""
    return np.asarray(a * b + addend if a.dtype in INTEGERS else a.astype(np.float64) * b + addend)


Add = _row(_binary, NUMBERS, np.add, "src0 + src1", merges=True)
Sub = _row(_binary, NUMBERS, np.subtract, "src0 - src1")
Mul = _row(_binary, _WIDE, np.multiply, "src0 * src1")
Div = _row(_inexact_binary, FLOATS + tuple(t for t in INTEGERS if t in _WIDE), divided, "src0 / src1, as in C")
Max = _row(_binary, NUMBERS, np.maximum, "max(src0, src1)", merges=True)
Min = _row(_binary, NUMBERS, np.minimum, "min(src0, src1)", merges=True)
And = _row(_binary, NUMBERS, _on_bits(np.bitwise_and), "src0 & src1")
Or = _row(_binary, NUMBERS, _on_bits(np.bitwise_or), "src0 | src1")
Xor = _row(_binary, NUMBERS, _on_bits(np.bitwise_xor), "src0 ^ src1")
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
Exp = _row(_inexact_unary, FLOATS, np.exp, "e ** src")
Ln = _row(_inexact_unary, FLOATS, np.log, "ln(src)")
Sqrt = _row(_inexact_unary, FLOATS, np.sqrt, "sqrt(src)")
Log2 = _row(_inexact_unary, FLOATS, np.log2, "log2(src)")
Log10 = _row(_inexact_unary, FLOATS, np.log10, "log10(src)")
Not = _row(_unary, NUMBERS, _on_bits(np.invert), "~src")
AbsSub = _row(_binary, (*FLOATS, SIGNED[3]), lambda a, b: np.abs(a - b), "|src0 - src1|")
Prelu = _row(_binary, FLOATS, _sloped, "src0, times src1 if it is negative")
LeakyRelu = _row(_with_scalar, FLOATS, _sloped, "src, times scalar if it is negative")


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
def MulDstAdd(
    core: Core, dst: RegTensor, src0: RegTensor, src1: RegTensor, mask: MaskReg, mode: MaskMergeMode = ZEROING
) -> None:
    """dst = dst * src0 + src1, in the enabled lanes."""
    _lanewise(_Row(_WIDE, _multiply_add), core, dst, {"factor": dst, "src1": src1, "src0": src0}, mask, mode)


@instruction(V, chips="950")
def Mull(core: Core, low: RegTensor, high: RegTensor, src0: RegTensor, src1: RegTensor, mask: MaskReg) -> None:
    """The two halves of the 64-bit products of int32 or uint32, in the enabled lanes."""
    lower = RegTensor(common_type(WORDS, low=low, high=high))
    _lanewise(_Row(WORDS, np.multiply), core, lower, {"src0": src0, "src1": src1}, mask)
    _lanewise(_Row(WORDS, _upper_half), core, high, {"src0": src0, "src1": src1}, mask)
    Move(low, lower)


def _upper_half(a: Array, b: Array) -> Array:
    return np.asarray(a.astype(f"{a.dtype.kind}8") * b >> 32)


@instruction(V, chips="950")
def Move(
    core: Core, dst: RegTensor, src: RegTensor, mask: MaskReg | None = None, mode: MaskMergeMode = MERGING
) -> None:
    """Copy the enabled lanes, or with no mask all."""
    row = _Row((), np.asarray, merges=True, moves=True)
    _lanewise(row, core, dst, {"src": src}, _or_all(mask), ZEROING if mask is None else mode)


@instruction(V, chips="950")
def Duplicate(
    core: Core, dst: RegTensor, value: float | RegTensor, mask: MaskReg | None = None,
    mode: MaskMergeMode = ZEROING, part: HighLowPart = HighLowPart.LOWEST,
) -> None:  # fmt: skip
    """Fill the enabled lanes, or with no mask all, with a scalar or with the first or the last lane of a register."""
    if not isinstance(value, RegTensor):
        _lanewise(_Row((), np.asarray, merges=True), core, dst, {}, _or_all(mask), mode, value)
        return
    spread, lanes = RegTensor(value.dtype), VECTOR_REG_WIDTH // value.dtype.itemsize
    rearrange(core, [spread], [value], np.full(lanes, (lanes - 1) * (part is HighLowPart.HIGHEST)))
    _lanewise(_Row((), np.asarray, merges=True), core, dst, {"value": spread}, _or_all(mask), mode)


@instruction(V, chips="950")
def Arange(core: Core, dst: RegTensor, start: float, descends: bool = False) -> None:
    """Lane k becomes start + k. If it `descends`, the same numbers stand in the opposite order."""
    _lanewise(
        _Row(FLOATS + SIGNED, lambda first: _count(first)[:: -1 if descends else 1]),
        core,
        dst,
        {},
        _or_all(None),
        ZEROING,
        start,
    )


@instruction(V, chips="950")
def Select(core: Core, dst: RegTensor, src0: RegTensor, src1: RegTensor, mask: MaskReg) -> None:
    """Take `src0` in the enabled lanes, and `src1` in the others."""
    running(core)
    chosen = RegTensor(common_type((), dst=dst, src0=src0, src1=src1))
    require_mask(mask)
    Move(chosen, src1)
    Move(chosen, src0, mask)
    Move(dst, chosen)


def _count(first: Array) -> Array:
    return np.asarray(first + np.arange(VECTOR_REG_WIDTH // first.itemsize).astype(first.dtype))


def _or_all(mask: MaskReg | None) -> MaskReg:
    return constant_mask(ALL_BYTES) if mask is None else mask
