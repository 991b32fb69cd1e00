"""What SIMT threads add to the window log: one entry for each instruction of a block, whatever its threads."""

from enum import IntEnum
from typing import NamedTuple

from msgspec import Struct

WARP_SIZE = 32
MOST_THREADS = 2048
DROPPED = 255


class Act(IntEnum):
    LOAD = 0
    VOLATILE_LOAD = 1
    STORE = 2
    ATOMIC = 3
    FENCE = 4
    BLOCK_FENCE = 5


class Purpose(IntEnum):
    """What a thread does with a value that it reads. A front end logs `DISCARDED` or `UNKNOWN`; trials say more."""

    DISCARDED = 0
    USED = 1
    UNKNOWN = 2
    """It counts as a poll, if it is volatile or atomic."""
    TESTED = 3
    """Another value leads it along another path."""
    POLLED = 4
    """Another value makes it try again."""
    AWAITED = 5
    """It tries again for ever."""


class MaskedWriter(NamedTuple):
    """A read has seen the write of a thread in its own warp, on the other side of a branch."""

    accesses_ago: int
    writer: int
    reader: int
    offset: int
    """Of the word, in its allocation."""


class Region(IntEnum):
    UB = 0
    PRIVATE = 1
    WINDOW = 2


class Target(Struct, frozen=True, array_like=True, gc=False):
    """The allocation that an access lies in."""

    name: str = ""
    itemsize: int = 1
    start: int = 0
    region: Region = Region.UB
    owner: int = -1
    buffer: int = -1
    """Its number among the rank's buffers, unless it is in UB."""


class ThreadStep(Struct, array_like=True, gc=False):
    """Its threads come in runs, within which each next thread accesses the address `stride` bytes further on."""

    function: int
    """The key of the two records that begin and end its vector function."""
    position: int
    """How many records precede it."""
    site: int
    act: Act
    barriers: int
    """How many its block has passed."""
    threads: bytes
    """The first thread of each run, as int16."""
    counts: bytes
    """The threads in each run, as int16."""
    addresses: bytes = b""
    """The first address of each run, as int64."""
    size: int = 0
    stride: int = 0
    target: Target = Target()
    purpose: Purpose = Purpose.UNKNOWN
    publishes: bool = False
    """Whether it is the first write after a fence."""
    cache: int = 0
    """For a plain load from GM: equal for the loads of one core in one launch, up to its next `asc_dcci`."""
    landed: int = 0
    """How many stores were visible in the whole job."""
    store: int = 0
    """For a write to a window, its number among the rank's stores. Other writes take effect at once."""
    values: bytes = b""
    """What a flag-sized store stores, as uint64: one for each thread, or one for all."""
    changed: bytes | None = None
    """For a write that takes effect at once, a bit for each thread that changed memory; None if all did."""
    leeway: bytes = b""
    """For a read, a byte for each thread. `DROPPED` says that the job does the same whatever it reads.

    Older logs have here what is now in `Probed.spares`.
    """
    checksum: int = 0
    """Of what it writes."""
    masked_writer: MaskedWriter | None = None
    shares_ub: int = 0
    """If other pipes exchange flags with threads: the key of a function, under which their accesses are compared."""


class ThreadStall(Struct, frozen=True):
    """A thread that was polling when the job stopped."""

    thread: int
    saw: str
    owner: int
    """The rank whose memory it polls."""
    masked_writer: int = -1
    """A masked thread of the same warp that would write the awaited word, if it could run."""
    writes_at: str = ""
    seen: int | float | None = None
    awaited: int | float | None = None
    """The nearest value with which it leaves its loop."""
