"""What all vector instructions share: element types, strides, and the way to their operands' values."""

from collections.abc import Iterable, Sequence
from inspect import cleandoc, get_annotations
from typing import Any

import ml_dtypes
import numpy as np
from msgspec.structs import replace

from ...diagnostics.findings import Severity
from ...errors import Fault
from ...machine import operand_errors
from ...machine.core import Core
from ...machine.current import issuing_core
from ...machine.local_memory import BLOCK
from ...machine.operand import Operand
from ...machine.pointer import Pointer
from ...machine.scalar import codec
from ...memory.pattern import Array, distinct
from ...pipes import Timeline
from .lanes import Lanes, Layout, layout
from .overlap import Overlap, illegal, overlap
from .state import State

V = int(Timeline.V)
TYPES: dict[str, np.dtype] = {
    "f16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f32": np.dtype(np.float32),
    **{f"s{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
}
FLOATS = "f16 f32"
WORDS = "f16 bf16 f32 s16 u16 s32 u32"
BYTE = TYPES["u8"]
LARGEST = {TYPES["f16"]: (2 - 2**-10) * 2**15, TYPES["bf16"]: (2 - 2**-7) * 2**127}
"""Of the types that can saturate."""


def dtypes(names: str) -> tuple[np.dtype, ...]:
    return tuple(TYPES[name] for name in names.split())


def same_size(dtype: np.dtype) -> list[np.dtype]:
    """`dtype`, and then the other types of its size."""
    return [dtype, *(each for each in TYPES.values() if each.itemsize == dtype.itemsize and each != dtype)]


class Instruction:
    """A row of a table. It stands in for a function, whose signature is that of its class's `__call__`."""

    def __init__(self, name: str, meaning: str, types: str) -> None:
        call = type(self).__call__
        self.name = self.__name__ = self.__qualname__ = name
        self.types = dtypes(types)
        self.__module__ = "commsim.cce"
        self.__annotations__ = get_annotations(call)
        self.__doc__ = f"{meaning} Types: {', '.join(types.split())}.\n\n{cleandoc(call.__doc__ or '')}".strip()

    def __repr__(self) -> str:
        return f"<instruction {self.name}>"

    def __reduce__(self) -> str:
        return self.name


def vector_core() -> Core:
    core = issuing_core()
    core.lane = V
    return core


def type_of(instruction: str, name: str, pointer: Pointer, allowed: Sequence[np.dtype] | None = None) -> np.dtype:
    if type(pointer) is not Pointer:
        raise operand_errors.not_a_pointer(instruction, name, pointer)
    if allowed is not None and pointer.dtype not in allowed:
        raise wrong_type(instruction, name, pointer.dtype, allowed)
    return pointer.dtype


def wrong_type(instruction: str, name: str, dtype: np.dtype, allowed: Iterable[np.dtype]) -> Fault:
    return Fault(
        "invalid",
        f"`{name}` of {instruction} points to {dtype.name}, but must point to "
        + " or ".join(dict.fromkeys(each.name for each in allowed)),
        "convert the data with a vconv instruction, or reinterpret it with pointer.view(dtype)",
    )


def scalar_of(instruction: str, value: Any, dtype: np.dtype) -> Any:
    """Converted as an argument is in C. Subtracting 0 refuses text, and keeps the sign of -0.0."""
    try:
        if dtype.kind in "iu":
            return np.frombuffer(codec(dtype).encode(value - 0), dtype)[0]
        return dtype.type(float(value - 0))
    except (TypeError, ValueError, OverflowError):
        raise Fault(
            "invalid", f"`scalar` of {instruction} is {value!r}, which is no {dtype.name}", "pass one number"
        ) from None


def strides(
    instruction: str, name: str, lanes: Lanes, itemsize: int, blk: int, rep: int, most: tuple[int, int]
) -> Layout:
    """An operand's layout from its two strides, which count blocks. A destination's block stride 0 acts as 1."""
    blk = operand_errors.field(instruction, f"{name}_blk", blk, most[0])
    rep = operand_errors.field(instruction, f"{name}_rep", rep, most[1])
    return layout(lanes, itemsize, BLOCK * (blk or name == "dst"), BLOCK * rep)


def report(core: Core, fault: Fault, severity: Severity = Severity.ERROR) -> None:
    """A finding after which the instruction still runs."""
    site = core.locate()
    core.recorder.report((fault.kind, severity, site), lambda: replace(core.finding(fault, site, V), severity=severity))


def warn_of_zero_stride(core: Core, instruction: str, target: Layout) -> None:
    """Unless only the first block of each repeat is written, where the stride plays no part."""
    if target.lanes.places[1].max() * target.itemsize >= BLOCK:
        message = f"`dst_blk` of {instruction} is 0, which the vendor leaves undefined; it is taken as 1"
        report(core, Fault("invalid", message, "pass 1 for consecutive blocks"), Severity.WARNING)


def check_repeats(
    core: Core, instruction: str, name: str, target: Operand, written: Layout, source: Operand, read: Layout
) -> None:
    """For instructions whose lanes do not correspond, so that only the rule across repeats applies."""
    may_meet = written.lanes.repeats > 1 and source.start < target.end and target.start < source.end
    if may_meet and Overlap.ACROSS_REPEATS in overlap(written, read, source.start - target.start):
        report(core, illegal(instruction, name, target.label, Overlap.ACROSS_REPEATS))


def values_of(operand: Operand, dtype: np.dtype) -> Array:
    values = operand.get(dtype)
    return values if values.ndim == 1 else values.reshape(-1)


def tags_of(core: Core, operand: Operand) -> Array | None:
    """One for each element, which is junk as a whole if any of its bits is."""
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
