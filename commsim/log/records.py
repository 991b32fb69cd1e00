"""What the window log is made of.

The log is a stream of entries. Each round adds one `Chunk` for every rank that ran, in rank order, and then
one `Deliveries`. Numbers in a chunk (sites, buffers, records) are the rank's own; `tables.Log` joins them.
"""

from enum import IntEnum, StrEnum

import numpy as np
from msgspec import Struct

from ..diagnostics.findings import Finding
from ..pipes import TIMELINES, Timeline
from .thread_steps import Act, Purpose, ThreadStall, ThreadStep


class RecordKind(IntEnum):
    LOAD = 0
    STORE = 1
    ATOMIC = 2
    WRITE_BACK = 3
    """The bytes of a dirty cache line that its core did not store, and writes back as it found them."""
    RELEASE = 4
    ACQUIRE = 5
    """It follows every release that has the same key."""


class Sync(IntEnum):
    """The `detail` of a release or an acquire."""

    LAUNCH = 0
    LAUNCH_END = 1
    SYNC_ALL = 2
    CROSS_CORE_FLAG = 3
    HOST_BARRIER = 4
    THREADS = 5
    """This and the next are releases that nothing acquires. They mark a SIMT function's place in its pipe."""
    THREADS_END = 6
    HCCL = 7
    STREAM = 8
    """From the host to a task that it submits, and from a task to whoever waits for it."""
    BESIDE_THREADS = 9
    """Nothing acquires it either. It marks an access to UB by a pipe that exchanges flags with a SIMT function."""


ONE_WAY = (Sync.CROSS_CORE_FLAG, Sync.STREAM)
"""The others are barriers."""
AT_KERNEL_END = 1
"""The `detail` of a scalar store that no `dcci` wrote back."""
FREES = 2
"""The `detail` of a store that stands for freeing its buffer while a stream may use it. It is never delivered."""
CACHE_HIT = 1
"""The `detail` of a scalar load that a line fetched earlier answered. An atomic's is `4 * type + op`."""

RECORD = np.dtype(
    [
        ("op", "u1"),
        ("detail", "u1"),
        ("lane", "u1"),
        ("core", "<i4"),
        ("launch", "<i4"),
        ("site", "<i4"),
        ("buffer", "<i4"),
        ("owner", "<i4"),
        ("offset", "<i8"),
        ("start", "<i8"),
        ("length", "<i8"),
        ("number", "<i4"),
        ("pitch", "<i8"),
        ("ref", "<i8"),
        ("seq", "<u4"),
        ("last", "<u4"),
        ("repeats", "<u4"),
        ("clock", "<u4", (TIMELINES,)),
    ]
)
"""A chunk's `records` are packed rows of this type. A record's number is its place among those of all chunks.

- `op` is 0 for a load, 1 a store, 2 an atomic, 3 the write-back of a cache line's untouched bytes, 4 a release, 5 an
  acquire.
- `detail` of an atomic is 4 x type + operation. Of a load it is 1 if the scalar cache answered. Of a store it is 1 if
  written back at the kernel's end, and 2 if it stands for freeing the buffer. Of a release or an acquire it is a
  `Sync`.
- `lane` is 0 for S, 1 V, 2 M, 3 MTE1, 4 MTE2, 5 MTE3, 6 FIX, 7 scalar stores, 8 write-backs. `seq` is the record's
  number in its lane, and `last` that of its last repeat. `clock` says how much of each lane was complete when it began.
- `core` is 2 x index, plus 1 for a cube core, or -1 for the host. Each stream adds 524,288 times its number, and has
  524,287 as its own. `launch` counts from 1.
- `buffer` is -1 in a release or an acquire. `owner` is the rank whose memory it is. `offset` is that of the first byte
  in the buffer, or a cross-core flag's id.
- `start`, `length`, `number` and `pitch` give the bursts, in physical addresses.
- `ref` of a load is how many stores of the job were visible. Of a store it is its number among the rank's, from 1. Of a
  release or an acquire it is the key that joins them, which is the rank's own unless it is negative.
"""

