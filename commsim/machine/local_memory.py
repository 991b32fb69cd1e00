"""One core-local memory (UB, L1, L0A, ...): its bytes, which of them are uninitialised, and its allocations."""

import mmap
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..memory.arena import align
from ..memory.buffer import Buffer
from ..memory.pattern import Array
from ..memory.poison import POISON_BYTE
from .taint import Taint

BLOCK = 32
ALIGNMENTS = {"ub": BLOCK, "l1": BLOCK, "l0a": 512, "l0b": 512, "l0c": 1024, "bt": 64, "fb": 128, "registers": 8}
"""`registers` holds the results that a vector instruction leaves for the scalar unit."""
BESIDE_L0 = {"l0a_mx": 4096, "l0b_mx": 4096, "l0b_index": 16384}
"""The sizes of the memories for the cube's scales and sparse indices, which a kernel cannot address."""
ALIGNMENTS |= dict.fromkeys(BESIDE_L0, BLOCK)
NEIGHBOURS_SPACE = {"vector": "l1", "cube": "ub"}
"""What a core of the 950 can write in the other cores of its block."""
SPACES = {"vector": ("ub",), "cube": ("l1", "l0a", "l0b", "l0c", "bt", "fb")}


class LocalMemory:
    """Made once and reused from launch to launch, since first touching a page costs more than filling it."""

    def __init__(self, space: str, size: int) -> None:
        self.space = space
        self.size = size
        self.data = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
        self.bytes = np.ndarray(size, np.uint8, self.data)
        self.valid = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
        """One byte for each: 1 if it is initialised."""
        self.valid_bytes = np.ndarray(size, np.uint8, self.valid)
        self.poisoned = 0
        """Bytes from here on have not been looked at in this launch."""
        self.spoilt = 0
        """How often bytes have become uninitialised. What was wholly initialised stays so until this changes."""
        self.reset()

    def reset(self) -> None:
        self.valid_bytes[: self.poisoned] = 0
        self.spoilt += 1
        self._tags: Array | None = None
        self.top = self.poisoned = 0
        self.buffers: list[LocalBuffer] = []
        self.operands: dict[object, Any] = {}
        """The `Operand`s that have passed their checks. Each remembers what is known of its bytes."""
        self.taint = Taint()
        self.notes: dict[type, Any] = {}
        """What monitors keep about this memory."""

    @property
    def tags(self) -> Array:
        """For bytes that are not valid: where their data came from, or 0 if nothing has written them."""
        if self._tags is None:
            self._tags = np.zeros(self.size, np.uint32)
        return self._tags

    def poison_up_to(self, end: int) -> None:
        end = min(align(end, BLOCK), self.size)
        if end > self.poisoned:
            self.bytes[self.poisoned : end] = POISON_BYTE
            self.poisoned = end


@dataclass(slots=True, eq=False, kw_only=True)
class LocalBuffer(Buffer):
    memory: LocalMemory
    limit: int
    """Where its last block ends. Pipes work in whole blocks, so they may touch the bytes up to here."""
    is_size_nominal: bool = False
    """For a tensor in L0 or in one of the cube's tables that a kernel has placed itself. Its size reserves nothing."""
