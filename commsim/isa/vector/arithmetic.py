"""The table of element-wise instructions. Integers wrap, and floats follow IEEE 754 with subnormals kept."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...memory.pattern import Array
from .element_types import FLOATS, WORDS
from .forms import binary, fill, shift, unary, with_scalar

_NUMBERS, _BITS, _INTEGERS = "f16 f32 s16 s32", "s16 u16 f16 bf16", "s16 u16 s32 u32"
_LONG, _WIDE = "s64 u64", "u16 u32 bf16 s64 u64"
_REST, _OTHER_BITS = f"s8 u8 {_WIDE}", f"s8 u8 s32 u32 f32 {_LONG}"
_APPROXIMATE = " It is rounded from the exact value, where the chip approximates."
_UNFUSED = " The product is assumed to be rounded before it is added."


def exactly(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """NumPy's own f32 routines differ in their last bit from one CPU to another."""
    return lambda x: function(x.astype(np.float64)).astype(x.dtype)


def _on_bits(function: np.ufunc) -> Callable[..., Any]:
    return lambda *sources: function(*(source.view(f"u{source.itemsize}") for source in sources))


def _add_product(total: Array, x: Array, y: Any) -> Any:
    return total + np.multiply(x, y, dtype=total.dtype)


def divided(a: Array, b: Array) -> Array:
    """Integers as in C."""
    quotient: Array = (a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else a / b
    return quotient


def _relu(x: Array) -> Array:
    return np.asarray(np.maximum(x, 0))


def shift_left(x: Array, by: Any, _: bool = False) -> Array:
    limits = np.iinfo(x.dtype)
    shifted: Array = x << by & limits.max | x & limits.min
    return shifted


def _shift_right(x: Array, by: int, rounds: bool) -> Array:
    if rounds and by and x.dtype.kind == "i":
        return (x >> by) + (x >> by - 1 & 1)
    return x >> by


vector_dup = fill(np.asarray, WORDS, "`scalar` in every enabled lane.", moves=True, on_950="all")
vcopy = unary(
    np.copy,
    WORDS,
    "`src`, under the mask. In count mode, each repeat copies the count.",
    moves=True,
    counts_each_repeat=True,
    on_950="all",
)

vadd = binary(np.add, _NUMBERS, "`src0 + src1`.", "Add", accumulates=True, on_950=_REST)
vsub = binary(np.subtract, _NUMBERS, "`src0 - src1`.", "Sub", accumulates=True, on_950=_REST)
vmul = binary(np.multiply, _NUMBERS, "`src0 * src1`.", "Mul", accumulates=True, on_950=_WIDE)
vmax = binary(np.maximum, _NUMBERS, "`max(src0, src1)`, or NaN if either is.", "Max", accumulates=True, on_950=_REST)
vmin = binary(np.minimum, _NUMBERS, "`min(src0, src1)`, or NaN if either is.", "Min", accumulates=True, on_950=_REST)
vdiv = binary(divided, FLOATS, "`src0 / src1`.", "Div", on_950=f"{_INTEGERS} {_LONG}", flushes=True)
vand = binary(_on_bits(np.bitwise_and), _BITS, "`src0 & src1`.", "And", is_logic=True, on_950=_OTHER_BITS)
vor = binary(_on_bits(np.bitwise_or), _BITS, "`src0 | src1`.", "Or", is_logic=True, on_950=_OTHER_BITS)
vmla = binary(_add_product, FLOATS, "`src0 * src1 + dst`." + _UNFUSED, reads_dst=True, widens=True, on_950=_LONG)
vmadd = binary(
    lambda old, x, y: x * old + y,
    FLOATS,
    "`src0 * dst + src1`." + _UNFUSED,
    "FusedMulAdd",
    reads_dst=True,
    on_950=f"bf16 {_LONG}",
)
vaddrelu = binary(lambda x, y: _relu(x + y), "f16 f32 s16", "`max(src0 + src1, 0)`.", "AddRelu", on_950=_LONG)
vsubrelu = binary(lambda x, y: _relu(x - y), "f16 f32 s16", "`max(src0 - src1, 0)`.", "SubRelu", on_950=_LONG)
vmaddrelu = binary(
    lambda old, x, y: _relu(x * old + y), FLOATS, "`max(src0 * dst + src1, 0)`." + _UNFUSED, "MulAddRelu",
    on_950=_LONG, reads_dst=True,
)  # fmt: skip

vadds = with_scalar(np.add, _NUMBERS, "`src + scalar`.", "Adds", on_950=_REST)
vmuls = with_scalar(np.multiply, _NUMBERS, "`src * scalar`.", "Muls", on_950=_WIDE)
vmaxs = with_scalar(np.maximum, _NUMBERS, "`max(src, scalar)`, or NaN if either is.", "Maxs", on_950=_REST)
vmins = with_scalar(np.minimum, _NUMBERS, "`min(src, scalar)`, or NaN if either is.", "Mins", on_950=_REST)
vlrelu = with_scalar(lambda x, a: np.where(x < 0, x * a, x), FLOATS, "`src`, times `scalar` if negative.", "LeakyRelu")
vaxpy = with_scalar(
    _add_product,
    FLOATS,
    "`src * scalar + dst`." + _UNFUSED,
    "Axpy",
    reads_dst=True,
    widens=True,
    on_950=f"bf16 {_LONG}",
)

vabs = unary(np.abs, FLOATS, "`src` with its sign bit cleared.", "Abs", on_950="s8 s16 s32 s64")
vrelu = unary(_relu, "f16 f32 s32", "`max(src, 0)`.", "Relu", on_950="s64")
vnot = unary(_on_bits(np.invert), _BITS, "`~src`.", "Not", is_logic=True, on_950=_OTHER_BITS)
vsqrt = unary(np.sqrt, FLOATS, "`sqrt(src)`.", "Sqrt", flushes=True)
vexp = unary(exactly(np.exp), FLOATS, "`exp(src)`." + _APPROXIMATE, "Exp", flushes=True)
vln = unary(exactly(np.log), FLOATS, "`ln(src)`." + _APPROXIMATE, "Ln", flushes=True)
vrec = unary(np.reciprocal, FLOATS, "`1 / src`." + _APPROXIMATE, "Reciprocal", flushes=True)
vrsqrt = unary(exactly(lambda x: 1 / np.sqrt(x)), FLOATS, "`1 / sqrt(src)`." + _APPROXIMATE, "Rsqrt", flushes=True)

vshl = shift(
    shift_left,
    _INTEGERS,
    "`src << shift`. A signed type keeps its top bit.",
    "ShiftLeft",
    shifts=True,
    on_950=f"s8 u8 {_LONG}",
)
vshr = shift(
    _shift_right,
    _INTEGERS,
    "`src >> shift`, arithmetic on signed types.",
    "ShiftRight",
    shifts=True,
    on_950=f"s8 u8 {_LONG}",
)
