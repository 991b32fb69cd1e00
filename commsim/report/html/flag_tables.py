"""Flag histories for the report: each polled word of each rank, with every write to it and the polls between."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...memory.pattern import Array
from ...query.index import Index
from ...query.selection import overlap
from ..terminal_figures import counted
from .timeline_diagram import watched_by

_BLOCK = 32
_MOST_CHARACTERS = 1_300_000
_CHARACTERS_OF_MARKUP = 70  # for each word


class Word(NamedTuple):
    name: str
    is_cited: bool
    writes: int
    history: str


@dataclass
class Flag:
    name: str
    by_owner: dict[int, list[Word]] = field(default_factory=dict)
    lines: dict[str, str] = field(default_factory=dict)
    """The short name that its histories have for each source line."""
    left_out: int = 0


class _Place(NamedTuple):
    is_cited: bool
    buffer: str
    owner: int
    low: int
    high: int
    poll: int


def flag_histories(index: Index, drawn: list[int]) -> list[Flag]:
    """`drawn` are the records in the findings' diagrams. Their words come first, in case the page gets full."""
    watched = (watched_by(index, site) for finding in index.files.findings for site in finding.sites)
    cited = index.rows[[each for each in (*watched, *drawn) if each is not None and index.on_flag[each]]]
    on_flags = np.flatnonzero(index.on_flag)
    owners = index.rows["owner"][on_flags]
    accesses = {owner: on_flags[owners == owner] for owner in np.unique(owners).tolist()}
    rows = {owner: index.rows[numbers] for owner, numbers in accesses.items()}
    places = [place for owner in accesses for place in _places(index, owner, accesses[owner], cited)]
    flags: dict[str, Flag] = {}
    room = _MOST_CHARACTERS
    for place in sorted(places, key=lambda place: not place.is_cited):
        flag = flags.setdefault(place.buffer, Flag(place.buffer))
        if room <= 0:
            flag.left_out += 1
            continue
        near = accesses[place.owner][overlap(rows[place.owner], place.low, place.high)]
        word = _word(index, place, near[np.argsort(index.moment[near], kind="stable")], flag.lines, room)
        flag.by_owner.setdefault(place.owner, []).append(word)
        room -= len(word.history) + len(word.name) + _CHARACTERS_OF_MARKUP
    return list(flags.values())


def _places(index: Index, owner: int, accesses: Array, cited: Array) -> Iterator[_Place]:
    """A poll may gather many flags. It is cut at its bursts, and at each block where a store begins."""
    stores = _distinct(index, accesses[index.is_store[accesses]])
    cuts = np.unique([start - start % _BLOCK for store in stores for start in index.log.footprint(store).starts()])
    found: dict[int, tuple[int, int]] = {}
    for poll in _distinct(index, accesses[index.is_poll[accesses]]):
        footprint = index.log.footprint(poll)
        for start in footprint.starts():
            end = start + footprint.length
            inner = cuts[slice(*np.searchsorted(cuts, [start + 1, end]))].tolist()
            for low, high in zip([start, *inner], [*inner, end], strict=True):
                found[low] = min(found.get(low, (high, poll)), (high, poll))
    for low, (high, poll) in sorted(found.items()):
        yield _Place(bool(overlap(cited, low, high).any()), index.log.buffer(poll).name, owner, low, high, poll)


def _distinct(index: Index, numbers: Array) -> list[int]:
    """One record for each footprint."""
    footprints = np.stack([index.rows[name][numbers] for name in ("start", "length", "number", "pitch")], axis=1)
    return list(numbers[np.unique(footprints, axis=0, return_index=True)[1]].tolist())


def _word(index: Index, place: _Place, accesses: Array, lines: dict[str, str], room: int) -> Word:
    """Between two writes, the loads that one rank makes from one line are one event."""
    rows, is_store = index.rows[accesses], index.is_store[accesses]
    keys = zip(np.cumsum(is_store).tolist(), is_store.tolist(), index.log.rank[accesses].tolist(), strict=True)
    events: dict[object, list[int]] = {}
    for at, (key, site, detail) in enumerate(zip(keys, rows["site"].tolist(), rows["detail"].tolist(), strict=True)):
        events.setdefault((key, site, detail), []).append(at)
    text = []
    for shown, members in enumerate(events.values()):
        if room <= 0:
            text.append(f"... {counted(len(events) - shown, 'later event')} left out")
            break
        record = index.describe(int(accesses[members[0]]), (place.low, place.high))
        cores, times = len(set(rows["core"][members].tolist())), int(rows["repeats"][members].sum())
        actor = record.actor if cores == 1 else f"rank {record.rank}, {cores} cores"
        line = lines.setdefault(record.where, f"[{len(lines) + 1}]")
        notes = [f"{times} times"] * (times > 1) + [record.note] * bool(record.note)
        text.append("  ".join([f"#{record.number}", record.kind, record.shown_value, actor, line, *notes]))
        room -= len(text[-1])
    name = index.log.label(place.poll, place.low, place.high)
    return Word(name, place.is_cited, int(is_store.sum()), "\n".join(text))
