"""A log with what several queries derive from it, and its records in the form in which people read them."""

from functools import cached_property

import numpy as np

from ..log.lanes import HOST
from ..log.records import CACHE_HIT, Op, Sync
from ..log.saved.reader import RunFiles
from ..log.saved.values import dtype_named
from ..memory.pattern import Array
from ..memory.stores import ATOMIC_TYPES, AtomicOp
from .answers import Access, Number, Record

_PLAIN = {op: Access[op.name] for op in Op}
_MOST_SHOWN_BYTES = 4096


class Index:
    def __init__(self, files: RunFiles) -> None:
        self.files = files
        self.log = log = files.log
        self.rows: Array = log.records
        self.op: Array = np.ascontiguousarray(log.records["op"])
        self.buffer: Array = np.ascontiguousarray(log.records["buffer"])
        self.is_store: Array = (self.op >= Op.STORE) & (self.op <= Op.WRITE_BACK)
        self._injected = {each.record: f"injected fault {each.fault}" for each in log.injected}
        self.dropped = [each.record for each in log.injected if each.fault.startswith("drop:")]

    @cached_property
    def is_poll(self) -> Array:
        found: Array = (self.op == Op.LOAD) & np.isin(self.rows["site"], list(self.log.poll_sites))
        return found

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

    def of_core(self, rank: int, core: int) -> Array:
        own = self.log.of_rank[rank]
        found: Array = own[self.rows["core"][own] == core]
        return found

    def kind(self, number: int) -> Access:
        if self.is_poll[number]:
            return Access.POLL
        if self.op[number] == Op.STORE and self.on_flag[number] and not any(self.log.values.get(number, b"\1")):
            return Access.CLEAR
        return _PLAIN[self.op[number]]

    def describe(self, number: int, span: tuple[int, int] | None = None, dtype: np.dtype | None = None) -> Record:
        """`span` narrows the subject and the value to those physical addresses."""
        log, row, site = self.log, self.rows[number], self.log.site(number)
        head = (number, int(log.round[number]), site.rank, site.core, site.core_kind, site.pipe, self.kind(number))
        place = (site.file, site.line, site.source, site.callers)
        if row["op"] >= Op.RELEASE:
            return Record(*head, self.sync_subject(number), *place)
        footprint, offset, is_atomic = log.footprint(number), int(row["offset"]), row["op"] == Op.ATOMIC
        low, high = span or (footprint.start, footprint.end)
        low, high = max(low, footprint.start), min(high, footprint.end)
        dtype = dtype or self.dtype(number)
        first, last = self.position(number, low), self.position(number, high)
        part = slice(first - first % dtype.itemsize, last + -last % dtype.itemsize)  # whole elements
        return Record(
            *head,
            log.label(number, low, high),
            *place,
            buffer=log.buffer(number).name,
            owner=int(row["owner"]),
            bytes=(offset + low - footprint.start, offset + high - footprint.start),
            value=_decoded(log.values.get(number), part, dtype),
            operation=AtomicOp(row["detail"] % 4).name.lower() if is_atomic else None,
            result=_decoded(self.left_by(number), part, dtype) if is_atomic else None,
            repeats=int(row["repeats"]),
            note=self._note(number, low, high),
        )

    def dtype(self, number: int) -> np.dtype:
        """That of a record's value. A polled window that has no allocations is taken to hold int32 flags."""
        row, buffer = self.rows[number], self.log.buffer(number)
        if row["op"] == Op.ATOMIC:
            return ATOMIC_TYPES[int(row["detail"]) // 4]
        return dtype_named("int32" if buffer.site < 0 and buffer.name in self.flags else buffer.dtype)

    def left_by(self, number: int) -> bytes | None:
        """What a store left in the bytes that it covers, if it landed and the log knows."""
        place = int(self.log.landed_as[number])
        if place < 0 or number in self.dropped:
            return None
        return self.log.landings[place].result if self.op[number] == Op.ATOMIC else self.log.values.get(number)

    def position(self, number: int, address: int) -> int:
        """How many bytes of a record's payload lie below an address."""
        start, length, count, pitch = self.log.footprint(number)
        burst, byte = divmod(max(address - start, 0), pitch) if count > 1 else (0, max(address - start, 0))
        return min(burst * length + min(byte, length), count * length)

    def changed(self, number: int, low: int, high: int) -> bool:
        """Whether a store that landed changed any word that has a byte in [low, high)."""
        landing = self.log.landings[int(self.log.landed_as[number])]
        skip = int(self.rows["start"][number]) - landing.start  # a cache line lands whole, but is logged in parts
        first, last = skip + self.position(number, low), skip + self.position(number, high)
        if landing.changed is None or first >= last:
            return first < last
        first, last = first // landing.unit, -(-last // landing.unit)
        return bool(int.from_bytes(landing.changed, "little") >> first & (1 << last - first) - 1)

    def _note(self, number: int, low: int, high: int) -> str:
        if number in self._injected:
            return self._injected[number]
        if not self.is_store[number]:
            return "from the scalar cache" if self.rows["detail"][number] == CACHE_HIT else ""
        if self.log.landed_as[number] < 0:
            return "never landed"
        return "changed nothing" if self.on_flag[number] and not self.changed(number, low, high) else ""

    def sync_subject(self, number: int) -> str:
        row = self.rows[number]
        match Sync(row["detail"]):
            case Sync.LAUNCH | Sync.LAUNCH_END as what:
                return f"{'start' if what is Sync.LAUNCH else 'end'} of {self.kernel(number)}"
            case Sync.THREADS | Sync.THREADS_END as what:
                return f"{'start' if what is Sync.THREADS else 'end'} of a SIMT function"
            case Sync.CROSS_CORE_FLAG:
                return f"cross-core flag {row['offset']}"
            case _:
                return "host barrier" if row["core"] == HOST else "sync_all"

    def kernel(self, number: int) -> str:
        launches, count = self.log.launches[self.log.rank[number]], int(self.rows["launch"][number])
        return launches[count - 1].kernel if 0 < count <= len(launches) else "a launch"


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
