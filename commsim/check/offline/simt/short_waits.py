"""The wait that a race of two blocks has got past: it is for the right word, but can end without the other's signal.

Only a signal of the wait's own turn counts. Where the next turn's is missed, what lacks is another wait.
"""

from typing import NamedTuple

import numpy as np

from ....log.thread_steps import Act, Purpose
from ....memory.pattern import Array
from .elements import Elements


class ShortWait(NamedTuple):
    poll: int
    signal: int


def find_short_wait(elements: Elements, sent: int, received: int) -> ShortWait | None:
    """Its signal follows the access `sent`, and its poll precedes `received`. All four are elements."""
    steps, key = elements.steps, elements.key
    after, before = _beside(elements, sent, 1), _beside(elements, received, -1)
    signals = after[(elements.act[after] >= Act.STORE) & (steps.publishes[elements.step[after]] == 1)]
    polls = _polls(elements, before)
    if not len(polls := polls[np.isin(key[polls], key[signals])]):
        return None
    poll = int(polls[0])
    signal = int(signals[key[signals] == key[poll]][0])
    word = np.arange(key.searchsorted(key[poll]), key.searchsorted(key[poll], "right"))
    writes, polled = word[elements.act[word] >= Act.STORE], _polls(elements, after)
    writes = writes[elements.changed[writes] | (elements.act[writes] == Act.STORE)]
    own, theirs = (writes[elements.actor[writes] == elements.actor[each]] for each in (poll, signal))
    is_lock = poll in own or (polled[key[polled] == key[poll]] <= signal).any()
    turn = np.count_nonzero(own < poll) or int(elements.source[poll] < 0 or elements.act[signal] == Act.ATOMIC)
    if is_lock or elements.source[poll] >= signal or np.count_nonzero(theirs <= signal) != turn:
        return None
    return ShortWait(poll, signal)


def _beside(elements: Elements, access: int, direction: int) -> Array:
    """What follows it, or precedes it, in its thread or across its block's barriers. The nearest comes first."""
    steps, own = elements.steps, np.flatnonzero(elements.function == elements.function[access])
    distance, barriers = (
        direction * (column[elements.step[own]] - column[elements.step[access]])
        for column in (steps.issued, steps.barriers)
    )
    keep = (distance > 0) & ((elements.thread[own] == elements.thread[access]) | (barriers > 0))
    return np.asarray(own[keep][np.argsort(distance[keep], kind="stable")])


def _polls(elements: Elements, chosen: Array) -> Array:
    is_poll = elements.steps.purpose[elements.step[chosen]] >= Purpose.POLLED
    return np.asarray(chosen[is_poll & (elements.act[chosen] != Act.LOAD)])
