"""Testing every single wait, where `rule` asks about a call stack and `search` about a few of its pairs.

A wait acquires from the signal that it sees. If that was there at its first try, the log does not say whether it would
have waited for it: the test may be skipped, or too weak, in just that turn. So one replay shows all such waits the
earlier values first (`stale_views`). One that passes on them acquires only that much. If a race then appears, an order
that pauses its first access is to show it for real.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from graphlib import CycleError, TopologicalSorter

import numpy as np

from ..check.offline import spans
from ..check.offline.analysis import Analysis
from ..check.offline.flag_reads import Flags
from ..check.offline.happens_before import HappensBefore
from ..check.offline.races import Race
from ..diagnostics.findings import Finding
from ..log.records import RecordKind
from ..log.tables import Log
from ..memory.footprint import Bursts
from ..memory.pattern import Array
from ..memory.stores import FLAG_BYTES
from ..pipes import HOST
from .changes import Run
from .pairs import point
from .pauses import STORE_TIMELINES, Point
from .stale_views import ANY_VALUE, StalePass, StaleWords, Word
from .stragglers import MOST_FLAGS

_MOST_PAUSES = 2000
_MOST_JOINT_SIGNALS = 1024  # of the whole job


def doubtful_words(order: HappensBefore) -> tuple[StaleWords, ...]:
    """For each rank, those in which a poll saw a signal that could have come later, and had not slept for it.

    A sleep for several flags does not show that each is needed. It is empty if no rank has any.
    """
    log, flags, timelines = order.log, order.flags, order.timelines
    polls, cells, end = flags.looks
    is_first = np.diff(timelines.column[polls].astype(np.int64) * len(flags.cuts) + cells, prepend=-1) != 0
    seen_before = np.where(is_first, np.searchsorted(flags.history_cell, cells), np.roll(end, 1))
    has_slept = (end == seen_before + 1) & (log.round[polls] > np.roll(log.round[polls], 1))
    has_slept[flags.waits[0]] = False
    look, entry = spans.expand(seen_before, end)
    store, poll = flags.history[entry], polls[look]
    is_signal = (timelines.actor[store] != timelines.actor[poll]) & (log.records["core"][poll] != HOST)
    is_open = is_signal & ~order.ordered(store, poll)
    blocks = np.stack([timelines.column[polls], flags.cuts[cells] // FLAG_BYTES])  # a count arrives with its flag
    view, is_doubtful = np.cumsum(np.diff(blocks, prepend=-1).any(axis=0))[look], np.zeros(len(polls) + 1, np.bool_)
    cells_of_poll = np.bincount(polls)[poll]
    is_joint = is_open & (cells_of_poll > 1) & (cells_of_poll <= MOST_FLAGS)
    has_stragglers = _affordable(np.bincount(log.rank[poll[is_joint]], minlength=log.ranks))
    is_doubtful[view[(is_open & ~has_slept[look]) | (is_joint & has_stragglers[log.rank[poll]])]] = True
    keep = is_signal & is_doubtful[view]
    values = cache(lambda cell: _values(log, flags, cell))
    steps: defaultdict[tuple[int, int, int], list[tuple[bytes, bytes]]] = defaultdict(list)
    columns = log.rank[poll], log.records["core"][poll], cells[look], entry, is_open, timelines.actor[store]
    senders: dict[int, int] = {}
    for rank, core, cell, each, may_be_late, sender in zip(*(column[keep].tolist() for column in columns), strict=True):
        first, held, are_distinct = values(cell)
        senders.setdefault(cell, sender)
        if may_be_late or are_distinct:  # a count's order may rest only on another flag that is in doubt
            old, new = held[each - first : each - first + 2]
            steps[rank, core, cell].append((new, old or bytes(int(flags.cuts[cell + 1] - flags.cuts[cell]))))
    words: list[list[Word]] = [[] for _ in range(log.ranks)]
    for (rank, core, cell), listed in steps.items():
        (low, high), before = flags.cell(cell), dict(listed)
        place = Bursts(log.relocation.in_run(low), high - low)
        repeats = len(listed) - len(before)
        words[rank].append(Word(core, place, tuple(before.items()), _goes_round(before), repeats, senders[cell]))
    own = ([n for n, site in enumerate(log.sites_of(rank)) if site in log.poll_sites] for rank in range(log.ranks))
    return tuple(map(StaleWords, map(frozenset, own), map(tuple, words), has_stragglers.tolist())) if steps else ()


def _affordable(signals: Array) -> Array:
    """The ranks whose loads of many flags are tested for each flag. That takes some tries for each signal."""
    signals = signals * (signals <= _MOST_JOINT_SIGNALS)
    return np.asarray((signals > 0) & (np.cumsum(signals) <= _MOST_JOINT_SIGNALS))


def _values(log: Log, flags: Flags, cell: int) -> tuple[int, list[bytes], bool]:
    """A cell's first entry; what it held before that and after each; and whether no value came twice."""
    entries = flags.entries(cell)
    held = [ANY_VALUE, *(flags.value(entry) or ANY_VALUE for entry in entries)]
    for poll, end in flags.looks_at(cell):
        if not held[end - entries.start]:
            held[end - entries.start] = spans.payload(log, poll, *flags.cell(cell)) or ANY_VALUE
    return entries.start, held, len({*held[1:]}) == len(entries) and all(map(any, held[1:]))


