"""A saved run in the Trace Event format, for Perfetto.

Time is logical. A round is as long as its busiest rank's records, each of which takes one step, and stores arrive
in a last step of their own. So what is drawn later came later in this run, but no length measures anything.
"""

import math
from collections.abc import Iterator
from functools import cache
from itertools import chain, islice
from typing import Any, BinaryIO

import msgspec
import numpy as np

from ..check.offline.analysis import happens_before
from ..diagnostics.findings import place, stream_name
from ..log.records import ONE_WAY, RecordKind, Sync
from ..log.saved.reader import RunFiles
from ..log.stacks import frames
from ..memory.pattern import Array
from ..pipes import HOST, Timeline, core_identity, stream_of
from ..query.flag_history import flag_changes
from ..query.index import Index

Event = dict[str, Any]
TIME = "logical time: 10 us stand for one step of the log, and say nothing of an NPU's speed"
_STEP, _SLICE = 10, 8
_BATCH = 4096
_TRACKS = Timeline.SCALAR_STORE  # for each core; the later timelines are the scalar pipe's


def write_trace(files: RunFiles, file: BinaryIO) -> None:
    """The events are written as they are made, since there may be millions."""
    index = Index(files, with_threads=False)
    head = {"displayTimeUnit": "ms", "otherData": {"time": TIME, "job": files.manifest.recipe.target}}
    file.write(msgspec.json.encode(head)[:-1] + b',"traceEvents":[')
    events, separator = _Trace(index).events(), b"\n"
    while batch := list(islice(events, _BATCH)):
        file.write(separator + msgspec.json.encode(batch)[1:-1])
        separator = b",\n"
    file.write(b"\n]}\n")


