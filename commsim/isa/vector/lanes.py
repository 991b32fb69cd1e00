"""Which lanes of which repeats an instruction works on, and where each operand keeps them.

Whatever an operand's layout, instructions see its enabled lanes as one flat array, repeat after repeat.
"""

from functools import cached_property, lru_cache

import numpy as np
from msgspec import Struct

from ...machine.local_memory import BLOCK
from ...machine.modes import Mask
from ...machine.operand_errors import field
from ...memory.pattern import Array, Pattern, dense, indexed, strided

REPEAT_BYTES = 8 * BLOCK
MOST_REPEATS = 255
ALL = -1


class Lanes(Struct, frozen=True, dict=True, cache_hash=True):
    width: int
    """The lanes of one repeat."""
    repeats: int
    count: int
    """The enabled lanes of all repeats. In count mode they may end within the last."""
    bits: int = ALL
    """Bit k enables lane k of each repeat."""

    @cached_property
    def places(self) -> tuple[Array, Array]:
        """The repeat and the lane of each element."""
        enabled = np.arange(self.width)
        if self.bits != ALL:
            enabled = np.array([lane for lane in range(self.width) if self.bits >> lane & 1])
        repeat, nth = np.divmod(np.arange(self.count), len(enabled))
        return repeat, enabled[nth]

    @cached_property
    def positions(self) -> Array:
        """Each element's place among all lanes of all repeats."""
        repeat, lane = self.places
        found: Array = repeat * self.width + lane
        return found

    @cached_property
    def is_prefix(self) -> bool:
        """Whether the positions are 0, 1, 2, ..."""
        return self.bits == ALL or (self.repeats == 1 and not self.bits & self.bits + 1)

    def each_repeat(self) -> list["Lanes"]:
        each = self.width if self.bits == ALL else self.bits.bit_count()
        return [Lanes(self.width, 1, min(each, self.count - done), self.bits) for done in range(0, self.count, each)]

    def grouped(self, size: int) -> "Lanes":
        """With one lane for every `size` adjacent ones, enabled if any of them is."""
        width = self.width // size
        if self.bits == ALL:
            return Lanes(width, self.repeats, -(-self.count // size))
        bits = sum(1 << group for group in range(width) if self.bits >> group * size & (1 << size) - 1)
        count = bits.bit_count()
        return Lanes(width, self.repeats, self.repeats * count, ALL if count == width else bits)

    def spread(self, values: Array, filler: float) -> Array:
        """One row a repeat, with `filler` in the disabled lanes."""
        if self.count == self.repeats * self.width:
            return values.reshape(self.repeats, self.width)
        grid = np.full(self.repeats * self.width, filler, values.dtype)
        grid[slice(self.count) if self.is_prefix else self.positions] = values
        return grid.reshape(self.repeats, self.width)

    def pick(self, grid: Array) -> Array:
        """The reverse of `spread`."""
        return grid.reshape(-1)[slice(self.count) if self.is_prefix else self.positions]


@lru_cache(maxsize=1024)
def whole(width: int, repeats: int) -> Lanes:
    """For instructions that ignore the mask."""
    return Lanes(width, repeats, width * repeats)


@lru_cache(maxsize=1024, typed=True)
def enabled(mask: Mask, repeat: int, itemsize: int) -> Lanes:
    """`itemsize` is that of the instruction's widest type."""
    width = REPEAT_BYTES // itemsize
    if mask.counts:
        count = mask.elements()
        return Lanes(width, -(-count // width), count)
    repeats, bits = field("repeat", repeat, MOST_REPEATS), mask.bits & (1 << width) - 1
    return Lanes(width, repeats, repeats * bits.bit_count(), ALL if bits.bit_count() == width else bits)


class Layout(Struct, frozen=True, dict=True, cache_hash=True):
    """One operand's lanes in memory. Its pitches are in bytes."""

    lanes: Lanes
    itemsize: int
    block_pitch: int
    repeat_pitch: int

    @cached_property
    def offsets(self) -> Array:
        """Of each element, in bytes."""
        repeat, lane = self.lanes.places
        block, byte = np.divmod(lane * self.itemsize, BLOCK)
        found: Array = repeat * self.repeat_pitch + block * self.block_pitch + byte
        return found

    @cached_property
    def pattern(self) -> Pattern:
        """The cheapest that fits. Only an indexed one may name an element twice, since its last write wins."""
        lanes, size = self.lanes, self.itemsize
        each = lanes.width if lanes.bits == ALL else lanes.bits.bit_count()
        if lanes.bits == ALL or lanes.bits == (1 << each) - 1:
            each = min(each, lanes.count)
            is_packed = self.block_pitch == BLOCK or each * size <= BLOCK
            if is_packed and (lanes.repeats == 1 or self.repeat_pitch == each * size):
                return dense(size, lanes.count)
            if is_packed and lanes.count == lanes.repeats * each and self.repeat_pitch > each * size:
                return strided(size, (lanes.repeats, self.repeat_pitch), (each, size))
        return indexed(size, self.offsets // size)


@lru_cache(maxsize=1024)
def layout(lanes: Lanes, itemsize: int, block_pitch: int = BLOCK, repeat_pitch: int | None = None) -> Layout:
    """Contiguous, unless the pitches say otherwise. Equal layouts are one object, which computes its pattern once."""
    return Layout(lanes, itemsize, block_pitch, lanes.width * itemsize if repeat_pitch is None else repeat_pitch)
