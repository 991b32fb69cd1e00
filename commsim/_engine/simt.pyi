"""The lanes of one instruction of SIMT threads. The source is in `engine/simt/`."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np

from ..memory.pattern import Array

def count_lanes(mask: Array, /) -> int: ...
def stamp_warps(times: Array, threads: Array, time: int, /) -> None:
    """Set the int64 of each thread's warp."""

def lane_extent(addresses: Array, /) -> tuple[int, int, int]:
    """The lowest, the highest, and the bits that any has."""

def lanes_ascend(addresses: Array, /) -> bool: ...
def lane_runs(threads: Array, addresses: Array | None, stride: int) -> tuple[bytes, bytes, bytes]:
    """The `threads`, `counts` and `addresses` of a `ThreadStep`."""

def lane_flag_values(stored: Array, most: int, /) -> bytes:
    """As uint64: one if all are equal, or else all if there are at most so many."""

def gather_lanes(memory: Array | memoryview, low: int, addresses: Array, dtype: np.dtype, /) -> Array:
    """`memory` starts at the address `low`."""

def update_lanes(
    memory: Array, update: str, addresses: Array, values: Array, expected: Array | None
) -> tuple[Array, Array]:
    """`scatter.apply`, but without arithmetic on floats."""

class MaskedLanes:
    """The recent writes that some of a block's threads sat out. `number` counts the core's accesses by threads."""

    def __init__(self, threads: int, /) -> None: ...
    def wrote(
        self,
        number: int,
        mask: Array,
        buffer: object,
        threads: Array,
        addresses: Array,
        changed: Array | None,
        old: Array | None,
    ) -> None: ...
    def rejoined(self, mask: Array, /) -> None: ...
    def writer_of(
        self, number: int, site: int, buffer: object, threads: Array, addresses: Array, values: Array, /
    ) -> tuple[int, int, int, int] | None:
        """A `MaskedWriter`, with the word's address, and only once for each site.

        A word that is again what it was, as after a lock's release, does not count.
        """

def with_integer_lanes(name: str, otherwise: Callable[..., Any], /) -> Callable[..., Any]:
    """The operator of that name, which leaves to `otherwise` all but arrays of 32-bit and 64-bit integers."""

def merge_integer_lanes(mask: Array, new: object, old: object, /) -> Array | None:
    """`thread_values.merge`, or None for other values than those."""

def lane_addresses(base: object, index: object, itemsize: int, threads: Array | None, /) -> Array | None:
    """`base + index * itemsize`, or None for other values than those. The threads ascend."""

class ThreadFrame:
    """It does not keep its arguments alive."""

    def __init__(
        self,
        operations: list[Any],
        expressions: list[Any],
        variables: dict[str, Any],
        caller: ThreadFrame | None,
        called_at: int,
        path: tuple[int, ...],
        /,
    ) -> None: ...

_F = TypeVar("_F", bound=ThreadFrame)

class ThreadInterpreter(Generic[_F]):
    """Where a Python block's threads are. It calls the block's `begin_operation`, `enter` and `_turn`."""

    frame: _F
    at: int
    def __init__(self, block: object, context: object, masked_lanes: MaskedLanes, /) -> None: ...
    def has_threads(self) -> bool: ...
    def groups(self) -> list[tuple[_F, int, Array]]:
        """The threads that are not running, with their places, the earliest first."""

    def wait_at(self, frame: _F, at: int, mask: Array, /) -> None: ...
    def wait_here(self) -> None: ...
    def assign(self, frame: _F, name: str, value: object, /) -> None: ...
    def run(self, held: Array, /) -> bool: ...
