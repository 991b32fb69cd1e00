"""Testing every single wait, where `rule` asks about a call stack and `search` about a few of its pairs.

A wait acquires from the signal that it sees. If that was there at its first try, the log does not say whether it would
have waited for it: the test may be skipped, or too weak, in just that turn. So one replay shows all such waits the
earlier values first (`stale_views`). One that passes on them acquires only that much. If a race then appears, an order
that pauses its first access is to show it for real.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import compress, islice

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
from .joint_waits import affordable, has_several_flags
from .pairs import point
from .pauses import STORE_TIMELINES, Point
from .stale_views import ANY_VALUE, StalePass, StaleWords, Word
from .stragglers import Changes

_MOST_PAUSES = 2000


def doubtful_words(order: HappensBefore, budget: float) -> tuple[tuple[StaleWords, ...], bool]:
    """For each rank, those in which a poll saw a signal that could have come later, and had not slept for it.

    A sleep for several flags does not show that each is needed. It is empty if no rank has any. Also returns
    whether the `budget` of `joint_waits` covers all.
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
    is_joint, is_tested = is_open & has_several_flags(order)[poll], np.zeros(len(poll), np.bool_)
    is_tested[is_joint] = affordable(order, poll[is_joint], cells[look[is_joint]], budget)
    is_doubtful[view[(is_open & ~has_slept[look]) | is_tested]] = True
    keep = is_signal & is_doubtful[view]
    values = dict(_values(log, flags, np.unique(cells[look[keep]])))
    readers = [*zip(log.rank[poll].tolist(), log.records["core"][poll].tolist(), cells[look].tolist(), strict=True)]
    tests, untested = (Counter(compress(readers, each)) for each in (is_tested, is_joint & ~is_tested))
    last_poll = polls[flags.waits[1][np.searchsorted(flags.waits[0], look, "right") - 1]]
    steps: defaultdict[tuple[int, int, int], list[tuple[bytes, bytes]]] = defaultdict(list)
    senders, ends = dict[int, int](), defaultdict[int, dict[int, bytes]](dict)
    columns = np.arange(len(poll)), entry, is_open, timelines.actor[store], np.where(is_tested, last_poll, -1)
    for row, each, may_be_late, sender, wait in zip(*(column[keep].tolist() for column in columns), strict=True):
        first, held, are_distinct = values[cell := readers[row][2]]
        senders.setdefault(cell, sender)
        if may_be_late or are_distinct:  # a count's order may rest only on another flag that is in doubt
            old, new = held[each - first : each - first + 2]
            steps[readers[row]].append((new, old or bytes(int(flags.cuts[cell + 1] - flags.cuts[cell]))))
            ends[wait][cell] = new
    words: list[list[Word]] = [[] for _ in range(log.ranks)]
    for reader, listed in steps.items():
        (rank, core, cell), before = reader, dict(listed)
        low, high = flags.cell(cell)
        place, repeats = Bursts(log.relocation.in_run(low), high - low), len(listed) - len(before)
        alone = tests[reader] if reader in untested else math.inf
        words[rank].append(Word(core, place, tuple(before.items()), _goes_round(before), repeats, senders[cell], alone))
    ends.pop(-1, None)
    own = ([n for n, site in enumerate(log.sites_of(rank)) if site in log.poll_sites] for rank in range(log.ranks))
    stale = map(StaleWords, map(frozenset, own), map(tuple, words), map(frozenset, _partial_ends(log, flags, ends)))
    return tuple(stale) if steps else (), not untested


def _partial_ends(log: Log, flags: Flags, ends: dict[int, dict[int, bytes]]) -> list[list[Changes]]:
    """For each rank. `ends` has the cells that changed during each wait, by its last poll."""
    loads = {poll: (log.core_key[poll], log.records["start"][poll]) for poll in ends}
    cells_of_load, found = defaultdict[object, set[int]](set), [list[Changes]() for _ in range(log.ranks)]
    for poll, changed in ends.items():
        cells_of_load[loads[poll]].update(changed)
    for poll, changed in ends.items():
        if 1 < len(changed) < len(cells_of_load[loads[poll]]):
            addresses = (log.relocation.in_run(flags.cell(cell)[0]) for cell in changed)
            found[log.rank[poll]].append(frozenset(zip(addresses, changed.values(), strict=True)))
    return found


def _values(log: Log, flags: Flags, cells: Array) -> Iterator[tuple[int, tuple[int, list[bytes], bool]]]:
    """For each cell: its first entry; what it held before that and after each; and whether no value came twice."""
    firsts, ends = (np.searchsorted(flags.history_cell, cells, side) for side in ("left", "right"))
    logged = iter(flags.values(spans.expand(firsts, ends)[1]))
    for cell, first, count in zip(cells.tolist(), firsts.tolist(), (ends - firsts).tolist(), strict=True):
        held = [ANY_VALUE, *(each or ANY_VALUE for each in islice(logged, count))]
        for poll, end in flags.looks_at(cell):
            if not held[end - first]:
                held[end - first] = spans.payload(log, poll, *flags.cell(cell)) or ANY_VALUE
        yield cell, (first, held, len({*held[1:]}) == count and all(map(any, held[1:])))


def _goes_round(before: Mapping[bytes, bytes]) -> bool:
    if before.keys().isdisjoint(before.values()):
        return False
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
    log.uses = log.uses[~_is_tried_again(log)[log.uses["record"]] | (log.uses["checked"] == 0)]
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


def _is_tried_again(log: Log) -> Array:
    """The polls that their core's next record repeats on the same memory, and checks as much. They tell nothing new."""
    order, uses = np.argsort(log.core_key, kind="stable"), log.uses
    is_repeated = np.zeros(len(order), np.bool_)
    checked = np.bincount(uses["record"], uses["high"] - uses["low"], len(order))
    columns = log.core_key, checked, *(log.records[name] for name in ("site", "start", "ref"))
    is_repeated[order[:-1]] = np.logical_and.reduce([np.diff(each[order]) == 0 for each in columns])
    return np.asarray(is_repeated & log.is_poll())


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