def _goes_round(before: Mapping[bytes, bytes]) -> bool:
    try:
        TopologicalSorter({new: [old] for new, old in before.items()}).prepare()
    except CycleError:
        return True
    return False


def suspects(first_log: Log, known: Iterable[Finding], run: Run) -> list[tuple[Point, ...]] | None:
    """The pauses of orders that should show what the stale passes of `run` lead to. None if it went as it would have.

    The first race of a kind has a short name, but its load may be one that is dropped. So all of them follow together.
    It spoils the run's log.
    """
    log, polls = run.log, set(map(first_log.stack, first_log.poll_sites))
    has_new_spins = not polls.issuperset(map(log.stack, log.poll_sites - log.declared_polls))
    log.poll_sites = log.declared_polls | {site for site in range(len(log.sites)) if log.stack(site) in polls}
    analysis = Analysis(log)
    found = {each.identity for each in analysis.findings()} - {each.identity for each in known}
    is_odd = bool(found or has_new_spins or run.other_data or run.has_timed_out)
    unseen = [store for rank, passes in run.stale_passes.items() for store in _unsee(analysis, rank, passes)]
    if not (unseen or is_odd):
        return None
    kinds = _racing(log, (Analysis(log) if unseen else analysis).races) or [unseen[:1] * is_odd]
    senders = {*log.core_key[unseen].tolist()}  # a poll that is moved back loses its other flags too
    kinds = [[each for each in kind if log.core_key[each] in senders] for kind in kinds] + kinds
    kinds = [[*kind] for kind in dict.fromkeys(map(tuple, kinds))]
    alike = ((each for access in kind for each in _alike(first_log, log, access)) for kind in kinds)
    pauses = [tuple(point(first_log, each) for each in kind if _can_pause(first_log, each)) for kind in alike]
    return [*dict.fromkeys(filter(None, [kind[:1] for kind in pauses] + pauses))]


def _unsee(analysis: Analysis, rank: int, passes: list[StalePass]) -> Iterator[int]:
    """Move those polls back to before the first store that they were not shown. Yields these stores."""
    log, flags = analysis.order.log, analysis.order.flags
    for each in passes:
        polls = log.of_rank[rank][each.polls]
        for cell, end in flags.looks_of(int(polls[-1])):
            if log.relocation.in_run(flags.cell(cell)[0]) == each.address and end - each.behind in flags.entries(cell):
                store = int(flags.history[end - each.behind])
                log.records["ref"][polls] = np.minimum(log.records["ref"][polls], log.delivery_number[store])
                yield store


def _racing(log: Log, races: list[Race]) -> list[list[int]]:
    """For each two call stacks, the earlier access of each race. A load that a wait makes again does not count."""
    records, order = log.records, np.argsort(log.core_key, kind="stable")
    stores_before = np.cumsum(np.isin(records["op"][order], (RecordKind.STORE, RecordKind.ATOMIC)))
    keys = np.stack(
        [stores_before, *(records[name][order] for name in ("start", "site", "launch")), log.core_key[order]]
    )
    by_key, is_made_again = np.lexsort(keys), np.zeros(len(records), np.bool_)
    is_made_again[order[by_key[:-1]]] = ~np.diff(keys[:, by_key]).any(axis=0)
    kinds: defaultdict[frozenset[int], dict[int, None]] = defaultdict(dict)
    for first, second, *_ in sorted(races):
        if not (is_made_again[first] or is_made_again[second]):
            kinds[frozenset(records["site"][[first, second]])][first] = None
    return [[*kind][:_MOST_PAUSES] for kind in kinds.values()]


def _alike(first_log: Log, log: Log, record: int) -> list[int]:
    """The access of the first run that a replay's stands for, if there is one."""
    row, stack = log.records[record], log.stack(int(log.records["site"][record]))

    def same_place(each: Log) -> Array:
        own = each.of_rank[log.rank[record]]
        is_same = np.logical_and.reduce([each.records[name][own] == row[name] for name in ("op", "core", "start")])
        sites = [site for site in range(len(each.sites)) if each.stack(site) == stack]
        return np.asarray(own[is_same & np.isin(each.records["site"][own], sites)])

    number = int(np.searchsorted(same_place(log), record))
    return [*same_place(first_log)[: number + 1][-1:].tolist()]


def _can_pause(log: Log, record: int) -> bool:
    row = log.records[record]
    return bool(row["core"] != HOST and (row["op"] == RecordKind.LOAD or row["lane"] in STORE_TIMELINES))
