"""The table of element-wise instructions. Integers wrap, and floats follow IEEE 754 with subnormals kept."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...memory.pattern import Array
from .element_types import FLOATS, WORDS
from .forms import binary, fill, shift, unary, with_scalar

_NUMBERS, _BITS, _INTEGERS = "f16 f32 s16 s32", "s16 u16 f16 bf16", "s16 u16 s32 u32"
_APPROXIMATE = " It is rounded from the exact value, where the chip approximates."
_UNFUSED = " The product is assumed to be rounded before it is added."


def _exactly(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """NumPy's own f32 routines differ in their last bit from one CPU to another."""
    return lambda x: function(x.astype(np.float64)).astype(x.dtype)


def _on_bits(function: np.ufunc) -> Callable[..., Any]:
    return lambda *sources: function(*(source.view(np.uint16) for source in sources))


def _add_product(total: Array, x: Array, y: Any) -> Any:
    return total + np.multiply(x, y, dtype=total.dtype)


def _shift_left(x: Array, by: int, _: bool) -> Array:
    limits = np.iinfo(x.dtype)
    return x << by & limits.max | x & limits.min


def _shift_right(x: Array, by: int, rounds: bool) -> Array:
    if rounds and by and x.dtype.kind == "i":
        return (x >> by) + (x >> by - 1 & 1)
    return x >> by


vector_dup = fill(np.asarray, WORDS, "`scalar` in every enabled lane.", moves=True)
vcopy = unary(
    np.copy,
    WORDS,
    "`src`, under the mask. In count mode, each repeat copies the count.",
    moves=True,
    counts_each_repeat=True,
)

vadd = binary(np.add, _NUMBERS, "`src0 + src1`.", "Add", accumulates=True)
vsub = binary(np.subtract, _NUMBERS, "`src0 - src1`.", "Sub", accumulates=True)
vmul = binary(np.multiply, _NUMBERS, "`src0 * src1`.", "Mul", accumulates=True)
vmax = binary(np.maximum, _NUMBERS, "`max(src0, src1)`, or NaN if either is.", "Max", accumulates=True)
vmin = binary(np.minimum, _NUMBERS, "`min(src0, src1)`, or NaN if either is.", "Min", accumulates=True)
vdiv = binary(np.divide, FLOATS, "`src0 / src1`.", "Div")
vand = binary(_on_bits(np.bitwise_and), _BITS, "`src0 & src1`.", "And", is_logic=True)
vor = binary(_on_bits(np.bitwise_or), _BITS, "`src0 | src1`.", "Or", is_logic=True)
vmla = binary(_add_product, FLOATS, "`src0 * src1 + dst`." + _UNFUSED, "MulAddDst", reads_dst=True, widens=True)
vmadd = binary(lambda old, x, y: x * old + y, FLOATS, "`src0 * dst + src1`." + _UNFUSED, "FusedMulAdd", reads_dst=True)

vadds = with_scalar(np.add, _NUMBERS, "`src + scalar`.", "Adds")
vmuls = with_scalar(np.multiply, _NUMBERS, "`src * scalar`.", "Muls")
vmaxs = with_scalar(np.maximum, _NUMBERS, "`max(src, scalar)`, or NaN if either is.", "Maxs")
vmins = with_scalar(np.minimum, _NUMBERS, "`min(src, scalar)`, or NaN if either is.", "Mins")
vlrelu = with_scalar(lambda x, a: np.where(x < 0, x * a, x), FLOATS, "`src`, times `scalar` if negative.", "LeakyRelu")
vaxpy = with_scalar(_add_product, FLOATS, "`src * scalar + dst`." + _UNFUSED, "Axpy", reads_dst=True, widens=True)

vabs = unary(np.abs, FLOATS, "`src` with its sign bit cleared.", "Abs")
vrelu = unary(lambda x: np.maximum(x, 0), "f16 f32 s32", "`max(src, 0)`.", "Relu")
vnot = unary(_on_bits(np.invert), _BITS, "`~src`.", "Not", is_logic=True)
vsqrt = unary(np.sqrt, FLOATS, "`sqrt(src)`.", "Sqrt")
vexp = unary(_exactly(np.exp), FLOATS, "`exp(src)`." + _APPROXIMATE, "Exp")
vln = unary(_exactly(np.log), FLOATS, "`ln(src)`." + _APPROXIMATE, "Ln")
vrec = unary(np.reciprocal, FLOATS, "`1 / src`." + _APPROXIMATE, "Reciprocal")
vrsqrt = unary(_exactly(lambda x: 1 / np.sqrt(x)), FLOATS, "`1 / sqrt(src)`." + _APPROXIMATE, "Rsqrt")

vshl = shift(_shift_left, _INTEGERS, "`src << shift`. A signed type keeps its top bit.", "ShiftLeft", shifts=True)
vshr = shift(_shift_right, _INTEGERS, "`src >> shift`, arithmetic on signed types.", "ShiftRight", shifts=True)
