"""The vector unit's settings, and the registers in which it leaves results."""

import dataclasses
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from ...machine.core import Core
from ...machine.local_memory import LocalBuffer
from ...machine.modes import FULL_MASK, MASK, MASK_MODE, Mask, Modes
from ...machine.operand import Operand
from ...machine.operand_errors import field
from ...machine.queues import WaitCondition
from ...memory.pattern import dense
from ..definition import V, instruction

_WORD = (1 << 64) - 1


class Register(Enum):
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
    calls: dict[object, Any] = dataclasses.field(default_factory=dict)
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


def read_interlocked(core: Core, which: Register) -> int:
    """For a register whose reader the hardware holds until the vector pipe has written it."""
    stalled = core.queues.stalled
    core.block(WaitCondition(lambda: V not in stalled, lambda: core.queues.stalls()[0]))
    return int.from_bytes(core.scalar.read(register(core, which), is_interlocked=True), "little")


def mask_in_use(core: Core, has_lanes: bool = True) -> Mask:
    """For an instruction that heeds it. One without `has_lanes` ignores the bits in normal mode."""
    modes = core.unit(Modes)
    if modes.inherited:
        core.use_modes(modes, MASK_MODE, *[MASK] * (has_lanes or modes.mask.counts))
    return modes.mask


@instruction()
def set_vector_mask(core: Core, high: int, low: int) -> None:
    """Load the 128-bit mask, which outlives the launch and is at first all ones; -1 stands for 64 ones.

    In normal mode, bit k enables lane k of every repeat. In count mode, `low` is the number of elements.
    """
    modes = core.unit(Modes)
    high = field("high", high, _WORD, -1 << 63) & _WORD
    low = field("low", low, _WORD, -1 << 63) & _WORD
    modes.mask = Mask(high << 64 | low, modes.mask.counts)
    modes.note(MASK, modes.mask.bits == FULL_MASK, core.locate)


@instruction()
def set_mask_count(core: Core) -> None:
    """Read the mask as a count of elements. `repeat` is then ignored, while the strides still apply."""
    _set_mask_mode(core, True)


@instruction()
def set_mask_norm(core: Core) -> None:
    """Read the mask as one bit a lane, as at the start. The mask itself keeps its value."""
    _set_mask_mode(core, False)


def _set_mask_mode(core: Core, counts: bool) -> None:
    modes = core.unit(Modes)
    modes.mask = Mask(modes.mask.bits, counts)
    modes.note(MASK_MODE, not counts, core.locate)


@instruction()
def set_deqscale(core: Core, scale: float) -> None:
    """The f16 factor of `vconv_deq`, which starts as 1. An integer is also the word of `vconv_deqs162b8l`."""
    state = core.unit(State)
    if isinstance(scale, int):
        state.deq_word = field("scale", scale, _WORD)
    if not isinstance(scale, int) or scale <= np.finfo(np.float16).max.item():
        state.deq_scale = float(np.float16(scale))
