"""Happens-before across cores and ranks.

A record's own clock says what its core had finished. What the core knew of others, it learnt at its acquire
points: polls that saw a store, and waits that a release answered. Only those points have a full vector clock.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...log.records import Op, Sync
from ...log.tables import Log
from ...memory.pattern import Array, distinct
from . import spans
from .clock_columns import Lanes
from .counts import StandIns
from .flag_reads import Flags


class Doubts(NamedTuple):
    """Why polls may learn less than the stores that they saw would tell them."""

    earlier: "HappensBefore"
    """The estimate in which they were found. It says what precedes a store that is later in the log than the poll."""
    rivals: Mapping[int, set[int]]
    """For a plain store, the stores of the same value to the same bytes that nothing orders against it."""
    stand_ins: StandIns


class HappensBefore:
    def __init__(
        self,
        log: Log,
        lanes: Lanes,
        flags: Flags,
        doubts: Doubts | None = None,
        signals: Mapping[int, list[int]] | None = None,
    ) -> None:
        self.log = log
        self.lanes = lanes
        self.flags = flags
        self.rivals = doubts.rivals if doubts else {}
        self.discounted = doubts.stand_ins.discounted if doubts else set()
        self.sources: dict[int, list[int]] = doubts.earlier.sources if doubts else _sources(log, flags, signals or {})
        """For each acquire point, in the order of the log, the records that it acquires from."""
        self._index_points()
        self._propagate(doubts)

    def ordered(self, first: Array, second: Array, counts: Array | None = None) -> Array:
        """Whether each `first` is complete before its `second` begins. `counts` replaces their last repeats."""
        lanes = self.lanes
        needed, column = lanes.last[first] if counts is None else counts, lanes.column[first]
        known: Array = (lanes.actor[first] == lanes.actor[second]) & (lanes.clock[second, lanes.lane[first]] >= needed)
        for points in self._point_before:
            known |= self._rows[self._row_of[points[second]], column] >= needed
        return known

    def follows_poll(self, polls: Array, second: Array) -> Array:
        follows: Array = (polls == second) | self.ordered(polls, second, self.lanes.seq[polls])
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
        return self.log.landed_as[first] >= 0 and all(
            self.arrived(first, start, start + footprint.length, second) for start in footprint.starts()
        )

    def chain(self, first: int, second: int) -> list[int] | None:
        """The records on a path from one to the other. Neighbours are of one core, or joined by an edge."""
        if not self.precedes(first, second):
            return None
        lanes, path = self.lanes, [second]
        while path[-1] != first:
            here = path[-1]
            if lanes.actor[first] == lanes.actor[here] and first < here and lanes.precedes_in_core(first, here):
                path.append(first)
                continue
            point, source = next(
                (point, source)
                for point in self.points_of[lanes.actor[here]]
                if first < point and (point == here or lanes.precedes_in_core(point, here))
                for source in self.sources[point]
                if source == first or self.precedes(first, source)
            )
            path += [source] if point == here else [point, source]
        return path[::-1]

    @cached_property
    def edges(self) -> list[tuple[int, int]]:
        """Each store with a poll that acquired from it, and each release with its acquires."""
        return [(source, point) for point, sources in self.sources.items() for source in sources]

    @cached_property
    def points_of(self) -> dict[int, list[int]]:
        """Each actor's acquire points."""
        points: dict[int, list[int]] = defaultdict(list)
        for point, actor in zip(self.sources, self.lanes.actor[list(self.sources)].tolist(), strict=True):
            points[actor].append(point)
        return points

    def is_sure(self, source: int, point: int) -> bool:
        """Whether nothing else could have ended the wait at `point` in the place of `source`."""
        return source not in self.rivals and (self.lanes.column[point], source) not in self.discounted

    def is_same(self, other: "HappensBefore") -> bool:
        return np.array_equal(self._rows, other._rows)

    def known_to(self, record: int) -> Array:
        row = np.zeros(self.lanes.width, np.uint32)
        self._learn(row, [record], set())
        return row

    def _index_points(self) -> None:
        """Points are numbered from 1 by lane and time; 0 stands for none."""
        lanes, points = self.lanes, np.array(list(self.sources), np.int64)
        keys = lanes.column[points] << 32 | lanes.seq[points]
        order = np.argsort(keys)
        keys, self._number = np.append(-1, keys[order]), np.argsort(order) + 1
        self._row_of = np.zeros(len(keys), np.int64)
        acquiring = distinct(lanes.lane[points])
        columns = lanes.columns_of[:, acquiring][lanes.actor].T
        found = np.searchsorted(keys, columns << 32 | lanes.clock[:, acquiring].T, "right") - 1
        self._point_before = np.where(keys[found] >> 32 == columns, found, 0)
        """For each lane that acquires, and each record: the last point of that lane that the record follows."""

    def _propagate(self, doubts: Doubts | None) -> None:
        records, points = self.log.records[list(self.sources)], list(self.sources)
        # These are barriers: the acquirer has released too, so all who leave one know the same, and share a row.
        is_barrier = ((records["op"] == Op.ACQUIRE) & (records["detail"] != Sync.CROSS_CORE_FLAG)).tolist()
        barriers = {id(self.sources[point]): 0 for point, shares in zip(points, is_barrier, strict=True) if shares}
        self._rows = np.zeros((1 + len(barriers) + is_barrier.count(False), self.lanes.width), np.uint32)
        latest: dict[int, int] = {}
        merged: defaultdict[int, set[int]] = defaultdict(set)
        used, columns = 0, self.lanes.column[points].tolist()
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
                    sure = self._learn_what_is_doubtful(self._rows[row], point, doubts) if doubts else sources
                    self._learn(self._rows[row], sure, merged[column])
            self._row_of[number] = latest[column] = row

    def _learn_what_is_doubtful(self, row: Array, point: int, doubts: Doubts) -> list[int]:
        """A poll learns only what all that it might have seen would tell it. Returns its other sources."""

        def known_to(store: int) -> Array:
            return (self if store < point else doubts.earlier).known_to(store)

        for source in filter(self.rivals.__contains__, self.sources[point]):
            np.maximum(row, np.minimum.reduce([*map(known_to, (source, *self.rivals[source]))]), out=row)
        for signals, spare in doubts.stand_ins.counts.get(point, ()):
            np.maximum(row, np.sort([*map(known_to, signals)], axis=0)[-spare - 1], out=row)
        return [source for source in self.sources[point] if self.is_sure(source, point)]

    def _learn(self, row: Array, sources: list[int], merged: set[int]) -> None:
        """Join what precedes `sources` into `row`, which holds the rows in `merged` already."""
        lanes = self.lanes
        if len(sources) == 1:
            columns = lanes.columns_of[lanes.actor[sources[0]]]
            row[columns] = np.maximum(row[columns], lanes.clock[sources[0]])
            inherited = set(self._row_of[self._point_before[:, sources[0]]].tolist())
        else:
            np.maximum.at(row, lanes.columns_of[lanes.actor[sources]].ravel(), lanes.clock[sources].ravel())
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
    syncs = np.flatnonzero(log.records["op"] >= Op.RELEASE)
    columns = (syncs, log.records["op"][syncs], log.rank[syncs], log.records["ref"][syncs])
    for record, op, rank, key in zip(*(column.tolist() for column in columns), strict=True):
        of_key = releases[-1 if key < 0 else rank, key]
        if op == Op.RELEASE:
            of_key.append(record)
        else:
            sources[record] = of_key
    return dict(sorted(sources.items()))
