"""Register instructions that work lane by lane. Disabled lanes become 0, unless the mode is MERGING."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, Protocol

import numpy as np

from ...errors import Fault
from ...machine.scalar import one_element
from ...memory.pattern import Array
from .lineage import ALL_BYTES, EVERYWHERE, VECTOR_REG_WIDTH, MaskReg, RegTensor, blend, constant_mask, enabled, settled
from .register_checks import FLOATS, INTEGERS, NUMBERS, SIGNED, Types, common_type, require, require_mask
from .vector_function import running

Formula = Callable[..., Array]
_WIDE = tuple(dtype for dtype in NUMBERS if dtype.itemsize > 1)
_MERGING = ("Add", "Max", "Min", "Duplicate", "Move")


class MaskMergeMode(IntEnum):
    """What becomes of the destination's disabled lanes."""

    MERGING = 1
    ZEROING = 2


ZEROING, MERGING = MaskMergeMode.ZEROING, MaskMergeMode.MERGING


def _lanewise(
    name: str,
    types: Types,
    formula: Formula,
    dst: RegTensor,
    sources: dict[str, RegTensor],
    mask: MaskReg,
    mode: MaskMergeMode = ZEROING,
    *scalars: float,
) -> None:
    function = running(name)
    dtype, site = common_type(name, types, dst=dst, **sources), function.core.locate()
    require_mask(name, mask)
    require(name, "mode", mode, MaskMergeMode)
    if mode is MERGING and name not in _MERGING:
        raise Fault("invalid", f"{name} has no MERGING mode", f"only {', '.join(_MERGING)} have; or use Select")
    constants, size = [one_element(name, scalar, dtype) for scalar in scalars], dtype.itemsize

    def act() -> None:
        on = enabled(mask._bits, size)
        operands = [function.read(each, site) for each in sources.values()]
        result = formula(*(values for values, _ in operands), *constants).astype(dtype, copy=False)
        parts = [(mask._lineage, EVERYWHERE), *((lineage, on) for _, lineage in operands)]
        old = np.zeros(1, dtype)
        if mode is MERGING:
            old, kept = function.read(dst, site)
            parts.append((kept, enabled(mask._bits ^ ALL_BYTES, size)))
        lineage = blend(parts, size)
        if lineage.tags is not None and name != "Move":
            lineage = lineage._replace(tags=function.core.uninit.computed(lineage.tags, function.step(site)))
        function.write(dst, np.where(on.lanes, result, old), lineage)

    function.run(act)


class _Unary(Protocol):
    def __call__(self, dst: RegTensor, src: RegTensor, mask: MaskReg, mode: MaskMergeMode = ...) -> None: ...


class _Binary(Protocol):
    def __call__(
        self, dst: RegTensor, src0: RegTensor, src1: RegTensor, mask: MaskReg, mode: MaskMergeMode = ...
    ) -> None: ...


class _WithScalar(Protocol):
    def __call__(
        self, dst: RegTensor, src: RegTensor, scalar: float, mask: MaskReg, mode: MaskMergeMode = ...
    ) -> None: ...


def _describe(instruction: Any, name: str, types: Types, meaning: str) -> None:
    instruction.__name__ = instruction.__qualname__ = name
    instruction.__doc__ = f"dst = {meaning}, in the enabled lanes. Takes {', '.join(each.name for each in types)}."


def _unary(name: str, types: Types, formula: Formula, meaning: str) -> _Unary:
    def instruction(dst: RegTensor, src: RegTensor, mask: MaskReg, mode: MaskMergeMode = ZEROING) -> None:
        _lanewise(name, types, formula, dst, {"src": src}, mask, mode)

    _describe(instruction, name, types, meaning)
    return instruction


def _binary(name: str, types: Types, formula: Formula, meaning: str) -> _Binary:
    def instruction(
        dst: RegTensor, src0: RegTensor, src1: RegTensor, mask: MaskReg, mode: MaskMergeMode = ZEROING
    ) -> None:
        if formula in (_shift_left, _shift_right) and isinstance(src1, RegTensor) and isinstance(src0, RegTensor):
            src1 = src1.view(src0.dtype) if src1.dtype == np.dtype(f"i{src0.dtype.itemsize}") else src1
        _lanewise(name, types, formula, dst, {"src0": src0, "src1": src1}, mask, mode)

    _describe(instruction, name, types, meaning)
    return instruction


def _with_scalar(name: str, types: Types, formula: Formula, meaning: str) -> _WithScalar:
    def instruction(
        dst: RegTensor, src: RegTensor, scalar: float, mask: MaskReg, mode: MaskMergeMode = ZEROING
    ) -> None:
        _lanewise(name, types, formula, dst, {"src": src}, mask, mode, scalar)

    _describe(instruction, name, types, meaning)
    return instruction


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


def _shift_left(values: Array, by: Array) -> Array:
    return np.asarray(values << by)


def _shift_right(values: Array, by: Array) -> Array:
    return np.asarray(values >> by)


def _multiply_add(a: Array, addend: Array, b: Array) -> Array:
    """Assumed to be fused: a float product is not rounded before it is added."""
    return np.asarray(a * b + addend if a.dtype in INTEGERS else a.astype(np.float64) * b + addend)


