"""What the queries return. The fields are also those of `commsim log --json`."""

from enum import StrEnum
from itertools import groupby

from msgspec import Struct

from ..diagnostics.findings import Frame, actor_name, place

Number = int | float
_MOST_RUNS = 8


class Access(StrEnum):
    """What a record did. As a filter, `load` includes polls and `store` includes clears."""

    LOAD = "load"
    POLL = "poll"
    STORE = "store"
    CLEAR = "clear"
    """A plain store of zeros to a flag."""
    ATOMIC = "atomic"
    WRITE_BACK = "write-back"
    RELEASE = "release"
    ACQUIRE = "acquire"


class Record(Struct, frozen=True):
    """One access to global memory, or one end of a launch, barrier or cross-core flag."""

    number: int
    """As `commsim log` shows it, and as `SavedRun.why` takes it."""
    round: int
    rank: int
    """The rank that made the access."""
    core: int
    core_kind: str
    pipe: str
    kind: Access
    """As `commsim log --kind` names it."""
    subject: str
    """Such as `inbox[0:64]`, or `sync_all`."""
    file: str
    line: int
    source: str
    callers: tuple[Frame, ...]
    """Innermost first."""
    buffer: str | None = None
    owner: int | None = None
    """The rank whose memory it is."""
    bytes: tuple[int, int] | None = None
    """From the first byte to just past the last, within the buffer."""
    value: tuple[Number, ...] | None = None
    """What was loaded or stored, or an atomic's operand. The log keeps it for small accesses only."""
    operation: str | None = None
    """An atomic's: `add`, `max` or `min`."""
    result: tuple[Number, ...] | None = None
    """What an atomic left in memory."""
    repeats: int = 1
    """How often a loop made the same load."""
    saw: int | None = None
    """In a history, for a load: the record that had last changed those bytes."""
    note: str = ""
    threads: tuple[int, int] | None = None
    """The SIMT threads that made the access, from the first to just past the last."""
    stream: int = 0

    @property
    def actor(self) -> str:
        name = actor_name(self.rank, self.core, self.core_kind, self.stream)
        if self.threads is not None:
            first, end = self.threads
            return f"{name} thread {first}" if end == first + 1 else f"{name} threads {first}-{end - 1}"
        return name if self.core_kind in ("host", "stream") else f"{name} {self.pipe}"

    @property
    def where(self) -> str:
        """Its line, and that of the outermost caller if the line is a helper's."""
        return " < ".join(map(place, [Frame(self.file, self.line), *self.callers[-1:]]))

    @property
    def target(self) -> str:
        return self.subject if self.owner in (None, self.rank) else f"{self.subject} on rank {self.owner}"

    @property
    def shown_value(self) -> str:
        text = "" if self.value is None else numbers_text(self.value)
        if self.operation is not None:
            text = f"{self.operation} {text}" + ("" if self.result is None else f" -> {numbers_text(self.result)}")
        return text.strip()

    @property
    def remarks(self) -> str:
        saw = "" if self.saw is None else f"saw #{self.saw}"
        return "; ".join(filter(None, [saw, f"{self.repeats} times" if self.repeats > 1 else "", self.note]))


class Traffic(Struct, frozen=True):
    """The buffers of one name, on all ranks together."""

    name: str
    where: str
    """`data window`, `status window`, `debug window` or `private`."""
    dtype: str
    shape: tuple[int, ...]
    is_flag: bool
    """Whether some core polled it."""
    loads: int
    polls: int
    stores: int
    atomics: int
    bytes_read: int
    bytes_written: int
    bytes_remote: int
    """Read or written by a rank other than the owner."""


class Link(Struct, frozen=True):
    source: Record
    target: Record
    reason: str
    holds: bool = True


class Ordering(Struct, frozen=True):
    """Whether one record happens before another."""

    first: Record
    second: Record
    ordered: bool
    links: list[Link]
    """If ordered, the edges from `first` to `second`. If not, the way that comes nearest, with its gaps."""


def numbers_text(values: tuple[Number, ...]) -> str:
    """Such as `1, 0 (x7)`."""
    runs = [(text, len(list(run))) for text, run in groupby(values, number_text)]
    parts = [text if count == 1 else f"{text} (x{count})" for text, count in runs[:_MOST_RUNS]]
    return ", ".join(parts + ["..."] * (len(runs) > _MOST_RUNS))


def number_text(value: Number) -> str:
    return f"{value:.7g}" if isinstance(value, float) else str(value)
