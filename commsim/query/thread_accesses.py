"""SIMT threads' accesses to global memory as records, so that every query counts them.

The log has one entry for each instruction of a block. Here each run of neighbouring threads in such an entry is a
record. They are numbered after the log's own, whose numbers the findings cite.
"""

import copy

import numpy as np

from ..check.offline.simt.steps import Steps
from ..log.records import RecordKind
from ..log.tables import Log
from ..log.thread_steps import Act, Purpose, Region, ThreadStep
from ..memory.pattern import Array

_OPS = np.array([RecordKind.LOAD, RecordKind.LOAD, RecordKind.STORE, RecordKind.ATOMIC])  # by Act


class ThreadRecords:
    def __init__(self, log: Log) -> None:
        self._first = len(log.records)
        self._steps = steps = Steps(log)
        is_global = steps.column("target.region") != Region.UB
        self._runs = np.flatnonzero(is_global[steps.runs.step])
        self._step = steps.runs.step[self._runs]
        self._begin: Array = steps.begin[steps.function[self._step]]
        position = steps.column("position")[self._step]
        self.place: Array = np.argsort(
            np.argsort(np.append(2 * np.arange(self._first) + 1, 2 * position), kind="stable")
        )
        """For every record, its place in the order of the log."""
        self.immediate: Array = self._first + np.flatnonzero(steps.column("store")[self._step] == 0)
        """The records that wait for no delivery: loads, and writes to private GM."""
        self.log = self._extended(log)

    def holds(self, number: int) -> bool:
        return number >= self._first

    def entry(self, number: int) -> ThreadStep:
        return self._steps.entries[int(self._step[number - self._first])]

    def threads(self, number: int, low: int, high: int) -> tuple[int, int]:
        """Those that touch bytes [low, high) of a record."""
        runs, run, stride = self._steps.runs, self._runs[number - self._first], self.entry(number).stride
        first, last = (low // stride, -(-high // stride)) if stride else (0, int(runs.length[run]))
        return int(runs.thread[run]) + first, int(runs.thread[run]) + last

    def function(self, number: int) -> int:
        """The record that begins its function."""
        return int(self._begin[number - self._first])

    def payload(self, number: int) -> bytes | None:
        """The log keeps what flag-sized plain stores store. Threads that store to one word may disagree."""
        entry, run = self.entry(number), self._runs[number - self._first]
        values, count = np.frombuffer(entry.values, np.uint64), int(self._steps.runs.length[run])
        if entry.act is not Act.STORE or not len(values):
            return None
        own = values.repeat(count) if len(values) == 1 else values[self._steps.runs.index_in_step[run] :][:count]
        if not entry.stride and (own != own[0]).any():
            return None
        return own[: count if entry.stride else 1].astype(f"u{entry.size}").tobytes()

    def _extended(self, log: Log) -> Log:
        whole = copy.copy(log)
        whole.records = np.concatenate([log.records, self._rows(log)])
        whole.rank = np.append(log.rank, log.rank[self._begin])
        whole.round = np.append(log.round, np.array(log.thread_rounds, np.int32)[self._step])
        whole.delivery_number = np.append(log.delivery_number, self._steps.delivery[self._step])
        counts = np.bincount(whole.rank, minlength=log.ranks)
        whole.of_rank = np.split(np.lexsort((self.place, whole.rank)), np.cumsum(counts)[:-1])
        whole.poll_sites = log.poll_sites | {
            each.site for each in self._steps.entries if each.purpose >= Purpose.POLLED
        }
        return whole

    def _rows(self, log: Log) -> Array:
        """Core, pipe and launch are those of the function. Threads that share a word are its repeats."""
        steps, step, rows = self._steps, self._step, log.records[self._begin]
        low, high = steps.spans.low[self._runs], steps.spans.high[self._runs]
        buffers = [
            log.allocations[rank][each.target.buffer] if each.target.buffer >= 0 else -1
            for rank, each in log.thread_steps
        ]
        rows["buffer"] = np.array(buffers)[step]
        for field, name in {"site": "site", "owner": "target.owner", "ref": "landed"}.items():
            rows[field] = steps.column(name)[step]
        rows["op"], rows["detail"] = _OPS[steps.act[step]], 0
        rows["start"], rows["length"], rows["number"] = low - steps.shift[step], high - low, 1
        rows["offset"] = rows["start"] - steps.column("target.start")[step]
        rows["repeats"] = np.where(steps.stride[step], 1, steps.runs.length[self._runs])
        return rows
