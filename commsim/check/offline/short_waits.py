"""Races whose signal exists, but whose wait can end without it, and what ends that wait instead.

The search is commsim's own: from the second access it goes back through its core's polls, latest first.
"""

from typing import NamedTuple

import numpy as np

from ...diagnostics import race_text
from ...diagnostics.advice import Advice
from ...diagnostics.race_text import EndedOn
from ...log.records import RecordKind
from ...memory.pattern import Array
from . import spans
from .happens_before import HappensBefore
from .races import Race

_POLLS_LOOKED_AT = 2000


class ShortWait(NamedTuple):
    poll: int
    cell: int
    end: int
    """Where the cell's history ended for that poll."""
    signal: int
    """The store that it should have waited for."""


def find_short_wait(order: HappensBefore, race: Race) -> ShortWait | None:
    """The first access is followed by a signal, and the second by a wait for that word which did not acquire it."""
    log, flags, actor = order.log, order.flags, order.timelines.actor
    polls, cells, ends = flags.looks
    own = np.flatnonzero((actor[polls] == actor[race.second]) & (polls <= race.second))
    signals = _stores_after(order, race.first)
    rows = log.records[signals]
    low, high = rows["start"], spans.ends(rows)
    looked_at: set[int] = set()
    for look in own[np.argsort(-polls[own], kind="stable")][:_POLLS_LOOKED_AT].tolist():
        poll, cell = int(polls[look]), int(cells[look])
        if cell in looked_at:
            continue
        looked_at.add(cell)
        start, end = flags.cell(cell)
        for signal in signals[(low < end) & (start < high)].tolist():
            seers = flags.seen_by(signal).poll
            is_acquired = actor[poll] in actor[seers[seers <= poll]] and order.is_sure(signal, poll)
            if log.footprint(signal).touches(start, end) and not is_acquired:
                if not order.completes_before(poll, signal):
                    return ShortWait(poll, cell, int(ends[look]), signal)
                break
    return None


def heard_from_sender(order: HappensBefore, wait: ShortWait) -> bool:
    """Whether this very wait saw an earlier signal of the same rank, which may be the one it was meant for."""
    rank = order.log.rank
    sent = [store for store in _history(order, wait) if rank[store] == rank[wait.signal]]
    return bool(sent) and wait.signal not in sent and not _seen_by_earlier_waits(order, sent[-1], wait.poll)


def flag_before_data(order: HappensBefore, wait: ShortWait, access: int) -> int | None:
    """The signal that ended the wait, if its loop sends each signal before its access and none after the last."""
    records, actor = order.log.records, order.timelines.actor
    is_own = (actor == actor[access]) & (records["launch"] == records["launch"][access])
    signals, accesses = (
        np.flatnonzero(is_own & (records["site"] == records["site"][n])) for n in (wait.signal, access)
    )
    seen = [store for store in _history(order, wait) if store in signals and store < access][-1:]
    is_reversed = seen and signals[0] < accesses[0] and signals[-1] < accesses[-1]
    return seen[0] if is_reversed else None


def left_over_store(order: HappensBefore, wait: ShortWait) -> int | None:
    """The store whose value ended the wait, if an earlier launch had seen it already."""
    launch = order.log.records["launch"]
    for store in _history(order, wait)[-1:]:
        if any(launch[poll] < launch[wait.poll] for poll in _seen_by_earlier_waits(order, store, wait.poll)):
            return store
    return None


def advise(order: HappensBefore, wait: ShortWait, race: Race) -> Advice:
    log, flags, (poll, cell, end, signal) = order.log, order.flags, wait
    stores = _history(order, wait)
    last, value = (stores[-1], flags.value(end - 1)) if stores else (signal, None)
    if not stores:
        ended_on = EndedOn.INITIAL_VALUE
    elif equal := order.equal_stores.get(last):
        ended_on, stores = EndedOn.EQUAL_STORE, [last, *equal]
    elif signal in stores:
        ended_on = EndedOn.OTHER_SENDER
    elif heard_from_sender(order, wait):
        ended_on = EndedOn.SENDERS_EARLIER_SIGNAL
    else:
        ended_on = EndedOn.LEFT_OVER_SIGNAL if _seen_by_earlier_waits(order, last, poll) else EndedOn.PART_OF_COUNT
    load, senders = log.access(poll, *flags.cell(cell)), log.rank[stores].tolist()
    accesses = tuple(map(log.site, race[:2]))
    is_repeated = has_given_up(order, wait, race.second)
    return race_text.short_wait(load, log.site(signal), ended_on, value, log.site(last), senders, accesses, is_repeated)


def has_given_up(order: HappensBefore, wait: ShortWait, access: int) -> bool:
    """Whether it went on to the access after several tries on one value."""
    return bool(order.log.records["repeats"][access] == 1 and _equal_tries(order, wait) > 1)


def _equal_tries(order: HappensBefore, wait: ShortWait) -> int:
    """How often the wait loaded the value on which it ended."""
    (polls, cells, ends), records, actor = order.flags.looks, order.log.records, order.timelines.actor
    tries = polls[(cells == wait.cell) & (ends == wait.end) & (_began(order, wait.poll) < polls) & (polls <= wait.poll)]
    is_own = (actor[tries] == actor[wait.poll]) & (records["site"][tries] == records["site"][wait.poll])
    return int(records["repeats"][tries[is_own]].sum())


def _began(order: HappensBefore, poll: int) -> int:
    """A wait begins after its core's last record that is no poll."""
    actor = order.timelines.actor
    return int(np.flatnonzero((actor[:poll] == actor[poll]) & ~order.flags.is_poll[:poll]).max(initial=-1))


def _history(order: HappensBefore, wait: ShortWait) -> list[int]:
    return [*order.flags.history[order.flags.entries(wait.cell).start : wait.end].tolist()]


def _seen_by_earlier_waits(order: HappensBefore, store: int, poll: int) -> list[int]:
    """Polls of the same rank."""
    seers, began = order.flags.seen_by(store).poll, _began(order, poll)
    return [*seers[(order.log.rank[seers] == order.log.rank[poll]) & (seers < began)].tolist()]


def _stores_after(order: HappensBefore, record: int) -> Array:
    """The stores that the record's core issued after it, and those of other cores that it precedes."""
    later = (
        record
        + 1
        + np.flatnonzero(np.isin(order.log.records["op"][record + 1 :], (RecordKind.STORE, RecordKind.ATOMIC)))
    )
    is_own = order.timelines.actor[later] == order.timelines.actor[record]
    found: Array = later[is_own | order.ordered(np.full(len(later), record), later)]
    return found
