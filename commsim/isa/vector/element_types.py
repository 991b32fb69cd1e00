"""What all vector instructions share: element types, strides, and the way to their operands' values."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np

from ..._engine import Operand
from ...errors import Fault
from ...machine.core import Core
from ...machine.local_memory import BLOCK
from ...machine.operand_errors import field, not_a_pointer
from ...machine.pointer import Pointer
from ...machine.scalar import codec
from ...memory.pattern import Array, distinct
from ..small_types import SMALL_TYPES, name_of
from .lanes import Lanes, Layout, layout
from .overlap import Overlap, illegal, overlap
from .state import State

TYPES: dict[str, np.dtype] = {
    "f16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f32": np.dtype(np.float32),
    **{f"s{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
}
ALL_TYPES = (*TYPES.values(), *SMALL_TYPES)
FLOATS = "f16 f32"
WORDS = "f16 bf16 f32 s16 u16 s32 u32"
BYTE = TYPES["u8"]
LARGEST = {TYPES["f16"]: (2 - 2**-10) * 2**15, TYPES["bf16"]: (2 - 2**-7) * 2**127}
"""Of the types that can saturate."""


def dtypes(names: str) -> tuple[np.dtype, ...]:
    return tuple(TYPES[name] for name in names.split())


@cache
def same_size(dtype: np.dtype) -> tuple[np.dtype, ...]:
    """`dtype`, and then the other types of its size."""
    return dtype, *(each for each in ALL_TYPES if each.itemsize == dtype.itemsize and each != dtype)


def types_on(core: Core, everywhere: tuple[np.dtype, ...], on_950: tuple[np.dtype, ...]) -> tuple[np.dtype, ...]:
    return on_950 if core.is_950 else everywhere


def type_of(name: str, pointer: Pointer, allowed: Sequence[np.dtype] | None = None) -> np.dtype:
    if type(pointer) is not Pointer:
        raise not_a_pointer(name, pointer)
    if allowed is not None and pointer.dtype not in allowed:
        raise wrong_type(name, pointer.dtype, allowed)
    return pointer.dtype


def wrong_type(name: str, dtype: np.dtype, allowed: Iterable[np.dtype]) -> Fault:
    choices = " or ".join(dict.fromkeys(map(name_of, allowed)))
    return Fault("wrong-pointer-type", name=name, dtype=name_of(dtype), choices=choices)


def scalar_of(value: Any, dtype: np.dtype) -> Any:
    """Converted as an argument is in C. Subtracting 0 refuses text, and keeps the sign of -0.0."""
    try:
        if dtype.itemsize == 1 and dtype in SMALL_TYPES:  # it is given as its bits
            return np.array([value - 0], BYTE).view(dtype)[0]
        if dtype.kind in "iu":
            return np.frombuffer(codec(dtype).encode(value - 0), dtype)[0]
        return dtype.type(float(value - 0))
    except (TypeError, ValueError, OverflowError):
        raise Fault("bad-scalar-operand", value=value, dtype=dtype.name) from None


def strides(name: str, lanes: Lanes, itemsize: int, blk: int, rep: int, most: tuple[int, int]) -> Layout:
    """An operand's layout from its two strides, which count blocks. A destination's block stride 0 acts as 1."""
    blk = field(f"{name}_blk", blk, most[0])
    rep = field(f"{name}_rep", rep, most[1])
    return layout(lanes, itemsize, BLOCK * (blk or name == "dst"), BLOCK * rep)


def warn_of_zero_stride(core: Core, target: Layout) -> None:
    """Unless only the first block of each repeat is written, where the stride plays no part."""
    if target.lanes.places[1].max() * target.itemsize >= BLOCK:
        core.report(Fault("zero-block-stride"))


def check_repeats(core: Core, name: str, target: Operand, written: Layout, source: Operand, read: Layout) -> None:
    """For instructions whose lanes do not correspond, so that only the rule across repeats applies."""
    may_meet = written.lanes.repeats > 1 and source.start < target.end and target.start < source.end
    if (
        may_meet
        and source.memory is target.memory
        and Overlap.ACROSS_REPEATS in overlap(written, read, source.start - target.start)
    ):
        core.report(illegal(name, target.label, Overlap.ACROSS_REPEATS))


def values_of(operand: Operand, dtype: np.dtype) -> Array:
    values = operand.get(dtype)
    return values if values.ndim == 1 else values.reshape(-1)


def tags_of(core: Core, operand: Operand) -> Array | None:
    """One for each element, which is uninitialised as a whole if any of its bits is."""
    if (tags := core.uninit.of(operand)) is None:
        return None
    if partly := core.unit(State).partly_uninit:
        for tag in partly.keys() & distinct(tags).tolist():
            tags[tags == tag] = partly[tag].whole
    return tags.reshape(-1)


def store(operand: Operand, values: Array, tags: Array | None) -> None:
    """`values` may also be one number for all lanes."""
    shape = operand.pattern.shape
    if values.ndim and values.shape != shape:
        values = values.reshape(shape)
    operand.put(values, tags.reshape(shape) if tags is not None and tags.any() else None)


def saturated(values: Array) -> Array:
    if values.dtype not in LARGEST:
        return values
    largest = LARGEST[values.dtype]
    return np.nan_to_num(values.astype(np.float32), posinf=largest, neginf=-largest).astype(values.dtype)


def flushed(values: Array) -> Array:
    """With subnormal numbers as zeros."""
    if values.dtype.kind != "f":
        return values
    return np.where(np.abs(values) < np.finfo(values.dtype).smallest_normal, values * 0, values)
