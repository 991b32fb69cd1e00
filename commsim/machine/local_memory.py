"""The core-local memories (UB, L1, L0A, ...), and their allocations."""

from dataclasses import dataclass

from .._engine import LocalMemory
from ..memory.buffer import Buffer

BLOCK = 32
ALIGNMENTS = {"ub": BLOCK, "l1": BLOCK, "l0a": 512, "l0b": 512, "l0c": 1024, "bt": 64, "fb": 128, "registers": 8}
"""`registers` holds the results that a vector instruction leaves for the scalar unit."""
BESIDE_L0 = {"l0a_mx": 4096, "l0b_mx": 4096, "l0b_index": 16384}
"""The sizes of the memories for the cube's scales and sparse indices, which a kernel cannot address."""
ALIGNMENTS |= dict.fromkeys(BESIDE_L0, BLOCK)
NEIGHBOURS_SPACE = {"vector": "l1", "cube": "ub"}
"""What a core of the 950 can write in the other cores of its block."""
SPACES = {"vector": ("ub",), "cube": ("l1", "l0a", "l0b", "l0c", "bt", "fb")}


@dataclass(slots=True, eq=False, kw_only=True)
class LocalBuffer(Buffer):
    memory: LocalMemory
    limit: int
    """Where its last block ends. Pipes work in whole blocks, so they may touch the bytes up to here."""
    is_size_nominal: bool = False
    """For a tensor in L0 or in one of the cube's tables that a kernel has placed itself. Its size reserves nothing."""
