"""Which records happen before which, across cores and ranks.

The relation is Lamport's happens-before ("Time, Clocks, and the Ordering of Events in a Distributed System", 1978),
computed with vector clocks (Fidge 1988, Mattern 1989) that have one column for each timeline of each core.

A record's own clock says what its core had finished. What the core knew of others, it learnt at its acquire
points: polls that saw a store, and waits that a release answered. Only those points have a full vector clock.
That a plain poll acquires, and what it learns from ambiguous signals, are commsim's own rules.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...log.records import ONE_WAY, RecordKind
from ...log.tables import Log
from ...memory.pattern import Array, distinct
from . import spans
from .clock_columns import Timelines
from .flag_reads import Flags


class Count(NamedTuple):
    """A poll's view of one kind of signal."""

    signals: list[int]
    spare: int
    """How many of them it did not see."""


class PartialCounts(NamedTuple):
    counts: dict[int, list[Count]]
    """By poll. These replace what its timeline would acquire from the signals one by one."""
    discounted: set[tuple[int, int]]
    """Those signals, each with the timeline's column."""


class Ambiguity(NamedTuple):
    """Why polls may learn less than the stores that they saw would tell them."""

    earlier: "HappensBefore"
    """The estimate in which they were found. It says what precedes a store that is later in the log than the poll."""
    equal_stores: Mapping[int, set[int]]
    """For a plain store, the stores of the same value to the same bytes that nothing orders against it."""
    partial_counts: PartialCounts