USE = np.dtype([("record", "<i8"), ("checked", "<i8"), ("low", "<i8"), ("high", "<i8")])
"""What became of bytes [low, high) of a load's payload: they reached the scalar unit, or were moved on."""


class StackEntry(Struct, frozen=True, array_like=True):
    """A call stack: its innermost frame, and the site that is the rest of it (or -1)."""

    caller: int
    file: str
    line: int
    function: str
    in_library: bool
    source: str
    fix: str = ""
    """The `__ordering_fix__` of a library's module: how its user waits for the work that it starts."""


class BufferEntry(Struct, frozen=True, array_like=True):
    name: str
    dtype: str
    itemsize: int
    shape: tuple[int, ...]
    nbytes: int
    site: int
    """Where it was allocated; -1 for a whole window."""
    window: str = ""
    """`data`, `status` or `debug`; empty for private GM."""
    group: int = -1
    offset: int = 0
    is_named: bool = False
    """Whether the job gave the name. If not, it was taken from the source line."""

    @property
    def is_whole_window(self) -> bool:
        return bool(self.window) and self.site < 0


class GroupEntry(Struct, frozen=True, array_like=True):
    id: int
    name: str
    members: tuple[int, ...]


class LaunchEntry(Struct, frozen=True, array_like=True):
    kernel: str
    kind: str
    blocks: int
    site: int


class Origin(Struct, frozen=True, array_like=True):
    """Where uninitialised data came from: a named source, or an instruction that computed with such data."""

    source: str
    parent: int
    site: int
    core: int
    lane: int
    is_zeros: bool = False


class Reader(Struct, array_like=True, frozen=True):
    """The part of a core that uses a value."""

    lane: int = 0
    """The scalar unit's, or the vector pipe's."""
    thread: int | None = None


SCALAR_UNIT, VECTOR_PIPE = Reader(), Reader(int(Timeline.V))


class UninitUse(Struct, array_like=True):
    """Uninitialised data reached the scalar unit, a thread, an index or the host."""

    tag: int
    site: int
    core: int
    subject: str
    count: int = 1
    is_tail: bool = False
    """Only the spare bits of a comparison were uninitialised. That counts if `Probed` says so."""
    reader: Reader = SCALAR_UNIT


class Wait(StrEnum):
    """What a core can be blocked on when the job stops."""

    POLL = "poll"
    THREADS = "poll by threads"
    PIPE_FLAG = "pipe flag"
    UNIT_FLAG = "unit flag"
    CROSS_CORE_FLAG = "cross-core flag"
    SYNC_ALL = "sync_all"
    HOST_BARRIER = "host barrier"
    HCCL = "HCCL task"
    COLLECTIVE = "HCCL collective"
    LIMIT = "instruction limit"
    ENDLESS = "endless loop"
    """A loop that provably repeats, and reads no GM."""
    DELIVERY = "delivery"
    """Stores are always delivered in the end, so a core waits for one only in a run that was cut short."""


class Watched(Struct, frozen=True, array_like=True):
    """A load that a stalled core repeats."""

    record: int
    seen: bytes
    held: bytes
    """What memory holds. It differs from `seen` only behind a stale cache line."""
    dtype: str = ""
    """The type as which the core reads it, if the core was asked."""


class Awaited(Struct, frozen=True, array_like=True):
    """A stalled core left its loop when it was shown `value` in each of `words`."""

    value: bytes
    words: tuple[tuple[int, int], ...]
    """Each is a place in the stall's `watched`, and an offset in that load's payload."""


class Stall(Struct, frozen=True):
    """A core that could not go on when nothing else could either."""

    wait: Wait
    site: int
    core: int = -1
    lane: int = 0
    subject: str = ""
    watched: tuple[Watched, ...] = ()
    missing: tuple[int, ...] = ()
    """The cores of its rank that have not signalled; for a collective, the members of its group."""
    turns: int = 0
    """How long it was left to run before it was given up, unless it provably repeats."""
    threads: ThreadStall | None = None
    trap: str = ""
    """Where the kernel trapped, when its loop gave up."""
    awaited: tuple[Awaited, ...] = ()
    """Ways to end a poll, the nearest first."""
    launch: int = 0
    """The number of its launch. 0 stands for the rank's last."""


