"""How operands travel between a kernel and the engine. `include/commsim/wire.h` is the other end."""

from enum import IntEnum, auto

import numpy as np
from ml_dtypes import bfloat16

from ...isa.small_types import SMALL_TYPES

MOST_OPERANDS = 28
FRAME, BITS = 1, 4
"""Where these fields start in the mailbox, in 64-bit words. engine/cpp/execution.cpp reads the others."""
MAILBOX_WORDS = BITS + 2 * MOST_OPERANDS
UNSIGNED = (1 << 64) - 1

LOAD, STORE = -1, -2
"""In place of a call's number: the scalar accesses, whose operands are an address, a size and an `Access`."""

MOST_DEPTH = 200
MOST_COMPARED = 512
STEPS_PER_REPORT = 1 << 16
STEPS_PER_INSTRUCTION = 128
"""A step is a run of C++ without a branch. Steps count towards a core's limit of instructions at this rate."""

ELEMENTS: dict[int, np.dtype] = {
    ord(dtype.kind) << 8 | dtype.itemsize: dtype
    for dtype in map(np.dtype, ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", bfloat16))
} | {ord("s") << 8 | kind: dtype for kind, dtype in enumerate(SMALL_TYPES)}
"""By `type_code`."""


class Access(IntEnum):
    """What a scalar load or store moves."""

    WORD = auto()
    VOLATILE = auto()
    BYTES = auto()
    """A struct, or the range of a `memcpy`: it needs no alignment."""


class Request(IntEnum):
    """What a SIMT thread has stopped for."""

    GO = 0
    """Nothing: it is yet to start, or has passed a barrier."""
    END = auto()
    TURN = auto()
    """It goes round a loop."""
    PREPARE = auto()
    """It is about to store, and needs the scratch at that address to hold the old bytes."""
    LOAD = auto()
    VOLATILE_LOAD = auto()
    STORE = auto()
    BARRIER = auto()
    ATOMIC = auto()
    """This and the next two name a function of `commsim.simt`."""
    OF_WARP = auto()
    PLAIN = auto()
    CALL = auto()
    """It names a call of the engine, by its number."""


class Where(IntEnum):
    """What an address tells of its space."""

    OWN = 0
    """The kernel's stack and variables."""
    GM = auto()
    VECTOR_CORE = auto()
    CUBE_CORE = auto()


class Trap(IntEnum):
    """Why the runtime has taken a core out of its kernel."""

    ABORT = auto()
    ARRAY_INDEX = auto()
    DIVISION = auto()
    EMPTY_LOOP = auto()
    GLOBAL_STORE = auto()
    NO_THREAD = auto()
    NO_RETURN = auto()
    RECURSION = auto()
    UNSEEN_ACCESS = auto()


def as_word(value: int) -> int:
    """A signed or an unsigned result, as the mailbox holds it."""
    return (value + (1 << 63) & UNSIGNED) - (1 << 63)
