"""The vector unit's settings, and the registers in which it leaves results."""

import dataclasses
from enum import Enum
from typing import NamedTuple

import numpy as np

from ..._engine import (
    Operand,
    set_mask_count as compiled_set_mask_count,
    set_mask_norm as compiled_set_mask_norm,
    set_vector_mask as compiled_set_vector_mask,
)
from ...machine.core import Core
from ...machine.local_memory import LocalBuffer
from ...machine.operand_errors import field
from ...machine.queues import WaitCondition
from ...memory.pattern import dense
from ..definition import V, compiled, instruction

_WORD = (1 << 64) - 1


class Register(tuple[int, int], Enum):
    """Each has its place and its size in the core's `registers` memory."""

    ACC_VAL = (0, 8)
    RSVD_CNT = (8, 8)
    CMPMASK = (16, 16)
    VMS4_SR = (32, 8)
    MAX_MIN_CNT = (40, 8)
    AR = (48, 8)


class PartlyUninit(NamedTuple):
    """A byte of which only some `bits` are uninitialised."""

    bits: int
    whole: int
    """The tag that stands in for its own where bits are not told apart."""


@dataclasses.dataclass(slots=True)
class State:
    deq_scale: float = 1.0
    deq_word: int | None = None
    keeps_subnormals: bool = False
    registers: dict[Register, LocalBuffer] = dataclasses.field(default_factory=dict)
    partly_uninit: dict[int, PartlyUninit] = dataclasses.field(default_factory=dict)
    """By the tag of such a byte."""


def register(core: Core, which: Register, itemsize: int = 1, count: int | None = None) -> Operand:
    """A register, or its first `count` elements. It is uninitialised until an instruction writes it."""
    registers, (start, size) = core.unit(State).registers, which
    if which not in registers:
        memory, end = core.memory("registers"), start + size
        registers[which] = LocalBuffer(
            which.name, "registers", start, end, np.dtype(np.uint8), (size,), core.locate(), core.serial,
            memory=memory, limit=end,
        )  # fmt: skip
    return Operand(registers[which], start, dense(itemsize, count or size // itemsize))


def read_interlocked(core: Core, which: Register) -> int:
    """For a register whose reader the hardware holds until the vector pipe has written it."""
    stalled = core.queues.stalled
    core.block(WaitCondition(lambda: V not in stalled, lambda: core.queues.stalls()[0]))
    return int.from_bytes(core.read_scalar(register(core, which), is_interlocked=True), "little")


@compiled(compiled_set_vector_mask)
def set_vector_mask(high: int, low: int) -> None:
    """Load the 128-bit mask, which outlives the launch and is at first all ones; -1 stands for 64 ones.

    In normal mode, bit k enables lane k of every repeat. In count mode, `low` is the number of elements.
    """


@compiled(compiled_set_mask_count)
def set_mask_count() -> None:
    """Read the mask as a count of elements. `repeat` is then ignored, while the strides still apply."""


@compiled(compiled_set_mask_norm)
def set_mask_norm() -> None:
    """Read the mask as one bit a lane, as at the start. The mask itself keeps its value."""


@instruction()
def set_deqscale(core: Core, scale: float) -> None:
    """The f16 factor of `vconv_deq`, which starts as 1. An integer is also the word of `vconv_deqs162b8l`."""
    state, core.modes.has_own_arithmetic = core.unit(State), True
    if isinstance(scale, int):
        state.deq_word = field("scale", scale, _WORD)
    if not isinstance(scale, int) or scale <= np.finfo(np.float16).max.item():
        state.deq_scale = float(np.float16(scale))
