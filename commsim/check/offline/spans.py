"""Byte ranges of log records, as columns, so that a million of them cost a few array operations."""

import re
from typing import NamedTuple

import numpy as np

from ...log.tables import Log
from ...memory.pattern import Array

Range = tuple[int, int]
_MANY = 1000


class Spans(NamedTuple):
    """Row i says that `record[i]` touches the physical addresses [low[i], high[i])."""

    record: Array
    low: Array
    high: Array

    def where(self, keep: Array) -> "Spans":
        return Spans(self.record[keep], self.low[keep], self.high[keep])

    def by_record(self) -> dict[int, list[Range]]:
        ranges: dict[int, list[Range]] = {}
        for record, low, high in zip(*(column.tolist() for column in self), strict=True):
            ranges.setdefault(record, []).append((low, high))
        return ranges


def expand(first: Array, end: Array) -> tuple[Array, Array]:
    """Every (i, n) with first[i] <= n < end[i], as two columns."""
    counts = np.maximum(end - first, 0)
    rows = np.repeat(np.arange(len(counts)), counts)
    return rows, np.arange(len(rows)) + (first - np.cumsum(counts) + counts)[rows]


def ends(rows: Array) -> Array:
    """The address after the last burst of each row of `Log.records`."""
    return np.asarray(rows["start"] + (rows["number"] - 1) * rows["pitch"] + rows["length"])


def of_records(log: Log, records: Array) -> Spans:
    """One span for each burst."""
    columns = log.records
    rows, burst = expand(np.zeros_like(records), columns["number"][records].astype(np.int64))
    record = records[rows]
    low = columns["start"][record] + burst * columns["pitch"][record]
    return Spans(record, low, low + columns["length"][record])


def of_uses(log: Log, uses: Array) -> Spans:
    """Where the used parts of loads' payloads were loaded from."""
    length = log.records["length"][uses["record"]]
    rows, burst = expand(uses["low"] // length, (uses["high"] - 1) // length + 1)
    record, length, before = uses["record"][rows], length[rows], burst * length[rows]
    start = log.records["start"][record] + burst * log.records["pitch"][record]
    low, high = np.maximum(uses["low"][rows] - before, 0), np.minimum(uses["high"][rows] - before, length)
    return Spans(record, start + low, start + high)


def checked_by(log: Log, record: int) -> list[Range]:
    """The addresses whose bytes one load passed on to the scalar unit."""
    spans = of_uses(log, log.uses[(log.uses["record"] == record) & (log.uses["checked"] == 1)])
    return union(spans.by_record().get(record, []))


def pieces(spans: Spans, cuts: Array) -> tuple[Array, Array]:
    """Every (i, n) such that span i overlaps [cuts[n], cuts[n + 1])."""
    first = np.maximum(np.searchsorted(cuts, spans.low, "right") - 1, 0)
    return expand(first, np.minimum(np.searchsorted(cuts, spans.high), len(cuts) - 1))


def touching(spans: Spans, others: Spans) -> Array:
    """For each span, whether it overlaps any of `others`."""
    order = np.argsort(others.low)
    reach = np.append(0, np.maximum.accumulate(others.high[order]))
    overlaps: Array = reach[np.searchsorted(others.low[order], spans.high)] > spans.low
    return overlaps


def distinct(values: Array) -> Array:
    """`np.unique` for values that are not negative, by sorting; its hashing is ten times slower on millions."""
    ordered = np.sort(values)
    return np.asarray(ordered[np.diff(ordered, prepend=-1) != 0])


def sorting(*columns: Array) -> Array:
    """The rows of integers in order: by the first column, then by the next, and then by their places.

    Sorting the bits that vary, with the places behind them, is several times as fast as `np.lexsort`.
    """
    count = len(columns[0])
    varying = [int(np.bitwise_or.reduce(each ^ each[0])) for each in columns if count >= _MANY]
    used = room = count.bit_length()
    if min(varying, default=-1) < 0 or room + sum(map(int.bit_count, varying)) > 63:
        return np.lexsort(columns[::-1])
    packed = np.arange(count)
    for column, mask in zip(columns[::-1], varying[::-1], strict=True):
        for bits in re.finditer("1+", f"{mask:b}"[::-1]):
            field = column.astype(np.int64, copy=False) >> bits.start()
            field &= (1 << len(bits[0])) - 1
            field <<= used
            packed |= field
            used += len(bits[0])
    packed.sort()
    packed &= (1 << room) - 1
    return packed


def union(ranges: list[Range]) -> list[Range]:
    joined: list[Range] = []
    for low, high in sorted(ranges):
        if joined and low <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(high, joined[-1][1]))
        else:
            joined.append((low, high))
    return joined


def without(ranges: list[Range], holes: list[Range]) -> list[Range]:
    holes, left = union(holes), []
    for low, high in union(ranges):
        for start, end in holes:
            if start < high and low < end:
                if low < start:
                    left.append((low, start))
                low = end
        if low < high:
            left.append((low, high))
    return left


def payload(log: Log, record: int, low: int, high: int, data: bytes | None = None) -> bytes | None:
    """What a record loaded or stored at [low, high), which lie in one burst; None if the log does not say."""
    data = log.values.get(record) if data is None else data
    start, length, _, pitch = log.footprint(record)
    burst, byte = divmod(low - start, pitch) if pitch else (0, low - start)
    first = burst * length + byte
    return None if data is None else data[first : first + high - low]
