"""Waits that ended on a part of a count, so that one sender's signal could have taken the place of another's.

A wait that ended on m equal atomic adds, while further ones were not ordered after it, could have ended on any m
of them. So it learns only what every such choice would tell it, however lucky this run's order of arrival was.
This rule is commsim's own.
"""

from collections import defaultdict

import numpy as np

from ...log.records import RecordKind
from ...memory.pattern import Array, distinct
from . import spans
from .happens_before import Count, HappensBefore, PartialCounts


def find_partial_counts(order: HappensBefore) -> PartialCounts:
    flags, timelines = order.flags, order.timelines
    polls, cells, end = flags.looks
    firsts, lasts = flags.waits
    is_add = np.append(order.log.records["op"][flags.history] == RecordKind.ATOMIC, False)
    stop = np.searchsorted(flags.history_cell, cells[lasts], "right")
    has_several = _senders(flags.history_cell, timelines.column[flags.history], is_add[:-1], len(flags.cuts)) > 1
    candidates = lasts[has_several[cells[lasts]] & (end[lasts] < stop) & is_add[end[lasts]]]
    found, groups = PartialCounts(defaultdict(list), set()), timelines.column[polls] * len(flags.cuts) + cells
    unordered = {look: late for look in candidates.tolist() if (late := _unordered(order, look, is_add))}
    for first, last in zip(
        *(each[np.isin(groups[lasts], groups[list(unordered)])] for each in (firsts, lasts)), strict=True
    ):
        looks = range(int(first), int(last) + 1)
        point = next((int(polls[look]) for look in reversed(looks) if polls[look] in order.sources), None)
        if point is not None:
            _count(order, found, point, int(last), unordered.get(int(last), []), is_add)
    return found


def _senders(cells: Array, columns: Array, is_add: Array, size: int) -> Array:
    """How many timelines add to each cell. The signals of one timeline carry ever more, so none can replace another."""
    pairs = distinct(np.stack([cells[is_add], columns[is_add]]), axis=1)
    return np.bincount(pairs[0], minlength=size)


def _unordered(order: HappensBefore, look: int, is_add: Array) -> list[int]:
    """The adds that came after a look, up to the next plain store, and could have come before it."""
    flags = order.flags
    poll, cell, end = (int(column[look]) for column in flags.looks)
    plain = np.flatnonzero(~is_add[end : flags.entries(cell).stop])
    later = flags.history[end : end + plain[0] if len(plain) else flags.entries(cell).stop]
    is_own = order.timelines.actor[later] == order.timelines.actor[poll]
    return [*later[~is_own & ~order.follows_poll(np.full(len(later), poll), later)].tolist()]


def _count(order: HappensBefore, found: PartialCounts, point: int, look: int, unseen: list[int], is_add: Array) -> None:
    flags, column = order.flags, order.timelines.column
    cell, end = int(flags.looks.cell[look]), int(flags.looks.end[look])
    start = flags.entries(cell).start
    seen = flags.history[start + np.flatnonzero(~is_add[start:end]).max(initial=-1) + 1 : end].tolist()
    by_value: defaultdict[bytes | None, list[int]] = defaultdict(list)
    for signal in seen + unseen:
        by_value[spans.payload(order.log, signal, *flags.cell(cell))].append(signal)
    for value, signals in by_value.items():
        spare = len(set(signals).intersection(unseen))
        if value is not None and spare < len(signals):
            by_timeline: defaultdict[int, list[int]] = defaultdict(list)
            for signal in signals:
                by_timeline[column[signal]].append(signal)
            latest = [signal for of_timeline in by_timeline.values() for signal in of_timeline[-spare - 1 :]]
            found.counts[point].append(Count(latest, spare))
            found.discounted.update((int(column[point]), signal) for signal in signals[: len(signals) - spare])
