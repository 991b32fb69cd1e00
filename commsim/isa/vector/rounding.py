"""Conversions between element types, in each rounding mode."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..._engine import bf16_to_f32, f16_to_f32, f32_to_bf16_away, f32_to_bf16_even
from ...errors import Fault
from ...machine.core import Core
from ...machine.pointer import Pointer
from ...memory.pattern import Array
from ..control import Control, Ctrl, has
from ..definition import AscendC
from ..small_types import PAIRS, SMALL_TYPES, bits_of, decoded, encoded, int4x2_t, packed
from .element_types import BYTE, TYPES, same_size, saturated
from .elementwise import Elementwise
from .forms import unary
from .lanes import Lanes
from .state import State

Convert = Callable[[Pointer, Pointer, int, int, int, int, int], None]
MODES = {
    "": "",
    "r": ", to nearest with ties to even",
    "a": ", to nearest with ties away from zero",
    "f": ", toward minus infinity",
    "c": ", toward plus infinity",
    "z": ", toward zero",
    "o": ", to odd",
}
_TO_INTEGRAL: dict[str, Callable[[Array], Array]] = {
    "": np.rint,
    "r": np.rint,
    "a": lambda x: np.trunc(x + np.copysign(0.5, x)),
    "f": np.floor,
    "c": np.ceil,
    "z": np.trunc,
}
_F32, _BF16 = TYPES["f32"], TYPES["bf16"]
_COMPILED = {
    (_BF16, _F32, "r"): bf16_to_f32,
    (TYPES["f16"], _F32, "r"): f16_to_f32,
    (_F32, _BF16, "r"): f32_to_bf16_even,
    (_F32, _BF16, "a"): f32_to_bf16_away,
}


def _float_to_integer(x: Array, mode: str, bits: int, dtype: np.dtype) -> Array:
    low = 0 if dtype.kind == "u" else -(1 << bits - 1)
    past = low + (1 << bits)
    whole = np.nan_to_num(_TO_INTEGRAL[mode](x.astype(np.float64)).clip(low, float(past)))
    return np.asarray(np.where(whole == float(past), past - 1, whole.astype(dtype)), dtype)


def _to_float(x: Array, mode: str, dtype: np.dtype) -> Array:
    """Floats of one sign are ordered as their bits are, so the two candidates differ by 1 in those."""
    nearest = x.astype(dtype)
    if mode in ("", "r"):
        return nearest
    exact, bits = _as_double(x), nearest.view(f"u{dtype.itemsize}")
    inner = bits - (np.abs(nearest.astype(np.float64)) > np.abs(exact))
    below = inner.view(dtype).astype(np.float64)
    is_inexact = np.abs(below) < np.abs(exact)
    if mode == "a":
        is_tie = exact - below == (inner + 1).view(dtype).astype(np.float64) - exact
        return np.where(is_tie, inner + 1, bits).view(dtype)
    outward = {"z": False, "f": exact < 0, "c": exact > 0, "o": inner & 1 == 0}[mode]
    rounded: Array = inner + (is_inexact & outward)
    return rounded.view(dtype)


def _as_double(x: Array) -> Array:
    """An s64 that has too many bits is rounded to odd, which no later rounding can tell from exact."""
    if x.dtype.itemsize == 8:
        x = np.where((x >> 53 != x >> 63) & (x & 0x7FF != 0), x & ~0x7FF | 0x800, x)
    return x.astype(np.float64)


class Overflow(NamedTuple):
    """What a conversion does with a result that is too large."""

    floats_saturate: bool = False
    integers_wrap: bool = False
    keeps_nan: bool = False

    @staticmethod
    def of(core: Core) -> "Overflow":
        return Overflow(core.unit(Control).saturates, has(core, Ctrl.CASTS_WRAP), has(core, Ctrl.KEEPS_FP8_NAN))


def converted(values: Array, target: np.dtype, mode: str, overflow: Overflow) -> Array:
    """Between any two types, small ones too. Between equal float types, it rounds to whole numbers."""
    numbers = decoded(values)
    if target.kind in "iu" or target == int4x2_t:
        whole = _as_integers(numbers, TYPES["s8"] if target == int4x2_t else target, bits_of(target), mode, overflow)
        return packed(whole.view(BYTE)).view(target) if target == int4x2_t else whole
    if target in SMALL_TYPES:
        return encoded(numbers, target, mode or "r", overflow.floats_saturate, overflow.keeps_nan)
    if values.dtype == target:
        return np.asarray(_TO_INTEGRAL[mode](numbers.astype(np.float64)).astype(target))
    in_engine = _in_engine(values.dtype, target, mode)
    result = in_engine(values, target) if in_engine else _to_float(numbers, mode, target)
    return saturated(result) if overflow.floats_saturate else result


def _in_engine(source: np.dtype, target: np.dtype, mode: str | None) -> Callable[[Array, np.dtype], Array] | None:
    return _COMPILED.get((source, target, "r" if target == _F32 else mode or "r"))


def _as_integers(x: Array, dtype: np.dtype, bits: int, mode: str, overflow: Overflow) -> Array:
    """An infinity, and an integer that gets wider, always saturate."""
    if x.dtype.kind not in "iu":
        bounded = _float_to_integer(x, mode, bits, dtype)
        if not overflow.integers_wrap:
            return bounded
        return np.where(np.isinf(x), bounded, _float_to_integer(x, mode, 64, TYPES["s64"]).astype(dtype))
    if overflow.integers_wrap and bits <= 8 * x.itemsize:
        return x.astype(dtype)
    low, limits = 0 if dtype.kind == "u" else -(1 << bits - 1), np.iinfo(x.dtype)
    return np.asarray(x.clip(max(low, limits.min), min(low + (1 << bits) - 1, limits.max)), dtype)


def _holders(dtype: np.dtype) -> tuple[np.dtype, ...]:
    return tuple(each for each in same_size(dtype) if {each, dtype} != {TYPES["f16"], _BF16})


@dataclass(eq=False, kw_only=True)
class Conversion(Elementwise):
    """Its `function` takes the source, the factor of `set_deqscale`, and an `Overflow`."""

    in_pairs: str = ""
    """The operand that holds two numbers in a byte, if any."""
    in_engine: Callable[[Array, np.dtype], Array] | None = None
    """All that `function` comes to, if results do not saturate."""

    def arithmetic(self, core: Core, dtype: np.dtype) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        if self.in_engine and not core.unit(Control).saturates:
            return self.in_engine, (self.types[0],)
        return super().arithmetic(core, dtype)

    def settings(self, core: Core) -> Sequence[Any]:
        return core.unit(State).deq_scale, Overflow.of(core)

    def lanes_of(self, lanes: Lanes, name: str) -> Lanes:
        if name != self.in_pairs:
            return lanes
        pairs = lanes.grouped(2)
        if 2 * pairs.count != lanes.count:
            raise Fault("half-byte-mask", name=name)
        return pairs


def conversion(source: np.dtype, target: np.dtype, mode: str | None) -> Conversion:
    """With no `mode`, it scales. A pointer may be of any type of the right size, except another float."""

    def convert(x: Array, scale: float, overflow: Overflow) -> Array:
        x = x.view(source)
        return np.asarray(x * scale).astype(target) if mode is None else converted(x, target, mode, overflow)

    in_pairs = "src" if source in PAIRS else "dst" if target in PAIRS else ""
    return Conversion(
        convert,
        unary.operands,
        _holders(target),
        sources=_holders(source),
        in_pairs=in_pairs,
        in_engine=_in_engine(source, target, mode),
    )


def _instruction(source: str, target: str, meaning: str, mode: str | None) -> Convert:
    stored, result = (int4x2_t if each == "s4" else TYPES[each] for each in (source, target))
    meaning += " An s4 operand is a pointer to bytes, low half first." * ("s4" in (source, target))
    types = {name: (BYTE if each == int4x2_t else each,) for name, each in (("dst", result), ("src", stored))}
    cast = AscendC("CONVERSION", (source, target, mode or ""))
    return unary.define(conversion(stored, result, mode), meaning, types=types, ascend_c=cast)


def dequantization() -> Convert:
    meaning = "s32 to f16, times the factor of `set_deqscale`, to nearest with ties to even."
    return _instruction("s32", "f16", meaning, None)


def conversions(source: str, target: str, suffixes: str = "") -> list[Convert]:
    """The instruction with no suffix, which is exact or rounds as `r` does, and then one for each suffix."""
    result = "an integral f32" if source == target else target
    saturation = " It saturates, and NaN gives 0." if target[0] in "su" and "f" in source else ""
    saturation = saturation or " It saturates." * ((source, target) in (("s32", "s16"), ("s64", "s32")))
    meanings = {mode: f"{source} to {result}{MODES[mode or 'r' * bool(suffixes)]}." for mode in ("", *suffixes)}
    return [_instruction(source, target, meaning + saturation, mode) for mode, meaning in meanings.items()]
