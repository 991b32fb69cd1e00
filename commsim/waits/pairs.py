"""The stores and loads of a log that nothing orders, where the load reaches the scalar unit."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..check.offline import spans
from ..check.offline.happens_before import HappensBefore
from ..check.offline.races import Race
from ..log.records import RecordKind
from ..log.tables import Log
from ..memory.footprint import Bursts
from ..memory.pattern import Array
from ..pipes import HOST
from .pauses import STORE_TIMELINES, Point
from .rule import Feed, Loads, Question, Topic

_STORES_AHEAD = 4  # of a word's history, that are tested against a poll
_MOST_VALUES = 4


class Pair(NamedTuple):
    load: int
    store: int
    low: int
    high: int
    """Addresses that both touch."""


def point(log: Log, record: int, is_last_repeat: bool = False) -> Point:
    row = log.records[record]
    return Point(
        int(log.rank[record]), int(row["core"]), int(row["lane"]), int(row["last" if is_last_repeat else "seq"])
    )


def saw_store(log: Log, pair: Pair) -> bool:
    return bool(0 <= log.delivery_number[pair.store] < log.records["ref"][pair.load])


def just_one_store(log: Log, pair: Pair) -> tuple[Point, ...]:
    """The pauses after which the load's last repeat finds the store, and nothing that its core stores later."""
    records = log.records
    is_later = (log.core_key == log.core_key[pair.store]) & (records["ref"] > records["ref"][pair.store])
    later = np.flatnonzero(is_later & np.isin(records["lane"], STORE_TIMELINES) & (log.delivery_number >= 0))
    return point(log, pair.load, True), *(point(log, each) for each in later[:1])


def seen_stores(order: HappensBefore) -> list[Pair]:
    """Polls that saw a store which could have come later."""
    store, poll, low, high = order.flags.sightings
    return _listed(order, poll, store, low, high, ~order.ordered(store, poll))


def overtaking_stores(order: HappensBefore) -> list[Pair]:
    """Waits that ended before a store which could have come first. The load is the wait's first.

    Waits that follow each other directly look like one, so a value that it saw on its way may have ended one too.
    """
    flags = order.flags
    (polls, cells, end), (firsts, lasts) = flags.looks, flags.waits
    stop = np.searchsorted(flags.history_cell, cells[lasts], "right")
    rows, entry = spans.expand(end[lasts], np.minimum(stop, end[lasts] + _STORES_AHEAD))
    is_open = ~order.follows_poll(polls[lasts[rows]], flags.history[entry])
    passed, on_the_way = spans.expand(end[firsts] + 1, np.minimum(end[lasts], end[firsts] + _STORES_AHEAD))
    is_open = np.append(is_open, ~order.follows_poll(polls[firsts[passed]], flags.history[on_the_way]))
    looks, store = firsts[np.append(rows, passed)], flags.history[np.append(entry, on_the_way)]
    return _listed(order, polls[looks], store, flags.cuts[cells[looks]], flags.cuts[cells[looks] + 1], is_open)


def racing(log: Log, races: list[Race]) -> list[Pair]:
    """Of loads that are not polls."""
    is_checked = np.zeros(len(log.records), np.bool_)
    is_checked[log.uses["record"][log.uses["checked"] == 1]] = True
    is_checked &= ~log.is_poll() & (log.records["core"] != HOST)
    return sorted(
        Pair(load, store, race.low, race.high)
        for race in races
        for load, store in (race[:2], race[1::-1])
        if is_checked[load] and log.records["op"][store] != RecordKind.LOAD
    )


def _listed(order: HappensBefore, load: Array, store: Array, low: Array, high: Array, keep: Array) -> list[Pair]:
    keep &= (order.timelines.actor[load] != order.timelines.actor[store]) & (order.log.records["core"][load] != HOST)
    return sorted(map(Pair, *(column[keep].tolist() for column in (load, store, low, high))))


