"""What the log shows of a poll that never ends: the word, its last value, and who wrote or erased it.

The rules are commsim's own. The first that fits decides: a stale cache line, a store that is still cached, a signal
that was erased, and else a signal that never came.
"""

from collections.abc import Callable
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from ...diagnostics import poll_text
from ...diagnostics.findings import Site
from ...diagnostics.hang_text import Blocked
from ...log.records import RecordKind, Stall, Unflushed, Watched
from ...log.stacks import make_site
from ...memory.pattern import Array
from ...pipes import Timeline
from . import spans
from .happens_before import HappensBefore
from .overshoot import Overshoots
from .senders import Traffic
from .spans import Range
from .stalls import Waiter

_MOST_CELLS = 512


class Cell(NamedTuple):
    """One cell that a stalled core keeps checking."""

    watched: Watched
    number: int
    low: int
    high: int
    entries: range


class StalledPolls:
    def __init__(self, order: HappensBefore) -> None:
        self._order = order
        self._log = order.log
        self._flags = order.flags
        self._traffic: dict[int, Traffic] = {}
        self._overshoots = cache(lambda site: Overshoots(order, site))

    def diagnose(self, stall: Stall, site: Site) -> Waiter:
        if not (watched := self._words(stall)):
            return Waiter(stall, poll_text.unread_load(site))
        for check in (self._stale_line, self._unflushed, self._erased):
            for word in watched:
                if (diagnosed := check(stall, site, word)) is not None:
                    return diagnosed
        return self._unanswered(stall, site, watched)

    @cached_property
    def _looks_by_poll(self) -> Array:
        return np.argsort(self._flags.looks.poll, kind="stable")

    @cached_property
    def _sorted_polls(self) -> Array:
        return self._flags.looks.poll[self._looks_by_poll]

    def _looks(self, record: int) -> Array:
        return self._looks_by_poll[slice(*np.searchsorted(self._sorted_polls, [record, record + 1]))]

    def _words(self, stall: Stall) -> list[Cell]:
        flags = self._flags
        cells = {cell: each for each in stall.watched for cell in flags.looks.cell[self._looks(each.record)].tolist()}
        return [Cell(each, cell, *flags.cell(cell), flags.entries(cell)) for cell, each in cells.items()][:_MOST_CELLS]

    def _part(self, word: Cell, data: bytes) -> bytes | None:
        return spans.payload(self._log, word.watched.record, word.low, word.high, data)

    def _load(self, word: Cell) -> poll_text.Word:
        access = self._log.access(word.watched.record, word.low, word.high)
        return poll_text.Word(access, self._part(word, word.watched.seen))

    def _store(self, word: Cell, entry: int) -> poll_text.Word:
        access = self._log.access(int(self._flags.history[entry]), word.low, word.high)
        return poll_text.Word(access, self._flags.value(entry))

    def _poll(self, site: Site, word: Cell) -> Blocked:
        last_store = self._store(word, word.entries[-1]).access if word.entries else None
        return poll_text.poll(site, self._load(word), last_store)

    def _stale_line(self, stall: Stall, site: Site, word: Cell) -> Waiter | None:
        held = self._part(word, word.watched.held)
        if held == self._part(word, word.watched.seen):
            return None
        return Waiter(stall, poll_text.stale_copy(self._poll(site, word), self._load(word)._replace(value=held)))

    def _unflushed(self, stall: Stall, site: Site, word: Cell) -> Waiter | None:
        for sender, store in self._cached_stores:
            if store.start < word.high and word.low < store.start + store.length:
                cached = make_site(self._log.sites, store.site, sender, store.core, Timeline.S)
                return Waiter(stall, poll_text.unflushed(self._poll(site, word), cached), {sender})
        return None

    @cached_property
    def _cached_stores(self) -> list[tuple[int, Unflushed]]:
        return [(rank, store) for rank, ending in self._log.endings.items() for store in ending.unflushed]

    def _erased(self, stall: Stall, site: Site, word: Cell) -> Waiter | None:
        """A plain store replaced a signal that no poll of this rank had seen."""
        log, flags, rank = self._log, self._flags, site.rank
        for entry in reversed(word.entries[1:]):
            signal, eraser = flags.history[entry - 1 : entry + 1].tolist()
            if rank in log.rank[flags.seen_by(signal).poll]:
                return None
            is_signal = log.rank[signal] != rank or not log.buffer(signal).window
            if (
                log.records["op"][eraser] == RecordKind.ATOMIC
                or not is_signal
                or not any(flags.value(entry - 1) or b"?")
            ):
                continue
            sets, erases = self._store(word, entry - 1), self._store(word, entry)
            load, are_ordered = self._load(word).access, self._order.precedes(signal, eraser)
            text = poll_text.erased(self._poll(site, word), load, sets, erases, are_ordered=are_ordered)
            return Waiter(stall, text, {sets.access.site.rank})
        return None

    def _unanswered(self, stall: Stall, site: Site, watched: list[Cell]) -> Waiter:
        """Of several words, those that are zero and have had the fewest signals are taken to hold up the wait."""
        unset = [word for word in watched if not any(self._part(word, word.watched.seen) or b"")] or watched
        fewest = min(len(word.entries) for word in unset)
        short = [word for word in unset if len(word.entries) == fewest]
        owed = {word: self._senders(word, Traffic.owed_by) for word in short}
        word = next((word for word in short if owed[word]), short[0])
        log, record, load = self._log, word.watched.record, self._load(word)
        # The loop's condition is hidden, so an abort flag or a parameter cannot be told from the awaited word.
        sites = log.records["site"]
        other = next((self._load(each) for each in watched if sites[each.watched.record] != sites[record]), None)
        writers = log.rank[self._flags.history[word.entries.start : word.entries.stop]].tolist()
        text = poll_text.unanswered(self._poll(site, word), load.access, writers, other, stall.turns)
        senders = set().union(*owed.values()) or self._senders(word, Traffic.behind)
        missed = self._overshoots(int(sites[record])).missed(record, word.number)
        if word.entries and not any(load.value or b"?"):
            text = poll_text.cleared(text)
        elif missed is not None and (missed.is_same_wait or not senders):
            passed = load._replace(value=missed.value)
            return Waiter(stall, poll_text.overshot(text, passed, on_another_core=missed.is_same_wait))
        is_guess = not senders
        senders = senders or self._senders(word, Traffic.likeliest) or {int(log.records["owner"][record])}
        if not word.entries and (stray := self._stray_signal(record, senders)) is not None:
            text, is_guess = poll_text.stray_signal(text, log.access(stray)), True
        return Waiter(stall, text, senders, is_guess)

    def _stray_signal(self, poll: int, senders: set[int]) -> int | None:
        """A store elsewhere in the polled buffer that no poll has checked, if each of `senders` has made one."""
        log, records = self._log, self._log.records
        same = (records["buffer"] == records["buffer"][poll]) & (records["owner"] == records["owner"][poll])
        stores = spans.of_records(
            log, np.flatnonzero(same & (log.delivery_number >= 0) & np.isin(log.rank, list(senders)))
        )
        strays = stores.record[~spans.touching(stores, self._flags.checked)]
        return int(strays[-1]) if len(strays) and set(log.rank[strays].tolist()) == senders else None

    def _senders(self, word: Cell, infer: Callable[[Traffic, int, Range], set[int]]) -> set[int]:
        """Only for a word in the waiter's own window."""
        log, record = self._log, word.watched.record
        owner, number = int(log.records["owner"][record]), int(log.records["buffer"][record])
        if not log.buffer(record).window or owner != log.rank[record]:
            return set()
        if number not in self._traffic:
            self._traffic[number] = Traffic(log, record)
        base = int(log.records["start"][record] - log.records["offset"][record])
        return infer(self._traffic[number], owner, (word.low - base, word.high - base))
