"""What the log shows of a poll that never ends: the word, its last value, and who wrote or erased it."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from ...diagnostics.advice import ranges
from ...diagnostics.findings import Site
from ...log.records import Op, Stall, Unflushed, Watched
from ...log.stacks import make_site
from ...memory.pattern import Array
from ...pipes import Timeline
from . import record_names as words
from . import spans
from .happens_before import HappensBefore
from .overshoot import Overshoots
from .senders import Traffic
from .spans import Range
from .stalls import Waiter, waiter

_MOST_CELLS = 512


class Word(NamedTuple):
    """One cell that a stalled core keeps checking."""

    watched: Watched
    cell: int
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

    def diagnose(self, rank: int, stall: Stall) -> Waiter:
        log, watched = self._log, self._words(stall)
        if not watched:
            found = waiter(log, rank, stall, "its loop to end", "loops")
            found.cause = f"{found.site.actor} repeats a load, but its scalar unit never reads what arrives"
            found.fix = "test the loaded flag in the loop's condition"
            return found
        for check in (self._stale_line, self._unflushed, self._erased):
            for word in watched:
                if (diagnosed := check(rank, stall, word)) is not None:
                    return diagnosed
        return self._unanswered(rank, stall, watched)

    @cached_property
    def _looks_by_poll(self) -> Array:
        return np.argsort(self._flags.looks.poll, kind="stable")

    @cached_property
    def _sorted_polls(self) -> Array:
        return self._flags.looks.poll[self._looks_by_poll]

    def _looks(self, record: int) -> Array:
        return self._looks_by_poll[slice(*np.searchsorted(self._sorted_polls, [record, record + 1]))]

    def _words(self, stall: Stall) -> list[Word]:
        flags = self._flags
        cells = {cell: each for each in stall.watched for cell in flags.looks.cell[self._looks(each.record)].tolist()}
        return [Word(each, cell, *flags.cell(cell), flags.entries(cell)) for cell, each in cells.items()][:_MOST_CELLS]

    def _shown(self, word: Word, data: bytes | None) -> str:
        return "another value" if data is None else words.numbers(self._log, word.watched.record, data)

    def _part(self, word: Word, data: bytes) -> bytes | None:
        return spans.payload(self._log, word.watched.record, word.low, word.high, data)

    def _waiter(self, rank: int, stall: Stall, word: Word) -> Waiter:
        name = words.subject(self._log, word.watched.record, word.low, word.high)
        saw = self._shown(word, self._part(word, word.watched.seen))
        return waiter(self._log, rank, stall, f"`{name}`", f"polls {name}, last saw {saw}")

    def _store(self, entry: int, word: Word, role: str) -> tuple[Site, str]:
        """The site of an entry in the word's history, and who made it."""
        store = int(self._flags.history[entry])
        site = self._log.site(store, role, words.subject(self._log, store, word.low, word.high))
        is_own = self._order.lanes.actor[store] == self._order.lanes.actor[word.watched.record]
        return site, f"rank {site.rank}" if is_own else words.who(self._log, store, word.watched.record)

    def _stale_line(self, rank: int, stall: Stall, word: Word) -> Waiter | None:
        held = self._part(word, word.watched.held)
        if held == self._part(word, word.watched.seen):
            return None
        found = self._waiter(rank, stall, word)
        found.cause = f"rank {rank} polls a stale copy of {found.wants} in its data cache"
        found.why = (
            f"GM holds {self._shown(word, held)}, but a scalar load is answered by the cache until `dcci` drops the "
            "line"
        )
        found.fix = "add cce.dcci(pointer, cce.SINGLE_CACHE_LINE) to the loop, before the load"
        found.evidence = tuple(self._store(entry, word, "sets")[0] for entry in word.entries[-1:])
        return found

    def _unflushed(self, rank: int, stall: Stall, word: Word) -> Waiter | None:
        for sender, store in self._cached_stores:
            if store.start < word.high and word.low < store.start + store.length:
                found = self._waiter(rank, stall, word)
                site = make_site(self._log.sites, store.site, sender, store.core, Timeline.S, "sets")
                found.cause = (
                    f"rank {rank} waits for {found.wants}, whose signal is still in the data cache of {site.actor}"
                )
                found.why = "a scalar store reaches GM only at `dcci`, or when its kernel ends"
                found.fix = "add cce.dcci(pointer, cce.SINGLE_CACHE_LINE) after the store"
                found.evidence, found.waits_for = (site,), {sender}
                return found
        return None

    @cached_property
    def _cached_stores(self) -> list[tuple[int, Unflushed]]:
        return [(rank, store) for rank, ending in self._log.endings.items() for store in ending.unflushed]

    def _erased(self, rank: int, stall: Stall, word: Word) -> Waiter | None:
        """A plain store replaced a signal that no poll of this rank had seen."""
        log, flags, order = self._log, self._flags, self._order
        for entry in reversed(word.entries[1:]):
            signal, eraser = flags.history[entry - 1 : entry + 1].tolist()
            if rank in log.rank[flags.seen_by(signal).poll]:
                return None
            is_signal = log.rank[signal] != rank or not log.buffer(signal).window
            if log.records["op"][eraser] == Op.ATOMIC or not is_signal or not any(flags.value(entry - 1) or b"?"):
                continue
            found = self._waiter(rank, stall, word)
            (sets, sender), (clears, other) = self._store(entry - 1, word, "sets"), self._store(entry, word, "erases")
            value = flags.value(entry)
            deed = (
                "cleared it"
                if value is not None and not any(value)
                else f"overwrote it with {self._shown(word, value)}"
            )
            found.cause = f"rank {rank} waits for a flag that was {'erased' if deed == 'cleared it' else 'replaced'}"
            found.why = (
                f"{sender} set it to {self._shown(word, flags.value(entry - 1))} ({words.at(log, signal)}), "
                f"then {other} "
                f"{deed} ({words.at(log, eraser)}); "
                + ("no poll ran in between" if order.precedes(signal, eraser) else "nothing orders the two")
            )
            found.fix = (
                "clear a flag only after it has been seen and before it can be sent again, or count epochs and wait "
                "for at least the expected one"
            )
            found.evidence, found.waits_for = (sets, clears), {sets.rank}
            return found
        return None

    def _unanswered(self, rank: int, stall: Stall, watched: list[Word]) -> Waiter:
        """Of several words, those that are zero and have had the fewest signals are taken to hold up the wait."""
        unset = [word for word in watched if not any(self._part(word, word.watched.seen) or b"")] or watched
        fewest = min(len(word.entries) for word in unset)
        short = [word for word in unset if len(word.entries) == fewest]
        owed = {word: self._senders(word, Traffic.owed_by) for word in short}
        word = next((word for word in short if owed[word]), short[0])
        found = self._waiter(rank, stall, word)
        found.waits_for = set().union(*owed.values()) or self._senders(word, Traffic.behind)
        found.why = self._story(word)
        if (other := self._other_load(word, watched)) is not None:
            name = words.subject(self._log, other.watched.record, other.low, other.high)
            saw = self._shown(other, self._part(other, other.watched.seen))
            found.why += f"; the loop may instead be waiting for `{name}`, where it last saw {saw}"
        if stall.turns:
            found.why += f"; the loop was given up after {stall.turns} more turns (--spin-turns)"
        found.fix = "wait only for signals that are sent on every path, also by a rank with no work"
        found.evidence = tuple(self._store(entry, word, "sets")[0] for entry in word.entries[-1:])
        record = word.watched.record
        missed = self._overshoots(int(self._log.records["site"][record])).missed(record, word.cell)
        if word.entries and not any(self._part(word, word.watched.seen) or b"?"):
            found.why += ", which cleared it; a signal that was meant for this wait may have been in it then"
            found.fix += "; take signals back by an atomic subtraction, not by storing 0"
        elif missed is not None and (missed.is_same_turn or not found.waits_for):
            passed = self._shown(word, missed.value)
            found.cause = f"rank {rank} waits for {found.wants}, which went past {passed} while it was not looking"
            found.why += f"; {'on another core' if missed.is_same_turn else 'earlier,'} this wait ended on {passed}"
            found.fix = "wait for at least the expected count, and raise that count with every use or take signals back"
            found.waits_for = set()
        if not found.waits_for and not found.cause:
            found.waits_for = self._senders(word, Traffic.likeliest) or {words.owner(self._log, record)}
            found.is_guess = True
        if not word.entries and (stray := self._stray_signal(record, found.waits_for)) is not None:
            found.evidence = (self._log.site(stray, "sets", words.subject(self._log, stray)),)
            found.why += f"; rank {found.evidence[0].rank} has set `{self._log.label(stray)}`, which no core has polled"
            found.is_guess = True
        return found

    def _other_load(self, blamed: Word, watched: list[Word]) -> Word | None:
        """The loop's condition is hidden, so an abort flag or a parameter cannot be told from the awaited word."""
        site = self._log.records["site"]
        return next((word for word in watched if site[word.watched.record] != site[blamed.watched.record]), None)

    def _stray_signal(self, poll: int, senders: set[int]) -> int | None:
        """A store elsewhere in the polled buffer that no poll has checked, if each of `senders` has made one."""
        log, records = self._log, self._log.records
        same = (records["buffer"] == records["buffer"][poll]) & (records["owner"] == records["owner"][poll])
        stores = spans.of_records(log, np.flatnonzero(same & (log.landed_as >= 0) & np.isin(log.rank, list(senders))))
        strays = stores.record[~spans.touching(stores, self._flags.checked)]
        return int(strays[-1]) if len(strays) and set(log.rank[strays].tolist()) == senders else None

    def _senders(self, word: Word, infer: Callable[[Traffic, int, Range], set[int]]) -> set[int]:
        """Only for a word in the waiter's own window."""
        log, record = self._log, word.watched.record
        owner, number = words.owner(log, record), int(log.records["buffer"][record])
        if not log.buffer(record).window or owner != log.rank[record]:
            return set()
        if number not in self._traffic:
            self._traffic[number] = Traffic(log, record)
        base = int(log.records["start"][record] - log.records["offset"][record])
        return infer(self._traffic[number], owner, (word.low - base, word.high - base))

    def _story(self, word: Word) -> str:
        name = f"`{self._log.label(word.watched.record, word.low, word.high)}`"
        if not word.entries:
            return f"nothing has changed {name}"
        log, stores = self._log, self._flags.history[word.entries.start : word.entries.stop]
        times = "once" if len(stores) == 1 else f"{len(stores)} times"
        return (
            f"{name} was changed {times}, by {ranges(log.rank[stores].tolist())}, last at "
            f"{words.at(log, int(stores[-1]))}"
        )
