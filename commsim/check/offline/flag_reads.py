"""Which stores each poll saw: the reads-from relation of memory models.

Atomics continue what a store began, as in a release sequence of C++.

The bytes that polls check are cut into cells, each of which any store or poll covers whole or not at all. A
cell's history is the stores that changed it, in the order of their delivery. A poll sees, of the history up to
its own time, the last plain store and the atomics since. A store that changed nothing cannot be told from its
absence, so no poll sees it; that rule is commsim's own.
"""

from collections.abc import Iterator
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ...log.records import RecordKind
from ...log.tables import Log
from ...memory.pattern import Array
from . import spans
from .clock_columns import Timelines
from .spans import Range, Spans


class Sightings(NamedTuple):
    """Row i says that `poll[i]` was the first of its timeline to see `store[i]`, which had arrived in [low, high)."""

    store: Array
    poll: Array
    low: Array
    high: Array


class Looks(NamedTuple):
    """Row i says that `poll[i]` checked `cell[i]` when its history ended before entry `end[i]`."""

    poll: Array
    cell: Array
    end: Array


class Flags:
    def __init__(self, log: Log, timelines: Timelines) -> None:
        self._log, column_of = log, timelines.column
        records, uses = log.records, log.uses
        self.is_poll: Array = log.is_poll()
        self.checked = spans.of_uses(log, uses[self.is_poll[uses["record"]] & (uses["checked"] == 1)])
        stores = spans.of_records(log, np.flatnonzero(log.delivery_number >= 0))
        stores = stores.where(spans.touching(stores, self.checked))
        self.cuts: Array = spans.distinct(np.concatenate([*self.checked[1:], *stores[1:]]))
        """Cell n is the addresses [cuts[n], cuts[n + 1])."""
        rows, cells = spans.pieces(self.checked, self.cuts)
        self._write_history(stores, cells)
        polls = self.checked.record[rows]
        order = np.lexsort((polls, cells, column_of[polls]))
        polls, cells = polls[order], cells[order]
        self.looks = Looks(polls, cells, self._position(cells, records["ref"][polls]))
        """By timeline, then cell, then time."""
        self.sightings = self._sight(column_of)
        """By store."""
        self.waits = self._group_waits(timelines)
        """The first and the last of `looks` for each wait and cell. A wait is polls with no other record between."""

    def cell(self, number: int) -> Range:
        return int(self.cuts[number]), int(self.cuts[number + 1])

    def cells_in(self, low: int, high: int) -> range:
        first = max(int(np.searchsorted(self.cuts, low, "right")) - 1, 0)
        return range(first, min(int(np.searchsorted(self.cuts, high)), len(self.cuts) - 1))

    def entries(self, cell: int) -> range:
        """Where a cell's history lies in `history`."""
        return range(*np.searchsorted(self.history_cell, [cell, cell + 1]).tolist())

    def value(self, entry: int) -> bytes | None:
        """What a cell held after an entry of its history, if the log says."""
        return self.values(np.array([entry]))[0]

    def values(self, entries: Array) -> list[bytes | None]:
        log, stores, cells = self._log, self.history[entries], self.history_cell[entries]
        rows, low = log.records[stores], self.cuts[cells]
        burst, byte = np.divmod(low - rows["start"], np.where(rows["pitch"] > 0, rows["pitch"], rows["length"]))
        firsts = burst * rows["length"] + byte
        places = map(slice, firsts.tolist(), (firsts + self.cuts[cells + 1] - low).tolist())
        results = (log.deliveries[number].result for number in log.delivery_number[stores].tolist())
        stored = map(log.values.get, np.where(rows["op"] == RecordKind.ATOMIC, -1, stores).tolist())
        held = (result or payload for result, payload in zip(results, stored, strict=True))
        return [data and data[place] for data, place in zip(held, places, strict=True)]

    def looks_of(self, poll: int) -> Iterator[tuple[int, int]]:
        """The cells that a poll checked, each with the `end` of its history then."""
        rows = _rows_with(poll, *self._by_poll)
        return zip(self.looks.cell[rows].tolist(), self.looks.end[rows].tolist(), strict=True)

    def looks_at(self, cell: int) -> Iterator[tuple[int, int]]:
        """The polls that checked a cell, each with the `end` of its history then."""
        rows = _rows_with(cell, *self._by_cell)
        return zip(self.looks.poll[rows].tolist(), self.looks.end[rows].tolist(), strict=True)

    @cached_property
    def _by_poll(self) -> tuple[Array, Array]:
        return _sorted(self.looks.poll)

    @cached_property
    def _by_cell(self) -> tuple[Array, Array]:
        return _sorted(self.looks.cell)

    def seen_by(self, store: int) -> Sightings:
        rows = slice(*np.searchsorted(self.sightings.store, [store, store + 1]).tolist())
        return Sightings(*(column[rows] for column in self.sightings))

    def ordinary_parts(self) -> Spans:
        """What polls load as any load does: the bytes that they move on, outside the blocks that they check."""
        uses = self._log.uses
        moved = spans.of_uses(self._log, uses[self.is_poll[uses["record"]] & (uses["checked"] == 0)])
        checked = self.checked.where(np.isin(self.checked.record, moved.record, kind="table"))
        blocks = Spans(checked.record, *self._whole_blocks(checked.low, checked.high)).by_record()
        rows = [
            (record, *part)
            for record, ranges in moved.by_record().items()
            for part in spans.without(ranges, blocks.get(record, []))
        ]
        return Spans(*np.array(rows, np.int64).reshape(-1, 3).T)

    def _write_history(self, stores: Spans, polled: Array) -> None:
        log = self._log
        rows, cells = spans.pieces(stores, self.cuts)
        keep = np.isin(cells, polled)
        store, cells = stores.record[rows[keep]], cells[keep]
        keep = self._changed(store, self.cuts[cells], self.cuts[cells + 1])
        store, cells = store[keep], cells[keep]
        order = np.lexsort((log.delivery_number[store], cells))
        self.history: Array = store[order]
        self.history_cell: Array = cells[order]
        self._times = len(log.deliveries) + 1
        self._keys = self.history_cell * self._times + log.delivery_number[self.history]

    def _changed(self, store: Array, low: Array, high: Array) -> Array:
        """Whether each store changed any of the bytes [low, high), which lie in one of its bursts."""
        log = self._log
        numbers, which = np.unique(log.delivery_number[store], return_inverse=True)
        deliveries = [*map(log.deliveries.__getitem__, numbers.tolist())]
        bitmaps = [each.changed or b"" for each in deliveries]
        sizes, units, starts = (
            np.fromiter(column, np.int64, len(deliveries))
            for column in (map(len, bitmaps), map(attrgetter("unit"), deliveries), map(attrgetter("start"), deliveries))
        )
        changed: Array = sizes[which] == 0
        which, store, low, high = (column[~changed] for column in (which, store, low, high))
        offset, pitch = low - starts[which], log.records["pitch"][store]
        offset -= offset // np.maximum(pitch, 1) * np.where(pitch, pitch - log.records["length"][store], 0)
        base, unit = 8 * (np.cumsum(sizes) - sizes)[which], units[which]
        changed[~changed] = _has_bit(b"".join(bitmaps), base + offset // unit, base + (offset + high - low - 1) // unit)
        return changed

    def _position(self, cells: Array, delivered: Array | int) -> Array:
        found: Array = np.searchsorted(self._keys, cells * self._times + delivered)
        return found

    def _sight(self, column_of: Array) -> Sightings:
        polls, cells, end = self.looks
        entries = np.arange(len(self.history))
        is_plain = self._log.records["op"][self.history] != RecordKind.ATOMIC
        last_plain = np.append(0, np.maximum.accumulate(np.where(is_plain, entries, 0)))
        first = np.maximum(last_plain[end], self._position(cells, 0))
        # A timeline need not see again what it has seen: whatever follows one of its polls follows the earlier ones.
        is_new_group = np.diff(column_of[polls], prepend=-1).astype(np.bool_) | np.diff(cells, prepend=-1).astype(
            np.bool_
        )
        base = np.cumsum(is_new_group) * (len(entries) + 1)
        seen_up_to = np.append(0, np.maximum.accumulate(base + end))[:-1] - base
        rows, entry = spans.expand(np.maximum(first, seen_up_to), end)
        order = np.argsort(self.history[entry], kind="stable")
        rows, entry = rows[order], entry[order]
        cell = cells[rows]
        return Sightings(self.history[entry], polls[rows], *self._whole_blocks(self.cuts[cell], self.cuts[cell + 1]))

    def _group_waits(self, timelines: Timelines) -> tuple[Array, Array]:
        polls, cells, _ = self.looks
        by_actor = np.argsort(timelines.actor, kind="stable")
        wait = np.empty_like(by_actor)
        wait[by_actor] = np.cumsum(~self.is_poll[by_actor])
        keys = np.stack([timelines.column[polls], cells, wait[polls], self._log.records["site"][polls]])
        firsts = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
        return firsts, np.append(firsts, len(polls))[1:] - 1

    def _whole_blocks(self, low: Array, high: Array) -> tuple[Array, Array]:
        block = self._log.chip.delivery_block
        return low - low % block, high + -high % block


def _sorted(keys: Array) -> tuple[Array, Array]:
    rows = np.argsort(keys, kind="stable")
    return keys[rows], rows


def _rows_with(key: int, keys: Array, rows: Array) -> Array:
    return rows[int(keys.searchsorted(key)) : int(keys.searchsorted(key + 1))]


def _has_bit(bitmap: bytes, first: Array, last: Array) -> Array:
    """Whether any of the bits from `first` to `last` is set."""
    data = np.frombuffer(bitmap, np.uint8)
    low, high, from_first, to_last = first >> 3, last >> 3, 0xFF << (first & 7), 0xFF >> 7 - (last & 7)
    head, tail = data[low] & from_first, data[high] & to_last
    set_so_far = np.cumsum(data != 0)
    is_between = set_so_far[high - 1] > set_so_far[low]
    return np.asarray(np.where(low == high, (head & tail) != 0, ((head | tail) != 0) | is_between))
