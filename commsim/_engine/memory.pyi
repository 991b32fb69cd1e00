"""Global memory. `engine/memory/` says how it is laid out."""

from collections.abc import Callable
from typing import Any

from ..log.records import DeliveredStore
from ..memory.footprint import Bursts
from ..memory.pattern import Array
from ..memory.stores import Fetched

FIRST_ADDRESS: int
"""Lower addresses are core-local ones."""
FLAG_BYTES: int
FRESH: int
"""The tag of a byte that nothing has written since it was allocated."""
MAX_GROUPS: int
POISON_BYTE: int
"""What uninitialised memory holds: NaN as a float, -1 as an integer."""
STATUS_BYTES: int

def touches(footprint: Bursts, low: int, high: int, /) -> bool: ...
def overlaps(one: Bursts, other: Bursts, /) -> bool: ...
def is_flag_sized(footprint: Bursts, /) -> bool: ...
def store_fields(
    packed: bytes, /
) -> list[tuple[Bursts, bytes | int, bytes | None, tuple[int, int, int, bool] | None, bool]]:
    """Each store's footprint, payload or staged address, tags and atomic mode, and whether it is a scatter."""

class Shadow:
    """The poison tags of an arena: for each byte 0 if it is initialised, else the origin of its data."""

    def is_fresh(self, start: int, end: int, /) -> bool: ...
    def mark_written(self, start: int, end: int, /) -> None:
        """For a new private allocation, which shares no granule with another."""
    def read(self, footprint: Bursts, /) -> Array | None:
        """The tags, one row a burst, or None if all are 0."""
    def write(self, footprint: Bursts, tags: Array | None) -> None: ...
    def read_at(self, addresses: Array, size: int, /) -> Array | None:
        """One tag for each element, or None if all are 0."""
    def clear_at(self, addresses: Array, size: int, /) -> None:
        """Mark elements initialised."""

class Arena:
    """All global memory of a job. It is made before the ranks are forked."""

    descriptor: int
    end: int
    is_detached: bool
    private_bytes: int
    resident_bytes: int
    shadow: Shadow
    window_sizes: tuple[int, int, int]
    def __init__(self, ranks: int, gm_bytes: int, window_bytes: int, /) -> None: ...
    def clear(self) -> None:
        """Make all memory as it was at first."""
    def zero(self) -> None:
        """The same, but its pages are kept."""
    def detach(self) -> None:
        """For a copy of a process: what it writes from now on stays its own."""
    def private_base(self, rank: int, /) -> int: ...
    def window_base(self, slot: int, window: int, /) -> int:
        """A slot holds the three windows of one member of one group."""
    def locate_window(self, address: int, /) -> tuple[int, int, int] | None:
        """The (slot, window, offset) of a physical address, if it lies among the windows."""
    def span(self, start: int, end: int, /) -> memoryview:
        """The live bytes [start, end). They stay mapped while the result, or an array made from it, exists."""
    def prepare(self, start: int, end: int, /) -> None:
        """All of these bytes are about to be written. That is then faster."""
    def view(self, footprint: Bursts, /) -> Array:
        """The live bytes, one row a burst."""
    def read(self, footprint: Bursts, /) -> bytes: ...
    def abandon(self, rank: int, /) -> None:
        """Give back the pages that only this rank could read. It has ended, and all its stores are visible."""
    def discard(self, start: int, end: int, /) -> None:
        """Make aligned private memory as it was at first: uninitialised zeros that cost nothing."""

class Outbox:
    """A rank's stores that are not yet delivered. They are numbered from 1, and arrive in that order."""

    delivered: int
    issued: int
    def __init__(self, arena: Arena, rank: int, /) -> None: ...
    def post_scatter(self, core: int, span: Bursts, scatter: bytes, /) -> int:
        """Queue a packed `Scatter`, and return its number."""
    def take_unsent(self) -> bytes: ...
    def undelivered(self) -> bytes: ...
    def confirm(self, delivered: int, /) -> None: ...
    def detach(self) -> None:
        """For a copy of a process: from now on stores count as delivered at once, and go nowhere."""

class Delivery:
    """The stores that wait in the hub, and the cores that sleep until one of them changes what they watch.

    A store is known by its rank and its number, and a core by its rank and its own number.
    """

    total: int
    """How many stores of the whole job are visible."""
    fetched: dict[int, dict[int, Fetched]]
    """For each rank, the results of its atomics that it has yet to be told."""
    def __init__(self, arena: Arena, tracks_awaited: bool, /) -> None: ...
    def post(self, rank: int, packed: bytes, /) -> None: ...
    def watch(self, rank: int, sleepers: dict[int, list[Bursts]], /) -> None:
        """`sleepers` replaces all that the rank's cores watched before."""
    def visible(self, rank: int, /) -> int: ...
    def issued(self, rank: int, /) -> int: ...
    def is_private(self, rank: int, /) -> bool:
        """Whether no other rank could see any of the rank's waiting stores."""
    def backlogged(self) -> list[int]:
        """The ranks that have a store which may be delivered, in order."""
    def first_awaited(self, rank: int, /) -> tuple[int, list[tuple[int, int]]]:
        """The number of the rank's first waiting store that a core watches, and those cores; or 0."""
    def deliver_up_to(self, rank: int, last: int, /) -> None: ...
    def deliver_all(self, rank: int, /) -> None: ...
    def take_stirred(self) -> list[int]:
        """The ranks that have had a store delivered or a core woken since the last call."""
    def take_log_entries(self) -> list[DeliveredStore]:
        """Only after this is the arena sure to hold all that has been delivered."""
    def watching(self, footprint: Bursts, /) -> list[tuple[int, int]]:
        """The cores, in order."""
    def is_woken(self, rank: int, core: int, /) -> bool:
        """Whether what it watches has changed since it last ran."""
    def has_woken(self, rank: int, /) -> bool: ...
    def take_woken(self, rank: int, /) -> list[int]: ...
    def hold(self, firsts: dict[int, int], /) -> None:
        """For injected faults: for some ranks, the first store that may not be delivered yet."""
    def repeat(self, store: tuple[int, int], times: int, /) -> None:
        """For injected faults: the store takes effect twice, or not at all."""
    def call_before(self, store: tuple[int, int], call: Callable[[], None], /) -> None:
        """The collector does not see `call`, so it must not lead back to this object."""

def has_same_items(one: list[Any] | bytearray, other: list[Any] | bytearray, /) -> bool:
    """The very same objects, since 1 equals `True`, and 0.0 equals -0.0. No object is looked at."""

def has_same_entries(entries: dict[Any, Any], keys: list[Any], values: list[Any], /) -> bool: ...
def has_same_bytes(one: Array, other: Array, /) -> bool:
    """Of two dense arrays."""

def changed_spans(items: list[Any] | bytearray, earlier: list[Any] | bytearray, /) -> list[int]:
    """The start and the end of each stretch of `items` that may differ, one after another."""

def pack_items(items: list[Any], held: list[Any], places: dict[int, int], /) -> bytes:
    """Numbers, short texts and short tuples by their values, and any other object by its place in `held`.

    It is added there if need be. `places` has those places, by the objects' identities.
    """

def unpack_items(packed: bytes, held: list[Any], /) -> list[Any]: ...
