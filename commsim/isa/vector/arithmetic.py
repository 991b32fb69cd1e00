"""The table of element-wise instructions. Integers wrap, and floats follow IEEE 754 with subnormals kept."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...memory.pattern import Array
from .element_types import FLOATS, WORDS
from .forms import Binary, Fill, Shift, Unary, WithScalar

__all__ = [
    "vabs", "vadd", "vadds", "vand", "vaxpy", "vcopy", "vdiv", "vector_dup", "vexp", "vln", "vlrelu", "vmadd", "vmax",
    "vmaxs", "vmin", "vmins", "vmla", "vmul", "vmuls", "vnot", "vor", "vrec", "vrelu", "vrsqrt", "vshl", "vshr",
    "vsqrt", "vsub",
]  # fmt: skip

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


def _shift_right(x: Array, shift: int, rounds: bool) -> Array:
    if rounds and shift and x.dtype.kind == "i":
        return (x >> shift) + (x >> shift - 1 & 1)
    return x >> shift


vector_dup = Fill("vector_dup", np.asarray, WORDS, "`scalar` in every enabled lane.", moves=True)
vcopy = Unary("vcopy", np.copy, WORDS, "`src`, under the mask.", moves=True)

vadd = Binary("vadd", np.add, _NUMBERS, "`src0 + src1`.", accumulates=True)
vsub = Binary("vsub", np.subtract, _NUMBERS, "`src0 - src1`.", accumulates=True)
vmul = Binary("vmul", np.multiply, _NUMBERS, "`src0 * src1`.", accumulates=True)
vmax = Binary("vmax", np.maximum, _NUMBERS, "`max(src0, src1)`, or NaN if either is.", accumulates=True)
vmin = Binary("vmin", np.minimum, _NUMBERS, "`min(src0, src1)`, or NaN if either is.", accumulates=True)
vdiv = Binary("vdiv", np.divide, FLOATS, "`src0 / src1`.")
vand = Binary("vand", _on_bits(np.bitwise_and), _BITS, "`src0 & src1`.", is_logic=True)
vor = Binary("vor", _on_bits(np.bitwise_or), _BITS, "`src0 | src1`.", is_logic=True)
vmla = Binary("vmla", _add_product, FLOATS, "`src0 * src1 + dst`." + _UNFUSED, reads_dst=True, widens=True)
vmadd = Binary("vmadd", lambda old, x, y: x * old + y, FLOATS, "`src0 * dst + src1`." + _UNFUSED, reads_dst=True)

vadds = WithScalar("vadds", np.add, _NUMBERS, "`src + scalar`.")
vmuls = WithScalar("vmuls", np.multiply, _NUMBERS, "`src * scalar`.")
vmaxs = WithScalar("vmaxs", np.maximum, _NUMBERS, "`max(src, scalar)`, or NaN if either is.")
vmins = WithScalar("vmins", np.minimum, _NUMBERS, "`min(src, scalar)`, or NaN if either is.")
vlrelu = WithScalar("vlrelu", lambda x, a: np.where(x < 0, x * a, x), FLOATS, "`src`, times `scalar` if negative.")
vaxpy = WithScalar("vaxpy", _add_product, FLOATS, "`src * scalar + dst`." + _UNFUSED, reads_dst=True, widens=True)

vabs = Unary("vabs", np.abs, FLOATS, "`src` with its sign bit cleared.")
vrelu = Unary("vrelu", lambda x: np.maximum(x, 0), "f16 f32 s32", "`max(src, 0)`.")
vnot = Unary("vnot", _on_bits(np.invert), _BITS, "`~src`.", is_logic=True)
vsqrt = Unary("vsqrt", np.sqrt, FLOATS, "`sqrt(src)`.")
vexp = Unary("vexp", _exactly(np.exp), FLOATS, "`exp(src)`." + _APPROXIMATE)
vln = Unary("vln", _exactly(np.log), FLOATS, "`ln(src)`." + _APPROXIMATE)
vrec = Unary("vrec", np.reciprocal, FLOATS, "`1 / src`." + _APPROXIMATE)
vrsqrt = Unary("vrsqrt", _exactly(lambda x: 1 / np.sqrt(x)), FLOATS, "`1 / sqrt(src)`." + _APPROXIMATE)

vshl = Shift("vshl", lambda x, shift, _: x << shift, _INTEGERS, "`src << shift`; the sign bit is assumed to shift too.")
vshr = Shift("vshr", _shift_right, _INTEGERS, "`src >> shift`, arithmetic on signed types.")