class Unflushed(Struct, frozen=True, array_like=True):
    """A scalar store that a stalled core still has in its data cache."""

    core: int
    site: int
    start: int
    length: int


class Ending(Struct, frozen=True):
    """How a rank stopped. With no stalls and no failure, its `main` returned."""

    failed: bool = False
    stalls: tuple[Stall, ...] = ()
    unflushed: tuple[Unflushed, ...] = ()
    unstarted_blocks: int = 0
    instructions: int = 0
    unstarted_launch: int = 0
    """The launch of those blocks, as in `Stall`."""


class Injected(Struct, frozen=True, array_like=True):
    """An injected fault has taken effect."""

    fault: str
    """As the command line spells it."""
    effect: str
    record: int = -1
    """The signal that it hit, if it hit one."""


class Chunk(Struct, tag=True, omit_defaults=True):
    """What one rank did in one round. The lists continue those of its earlier chunks."""

    rank: int
    round: int = 0
    records: bytes = b""
    """Packed rows, one for each access or synchronisation."""
    uses: bytes = b""
    """Packed rows: which bytes of a load reached the scalar unit, or were copied on."""
    values: dict[int, bytes] = {}
    """The payloads of flag-sized accesses, and of stores to a debug window, by record."""
    threads: list[ThreadStep] = []
    """The steps of SIMT threads."""
    sites: list[StackEntry] = []
    """Call stacks. A record's `site` is a place in this list."""
    poll_sites: list[int] = []
    """The sites whose loads are waits."""
    spin_sites: list[int] = []
    """Where a core repeated a load until its value changed. They count as polls, unless `Probed` says otherwise."""
    buffers: list[BufferEntry] = []
    groups: list[GroupEntry] = []
    launches: list[LaunchEntry] = []
    origins: list[Origin] = []
    """Where uninitialised data came from."""
    junk_uses: list[UninitUse] = []
    """Where uninitialised data was used."""
    findings: list[Finding] = []
    """Those that the rank found by itself."""
    injected: list[Injected] = []
    """The injected faults that took effect."""
    ending: Ending | None = None
    """How the rank stopped, in its last chunk."""


class DeliveredStore(Struct, array_like=True, gc=False):
    """A store taking effect. It is its rank's next one."""

    rank: int
    changed: bytes | None
    """One bit for each `unit` bytes of the payload, least significant first; None if all changed."""
    unit: int
    start: int
    result: bytes | None = None
    """What a flag-sized atomic left in memory."""


class Deliveries(Struct, tag=True):
    """The stores delivered after a round, in order."""

    round: int
    landings: list[DeliveredStore]


class Probed(Struct, tag=True):
    """What trials found after the run. Sites have their numbers in `tables.Log`."""

    sites: list[int]
    """More poll sites."""
    plain: list[int] = []
    """Spin sites that are no polls."""
    purposes: list[tuple[int, Act, Purpose]] = []
    """Of SIMT threads' reads, by site and kind."""
    leeway: dict[int, bytes] = {}
    """By the step's place in the log."""
    spares: list[tuple[int, int, int]] = []
    """Waits that would have ended without their word's last changes: the step's place, the thread, and how many."""
    poll_spares: list[tuple[int, int, int]] = []
    """The same for polls of what threads write: the record, the word's offset from its start, and how many."""
    used_tails: list[int] = []
    """Where the spare bits of a comparison are loaded, and change what the job does."""

    def __bool__(self) -> bool:
        return bool(
            self.used_tails
            or self.sites
            or self.plain
            or self.purposes
            or self.leeway
            or self.spares
            or self.poll_spares
        )


Entry = Chunk | Deliveries | Probed
