"""erf of one tile on the vector unit, by Abramowitz and Stegun's formula 7.1.25, in float32."""

from collections.abc import Callable

import numpy as np

from commsim import Pointer, cce

_P = 0.47047
_A1, _A2, _A3 = 0.3480242, -0.0958798, 0.7478556
_BITS_OF_ONE = 0x3F800000
_UNARY, _BINARY = (1, 1, 1, 8, 8), (1, 1, 1, 1, 8, 8, 8)  # repeat and strides, for consecutive elements
_WIDEN = {"float16": cce.vconv_f162f32, "bfloat16": cce.vconv_bf162f32}
_NARROW = {"float16": cce.vconv_f322f16r, "bfloat16": cce.vconv_f322bf16r}


def _step(instruction: Callable[..., None], *operands: object) -> None:
    """Each step uses or overwrites the last one's operands."""
    instruction(*operands)
    cce.pipe_barrier(cce.PIPE_V)


class Formula:
    """Owns the float32 buffers that tiles of up to `tile` elements need."""

    def __init__(self, tile: int, dtype: np.dtype) -> None:
        self.s = cce.alloc_ub(tile, np.float32)
        self.power = cce.alloc_ub(tile, np.float32)
        self.total = cce.alloc_ub(tile, np.float32)
        self.term = cce.alloc_ub(tile, np.float32)
        self.wide = cce.alloc_ub(tile, np.float32) if dtype.name in _WIDEN else None

    def apply(self, y: Pointer, x: Pointer, count: int) -> None:
        cce.set_mask_count()
        cce.set_vector_mask(0, count)
        if self.wide is None:
            self._in_float32(y, x)
        else:
            _step(_WIDEN[x.dtype.name], self.wide, x, 1, 1, 1, 8, 4)
            self._in_float32(self.wide, self.wide)
            _step(_NARROW[y.dtype.name], y, self.wide, 1, 1, 1, 4, 8)
        cce.set_mask_norm()
        cce.set_vector_mask(-1, -1)

    def _in_float32(self, y: Pointer, x: Pointer) -> None:
        """y = sign(x) * (1 - polynomial * exp(-x * x))."""
        total, term = self._polynomial(x), self.term
        _step(cce.vmul, term, x, x, *_BINARY)
        _step(cce.vmuls, term, term, -1, *_UNARY)
        _step(cce.vexp, term, term, *_UNARY)
        _step(cce.vmul, total, total, term, *_BINARY)
        _step(cce.vmuls, total, total, -1, *_UNARY)
        _step(cce.vadds, total, total, 1, *_UNARY)
        _step(cce.vmul, y, total, self._sign(x), *_BINARY)

    def _polynomial(self, x: Pointer) -> Pointer:
        """a1 * s + a2 * s**2 + a3 * s**3 with s = 1 / (1 + p * |x|), summed from the left."""
        s, power, total, term = self.s, self.power, self.total, self.term
        _step(cce.vabs, s, x, *_UNARY)
        _step(cce.vmuls, s, s, _P, *_UNARY)
        _step(cce.vadds, s, s, 1, *_UNARY)
        _step(cce.vector_dup, term, 1, *_UNARY)
        _step(cce.vdiv, s, term, s, *_BINARY)  # the chip's vrec is too coarse
        _step(cce.vmuls, total, s, _A1, *_UNARY)
        for lower, coefficient in ((s, _A2), (power, _A3)):
            _step(cce.vmul, power, lower, s, *_BINARY)
            _step(cce.vmuls, term, power, coefficient, *_UNARY)
            _step(cce.vadd, total, total, term, *_BINARY)
        return total

    def _sign(self, x: Pointer) -> Pointer:
        """1 with the sign bit of x, so that -0 gives -0."""
        bits = self.term.view(np.uint32)
        _step(cce.vshr, bits, x.view(np.uint32), 31, *_UNARY)
        _step(cce.vshl, bits, bits, 31, *_UNARY)
        _step(cce.vadds, bits.view(np.int32), bits.view(np.int32), _BITS_OF_ONE, *_UNARY)
        return self.term
