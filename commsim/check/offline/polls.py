"""What the log shows of a poll that never ends: the word, its last value, and who wrote or erased it.

The rules are commsim's own. The first that fits decides: a stale cache line, a store that is still cached, a signal
that was erased, and else a signal that never came. Which word holds up the wait is known if `waits.awaited` has found
a value that ends it.
"""

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from ...diagnostics import poll_text
from ...diagnostics.findings import Site
from ...diagnostics.hang_text import Blocked
from ...diagnostics.poll_text import Clue, Wish
from ...log.records import RecordKind, Stall, Unflushed, Watched
from ...log.stacks import make_site
from ...pipes import Timeline
from . import spans
from .happens_before import HappensBefore
from .overshoot import Overshoots
from .senders import Debtors
from .spans import Range
from .stalls import Waiter

_MOST_CELLS = 512


class Cell(NamedTuple):
    """One cell that a stalled core keeps checking, or one word of it."""

    watched: Watched
    number: int
    low: int
    high: int
    entries: range
    wish: Wish = Wish()

    @property
    def span(self) -> Range:
        return self.low, self.high


class StalledPolls:
    def __init__(self, order: HappensBefore) -> None:
        self._order = order
        self._log = order.log
        self._flags = order.flags
        self._debtors = Debtors(order.log)
        self._overshoots = cache(lambda site: Overshoots(order, site))

    def diagnose(self, stall: Stall, site: Site) -> Waiter:
        if not (watched := self._words(stall)):
            return Waiter(stall, poll_text.unread_load(site))
        is_dropped = bool(self._log.injected) and any(map(self._dropped, watched))
        for check in () if is_dropped else (self._stale_line, self._unflushed, self._erased):
            for word in watched:
                if (diagnosed := check(stall, site, word)) is not None:
                    return diagnosed
        return self._unanswered(stall, site, watched)

    def _words(self, stall: Stall) -> list[Cell]:
        flags = self._flags
        cells = {cell: each for each in stall.watched for cell, _ in flags.looks_of(each.record)}
        whole = [Cell(each, cell, *flags.cell(cell), flags.entries(cell)) for cell, each in cells.items()][:_MOST_CELLS]
        tried: list[Cell] = []
        for way in stall.awaited:
            for index, offset in way.words:
                start, length, _, pitch = self._log.footprint(stall.watched[index].record)
                low = start + offset // length * pitch + offset % length
                high, wish = low + len(way.value), Wish(way.value, len(way.words))
                holders = (cell for cell in whole if cell.low <= low and high <= cell.high)
                tried += [cell._replace(low=low, high=high, wish=wish) for cell in holders]
        numbers = {cell.number for cell in tried}
        return tried + [cell for cell in whole if cell.number not in numbers]

    def _value(self, word: Cell, entry: int) -> bytes | None:
        value, start = self._flags.value(entry), self._flags.cell(word.number)[0]
        return value and value[word.low - start : word.high - start]

    def _part(self, word: Cell, data: bytes) -> bytes | None:
        return spans.payload(self._log, word.watched.record, word.low, word.high, data)

    def _load(self, word: Cell) -> poll_text.Word:
        access = self._log.access(word.watched.record, word.low, word.high)
        typed = access._replace(dtype=word.watched.dtype or access.dtype)
        return poll_text.Word(typed, self._part(word, word.watched.seen))

    def _store(self, word: Cell, entry: int) -> poll_text.Word:
        access = self._log.access(int(self._flags.history[entry]), word.low, word.high)
        return poll_text.Word(access, self._value(word, entry))

    def _poll(self, site: Site, word: Cell) -> Blocked:
        last_store = self._store(word, word.entries[-1]).access if word.entries else None
        signals = self._log.rank[self._signals(word)].tolist()
        return poll_text.poll(site, self._load(word), word.wish, signals, last_store)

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
            if self._rejected(self._poll(site, word), word) is not None:
                return None
            sets, erases = self._store(word, entry - 1), self._store(word, entry)
            load, are_ordered = self._load(word).access, self._order.precedes(signal, eraser)
            text = poll_text.erased(self._poll(site, word), load, sets, erases, are_ordered=are_ordered)
            return Waiter(stall, text, {sets.access.site.rank})
        return None

    def _unanswered(self, stall: Stall, site: Site, watched: list[Cell]) -> Waiter:
        log, short = self._log, self._short(watched)
        lost = next(((word, store) for word in (*short, *watched) for store in self._dropped(word)), None)
        debts = {word: self._debtors.of(stall, word.watched.record, word.span, self._signals(word)) for word in short}
        word = lost[0] if lost else min(short, key=lambda word: debts[word].clue is Clue.GUESS)
        record, load, signals = word.watched.record, self._load(word), self._signals(word)
        text = poll_text.unanswered(self._poll(site, word), load.access, log.rank[signals].tolist(), stall.turns)
        if lost:
            return Waiter(stall, poll_text.dropped(text, log.access(lost[1], *word.span)), {int(log.rank[lost[1]])})
        if (other := self._other(word, watched)) is not None:
            text = poll_text.other_word(text, self._load(other), other.wish)
        senders, clue = debts[word]
        if (explained := self._rejected(text, word) or self._overshot(text, word, clue)) is not None:
            return Waiter(stall, explained)
        if clue is not Clue.GUESS and word.wish.words > 1:
            senders = senders.union(*(each.ranks for each in debts.values() if each.clue is clue))
        if word.entries and not signals and clue is not Clue.BEHIND:
            text = poll_text.cleared(text)
        is_unmet = clue in (Clue.GUESS, Clue.ONLY_SENDER) and bool(signals)
        if not word.entries and (stray := self._stray_signal(record, senders)) is not None:
            text, is_unmet = poll_text.stray_signal(text, log.access(stray)), True
        return Waiter(stall, poll_text.owed(text, senders, clue), senders, clue is Clue.GUESS, is_unmet)

    def _short(self, watched: list[Cell]) -> list[Cell]:
        """The words that hold up the wait. If no trial tells, those that are zero and have had the fewest signals."""
        if tried := [word for word in watched if word.wish.value is not None]:
            return sorted(tried, key=lambda word: not self._signals(word))
        unset = [word for word in watched if not any(self._part(word, word.watched.seen) or b"")] or watched
        fewest = min(len(word.entries) for word in unset)
        return [word for word in unset if len(word.entries) == fewest]

    def _other(self, word: Cell, watched: list[Cell]) -> Cell | None:
        """An abort flag or a parameter cannot be told from the awaited word, unless no value in it ends the loop."""
        sites, is_tried = self._log.records["site"], word.wish.value is not None
        others = (each for each in watched if sites[each.watched.record] != sites[word.watched.record])
        return next((each for each in others if not is_tried or each.wish.value is not None), None)

    def _signals(self, word: Cell) -> list[int]:
        """The stores that have changed the word since it was last cleared."""
        signals: list[int] = []
        for entry in word.entries:
            store = int(self._flags.history[entry])
            signals = [*signals, store] if any(self._value(word, entry) or b"?") else []
        return signals

    def _dropped(self, word: Cell) -> list[int]:
        """The signals to the word that an injected fault has dropped, and that nothing has overwritten since."""
        log, stores = self._log, self._flags.history[word.entries.start : word.entries.stop]
        last_plain = log.delivery_number[stores[log.records["op"][stores] != RecordKind.ATOMIC]].max(initial=-1)
        return [
            each.record
            for each in log.injected
            if each.fault.startswith("drop") and log.footprint(each.record).touches(*word.span)
            if log.delivery_number[each.record] > last_plain
        ]

    def _rejected(self, text: Blocked, word: Cell) -> Blocked | None:
        """The last store changed the word's bits, but not its value as the loop compares it."""
        load, entries = self._load(word), word.entries
        before = self._value(word, entries[-2]) if len(entries) > 1 else bytes(word.high - word.low)
        number = load.access.number(load.value)
        if not entries or before is None or before == load.value or number is None:
            return None
        store = self._store(word, entries[-1]).access
        return poll_text.rejected(text, load, before, store) if load.access.number(before) == number else None

    def _overshot(self, text: Blocked, word: Cell, clue: Clue) -> Blocked | None:
        """The word has held the awaited value, and has only grown since."""
        load, record = self._load(word), word.watched.record
        if not self._signals(word):
            return None
        if word.wish.value is None:
            missed = self._overshoots(int(self._log.records["site"][record])).missed(record, word.number)
            if missed is None or not (missed.is_same_wait or clue in (Clue.GUESS, Clue.ONLY_SENDER)):
                return None
            ended = "elsewhere" if missed.is_same_wait else "here"
            return poll_text.overshot(text, load._replace(value=missed.value), ended)
        values = [load.access.number(self._value(word, entry)) or 0 for entry in word.entries]
        awaited = load.access.number(word.wish.value)
        since = values[len(values) - 1 - values[::-1].index(awaited) :] if awaited and awaited in values else []
        is_past = len(since) > 1 and since == sorted(since) and since[0] < since[-1]
        return poll_text.overshot(text, load._replace(value=word.wish.value)) if is_past else None

    def _stray_signal(self, poll: int, senders: set[int]) -> int | None:
        """A store elsewhere in the polled buffer that no poll has checked, if each of `senders` has made one."""
        log, records = self._log, self._log.records
        same = (records["buffer"] == records["buffer"][poll]) & (records["owner"] == records["owner"][poll])
        stores = spans.of_records(
            log, np.flatnonzero(same & (log.delivery_number >= 0) & np.isin(log.rank, list(senders)))
        )
        strays = stores.record[~spans.touching(stores, self._flags.checked)]
        return int(strays[-1]) if len(strays) and set(log.rank[strays].tolist()) == senders else None