def checked_blocks(log: Log, pair: Pair) -> Iterator[Pair]:
    """The pair's bytes that reach the scalar unit, for each delivery block."""
    size, blocks = log.chip.delivery_block, dict[int, tuple[int, int]]()
    for start, end in spans.checked_by(log, pair.load):
        start, end = max(start, pair.low), min(end, pair.high)
        for block in range(start // size, -(-end // size)) if start < end else ():
            blocks[block] = blocks.get(block, (max(start, block * size),))[0], min(end, (block + 1) * size)
    return (pair._replace(low=low, high=high) for low, high in blocks.values())


def loads_of(log: Log, pair: Pair) -> Array:
    """All loads of the pair's bytes by its core in its launch, in the order of their last repeats."""
    own = log.same_core_and_launch(pair.load)
    touched = spans.of_records(log, own[log.records["op"][own] == RecordKind.LOAD])
    return spans.distinct(touched.record[(touched.low < pair.high) & (pair.low < touched.high)])


def questions(log: Log, pair: Pair) -> Loads:
    """About the first and the last load of the pair's bytes from its call stack."""
    records, rank, loads = log.records, int(log.rank[pair.load]), loads_of(log, pair)
    site = records["site"][pair.load]
    alike = loads[records["site"][loads] == site]
    first, last = int(alike[0]), int(alike[records["last"][alike].argmax()])
    is_same_lane = records["lane"][loads] == records["lane"][last]
    is_later = np.where(is_same_lane, records["last"][loads] > records["last"][last], loads > last)
    later = frozenset(log.own_site(rank, each) for each in set(records["site"][loads[is_later]].tolist()))
    near = (log.delivery_number >= 0) & (records["start"] < pair.high) & (spans.ends(records) > pair.low)
    stores = np.flatnonzero(near)
    stores = stores[np.argsort(abs(stores - last), kind="stable")]
    shift = log.relocation.in_run(pair.low) - pair.low
    values = [
        [*dict.fromkeys(value_of(log, record, pair, shift) for record in each[:64].tolist())][:_MOST_VALUES]
        for each in (loads[is_later][::-1], alike[::-1], stores)
    ]
    stored, loaded = (value_of(log, record, pair, shift) for record in (pair.store, last))
    others = tuple(feed for each in values for feed in each if feed != loaded)
    store = int(log.rank[pair.store]), int(records["ref"][pair.store])
    about = log.own_site(rank, site), Bursts(pair.low + shift, pair.high - pair.low), store
    return Loads(
        Question(point(log, first), Topic.FIRST_LOAD, *about, stored, loaded, others, later),
        Question(point(log, last, True), Topic.LAST_LOAD, *about, stored, loaded, others, later),
    )


def other_value(log: Log, pair: Pair) -> Feed | None:
    """What a load that came before its store would have returned after it, if the log says."""
    if saw_store(log, pair):
        return None
    shift = log.relocation.in_run(pair.low) - pair.low
    if (stored := value_of(log, pair.store, pair, shift)).data:
        return stored
    loads = loads_of(log, pair)
    return next((feed for each in loads[loads > pair.load] if (feed := value_of(log, each, pair, shift)).data), None)


def value_of(log: Log, record: int, pair: Pair, shift: int) -> Feed:
    """What an access loaded or left in the pair's bytes, as far as the log says."""
    footprint, data = log.footprint(record), log.values.get(record)
    if log.records["op"][record] == RecordKind.ATOMIC:
        data = log.deliveries[log.delivery_number[record]].result if log.delivery_number[record] >= 0 else None
    for start in footprint.starts() if data else ():
        low, high = max(start, pair.low), min(start + footprint.length, pair.high)
        if low < high:
            return Feed(Bursts(low + shift, high - low), spans.payload(log, record, low, high, data) or b"")
    return Feed(Bursts(pair.low + shift, pair.high - pair.low))
