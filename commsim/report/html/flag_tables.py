"""Flag histories for the report: a few words of each flag, those that findings cite first."""

from dataclasses import dataclass

import numpy as np

from ...memory.pattern import Array
from ...query.answers import Record
from ...query.index import Index
from ...query.memory import History
from ...query.selection import Touches, overlap
from .timeline_diagram import watched_by

_MOST_FLAGS = 16
_MOST_WORDS = 4
_FIRST_EVENTS, _LAST_EVENTS = 4, 10


@dataclass(frozen=True)
class Word:
    """The bytes that one poll reads."""

    name: str
    owner: int
    is_cited: bool
    first: list[Record]
    skipped: int
    last: list[Record]


@dataclass(frozen=True)
class Flag:
    name: str
    words: list[Word]
    word_count: int
    """On all ranks together."""


def flag_histories(index: Index, drawn: list[int]) -> list[Flag]:
    """`drawn` are the records in the findings' timeline diagrams."""
    watched = (watched_by(index, site) for finding in index.files.findings for site in finding.sites)
    cited = [each for each in (*watched, *drawn) if each is not None and index.on_flag[each]]
    names = dict.fromkeys([*(index.log.buffer(each).name for each in cited), *sorted(index.flags)])
    return [
        _flag(index, name, [each for each in cited if index.log.buffer(each).name == name])
        for name in list(names)[:_MOST_FLAGS]
    ]


def _flag(index: Index, name: str, cited: list[int]) -> Flag:
    own = np.flatnonzero(np.isin(index.buffer, [n for n, each in enumerate(index.log.buffers) if each.name == name]))
    polls, starts = own[index.is_poll[own]], index.rows["start"]
    polls = polls[np.unique(starts[polls], return_index=True)[1]]
    chosen: dict[int, int] = {}
    for record in [*cited, *polls[:_MOST_WORDS].tolist()]:
        chosen.setdefault(int(starts[record]), record)
    words = [_word(index, own, record, record in cited) for record in list(chosen.values())[:_MOST_WORDS]]
    return Flag(name, words, max(len(polls), len(words)))


def _word(index: Index, accesses: Array, record: int, is_cited: bool) -> Word:
    """Of a poll that gathers many flags, the first stands for all, unless a finding is about that poll."""
    footprint = index.log.footprint(record)
    low, high = footprint.start, footprint.end if is_cited else footprint.start + footprint.length
    near = accesses[overlap(index.rows[accesses], low, high)]
    events = History(index, Touches(near, np.full(len(near), low), np.full(len(near), high))).records()
    skipped = max(len(events) - _FIRST_EVENTS - _LAST_EVENTS, 0)
    first, last = events[:_FIRST_EVENTS], events[_FIRST_EVENTS + skipped :]
    return Word(index.log.label(record, low, high), int(index.rows["owner"][record]), is_cited, first, skipped, last)