class HappensBefore:
    def __init__(
        self,
        log: Log,
        timelines: Timelines,
        flags: Flags,
        ambiguity: Ambiguity | None = None,
        signals: Mapping[int, list[int]] | None = None,
    ) -> None:
        self.log = log
        self.timelines = timelines
        self.flags = flags
        self.equal_stores = ambiguity.equal_stores if ambiguity else {}
        self.discounted = ambiguity.partial_counts.discounted if ambiguity else set()
        self.sources: dict[int, list[int]] = (
            ambiguity.earlier.sources if ambiguity else _sources(log, flags, signals or {})
        )
        """For each acquire point, in the order of the log, the records that it acquires from."""
        self._index_points()
        self._propagate(ambiguity)

    def ordered(self, first: Array, second: Array, counts: Array | None = None) -> Array:
        """Whether each `first` is complete before its `second` begins. `counts` replaces their last repeats."""
        timelines = self.timelines
        needed, column = timelines.last[first] if counts is None else counts, timelines.column[first]
        known: Array = (timelines.actor[first] == timelines.actor[second]) & (
            timelines.clock[second, timelines.timeline[first]] >= needed
        )
        for points in self._point_before:
            known |= self._rows[self._row_of[points[second]], column] >= needed
        return known

    def follows_poll(self, polls: Array, second: Array) -> Array:
        follows: Array = (polls == second) | self.ordered(polls, second, self.timelines.seq[polls])
        return follows

    def arrived(self, store: int, low: int, high: int, second: int) -> bool:
        """Whether polls that `second` follows have seen, between them, all of a store's bytes in [low, high)."""
        seen = self.flags.seen_by(store)
        keep = self.follows_poll(seen.poll, np.full(len(seen.poll), second))
        return not spans.without(
            [(low, high)], list(zip(seen.low[keep].tolist(), seen.high[keep].tolist(), strict=True))
        )

    def completes_before(self, first: int, second: int) -> bool:
        return first < second and bool(self.ordered(np.array([first]), np.array([second]))[0])

    def precedes(self, first: int, second: int) -> bool:
        """Whether one record is ordered before another: it is complete, or polls have seen all that it stores."""
        if self.completes_before(first, second) or (first < second and first in self.sources.get(second, ())):
            return True
        footprint = self.log.footprint(first)
        return self.log.delivery_number[first] >= 0 and all(
            self.arrived(first, start, start + footprint.length, second) for start in footprint.starts()
        )

    def chain(self, first: int, second: int) -> list[int] | None:
        """The records on a path from one to the other. Neighbours are of one core, or joined by an edge."""
        if not self.precedes(first, second):
            return None
        timelines, path = self.timelines, [second]
        while path[-1] != first:
            here = path[-1]
            if (
                timelines.actor[first] == timelines.actor[here]
                and first < here
                and timelines.precedes_in_core(first, here)
            ):
                path.append(first)
                continue
            point, source = next(
                (point, source)
                for point in self.points_of[timelines.actor[here]]
                if first < point and (point == here or timelines.precedes_in_core(point, here))
                for source in self.sources[point]
                if source == first or self.precedes(first, source)
            )
            path += [source] if point == here else [point, source]
        return path[::-1]

    @cached_property
    def points_of(self) -> dict[int, list[int]]:
        """Each actor's acquire points."""
        points: dict[int, list[int]] = defaultdict(list)
        for point, actor in zip(self.sources, self.timelines.actor[list(self.sources)].tolist(), strict=True):
            points[actor].append(point)
        return points

    def is_sure(self, source: int, point: int) -> bool:
        """Whether nothing else could have ended the wait at `point` in the place of `source`."""
        return source not in self.equal_stores and (self.timelines.column[point], source) not in self.discounted

    def is_same(self, other: "HappensBefore") -> bool:
        return np.array_equal(self._rows, other._rows)

    def known_to(self, record: int) -> Array:
        row = np.zeros(self.timelines.width, np.uint32)
        self._learn(row, [record], set())
        return row

    def _index_points(self) -> None:
        """Points are numbered from 1 by timeline and time; 0 stands for none."""
        timelines, points = self.timelines, np.array(list(self.sources), np.int64)
        keys = timelines.column[points] << 32 | timelines.seq[points]
        order = np.argsort(keys)
        keys, self._number = np.append(-1, keys[order]), np.argsort(order) + 1
        self._row_of = np.zeros(len(keys), np.int64)
        acquiring = distinct(timelines.timeline[points])
        columns = timelines.columns_of[:, acquiring][timelines.actor].T
        found = np.searchsorted(keys, columns << 32 | timelines.clock[:, acquiring].T, "right") - 1
        self._point_before = np.where(keys[found] >> 32 == columns, found, 0)
        """For each timeline that acquires, and each record: the last point of that timeline that the record follows."""

    def _propagate(self, ambiguity: Ambiguity | None) -> None:
        records, points = self.log.records[list(self.sources)], list(self.sources)
        # These are barriers: the acquirer has released too, so all who leave one know the same, and share a row.
        is_barrier = ((records["op"] == RecordKind.ACQUIRE) & ~np.isin(records["detail"], ONE_WAY)).tolist()
        barriers = {id(self.sources[point]): 0 for point, shares in zip(points, is_barrier, strict=True) if shares}
        self._rows = np.zeros((1 + len(barriers) + is_barrier.count(False), self.timelines.width), np.uint32)
        latest: dict[int, int] = {}
        merged: defaultdict[int, set[int]] = defaultdict(set)
        used, columns = 0, self.timelines.column[points].tolist()
        for point, number, column, shares in zip(points, self._number.tolist(), columns, is_barrier, strict=True):
            sources = self.sources[point]
            row = barriers[id(sources)] if shares else 0
            if not row:
                row = used = used + 1
                if shares:
                    barriers[id(sources)] = row
                    self._learn(self._rows[row], sources, set())
                else:
                    self._rows[row] = self._rows[latest.get(column, 0)]
                    sure = self._learn_what_is_common(self._rows[row], point, ambiguity) if ambiguity else sources
                    self._learn(self._rows[row], sure, merged[column])
            self._row_of[number] = latest[column] = row

    def _learn_what_is_common(self, row: Array, point: int, ambiguity: Ambiguity) -> list[int]:
        """A poll learns only what all that it might have seen would tell it. Returns its other sources."""

        def known_to(store: int) -> Array:
            return (self if store < point else ambiguity.earlier).known_to(store)

        for source in filter(self.equal_stores.__contains__, self.sources[point]):
            np.maximum(row, np.minimum.reduce([*map(known_to, (source, *self.equal_stores[source]))]), out=row)
        for signals, spare in ambiguity.partial_counts.counts.get(point, ()):
            np.maximum(row, np.sort([*map(known_to, signals)], axis=0)[-spare - 1], out=row)
        return [source for source in self.sources[point] if self.is_sure(source, point)]

    def _learn(self, row: Array, sources: list[int], merged: set[int]) -> None:
        """Join what precedes `sources` into `row`, which holds the rows in `merged` already."""
        timelines = self.timelines
        if len(sources) == 1:
            columns = timelines.columns_of[timelines.actor[sources[0]]]
            row[columns] = np.maximum(row[columns], timelines.clock[sources[0]])
            inherited = set(self._row_of[self._point_before[:, sources[0]]].tolist())
        else:
            np.maximum.at(row, timelines.columns_of[timelines.actor[sources]].ravel(), timelines.clock[sources].ravel())
            inherited = set(self._row_of[self._point_before[:, sources]].ravel().tolist())
        for other in inherited - merged:
            np.maximum(row, self._rows[other], out=row)
        merged |= inherited
        row[-1] = 0


def _sources(log: Log, flags: Flags, signals: Mapping[int, list[int]]) -> dict[int, list[int]]:
    """The acquires of one key share one list. `signals` are the edges that pass through SIMT threads."""
    seen: defaultdict[int, dict[int, None]] = defaultdict(dict)
    for poll, store in zip(flags.sightings.poll.tolist(), flags.sightings.store.tolist(), strict=True):
        seen[poll][store] = None
    for point, origins in signals.items():
        seen[point].update(dict.fromkeys(origins))
    sources = {poll: list(stores) for poll, stores in seen.items()}
    releases: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    syncs = np.flatnonzero(log.records["op"] >= RecordKind.RELEASE)
    columns = (syncs, log.records["op"][syncs], log.rank[syncs], log.records["ref"][syncs])
    for record, op, rank, key in zip(*(column.tolist() for column in columns), strict=True):
        of_key = releases[-1 if key < 0 else rank, key]
        if op == RecordKind.RELEASE:
            of_key.append(record)
        else:
            sources[record] = of_key
    return dict(sorted(sources.items()))
