"""The lanes of one instruction of SIMT threads. The source is in `engine/simt/`."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np

from ..memory.buffer import Buffer
from ..memory.pattern import Array

def count_lanes(mask: Array, /) -> int: ...
def field_column(items: list[Any], name: str, /) -> Array:
    """That field of each struct, as int64. Bytes give their length."""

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
    def sorted_by(self, keys: bytes, /) -> Reach:
        """There is a uint32 for each lane."""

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
    def progress_of(self, reach: Reach, /) -> int:
        """The time of the last new access of any of its warps."""

    def since(self, time: int, /) -> list[ThreadAccess]: ...

class MaskedLanes:
    """The recent writes that some of a block's threads sat out. `number` counts the core's accesses by threads."""

    def __init__(self, threads: int, /) -> None: ...
    def rejoined(self, mask: Array, /) -> None: ...

class RunningLanes:
    """Which of a block's threads are running. It calls `site` and `_slice_is_up`, and does not keep the core alive."""

    size: int
    active: int
    """How many are."""
    has_other_effects: bool
    """Whether the block has done more than compute, and access UB and private GM."""
    def __init__(self, core: object, mask: Array, /) -> None: ...
    @property
    def mask(self) -> Array: ...
    @property
    def threads(self) -> Array:
        """The running ones, in ascending order."""

    def activate(self, mask: Array, /) -> None: ...
    def count(self, instructions: int, are_together: bool, /) -> None:
        """This may end the core's time slice."""

class JournalWriter:
    """It does not keep its arguments alive, nor do the next two classes."""

    barriers: int
    writes_gm: bool
    signals_in_gm: bool
    """Whether a write there has come first after a fence."""
    def __init__(self, lanes: RunningLanes, key: int, /) -> None: ...

class AccessWatch:
    in_operation: int
    """How many accesses the running operation has made."""
    def __init__(
        self, lanes: RunningLanes, masked_lanes: MaskedLanes, spin: object, waits: object, counts: dict[int, int], /
    ) -> None: ...
    def begin_operation(self, is_discarded: bool) -> None:
        """Threads that are held come back to here. `is_discarded` says that nothing takes the operation's value."""

class ThreadPort:
    last_sent: int
    last_fenced: int
    written: WrittenBytes | None
    def __init__(
        self, lanes: RunningLanes, journal: JournalWriter, watch: AccessWatch, arena: object, sleepers: object, /
    ) -> None: ...
    def load(self, container: Any, index: Any, is_volatile: bool = False, /) -> Any:
        """What `container[index]` means in a thread."""

    def store(self, container: Any, index: Any, value: Any, /) -> None:
        """What `container[index] = value` means in a thread. A list is each thread's own array."""

    def atomic(self, name: str, update: str, pointer: Any, value: Any, expected: Any, /) -> Array: ...
    def fence(self, act: int, /) -> None: ...
    def share_fences(self) -> None:
        """At a barrier."""

class WrittenBytes:
    """What a block has left in private GM, in pieces."""

    count: int
    size: int
    """The bytes that it takes."""
    def has_any_of(self, addresses: Array, /) -> bool:
        """They ascend."""

    def write_again(self, arena: object, first: int, last: int, /) -> None: ...

def with_integer_lanes(name: str, otherwise: Callable[..., Any], /) -> Callable[..., Any]:
    """The operator of that name, which leaves to `otherwise` all but arrays of 32-bit and 64-bit integers."""

def merge_integer_lanes(mask: Array, new: object, old: object, /) -> Array | None:
    """`thread_values.merge`, or None for other values than those."""

def convert_integer_lanes(value: object, dtype: object, /) -> Array | None:
    """`value.astype(dtype, copy=False)`, or None for other values and types than those."""

def lane_addresses(base: object, index: object, itemsize: int, threads: Array | None, /) -> Array | None:
    """`base + index * itemsize`, or None for other values than those. The threads ascend."""

def either_lanes(one: Array, other: Array, /) -> Array:
    """`one | other`, for masks."""

def joined_fields(items: list[Any], name: str, dtype: object, /) -> Array:
    """The bytes that each has in that field, in a row."""

def places_in(keys: Array, values: Array, /) -> Array:
    """`np.searchsorted`, for values that mostly follow each other closely."""

def shared_pieces(
    order: Array, low: Array, high: Array, step: Array, writes: Array, sizes: Array, meets_itself: Array, /
) -> Array:
    """For each run of threads, the size of the pieces into which it is cut; 0 if it conflicts with no other access.

    `order` sorts the spans by `low`. `meets_itself` has an entry for each run; the spans after those are of records.
    `writes` and `sizes` are by step. A size of 0 does not count.
    """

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
    """Where a Python block's threads are. It calls the block's `enter` and `_turn`."""

    frame: _F
    at: int
    def __init__(
        self, block: object, lanes: RunningLanes, watch: AccessWatch, masked_lanes: MaskedLanes, /
    ) -> None: ...
    def has_threads(self) -> bool: ...
    def groups(self) -> list[tuple[_F, int, Array]]:
        """The threads that are not running, with their places, the earliest first."""

    def wait_at(self, frame: _F, at: int, mask: Array, /) -> None: ...
    def wait_here(self) -> None: ...
    def assign(self, frame: _F, name: str, value: object, /) -> None: ...
    def run(self, held: Array, /) -> bool: ...

class PublishedAccesses:
    """A `Publication`, as the searches read it. The arrays have an entry for each thread in each fence."""

    work: int
    """How many acquires the searches have visited."""
    def __init__(
        self, publication: object, elements: object, steps: object, actors: Array, fences: Array, are_wide: Array, /
    ) -> None: ...

class Past:
    """What one thread follows at one step, found by searching back through its acquires as far as is needed."""

    def __init__(self, publication: object, actor: int, step: int, since: int, /) -> None:
        """Nothing from before the step `since` will be asked about."""

    def unordered(self, firsts: list[int], /) -> list[int]:
        """Those of the elements that are not ordered before the step."""

    def flag_after(self, first: int, /) -> int | None:
        """A write through which it follows an element, and which a fence would have made publish that."""