class _Trace:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._log = log = index.log
        numbers = np.arange(len(log.records))
        is_first = np.diff(log.round.astype(np.int64) * log.ranks + log.rank, prepend=-1) != 0
        step = numbers - np.maximum.accumulate(np.where(is_first, numbers, 0))
        rounds = np.union1d(log.round, index.files.delivery_round)
        lengths, own_round = np.ones(len(rounds), np.int64), np.searchsorted(rounds, log.round)
        np.maximum.at(lengths, own_round, step + 2)
        ends = 1 + np.cumsum(lengths)
        self._time: Array = _STEP * ((ends - lengths)[own_round] + step)
        self._end = _STEP * int(ends.max(initial=1))
        self._delivery_time: Array = _STEP * (ends[np.searchsorted(rounds, index.files.delivery_round)] - 1)
        timeline = log.records["lane"].astype(np.int64)
        self._track: Array = (
            1 + (log.records["core"] - HOST) * _TRACKS + np.where(timeline < _TRACKS, timeline, Timeline.S)
        )

    def events(self) -> Iterator[Event]:
        return chain(
            self._names(), self._launches(), self._slices(), self._arrows(), self._counters(), self._findings()
        )

    def _at(self, record: int) -> Event:
        return {"pid": int(self._log.rank[record]) + 1, "tid": int(self._track[record]), "ts": int(self._time[record])}

    def _names(self) -> Iterator[Event]:
        """Process 0 is the idle task to Perfetto, so rank r is process r + 1."""
        for rank, records in enumerate(self._log.of_rank):
            process = {"ph": "M", "pid": rank + 1, "tid": 0}
            yield {**process, "name": "process_name", "args": {"name": f"rank {rank}"}}
            yield {**process, "name": "process_labels", "args": {"labels": "logical time"}}
            yield {**process, "name": "process_sort_index", "args": {"sort_index": rank}}
            for track in np.unique(self._track[records]).tolist():
                core, timeline = divmod(track - 1, _TRACKS)
                number, kind = core_identity(core + HOST)
                name = {"host": "host", "stream": stream_name(number)}.get(kind)
                stream = f" on stream {stream_of(core + HOST)}" if stream_of(core + HOST) else ""
                name = name or f"{kind} core {number} {Timeline(timeline).name}{stream}"
                yield {**process, "tid": track, "name": "thread_name", "args": {"name": name}}
                yield {**process, "tid": track, "name": "thread_sort_index", "args": {"sort_index": track}}

    def _launches(self) -> Iterator[Event]:
        """A slice around all that a host or a core did in a launch. One that never ended lasts to the trace's end."""
        rows, begun = self._log.records, {}
        is_launch = (rows["op"] >= RecordKind.RELEASE) & (rows["detail"] <= Sync.LAUNCH_END)
        for record in np.flatnonzero(is_launch).tolist():
            actor = (int(self._log.rank[record]), int(rows["core"][record]))
            if rows["detail"][record] == Sync.LAUNCH:
                begun[actor] = record
            elif actor in begun:
                yield self._launch(begun.pop(actor), int(self._time[record]) + _SLICE + 1, "")
        yield from (self._launch(record, self._end, " (did not end)") for record in begun.values())

    def _launch(self, record: int, end: int, remark: str) -> Event:
        start = int(self._time[record]) - 1
        name = self._index.kernel(record) + remark
        return {"ph": "X", "cat": "launch", "name": name, **self._at(record), "ts": start, "dur": end - start}

    def _slices(self) -> Iterator[Event]:
        index, log = self._index, self._log
        line = cache(lambda site: place(frames(log.sites, site)[0]))
        for low in range(0, len(log.records), _BATCH):
            part = slice(low, low + _BATCH)
            fields = (index.rows[name][part] for name in ("site", "buffer", "owner", "offset", "repeats"))
            columns = (log.rank[part], self._track[part], self._time[part], index.size[part], *fields)
            for record, row in enumerate(zip(*(column.tolist() for column in columns), strict=True), low):
                rank, track, time, size, site, buffer, owner, offset, repeats = row
                kind, args = index.kind(record), {"record": record, "line": line(site)}
                if buffer >= 0:
                    args |= {"on rank": owner, "offset": offset, "bytes": size // max(repeats, 1), "times": repeats}
                name = f"{kind} {log.buffers[buffer].name if buffer >= 0 else index.sync_subject(record)}"
                where = {"pid": rank + 1, "tid": track, "ts": time, "dur": _SLICE}
                yield {"ph": "X", "cat": kind, "name": name, **where, "args": args}

    def _arrows(self) -> Iterator[Event]:
        """From each signal to the waits that it answered. Of a barrier's arrivals, the last is the signal."""
        rows, number = self._log.records, 0
        for wait, sources in happens_before(self._log).sources.items():
            is_poll = rows["op"][wait] == RecordKind.LOAD
            if not is_poll and rows["detail"][wait] <= Sync.LAUNCH_END:
                continue
            name = self._log.buffer(wait).name if is_poll else self._index.sync_subject(wait)
            is_barrier = not is_poll and rows["detail"][wait] not in ONE_WAY
            for signal in sources[-1:] if is_barrier else sources:
                number += 1
                flow = {"cat": "signal", "name": name, "id": number}
                yield {"ph": "s", **flow, **self._at(signal)}
                yield {"ph": "f", "bp": "e", **flow, **self._at(wait)}

    def _counters(self) -> Iterator[Event]:
        seen: set[tuple[int, str]] = set()
        for record, owner, word, value in flag_changes(self._index):
            counter = {"ph": "C", "cat": "flag", "name": word, "pid": owner + 1, "tid": 0}
            if (owner, word) not in seen and self._log.buffer(record).window:
                seen.add((owner, word))
                yield {**counter, "ts": 0, "args": {"value": 0}}
            if math.isfinite(value):
                time = int(self._delivery_time[self._log.delivery_number[record]])
                yield {**counter, "ts": time, "args": {"value": value}}

    def _findings(self) -> Iterator[Event]:
        for finding in self._index.files.findings:
            mark = {"ph": "i", "cat": "finding", "name": f"{finding.kind}", "args": {"message": finding.message}}
            records = [site.record for site in finding.sites if site.record is not None]
            yield from ({**mark, "s": "t", **self._at(record)} for record in records)
            if not records:
                yield {**mark, "s": "g", "pid": 1, "tid": 0, "ts": self._end}
