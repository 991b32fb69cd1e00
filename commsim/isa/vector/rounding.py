"""Conversions between element types, in each rounding mode."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...errors import Fault
from ...machine.core import Core
from ...machine.pointer import Pointer
from ...memory.pattern import Array
from ..definition import AscendC, V, variant
from .element_types import BYTE, TYPES, same_size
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


def _float_to_integer(x: Array, mode: str, bits: int, dtype: np.dtype) -> Array:
    low = 0 if dtype.kind == "u" else -(1 << bits - 1)
    past = low + (1 << bits)
    whole = np.nan_to_num(_TO_INTEGRAL[mode](x.astype(np.float64)).clip(low, float(past)))
    return np.asarray(np.where(whole == float(past), past - 1, whole.astype(dtype)), dtype)


def _integer_to_integer(x: Array, dtype: np.dtype) -> Array:
    narrower = np.iinfo(min(x.dtype, dtype, key=lambda each: each.itemsize))
    return np.asarray(x.clip(narrower.min, narrower.max), dtype)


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


def _to_bf16_away(x: Array) -> Array:
    """The common case of `_to_float`, in fewer steps. The carry would turn some NaNs into numbers."""
    if np.isnan(x.max()):
        return _to_float(x, "a", _BF16)
    return (x.view(np.uint32) + np.uint32(0x8000) >> np.uint32(16)).astype(np.uint16).view(_BF16)


def _pack_s4(x: Array, mode: str) -> Array:
    nibbles = _float_to_integer(x, mode, 4, TYPES["s8"]).view(BYTE) & 15
    return np.asarray(nibbles[::2] | nibbles[1::2] << 4)


def _unpack_s4(x: Array) -> Array:
    signed = x.view(np.int8)
    return np.stack([signed << 4 >> 4, signed >> 4], axis=1, dtype=np.float16).reshape(-1)


def converter(source: str, target: str, mode: str) -> Callable[[Array], Array]:
    if "s4" in (source, target):
        return _unpack_s4 if source == "s4" else partial(_pack_s4, mode=mode)
    dtype = TYPES[target]
    if dtype.kind in "iu" and TYPES[source].kind in "iu":
        return partial(_integer_to_integer, dtype=dtype)
    if dtype.kind in "iu":
        return partial(_float_to_integer, mode=mode, bits=8 * dtype.itemsize, dtype=dtype)
    if source == target:
        return lambda x: _TO_INTEGRAL[mode](x.astype(np.float64)).astype(dtype)
    return _to_bf16_away if (target, mode) == ("bf16", "a") else partial(_to_float, mode=mode, dtype=dtype)


def _holders(dtype: np.dtype) -> list[np.dtype]:
    return [each for each in same_size(dtype) if {each, dtype} != {TYPES["f16"], _BF16}]


@dataclass(eq=False, kw_only=True)
class _Conversion(Elementwise):
    """The name gives the types, so a pointer may be of any type of their size, except another float."""

    stored: np.dtype
    packed: str
    """The operand that holds s4, if any."""
    scales: bool

    def source_types(self, dtype: np.dtype) -> list[np.dtype]:
        return _holders(self.stored)

    def settings(self, core: Core) -> Sequence[Any]:
        return (core.unit(State).deq_scale,) if self.scales else ()

    def lanes_of(self, lanes: Lanes, name: str) -> Lanes:
        if name != self.packed:
            return lanes
        pairs = lanes.grouped(2)
        if 2 * pairs.count != lanes.count:
            raise Fault("half-byte-mask", name=name)
        return pairs


def _conversion(function: Callable[..., Array], source: str, target: str, meaning: str, mode: str | None) -> Convert:
    """With no `mode`, it scales."""
    stored, result = (BYTE if each == "s4" else TYPES[each] for each in (source, target))
    packed = "src" if source == "s4" else "dst" if target == "s4" else ""
    row = _Conversion(
        lambda x, *settings: function(x.view(stored), *settings),
        unary.operands,
        tuple(_holders(result)),
        stored=stored,
        packed=packed,
        scales=mode is None,
    )
    meaning += " An s4 operand is a pointer to bytes, low half first." * bool(packed)
    cast = None if packed else AscendC("CONVERSION", (source, target, mode or ""))
    return variant(unary.body, row, V, meaning, types={"dst": (result,), "src": (stored,)}, ascend_c=cast)


def dequantization() -> Convert:
    meaning = "s32 to f16, times the factor of `set_deqscale`, to nearest with ties to even."
    return _conversion(lambda x, scale: (x * scale).astype(np.float16), "s32", "f16", meaning, None)


def conversions(source: str, target: str, suffixes: str = "") -> list[Convert]:
    """The instruction with no suffix, which is exact or rounds as `r` does, and then one for each suffix."""
    result = "an integral f32" if source == target else target
    saturation = " It saturates, and NaN gives 0." if target[0] in "su" and "f" in source else ""
    saturation = saturation or " It saturates." * ((source, target) in (("s32", "s16"), ("s64", "s32")))
    meanings = {mode: f"{source} to {result}{MODES[mode or 'r' * bool(suffixes)]}." for mode in ("", *suffixes)}
    return [_conversion(converter(source, target, m), source, target, meanings[m] + saturation, m) for m in meanings]
