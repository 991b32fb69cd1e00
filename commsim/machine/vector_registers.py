"""What vector and mask registers hold, and what is known of where that came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .._engine import Derived, Operand
from ..memory.pattern import Array
from ..memory.poison import POISON_BYTE, merged
from .pointer import as_dtype

VECTOR_REG_WIDTH = 256
"""The bytes in a register."""
ALL_BYTES = (1 << VECTOR_REG_WIDTH) - 1
_MOST_OPEN_LOADS = 8  # more are bundled, so that a long sum costs no more at each step than a short one


@dataclass(slots=True, eq=False)
class Access:
    """One load or store of a vector function."""

    instruction: str
    site: int
    operand: Operand
    is_write: bool
    number: int
    after: int
    """Bit n is set if the function's n-th access is ordered before this one."""
    places: Array | None = None
    """For a load: the offset in the operand of each byte of the register, or -1 for a constant."""
    used: int = 0
    """For a load: the bytes of the register that no mask has discarded, one bit each."""


@dataclass(slots=True, eq=False)
class Bundle:
    """Loads that a value is made of, and that are used or discarded together from then on."""

    loads: "Loads"
    size: int = 1
    """Whoever uses a byte of a lane of this size uses the whole lane."""
    used: int = 0
    origins: Array | None = None
    """If the bytes have changed places: for each, the byte that it came from, or -1."""

    def needs(self, some_bytes: int) -> int:
        if self.origins is None:
            return _whole_lanes(some_bytes, self.size)
        sources = self.origins[enabled(some_bytes, 1).lanes]
        return as_bits(np.bincount(sources[sources >= 0], minlength=VECTOR_REG_WIDTH) > 0)


Loads = tuple[tuple[Access | Bundle, int], ...]


class Lineage(NamedTuple):
    tags: Array | None = None
    """One for each byte, or None if there is no uninitialised data."""
    loads: Loads = ()
    """The loads whose bytes are still in their lanes and may yet be discarded, with those bytes."""
    after: int = 0
    """The accesses that this value depends on, as in `Access.after`."""
    source: Derived | None = None

    def use(self, wanted: int) -> None:
        pending = [(self.loads, wanted)]
        while pending:
            loads, wanted = pending.pop()
            for load, kept in loads:
                if (more := kept & wanted & ~load.used) and isinstance(load, Bundle):
                    pending.append((load.loads, load.needs(more)))
                load.used |= more

    def bundled(self, size: int = 1) -> "Lineage":
        return self._replace(loads=((Bundle(self.loads, size), ALL_BYTES),))

    def moved(self, origins: Array) -> "Lineage":
        """That of a value whose byte i is byte `origins[i]` of this one, or a constant where that is -1."""
        tags = None if self.tags is None else np.where(origins < 0, np.uint32(0), self.tags[origins])
        loads = ((Bundle(self.loads, origins=origins), ALL_BYTES),) if self.loads else ()
        return self._replace(tags=tags if tags is not None and tags.any() else None, loads=loads)


class Enabled(NamedTuple):
    """A mask, as it applies to elements of one size."""

    lanes: Array
    by_byte: Array
    bits: int
    """One for each byte of an enabled lane."""


@lru_cache(maxsize=1024)
def enabled(mask_bits: int, size: int) -> Enabled:
    """Lane k is governed by bit `k * size`."""
    packed = np.frombuffer(mask_bits.to_bytes(VECTOR_REG_WIDTH // 8, "little"), np.uint8)
    lanes = np.unpackbits(packed, bitorder="little")[::size].astype(np.bool_)
    by_byte = lanes.repeat(size)
    return Enabled(lanes, by_byte, as_bits(by_byte))


def as_bits(flags: Array) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def _whole_lanes(some_bytes: int, size: int) -> int:
    return as_bits(enabled(some_bytes, 1).lanes.reshape(-1, size).any(axis=1).repeat(size))


EVERYWHERE = enabled(ALL_BYTES, 1)


def blend(parts: Sequence[tuple[Lineage, Enabled]], size: int) -> Lineage:
    """The lineage of a result whose lanes each depend on the same lane of its operands, where enabled."""
    tags, after = None, 0
    loads: dict[Access | Bundle, int] = {}
    for lineage, on in parts:
        after |= lineage.after
        for load, kept in lineage.loads:
            loads[load] = loads.get(load, 0) | kept & on.bits
        if lineage.tags is not None:
            tags = merged(tags, lineage.tags * on.by_byte)
    if tags is not None:
        tags = tags.reshape(-1, size).max(axis=1).repeat(size) if tags.any() else None
    sources = [(lineage.source, 0, 0) for lineage, _ in parts if lineage.source is not None]
    result = Lineage(tags, tuple(loads.items()), after, Derived(list(sources)) if sources else None)
    return result.bundled() if len(loads) > _MOST_OPEN_LOADS else result


def settled(lineage: Lineage) -> Lineage:
    """For a value whose bytes are about to leave their lanes: all that it still holds counts as used."""
    lineage.use(ALL_BYTES)
    return lineage._replace(loads=())


@dataclass(slots=True, eq=False)
class Cell:
    """One vector register. Its data is replaced, never changed in place."""

    data: Array = field(default_factory=lambda: np.full(VECTOR_REG_WIDTH, POISON_BYTE, np.uint8))
    lineage: Lineage = field(default_factory=Lineage)
    function: object = None
    """The vector function that last wrote it. In any other, it is uninitialised."""
    accesses: int = 0
    """Those that went through this register, and so are ordered among themselves."""


class RegTensor:
    """A vector register of 256 bytes, seen as lanes of `dtype`. It is uninitialised until it is written."""

    __slots__ = ("_cell", "dtype")

    def __init__(self, dtype: DTypeLike) -> None:
        self.dtype = as_dtype(dtype)
        self._cell = Cell()

    def __repr__(self) -> str:
        return f"<register of {self.dtype.name}>"

    def view(self, dtype: DTypeLike) -> "RegTensor":
        """The same register, with another element type."""
        other = RegTensor(dtype)
        other._cell = self._cell
        return other


class MaskReg:
    """A mask register of 256 bits. It is uninitialised until an instruction writes it."""

    __slots__ = ("_bits", "_is_written", "_lineage")

    def __init__(self) -> None:
        self._bits = 0
        self._is_written = False
        self._lineage = Lineage()


def constant_mask(bits: int) -> MaskReg:
    mask = MaskReg()
    mask._bits, mask._is_written = bits, True
    return mask