Add = _binary("Add", NUMBERS, np.add, "src0 + src1")
Sub = _binary("Sub", NUMBERS, np.subtract, "src0 - src1")
Mul = _binary("Mul", _WIDE, np.multiply, "src0 * src1")
Div = _binary("Div", FLOATS + tuple(t for t in INTEGERS if t in _WIDE), _divide, "src0 / src1, as in C")
Max = _binary("Max", NUMBERS, np.maximum, "max(src0, src1)")
Min = _binary("Min", NUMBERS, np.minimum, "min(src0, src1)")
And = _binary("And", INTEGERS, np.bitwise_and, "src0 & src1")
Or = _binary("Or", INTEGERS, np.bitwise_or, "src0 | src1")
Xor = _binary("Xor", INTEGERS, np.bitwise_xor, "src0 ^ src1")
ShiftLeft = _binary("ShiftLeft", INTEGERS, _shift_left, "src0 << src1")
ShiftRight = _binary("ShiftRight", INTEGERS, _shift_right, "src0 >> src1, which keeps the sign")
Adds = _with_scalar("Adds", NUMBERS, np.add, "src + scalar")
Muls = _with_scalar("Muls", _WIDE, np.multiply, "src * scalar")
Maxs = _with_scalar("Maxs", NUMBERS, np.maximum, "max(src, scalar)")
Mins = _with_scalar("Mins", NUMBERS, np.minimum, "min(src, scalar)")
ShiftLefts = _with_scalar("ShiftLefts", INTEGERS, _shift_left, "src << scalar")
ShiftRights = _with_scalar("ShiftRights", INTEGERS, _shift_right, "src >> scalar, which keeps the sign")
Abs = _unary("Abs", FLOATS + SIGNED, np.abs, "|src|")
Neg = _unary("Neg", FLOATS + SIGNED, np.negative, "-src")
Relu = _unary("Relu", FLOATS + SIGNED[2:], lambda values: np.maximum(values, 0), "max(src, 0)")
Exp = _unary("Exp", FLOATS, _flushing(np.exp), "e ** src")
Ln = _unary("Ln", FLOATS, _flushing(np.log), "ln(src)")
Sqrt = _unary("Sqrt", FLOATS, _flushing(np.sqrt), "sqrt(src)")
Not = _unary("Not", INTEGERS, np.invert, "~src")


def Axpy(dst: RegTensor, src: RegTensor, scalar: float, mask: MaskReg, mode: MaskMergeMode = ZEROING) -> None:
    """dst = src * scalar + dst, in the enabled lanes."""
    _lanewise("Axpy", _WIDE, _multiply_add, dst, {"src": src, "addend": dst}, mask, mode, scalar)


def MulAddDst(dst: RegTensor, src0: RegTensor, src1: RegTensor, mask: MaskReg, mode: MaskMergeMode = ZEROING) -> None:
    """dst = src0 * src1 + dst, in the enabled lanes."""
    _lanewise("MulAddDst", _WIDE, _multiply_add, dst, {"src0": src0, "addend": dst, "src1": src1}, mask, mode)


def Move(dst: RegTensor, src: RegTensor, mask: MaskReg | None = None, mode: MaskMergeMode = MERGING) -> None:
    """Copy the enabled lanes, or with no mask all."""
    _lanewise("Move", (), np.asarray, dst, {"src": src}, _or_all(mask), ZEROING if mask is None else mode)


def Duplicate(
    dst: RegTensor, value: float | RegTensor, mask: MaskReg | None = None, mode: MaskMergeMode = ZEROING
) -> None:
    """Fill the enabled lanes, or with no mask all, with a scalar or with lane 0 of a register."""
    if not isinstance(value, RegTensor):
        _lanewise("Duplicate", (), np.asarray, dst, {}, _or_all(mask), mode, value)
        return
    function, spread = running("Duplicate"), RegTensor(value.dtype)
    site, size = function.core.locate(), value.dtype.itemsize

    def act() -> None:
        values, lineage = function.read(value, site)
        lineage = settled(blend([(lineage, enabled(1, size))], size))
        tags = None if lineage.tags is None else np.full(VECTOR_REG_WIDTH, lineage.tags[0])
        function.write(spread, values[:1].repeat(values.size), lineage._replace(tags=tags))

    function.run(act)
    _lanewise("Duplicate", (), np.asarray, dst, {"value": spread}, _or_all(mask), mode)


def Arange(dst: RegTensor, start: float) -> None:
    """Lane k becomes start + k."""

    def count(first: Array) -> Array:
        return np.asarray(first + np.arange(VECTOR_REG_WIDTH // first.itemsize).astype(first.dtype))

    _lanewise("Arange", FLOATS + SIGNED, count, dst, {}, _or_all(None), ZEROING, start)


def Select(dst: RegTensor, src0: RegTensor, src1: RegTensor, mask: MaskReg) -> None:
    """Take `src0` in the enabled lanes, and `src1` in the others."""
    running("Select")
    chosen = RegTensor(common_type("Select", (), dst=dst, src0=src0, src1=src1))
    require_mask("Select", mask)
    Move(chosen, src1)
    Move(chosen, src0, mask)
    Move(dst, chosen)


def _or_all(mask: MaskReg | None) -> MaskReg:
    return constant_mask(ALL_BYTES) if mask is None else mask
