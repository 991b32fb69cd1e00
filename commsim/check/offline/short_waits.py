"""Races whose signal exists, but whose wait can end without it."""

from typing import NamedTuple

import numpy as np

from ...diagnostics.advice import Advice, ranges
from ...log.records import Op
from ...memory.pattern import Array
from . import record_names as words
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
    log, flags, actor = order.log, order.flags, order.lanes.actor
    polls, cells, ends = flags.looks
    own = np.flatnonzero((actor[polls] == actor[race.second]) & (polls <= race.second))
    signals = _stores_after(order, race.first)
    rows = log.records[signals]
    low, high = rows["start"], rows["start"] + (rows["number"] - 1) * rows["pitch"] + rows["length"]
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


def left_over_store(order: HappensBefore, wait: ShortWait) -> int | None:
    """The store whose value ended the wait, if an earlier launch had seen it already."""
    launch = order.log.records["launch"]
    for store in _history(order, wait)[-1:]:
        if any(launch[poll] < launch[wait.poll] for poll in _seen_by_earlier_waits(order, store, wait.poll)):
            return store
    return None


def advise(order: HappensBefore, wait: ShortWait) -> Advice:
    log, flags, (poll, cell, end, signal) = order.log, order.flags, wait
    history = _history(order, wait)
    why = (
        f"the wait for `{log.label(poll, *flags.cell(cell))}` ({words.at(log, poll)}) can end without "
        f"{words.who(log, signal, poll)}'s signal ({words.at(log, signal)}): "
    )
    if not history:
        return Advice("", why + "the word's initial value satisfies it", "wait for the value that the signal brings")
    last, value = history[-1], flags.value(end - 1)
    saw = f"it saw {'a value' if value is None else words.numbers(log, poll, value)}"
    if rivals := order.rivals.get(last):
        why += f"several unordered stores ({ranges(log.rank[[last, *rivals]].tolist())}) write that same value"
        fix = "give each sender its own flag and wait for all of them, or count with atomic adds"
    elif signal in history:
        why += f"{saw}, but another sender's signal can arrive first and count in the place of that one"
        fix = "wait for all senders' signals, or give each sender, and each of two rounds in turn, its own counter"
    elif heard_from_sender(order, wait):
        why += f"{saw}, which a signal before that one brought ({words.at(log, last)})"
        fix = "make the wait ask for the later value, or send the earlier signal only after the access"
    elif _seen_by_earlier_waits(order, last, poll):
        why += f"{saw}, left by an earlier signal ({words.at(log, last)})"
        fix = "wait for a value that grows with every use, or take the signal back before the next can be sent"
    else:
        why += f"{saw}, from {len(history)} of the signals of {ranges(log.rank[history].tolist())}"
        fix = "wait for the full count, and count apart any senders or rounds whose signals can stand in for another's"
    return Advice("", why, fix)


def _history(order: HappensBefore, wait: ShortWait) -> list[int]:
    return [*order.flags.history[order.flags.entries(wait.cell).start : wait.end].tolist()]


def _seen_by_earlier_waits(order: HappensBefore, store: int, poll: int) -> list[int]:
    """Polls of the same rank. A wait begins after its core's last record that is no poll."""
    actor, seers = order.lanes.actor, order.flags.seen_by(store).poll
    began = np.flatnonzero((actor[:poll] == actor[poll]) & ~order.flags.is_poll[:poll]).max(initial=-1)
    return [*seers[(order.log.rank[seers] == order.log.rank[poll]) & (seers < began)].tolist()]


def _stores_after(order: HappensBefore, record: int) -> Array:
    """The stores that the record's core issued after it, and those of other cores that it precedes."""
    later = record + 1 + np.flatnonzero(np.isin(order.log.records["op"][record + 1 :], (Op.STORE, Op.ATOMIC)))
    is_own = order.lanes.actor[later] == order.lanes.actor[record]
    found: Array = later[is_own | order.ordered(np.full(len(later), record), later)]
    return found
