"""Flag histories for the report: a few words of each flag, those that findings cite first."""

from dataclasses import dataclass

import numpy as np

from ...query.answers import Record
from ...query.index import Index
from ...query.memory import History
from ...query.selection import Touches, overlap
from .lanes import watched_by

MOST_FLAGS = 16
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


def flag_histories(index: Index) -> list[Flag]:
    sites = [site for finding in index.files.findings for site in finding.sites]
    cited = [each for site in sites for each in (watched_by(index, site), site.record) if each is not None]
    cited = [each for each in cited if index.on_flag[each]]
    names = dict.fromkeys([*(index.log.buffer(each).name for each in cited), *sorted(index.flags)])
    return [_flag(index, name, cited) for name in list(names)[:MOST_FLAGS]]


def _flag(index: Index, name: str, cited: list[int]) -> Flag:
    own = np.flatnonzero(np.isin(index.buffer, [n for n, each in enumerate(index.log.buffers) if each.name == name]))
    polls, starts = own[index.is_poll[own]], index.rows["start"]
    polls = polls[np.unique(starts[polls], return_index=True)[1]]
    cited_here = [each for each in cited if index.log.buffer(each).name == name]
    chosen: dict[int, int] = {}
    for record in [*cited_here, *polls[:_MOST_WORDS].tolist()]:
        chosen.setdefault(int(starts[record]), record)
    rows, words = index.rows[own], []
    for record in list(chosen.values())[:_MOST_WORDS]:
        footprint = index.log.footprint(record)
        near = own[overlap(rows, footprint.start, footprint.end)]
        events = History(
            index, Touches(near, np.full(len(near), footprint.start), np.full(len(near), footprint.end))
        ).records()
        skipped = max(len(events) - _FIRST_EVENTS - _LAST_EVENTS, 0)
        first, last = events[:_FIRST_EVENTS], events[_FIRST_EVENTS + skipped :]
        words.append(
            Word(index.log.label(record), int(index.rows["owner"][record]), record in cited, first, skipped, last)
        )
    return Flag(name, words, len(polls))
