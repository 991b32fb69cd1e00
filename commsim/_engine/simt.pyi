"""The lanes of one instruction of SIMT threads. The source is in `engine/simt/`."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np

from ..memory.buffer import Buffer
from ..memory.pattern import Array

def count_lanes(mask: Array, /) -> int: ...
def lane_runs(threads: Array, /) -> tuple[bytes, bytes]:
    """The `threads` and `counts` of a `ThreadStep` that has no addresses."""

def lane_bitmap(changed: Array, /) -> bytes | None:
    """None if all are set."""

def lane_flag_values(stored: Array, most: int, /) -> bytes:
    """As uint64: one if all are equal, or else all if there are at most so many."""

def update_lanes(
    memory: Array, low: int, update: str, addresses: Array, values: Array, expected: Array | None
) -> tuple[Array, Array]:
    """`scatter.apply`, but without arithmetic on floats."""

class Reach:
    """The part of an access that lies in one allocation."""

    buffer: Buffer
    dtype: np.dtype
    threads: Array
    addresses: Array
    low: int
    high: int
    count: int
    def label(self, lane: int, /) -> str: ...
    def memory(self) -> Array:
        """The live bytes [low, high)."""

    def held(self) -> Array: ...
    def has_addresses_of(self, other: Reach, /) -> bool: ...
    def is_ascending(self) -> bool: ...
    def sorted_by(self, keys: bytes, /) -> Reach:
        """There is a uint32 for each lane."""

    def logged(self, is_plain_load: bool, /) -> tuple[bytes, bytes, bytes, int, int]:
        """The fields of a `ThreadStep` from `threads` to `stride`."""

    def spread(self, values: Array, block_size: int, /) -> Array:
        """An array for the whole block, with zeros for the other threads."""

    def taken(self, values: Array, /) -> Array:
        """`values[threads]`."""

def reach_of(
    arena: object, serial: int, buffer: Buffer, dtype: np.dtype, threads: Array, addresses: Array, /
) -> Reach | None:
    """None if the core with that serial number may not make the access."""

class ThreadAccess:
    """One instruction's."""

    key: tuple[int, ...]
    """Equal for accesses of the same threads, from one call stack, to the same span of addresses."""
    reach: Reach
    site: int
    values: Array | None
    """Those that it has read, unless its own threads keep changing them."""
    time: int
    barriers: int
    repeats: int

class RecentAccesses:
    """A block's last one with each key."""

    barriers: int
    latest: int
    """The time of the last new one."""
    own_change: int
    """That of the last plain load of what its threads had written since the one before."""
    def __init__(self, warps: int, /) -> None: ...
    def last(self, key: tuple[int, ...], /) -> ThreadAccess | None: ...
    def last_like(self, reach: Reach, site: int, act: int, /) -> ThreadAccess | None: ...
    def note(self, reach: Reach, site: int, act: int, values: Array | None, writes: bool, time: int) -> bool:
        """Returns whether it is new."""

    def progress_of(self, reach: Reach, /) -> int:
        """The time of the last new access of any of its warps."""

    def since(self, time: int, /) -> list[ThreadAccess]: ...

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
