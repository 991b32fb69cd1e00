"""The pairs of accesses to global memory that conflict and are not ordered.

This is the usual definition of a data race, under happens-before. That unordered stores of equal flags are legal is
commsim's own rule.

Memory is cut wherever a write starts or ends. In each piece it is enough to test every access against its
neighbouring plain stores, since order is transitive. Only a piece that fails this is searched for all the
pairs of lines that race in it.
"""

from collections import defaultdict
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from ...log.records import RecordKind
from ...memory.pattern import Array
from ...memory.stores import is_flag_sized
from . import spans
from .happens_before import HappensBefore
from .spans import Spans

_READ, _STORE, _ATOMIC = range(3)
_CLASS_OF_OP = np.array([_READ, _STORE, _ATOMIC, _READ])  # a line's clean bytes are read, as far as ordering goes
_CONFLICTS = {_READ: (_STORE, _ATOMIC), _STORE: (_READ, _STORE, _ATOMIC), _ATOMIC: (_READ, _STORE)}


class Race(NamedTuple):
    """Two records, in the order of the log, and addresses at which they conflict."""

    first: int
    second: int
    low: int
    high: int
    is_missable: bool = False
    """The first is a poll, and the second takes back the signal that it waits for."""


class Conflicts:
    def __init__(self, order: HappensBefore, *, signals_only: bool = False) -> None:
        """With `signals_only`, it looks only where waits acquired from plain stores, which finds all equal stores."""
        self._order = order
        self._log = order.log
        self.races: list[Race] = []
        self.equal_stores: defaultdict[int, set[int]] = defaultdict(set)
        """Unordered stores of equal flags. They are legal, but a poll cannot tell them apart."""
        self._cut(signals_only)
        candidates = np.flatnonzero(np.isin(self._piece, self._unsettled_pieces()))
        first, second = self._all_pairs(candidates)
        is_open = ~self._is_settled(first, second)
        self._judge(first[is_open], second[is_open])

    def _cut(self, signals_only: bool) -> None:
        """Make one row for each access and piece, by piece and then in the order of the log."""
        log, flags = self._log, self._order.flags
        op = log.records["op"]
        writes = spans.of_records(log, np.flatnonzero((op == RecordKind.STORE) | (op == RecordKind.ATOMIC)))
        if signals_only:
            sources = self._order.sources
            polls = compress(sources.values(), op[list(sources)] != RecordKind.ACQUIRE)
            signals = np.fromiter(chain.from_iterable(polls), np.int64)
            writes = writes.where(
                spans.touching(writes, spans.of_records(log, signals[op[signals] == RecordKind.STORE]))
            )
        loads = spans.of_records(
            log, np.flatnonzero(((op == RecordKind.LOAD) & ~flags.is_poll) | (op == RecordKind.WRITE_BACK))
        )
        reads = Spans(*map(np.concatenate, zip(loads, flags.ordinary_parts(), strict=True)))
        every = Spans(*map(np.concatenate, zip(writes, reads.where(spans.touching(reads, writes)), strict=True)))
        every = every.where(np.argsort(every.record, kind="stable"))
        cuts = spans.distinct(np.concatenate(writes[1:]))
        rows, piece = spans.pieces(every, cuts)
        order = np.argsort(piece, kind="stable")
        rows, self._piece = rows[order], piece[order]
        self._record = every.record[rows]
        self._low = np.maximum(every.low[rows], cuts[self._piece])
        self._high = np.minimum(every.high[rows], cuts[self._piece + 1])
        self._class = _CLASS_OF_OP[op[self._record]]

    def _unsettled_pieces(self) -> Array:
        piece, rows = self._piece, np.arange(len(self._piece))
        stores = np.flatnonzero(self._class == _STORE)
        stores_before = np.searchsorted(stores, rows)
        padded = np.concatenate([[-1], stores, [-1]])
        others = rows[self._class != _STORE]
        first = np.concatenate([padded[stores_before], others])
        second = np.concatenate([rows, padded[stores_before[others] + 1]])
        keep = (first >= 0) & (second >= 0) & (piece[first] == piece[second])
        first, second = first[keep], second[keep]
        atomic = piece[self._class == _ATOMIC]
        mixed = atomic[np.isin(atomic, piece[self._class == _READ])]
        return np.concatenate([piece[first[~self._is_settled(first, second)]], mixed])

    def _all_pairs(self, rows: Array) -> tuple[Array, Array]:
        """Each access against the latest conflicting one of every timeline and line; earlier ones are over sooner."""
        log, record = self._log, self._record[rows]
        keys = self._order.timelines.column[record] * (len(log.sites) + 1) + log.records["site"][record]
        columns = (rows, self._piece[rows], self._class[rows], keys, record)
        first: list[int] = []
        second: list[int] = []
        current = -1
        latest: list[dict[object, int]] = []
        for row, piece, kind, key, number in zip(*(column.tolist() for column in columns), strict=True):
            if piece != current:
                current, latest = piece, [{}, {}, {}]
            for other in _CONFLICTS[kind]:
                first += latest[other].values()
            second += [row] * (len(first) - len(second))
            previous = latest[kind].get(key)
            if (
                kind == _STORE
                and previous is not None
                and log.values.get(self._record[previous]) != log.values.get(number)
            ):
                latest[kind][key, "another value"] = previous  # which another store equal to the latest would hide
            latest[kind][key] = row
        return np.array(first, np.int64), np.array(second, np.int64)

    def _is_settled(self, first_rows: Array, second_rows: Array) -> Array:
        """Ordered, or kept in order by one core's data cache, or seen whole by a poll that the second follows."""
        order, timelines = self._order, self._order.timelines
        first, second = self._record[first_rows], self._record[second_rows]
        settled = order.ordered(first, second)
        settled |= (
            (timelines.actor[first] == timelines.actor[second])
            & timelines.is_scalar[first]
            & timelines.is_scalar[second]
        )
        rest, seen = np.flatnonzero(~settled), order.flags.sightings
        rows, sighting = spans.expand(*(np.searchsorted(seen.store, first[rest], side) for side in ("left", "right")))
        pair = rest[rows]
        covers = (seen.low[sighting] <= self._low[second_rows[pair]]) & (
            self._high[second_rows[pair]] <= seen.high[sighting]
        )
        pair, sighting = pair[covers], sighting[covers]
        settled[pair[order.follows_poll(seen.poll[sighting], second[pair])]] = True
        return settled

    def _judge(self, first_rows: Array, second_rows: Array) -> None:
        log, order = self._log, self._order
        low = np.maximum(self._low[first_rows], self._low[second_rows])
        high = np.minimum(self._high[first_rows], self._high[second_rows])
        first, second = self._record[first_rows], self._record[second_rows]
        was_seen = np.isin(first, order.flags.sightings.store)
        are_stores = (self._class[first_rows] == _STORE) & (self._class[second_rows] == _STORE)
        columns = (first, second, low, high, was_seen, are_stores)
        for a, b, start, end, seen, stores in zip(*(column.tolist() for column in columns), strict=True):
            if seen and order.arrived(a, start, end, b):
                continue
            if log.records["op"][a] == RecordKind.WRITE_BACK and self._line_was_seen(a, b):
                continue
            if stores and self._are_equal_flags(a, b, start, end):
                self.equal_stores[a].add(b)
                self.equal_stores[b].add(a)
            else:
                self.races.append(Race(a, b, start, end))
        if self.equal_stores:
            self.races = [race for race in self.races if not self._reads_equal_bytes(race, log.records["op"])]

    def _line_was_seen(self, rest: int, second: int) -> bool:
        """The rest of a cache line arrives with the bytes that were stored, so a poll of those has seen it too."""
        log, seen = self._log, self._order.flags.sightings
        polls = seen.poll[log.delivery_number[seen.store] == log.delivery_number[rest]]
        return bool(self._order.follows_poll(polls, np.full(len(polls), second)).any())

    def _are_equal_flags(self, a: int, b: int, low: int, high: int) -> bool:
        log = self._log
        if not (is_flag_sized(log.footprint(a)) and is_flag_sized(log.footprint(b))):
            return False
        return spans.payload(log, a, low, high) == spans.payload(log, b, low, high)

    def _reads_equal_bytes(self, race: Race, op: Array) -> bool:
        """A load that follows one of several equal stores gets the same bytes whenever the others arrive."""
        store, load = (race.first, race.second) if op[race.second] == RecordKind.LOAD else (race.second, race.first)
        return op[load] == RecordKind.LOAD and any(
            self._log.footprint(equal).touches(race.low, race.high)
            and (self._order.completes_before(equal, load) or self._order.arrived(equal, race.low, race.high, load))
            for equal in self.equal_stores.get(store, ())
        )
