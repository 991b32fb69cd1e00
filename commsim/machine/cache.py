"""The scalar unit's data cache: private, write-back, and coherent with nothing.

Lines leave only at `dcci` and at the kernel's end. The hardware may evict one sooner, so a write-back is
logged as able to happen at any time since its scalar store.
"""

from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from ..log.recorder import Step
from ..log.records import AT_KERNEL_END, CACHE_HIT, RecordKind, Unflushed
from ..memory.buffer import Buffer
from ..memory.footprint import Bursts
from ..memory.pattern import Array
from .gm_port import Fetched, GmPort
from .pipeline import Pipeline

LINE = 64


@dataclass(slots=True)
class _Line:
    start: int
    buffer: Buffer
    data: Array
    tags: Array | None
    clock: int
    """The core's clock when the line was fetched."""
    delivered: int
    seen_since: int = 0
    """The clock just after the load that fetched it, if one did. The line holds all that this load waited for."""
    dirty: dict[int, tuple[int, int]] = field(default_factory=dict)
    """For each stored byte, the site and the clock of its store."""

    def fetch(self, footprint: Bursts) -> Fetched:
        part = slice(footprint.start - self.start, footprint.end - self.start)
        has_uninit = self.tags is not None and self.tags[part].any()
        return self.data[None, part], self.tags[None, part] if has_uninit and self.tags is not None else None

    def runs(self) -> list[tuple[int, int, tuple[int, int] | None]]:
        """Byte ranges, each with the site and clock of the store that wrote it, or None if nothing did."""
        return [
            (run[0], run[-1] + 1, store) for store, part in groupby(range(LINE), self.dirty.get) if (run := [*part])
        ]


class DataCache:
    def __init__(self, core: Pipeline, port: GmPort) -> None:
        self._core = core
        self._port = port
        self._lines: dict[int, _Line] = {}

    def load(self, buffer: Buffer, footprint: Bursts, site: int) -> Fetched:
        core = self._core
        start = footprint.start - footprint.start % LINE
        line = self._lines.get(start)
        step = core.order.scalar_load(site)
        if line is None:
            self._port.await_own(Bursts(start, LINE))
            data, tags, loaded = self._port.load(buffer, footprint, step)
            self._fill(start, buffer, step[2]).seen_since = core.order.scalar_clock()
        elif all(byte in line.dirty for byte in range(footprint.start - start, footprint.end - start)):
            return line.fetch(footprint)
        else:
            as_of_fill: Step = (step[0], step[1], line.seen_since or line.clock, site)
            data, tags, loaded = self._port.observe(
                buffer, footprint, as_of_fill, line.fetch, CACHE_HIT, line.delivered
            )
        loaded.tell(core.recorder, True, 0, footprint.length)
        return data, tags

    def store(self, buffer: Buffer, address: int, value: bytes, site: int) -> None:
        core = self._core
        offset, line = address % LINE, self.line_to_write(buffer, address)
        clock = core.order.scalar_load(site)[2]  # counted, to place it among the core's other work
        line.data[offset : offset + len(value)] = np.frombuffer(value, np.uint8)
        if line.tags is not None:
            line.tags[offset : offset + len(value)] = 0
        line.dirty.update(dict.fromkeys(range(offset, offset + len(value)), (site, clock)))
        core.waits.stored(site, Bursts(address, len(value)), line.data[offset : offset + len(value)])

    def resident(self, address: int) -> _Line | None:
        return self._lines.get(address - address % LINE)

    def line_to_write(self, buffer: Buffer, address: int) -> _Line:
        """The line that holds `address`, fetched if need be, as a store does before it changes it."""
        line = self.resident(address)
        if line is None:
            start, clock = address - address % LINE, self._core.order.scalar_clock()
            self._port.await_own(Bursts(start, LINE))
            line = self._fill(start, buffer, clock)
        return line

    def flush(self, address: int) -> None:
        line = self._lines.pop(address - address % LINE, None)
        if line is not None and line.dirty:
            self._write_back(line, 0)

    def flush_all(self, at_kernel_end: bool = False) -> None:
        lines, self._lines = self._lines, {}
        for line in lines.values():
            if line.dirty:
                self._write_back(line, AT_KERNEL_END if at_kernel_end else 0)

    def unflushed(self) -> list[Unflushed]:
        return [
            Unflushed(self._core.number, store[0], line.start + low, high - low)
            for line in self._lines.values()
            if line.dirty
            for low, high, store in line.runs()
            if store is not None
        ]

    def _fill(self, start: int, buffer: Buffer, clock: int) -> _Line:
        data, tags = self._port.fetch(Bursts(start, LINE))
        line = _Line(
            start, buffer, data[0].copy(), None if tags is None else tags[0], clock, self._core.device.delivered
        )
        self._lines[start] = line
        return line

    def _write_back(self, line: _Line, detail: int) -> None:
        """The whole line is stored, so bytes that the core never touched go back as they were fetched."""
        core = self._core
        any_site, parts = next(iter(line.dirty.values()))[0], []
        for low, high, store in line.runs():
            if store is None:
                step = core.order.write_back(line.seen_since or line.clock, any_site)
                parts.append((RecordKind.WRITE_BACK, step, low, min(high, line.buffer.end - line.start)))
            else:
                parts.append((RecordKind.STORE, core.order.write_back(store[1], store[0]), low, high))
        if core.waits.is_changed:
            core.waits.before_access(parts[-1][1], Bursts(line.start, LINE))
        number = self._port.post(Bursts(line.start, LINE), line.data, line.tags, None)
        for op, step, low, high in parts:
            if low < high:
                part = Bursts(line.start + low, high - low)
                self._port.log_store(op, detail, line.buffer, part, step, line.data[low:high], number)
