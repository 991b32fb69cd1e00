"""What SIMT threads add to the window log: one entry for each instruction of a block, whatever its threads."""

from enum import IntEnum

from msgspec import Struct

WARP_SIZE = 32
MOST_THREADS = 2048


class Act(IntEnum):
    LOAD = 0
    VOLATILE_LOAD = 1
    STORE = 2
    ATOMIC = 3
    FENCE = 4
    BLOCK_FENCE = 5


class Purpose(IntEnum):
    """What a vector function's source does with a value that it reads."""

    DISCARDED = 0
    USED = 1
    PASSED = 2
    """It goes where the source does not show whether it is tested, such as to another function."""
    TESTED = 3
    POLLED = 4
    """It decides whether a loop goes on, and every iteration of that loop reads the same addresses."""
    AWAITED = 5
    """It is polled, by a loop that only another thread's write can end."""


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
    purpose: Purpose = Purpose.USED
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
    """For a read, a byte for each thread: it would have done the same without so many of its word's last changes."""


class ThreadStall(Struct, frozen=True):
    """A thread that was polling when the job stopped."""

    thread: int
    saw: str
    owner: int
    """The rank whose memory it polls."""
    masked_writer: int = -1
    """A masked thread of the same warp that would write the awaited word, if it could run."""
    writes_at: str = ""
