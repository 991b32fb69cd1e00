"""A log with what several queries derive from it, and its records in the form in which people read them."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..log.records import CACHE_HIT, FREES, LaunchEntry, RecordKind, Sync
from ..log.saved.reader import RunFiles
from ..log.saved.values import dtype_named
from ..log.stacks import make_site
from ..memory.pattern import Array
from ..memory.stores import ATOMIC_TYPES, AtomicOp
from ..pipes import HOST, Timeline
from .answers import Access, Number, Record

if TYPE_CHECKING:
    from .thread_accesses import ThreadRecords

NEVER = np.iinfo(np.int64).max
_PLAIN = {int(op): Access[op.name] for op in RecordKind}
_MOST_SHOWN_BYTES = 4096


class Index:
    def __init__(self, files: RunFiles, *, with_threads: bool = True) -> None:
        self.files = files
        self._threads: ThreadRecords | None = None
        if with_threads and files.log.thread_steps:
            from . import thread_accesses as threads  # which imports the analysis

            self._threads = threads.ThreadRecords(files.log)
        self.log = log = self._threads.log if self._threads else files.log
        self.place: Array = self._threads.place if self._threads else np.arange(len(log.records))
        """Where each record stands in the log. Only those of SIMT threads are numbered in another order."""
        self.rows: Array = log.records
        self.op: Array = np.ascontiguousarray(log.records["op"])
        self.buffer: Array = np.ascontiguousarray(log.records["buffer"])
        self.is_store: Array = (self.op >= RecordKind.STORE) & (self.op <= RecordKind.WRITE_BACK)
        self._injected = {each.record: f"injected fault {each.fault}" for each in log.injected}
        self.dropped = [each.record for each in log.injected if each.fault.startswith("drop:")]

    @cached_property
    def is_poll(self) -> Array:
        return self.log.is_poll()

    @cached_property
    def flags(self) -> set[str]:
        """The names of the buffers that some core polled."""
        return {self.log.buffers[number].name for number in np.unique(self.buffer[self.is_poll]).tolist()}

    @cached_property
    def on_flag(self) -> Array:
        return np.array([*(each.name in self.flags for each in self.log.buffers), False])[self.buffer]

    @cached_property
    def size(self) -> Array:
        """The bytes that each record moved, counting its repeats."""
        moved: Array = self.rows["length"] * self.rows["number"] * self.rows["repeats"]
        return moved

    @cached_property
    def moment(self) -> Array:
        """When accesses took effect in memory: a store at its delivery, and anything else between two deliveries."""
        is_posted, delivered = self.is_store.copy(), self.log.delivery_number
        is_posted[self._threads.immediate if self._threads else []] = False
        moment = np.where(is_posted, 2 * delivered + 1, 2 * self.rows["ref"]) * len(delivered) + self.place
        syncs = np.flatnonzero(self.op >= RecordKind.RELEASE)
        before = np.searchsorted(self.files.delivery_round, self.log.round[syncs])
        moment[syncs] = 2 * before * len(delivered) + self.place[syncs]
        return np.where(is_posted & (delivered < 0), NEVER, moment)

    def in_order(self, numbers: Array) -> Array:
        found: Array = numbers[np.argsort(self.place[numbers], kind="stable")]
        return found

    def simt(self, number: int) -> "ThreadRecords | None":
        """Where to learn more of a record, if SIMT threads made it."""
        return self._threads if self._threads and self._threads.holds(number) else None

    def payload(self, number: int) -> bytes | None:
        """What was loaded or stored, or an atomic's operand, if the log keeps it."""
        return simt.payload(number) if (simt := self.simt(number)) else self.log.values.get(number)

    def of_core(self, rank: int, core: int) -> Array:
        own = self.log.of_rank[rank]
        found: Array = own[self.rows["core"][own] == core]
        return found

    def kind(self, number: int) -> Access:
        if self.is_poll[number]:
            return Access.POLL
        op = int(self.op[number])  # a NumPy scalar is slow to compare with an enum
        if op == RecordKind.STORE and self.on_flag[number] and not any(self.payload(number) or b"\1"):
            return Access.CLEAR
        return _PLAIN[op]

    def describe(self, number: int, span: tuple[int, int] | None = None, dtype: np.dtype | None = None) -> Record:
        """`span` narrows the subject and the value to those physical addresses."""
        log, row, site = self.log, self.rows[number], self.log.site(number)
        head = (number, int(log.round[number]), site.rank, site.core, site.core_kind, site.pipe, self.kind(number))
        stream = site.stream
        if not site.line and (launch := self._launch(number)):  # its kernel is a library's function
            site = make_site(log.sites, launch.site, site.rank, HOST, Timeline.S)
        place = (site.file, site.line, site.source, site.callers)
        if row["op"] >= RecordKind.RELEASE:
            return Record(*head, self.sync_subject(number), *place, stream=stream)
        footprint, offset, simt = log.footprint(number), int(row["offset"]), self.simt(number)
        is_atomic = row["op"] == RecordKind.ATOMIC and not simt  # the log does not say what a thread's atomic computes
        low, high = span or (footprint.start, footprint.end)
        low, high = max(low, footprint.start), min(high, footprint.end)
        dtype = dtype or self.dtype(number)
        first, last = self.position(number, low), self.position(number, high)
        part = slice(first - first % dtype.itemsize, last + -last % dtype.itemsize)  # whole elements
        return Record(
            *head,
            log.label(number, low, high),
            *place,
            stream=stream,
            buffer=log.buffer(number).name,
            owner=int(row["owner"]),
            bytes=(offset + low - footprint.start, offset + high - footprint.start),
            value=_decoded(self.payload(number), part, dtype),
            operation=AtomicOp(row["detail"] % 4).name.lower() if is_atomic else None,
            result=_decoded(self.left_by(number), part, dtype) if is_atomic else None,
            repeats=int(row["repeats"]),
            note=self._note(number, low, high),
            threads=simt.threads(number, low - footprint.start, high - footprint.start) if simt else None,
        )

    def dtype(self, number: int) -> np.dtype:
        """That of a record's value. A polled window that has no allocations is taken to hold int32 flags."""
        row, buffer = self.rows[number], self.log.buffer(number)
        if simt := self.simt(number):
            size = simt.entry(number).size
            return dtype_named(buffer.dtype if size == buffer.itemsize else f"int{8 * size}")
        if row["op"] == RecordKind.ATOMIC:
            return ATOMIC_TYPES[int(row["detail"]) // 4]
        return dtype_named("int32" if buffer.site < 0 and buffer.name in self.flags else buffer.dtype)

    def left_by(self, number: int) -> bytes | None:
        """What a store left in the bytes that it covers, if it was delivered and the log knows."""
        if self.moment[number] == NEVER or number in self.dropped:
            return None
        is_computed = self.op[number] == RecordKind.ATOMIC and not self.simt(number)
        return self.log.deliveries[self.log.delivery_number[number]].result if is_computed else self.payload(number)

    def position(self, number: int, address: int) -> int:
        """How many bytes of a record's payload lie below an address."""
        start, length, count, pitch = self.log.footprint(number)
        burst, byte = divmod(max(address - start, 0), pitch) if count > 1 else (0, max(address - start, 0))
        return min(burst * length + min(byte, length), count * length)

    def changed(self, number: int, low: int, high: int) -> bool:
        """Whether a delivered store changed any word that has a byte in [low, high). A thread's is taken to."""
        if self.simt(number):
            return self.position(number, low) < self.position(number, high)
        delivery = self.log.deliveries[int(self.log.delivery_number[number])]
        skip = int(self.rows["start"][number]) - delivery.start  # a cache line arrives whole, but is logged in parts
        first, last = skip + self.position(number, low), skip + self.position(number, high)
        if delivery.changed is None or first >= last:
            return first < last
        first, last = first // delivery.unit, -(-last // delivery.unit)
        return bool(int.from_bytes(delivery.changed, "little") >> first & (1 << last - first) - 1)

    def _note(self, number: int, low: int, high: int) -> str:
        if number in self._injected:
            return self._injected[number]
        if not self.is_store[number]:
            return "from the scalar cache" if self.rows["detail"][number] == CACHE_HIT else ""
        if self.moment[number] == NEVER:
            return "frees it" if self.rows["detail"][number] == FREES else "never delivered"
        return "changed nothing" if self.on_flag[number] and not self.changed(number, low, high) else ""

    def sync_subject(self, number: int) -> str:
        row = self.rows[number]
        match Sync(row["detail"]):
            case Sync.LAUNCH | Sync.LAUNCH_END as what:
                return f"{'start' if what is Sync.LAUNCH else 'end'} of {self.kernel(number)}"
            case Sync.THREADS | Sync.THREADS_END as what:
                return f"{'start' if what is Sync.THREADS else 'end'} of a SIMT function"
            case Sync.BESIDE_THREADS:
                return "access to UB beside a SIMT function"
            case Sync.STREAM:
                return "stream task"
            case Sync.HCCL:
                return "HCCL task"
            case Sync.CROSS_CORE_FLAG:
                return f"cross-core flag {row['offset']}"
            case _:
                return "host barrier" if row["detail"] == Sync.HOST_BARRIER else "sync_all"

    def kernel(self, number: int) -> str:
        return launch.kernel if (launch := self._launch(number)) else "a launch"

    def _launch(self, number: int) -> LaunchEntry | None:
        launches, count = self.log.launches[self.log.rank[number]], int(self.rows["launch"][number])
        return launches[count - 1] if 0 < count <= len(launches) else None


def numbers_of(payload: bytes, dtype: np.dtype) -> tuple[Number, ...]:
    """Bytes that are no whole number of elements are given as they are."""
    if len(payload) % dtype.itemsize:
        return tuple(payload)
    values = np.frombuffer(payload, dtype)
    if dtype.kind == "c":
        values = values.view(values.real.dtype)
    elif dtype.kind not in "iuf":
        values = values.astype(np.float32) if "float" in dtype.name else values.view(np.uint8)
    return tuple(values.tolist())


def _decoded(payload: bytes | None, part: slice, dtype: np.dtype) -> tuple[Number, ...] | None:
    return None if payload is None or part.stop - part.start > _MOST_SHOWN_BYTES else numbers_of(payload[part], dtype)
