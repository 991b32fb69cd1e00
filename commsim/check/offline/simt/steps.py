"""The threads' instructions as columns, together with the log records that touch the same bytes.

Such a record counts as a function of its own with one thread, so that one set of rules serves both. Addresses
become keys, which are equal only where accesses can be concurrent: a private allocation within one launch, UB
within one function, and windows throughout. Another pipe's access to UB is a function too, but has an entry.
"""

from typing import NamedTuple

import numpy as np

from ...._engine import field_column, joined_fields
from ....log.records import RecordKind, Sync
from ....log.tables import Log
from ....log.thread_steps import Act, Purpose, Region, ThreadStep
from ....memory.pattern import Array
from .. import spans
from ..spans import Spans

NEVER = 1 << 62
_FIRST_SCOPE, _SCOPE_BITS = 1 << 48, 38  # above every window; wider than any allocation
_ACTS = np.array([Act.LOAD, Act.STORE, Act.ATOMIC, Act.STORE])  # by RecordKind


class Runs(NamedTuple):
    """Row i says that `length[i]` threads from `thread[i]` on took part in `step[i]`."""

    step: Array
    thread: Array
    length: Array
    index_in_step: Array
    """The place of the run's first thread among all of its step's."""


class Steps:
    """Columns have an entry for each of `entries`, and then one for each of `records`."""

    records: Array
    begin: Array
    """For each function, its first record."""
    end: Array
    """For each function, its last record; -1 if it never ended."""
    _function: Array

    def __init__(self, log: Log) -> None:
        self.log = log
        self.entries: list[ThreadStep] = [step for _, step in log.thread_steps]
        self._targets = [step.target for step in self.entries]
        self._rank = np.array([rank for rank, _ in log.thread_steps])
        self._find_functions()
        self._find_runs()
        self._find_records()
        records = log.records[self.records]
        is_poll = log.is_poll()[self.records]
        self.act = np.append(self.column("act"), np.where(is_poll, Act.VOLATILE_LOAD, _ACTS[records["op"]]))
        self.purpose = np.append(self.column("purpose"), np.where(is_poll, Purpose.POLLED, Purpose.DISCARDED))
        self.is_of_threads: Array = np.append(~self._is_beside, np.zeros(len(records), np.bool_))
        self.site = np.append(self.column("site"), records["site"])
        self.barriers, self.publishes, self.cache = (
            np.append(self.column(name), np.zeros(len(records), np.int64))
            for name in ("barriers", "publishes", "cache")
        )
        self.function = np.append(self._function, len(self.begin) + np.arange(len(records)))
        self.begin, self.end = np.append(self.begin, self.records), np.append(self.end, self.records)
        self._find_times()

    def is_record(self, step: int) -> bool:
        return step >= len(self.entries)

    def column(self, field: str) -> Array:
        """One field of each of `entries`, or of its target. Bytes give their length."""
        name = field.removeprefix("target.")
        return field_column(self.entries if name == field else self._targets, name)

    def joined(self, field: str, dtype: type) -> Array:
        return joined_fields(self.entries, field, np.dtype(dtype))

    def _find_functions(self) -> None:
        log = self.log
        is_release, details = log.records["op"] == RecordKind.RELEASE, log.records["detail"]
        marks = [
            np.flatnonzero(is_release & ((details == mark) | (details == Sync.BESIDE_THREADS)))
            for mark in (Sync.THREADS, Sync.THREADS_END)
        ]
        begun, ended = (log.records["ref"][each] * log.ranks + log.rank[each] for each in marks)
        order = np.argsort(begun)
        self.begin, self.end = marks[0][order], np.full(len(order), -1)
        self.end[np.searchsorted(begun[order], ended)] = marks[1]
        self._function = np.searchsorted(begun[order], self.column("function") * log.ranks + self._rank)
        self._is_beside, shared = (self.begin == self.end)[self._function], self.column("shares_ub")
        first = np.searchsorted(begun[order], shared * log.ranks + self._rank)
        self._ub_scope = np.where(shared, first, self._function)

    def _find_runs(self) -> None:
        """Sets `runs` and `fences`, and for each of `runs` its keys, in `spans`."""
        per_step = self.column("counts") // 2
        step, length = np.arange(len(per_step), dtype=np.int32).repeat(per_step), self.joined("counts", np.int16)
        before = np.append(np.int16(0), np.cumsum(length, dtype=np.int16))  # it wraps round, which differences survive
        index = before[:-1] - before[np.cumsum(per_step) - per_step].repeat(per_step)
        everything = Runs(step, self.joined("threads", np.int16), length, index)
        is_access = self.column("act") < Act.FENCE
        per_step, is_access = per_step * is_access, is_access.repeat(per_step)
        self.runs, self.fences = (Runs(*(column[keep] for column in everything)) for keep in (is_access, ~is_access))
        self.size, self.stride, region = self.column("size"), self.column("stride"), self.column("target.region")
        is_private = region == Region.PRIVATE
        begins, bases = self.begin[self._function[is_private]], self.column("target.start")[is_private]
        self._bases = spans.distinct(bases)
        self._scopes = spans.distinct(self._scope(begins, bases))
        self.shift: Array = np.where(region == Region.UB, _FIRST_SCOPE + (self._ub_scope << _SCOPE_BITS), 0)
        """For each of `entries`, what turns its addresses into keys."""
        self.shift[is_private] = self._private_shift(begins, bases)
        low, high = self.joined("addresses", np.int64), self.stride.astype(np.int32).repeat(per_step)
        low += self.shift.repeat(per_step)
        high *= self.runs.length - 1
        high += self.size.astype(np.int32).repeat(per_step)
        high = high + low
        self.spans = Spans(self.runs.step, low, high)
        if (is_beside := self._is_beside.repeat(per_step)).any():
            keep = ~is_beside | spans.touching(self.spans, self.spans.where(~is_beside))
            self.runs, self.spans = Runs(*(column[keep] for column in self.runs)), self.spans.where(keep)

    def _scope(self, records: Array, bases: Array) -> Array:
        """A number for the launch of each record together with the private allocation that starts at its base."""
        log = self.log
        launch = log.records["launch"][records].astype(np.int64) * log.ranks + log.rank[records]
        return np.asarray(launch * len(self._bases) + np.searchsorted(self._bases, bases))

    def _private_shift(self, records: Array, bases: Array) -> Array:
        scope = len(self.begin) + np.searchsorted(self._scopes, self._scope(records, bases))
        return np.asarray(_FIRST_SCOPE + (scope << _SCOPE_BITS) - bases)

    def _find_records(self) -> None:
        """Sets `records`, and their `record_spans`, whose rows name steps."""
        log = self.log
        record, low, high = spans.of_records(log, np.flatnonzero(log.records["op"] < RecordKind.RELEASE))
        in_window = np.array([bool(each.window) for each in log.buffers], np.bool_)[log.records["buffer"][record]]
        bases = log.records["start"][record] - log.records["offset"][record]
        has_scope = np.isin(bases, self._bases) & np.isin(self._scope(record, bases), self._scopes)
        shift = np.where(in_window, 0, self._private_shift(record, bases))
        found = Spans(record, low + shift, high + shift).where(in_window | has_scope)
        found = found.where(spans.touching(found, self.spans)) if len(found.low) else found
        self.records, number = np.unique(found.record, return_inverse=True)
        shifts = np.zeros(len(log.records), np.int64)
        shifts[record] = shift
        self.record_keys: Array = log.records["start"][self.records] + shifts[self.records]
        """For each of `records`, the key of its first byte."""
        self.record_spans = found._replace(record=len(self.entries) + number)

    def _find_times(self) -> None:
        log, records, count = self.log, self.records, len(self.entries)
        self.issued: Array = np.argsort(
            np.argsort(np.append(2 * self.column("position"), 2 * records + 1), kind="stable")
        )
        """Its place in the log."""
        store = self.column("store")
        self.delivery: Array = np.append(log.delivery_of(self._rank, store), log.delivery_number[records])
        """Its place among the deliveries; -1 if it has none."""
        is_posted = np.append(store > 0, log.records["op"][records] != RecordKind.LOAD)
        seen = np.append(self.column("landed"), log.records["ref"][records])
        moment = np.where(is_posted, np.where(self.delivery < 0, NEVER, 2 * self.delivery + 1), 2 * seen)
        self.time: Array = np.argsort(np.lexsort((self.issued, moment)))
        """Its place in the order in which accesses took effect."""
        self.answered: Array = np.where(is_posted, NEVER, self.issued)
        """A place in the log by which it had read what it reads."""
        order = np.argsort(self._function, kind="stable")
        has_next = np.diff(self._function[order]) == 0
        self.answered[:count][order[:-1][has_next]] = self.issued[order[1:][has_next]]
