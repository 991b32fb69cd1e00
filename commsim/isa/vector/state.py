"""The vector unit's settings, and the registers in which it leaves results."""

from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...machine import operand_errors
from ...machine.core import Core
from ...machine.current import issuing_core
from ...machine.local_memory import LocalBuffer
from ...machine.operand import Operand
from ...memory.pattern import dense
from .lanes import Mask

if TYPE_CHECKING:
    from .elementwise import Call

__all__ = ["set_deqscale", "set_mask_count", "set_mask_norm", "set_saturation_flag", "set_vector_mask"]

_WORD = (1 << 64) - 1


class Register(Enum):
    """Each has its place and its size in the core's `registers` memory."""

    ACC_VAL = (0, 8)
    RSVD_CNT = (8, 8)
    CMPMASK = (16, 16)


class PartlyUninit(NamedTuple):
    """A byte of which only some `bits` are junk."""

    bits: int
    whole: int
    """The tag that stands in for its own where bits are not told apart."""


@dataclass(slots=True)
class State:
    mask: Mask = field(default_factory=Mask)
    saturates: bool = False
    deq_scale: float = 1.0
    registers: dict[Register, LocalBuffer] = field(default_factory=dict)
    partly_uninit: dict[int, PartlyUninit] = field(default_factory=dict)
    """By the tag of such a byte."""
    calls: dict[object, "Call"] = field(default_factory=dict)
    """Element-wise ones, by their operands. Kernels make the same few for row after row."""


def register(core: Core, which: Register, itemsize: int = 1, count: int | None = None) -> Operand:
    """A register, or its first `count` elements. It is uninitialised until an instruction writes it."""
    registers, (start, size) = core.unit(State).registers, which.value
    if which not in registers:
        memory, end = core.memory("registers"), start + size
        memory.poison_up_to(memory.size)
        registers[which] = LocalBuffer(
            which.name, "registers", start, end, np.dtype(np.uint8), (size,), core.locate(), core.serial,
            memory=memory, limit=end,
        )  # fmt: skip
    return Operand(registers[which], start, dense(itemsize, count or size // itemsize))


def set_vector_mask(high: int, low: int) -> None:
    """Load the 128-bit mask, which starts as all ones; -1 stands for 64 ones.

    In normal mode, bit k enables lane k of every repeat. In count mode, `low` is the number of elements.
    """
    state = issuing_core().unit(State)
    high = operand_errors.field("set_vector_mask", "high", high, _WORD, -1 << 63) & _WORD
    low = operand_errors.field("set_vector_mask", "low", low, _WORD, -1 << 63) & _WORD
    state.mask = Mask(high << 64 | low, state.mask.counts)


def set_mask_count() -> None:
    """Read the mask as a count of elements. `repeat` is then ignored, while the strides still apply."""
    state = issuing_core().unit(State)
    state.mask = Mask(state.mask.bits, True)


def set_mask_norm() -> None:
    """Read the mask as one bit a lane, as at the start. The mask itself keeps its value."""
    state = issuing_core().unit(State)
    state.mask = Mask(state.mask.bits, False)


def set_saturation_flag(enable: bool) -> None:
    """Whether f16 and bf16 results saturate: an infinity becomes the largest finite value, and NaN 0.

    The vendor's pages disagree on the default; here it is off. On the chip this is a bit of CTRL.
    """
    issuing_core().unit(State).saturates = bool(enable)


def set_deqscale(scale: float) -> None:
    """The f16 factor of `vconv_deq`, which starts as 1."""
    issuing_core().unit(State).deq_scale = float(np.float16(scale))
