"""Trying the other orders that a run's log shows to matter.

Each puts a store and a poll that nothing orders the other way round, by pausing the core that came first. That is the
step of dynamic partial-order reduction (Flanagan and Godefroid, 2005). But pairs at the same two call stacks count as
one kind, and one order serves many kinds, so the number of orders follows the source and not the ranks.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property, partial
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ..check.offline.analysis import Analysis
from ..check.offline.race_groups import race_findings
from ..check.offline.races import Race
from ..check.offline.simt.thread_races import ThreadRace
from ..diagnostics.findings import Finding, Identity, Kind
from ..diagnostics.search_text import Shortfall, joined
from ..log.records import Probed, RecordKind
from ..log.tables import Log
from ..log.thread_steps import Purpose
from . import pairs, stale_passes
from .changes import Change, Replay, Run
from .later_time_outs import LaterTimeOuts
from .launch_orders import crowded_starts
from .pairs import Pair
from .pauses import STORE_TIMELINES, Point, with_pauses
from .replaying import is_same
from .simt.thread_verdicts import accepts_either
from .simt.weak_barriers import WeakBarriers
from .stale_views import StaleWords
from .verdicts import Verdicts

_LEAST_ORDERS = 2
_WORK_PER_ORDER = 6000
"""In instructions. A job that is smaller than this gets all the orders that it may have; a larger one fewer."""
_RANK_WORK, _ROUND_WORK = 1000, 20
_BYTES_PER_INSTRUCTION = 16 << 10  # that take as long to upload
_LEAST_SIGNALS, _MOST_SIGNALS, _WORK_PER_SIGNAL = 512, 2048, 200
"""The budget of `joint_waits`, for each order that may be tried."""


class Checked(NamedTuple):
    run: Run
    findings: list[Finding]
    probed: Probed
    waits: frozenset[Hashable]
    """The call stacks that questions have shown to be waits."""
    excused: frozenset[Identity] = frozenset()
    """The findings that do not count, since they follow a time-out."""


class _Order(NamedTuple):
    pauses: tuple[Point, ...]
    is_needed: bool
    """Whether it is the only one for some kind of pair."""
    pair: Pair | None = None
    look: ThreadRace | None = None
    """In place of a pair, where a SIMT thread reads."""
    may_test_waits: bool = False
    """Whether its replay can also be the one with stale values."""


class Search:
    def __init__(self, replay: Replay, first: Run, waits: Iterable[Hashable] = ()) -> None:
        self.orders = 0
        """How many further ones it has tried."""
        self._shortfalls: set[Shortfall] = set()
        self.verdicts = Verdicts(replay, waits)
        self._replay = replay
        self._analysis, probed = self.verdicts.settle(first)
        self.first = self._checked(first, self._analysis, probed)
        if not self.verdicts.replayer.is_complete:
            self._shortfalls.add(Shortfall.NO_REPLAY)

    @property
    def shortfall(self) -> str:
        """All that it has left untried. With no replay, the rest is not worth saying."""
        if Shortfall.NO_REPLAY in self._shortfalls:
            return Shortfall.NO_REPLAY
        return joined([*self._shortfalls, *[Shortfall.EARLIER_VALUES] * (not self.verdicts.threads.has_tested_all)])

    def try_no_orders(self) -> None:
        """A job with no waits loses nothing by that."""
        if self.first.run.log.is_poll().any() or self._analysis.threads.looks:
            self._shortfalls.add(Shortfall.NAMED)

    def try_orders(self, most: int, has_error: Callable[[list[Finding]], bool]) -> Checked | None:
        """Returns the first that shows an error. Its run is the first one, if only a comparison of two shows that."""
        first, orders = self.first.run, [*islice(self._orders(2 + most // 10), most + 1)]  # the needed ones come first
        work = first.instructions + _RANK_WORK * first.log.ranks + _ROUND_WORK * first.rounds
        work += first.bytes_from_disk // _BYTES_PER_INSTRUCTION
        needed = sum(order.is_needed for order in orders)
        allowed = min(most, max(most * _WORK_PER_ORDER // work, min(needed, _LEAST_ORDERS)))
        spare = max(min(most, max(most * _WORK_PER_ORDER // work, _LEAST_ORDERS)) - needed, 0)
        signals = most * min(max(work // _WORK_PER_SIGNAL, _LEAST_SIGNALS), _MOST_SIGNALS)
        stale, has_all_flags = stale_passes.doubtful_words(self._analysis.order, signals)
        planned = self._with_changes(orders[:allowed], stale)
        with self._replay.expecting(change for change, _ in planned):
            further = self._further(self._barriers.orders(), most), self._further(self._time_outs.orders(), spare)
            for run, order in chain(self._runs(planned, most), *further):
                if run is None:
                    self._shortfalls.add(Shortfall.NO_REPLAY)
                    return None
                if has_error((found := self._check(run, order)).findings):
                    break
            else:
                if any(order.is_needed for order in orders[allowed:]):
                    self._shortfalls.add(Shortfall.BUDGET)
                if not has_all_flags:
                    self._shortfalls.add(Shortfall.FLAGS)
                return None
        again = self._replay(Change(first.order))
        if again is not None and is_same(first, again):
            return found
        self._shortfalls.add(Shortfall.NO_REPLAY)  # the kernels depend on something that the record lacks
        return None

    def _with_changes(self, orders: list[_Order], stale: tuple[StaleWords, ...]) -> list[tuple[Change, _Order]]:
        """Stale values get a replay of their own only if none of the orders can have them."""
        planned = [(replace(self._pausing(each.pauses), stale=stale * each.may_test_waits), each) for each in orders]
        if stale and not any(each.may_test_waits for each in orders):
            planned.append((Change(self.first.run.order, stale=stale), _Order((), True)))
        return planned

    def _runs(self, planned: list[tuple[Change, _Order]], most: int) -> Iterator[tuple[Run | None, _Order]]:
        """Stale values only raise suspicions. If they change anything, their order is tried again without them."""
        suspected = partial(stale_passes.suspects, self.first.run.log, self.first.findings)
        for change, order in planned:
            run = self._replay(change)
            self.orders += bool(run and order.pauses)
            if not change.stale:
                yield run, order
            elif (suspects := suspected(run) if run else []) is not None:
                if order.pauses:
                    yield self._replay(self._pausing(order.pauses)), order
                for pauses in suspects[:most]:
                    self.orders += 1
                    yield self._replay(self._pausing(pauses)), _Order(pauses, True)
                if run is None or suspects[most:]:
                    self._shortfalls.add(Shortfall.BUDGET if run else Shortfall.EARLIER_VALUES)

    @cached_property
    def _barriers(self) -> WeakBarriers:
        return WeakBarriers(self._analysis.threads)

    @cached_property
    def _time_outs(self) -> LaterTimeOuts:
        return LaterTimeOuts(self._analysis, self.verdicts.other_paths)

    def _further(self, orders: Iterator[tuple[Point, ...]], most: int) -> Iterator[tuple[Run | None, _Order]]:
        for pauses in islice(orders, most):
            self.orders += 1
            yield self._replay(self._pausing(pauses)), _Order(pauses, True)
        if any(orders):
            self._shortfalls.add(Shortfall.BUDGET)

    def _pausing(self, pauses: tuple[Point, ...]) -> Change:
        return Change(with_pauses(self.first.run.order, pauses), wait_sites=self._wait_sites)

    @cached_property
    def _wait_sites(self) -> tuple[tuple[int, int], ...]:
        log = self.first.run.log
        sites = log.declared_polls | {site for site in log.poll_sites if log.stack(site) in self.first.waits}
        sites |= {step.site for _, step in log.thread_steps if step.purpose >= Purpose.POLLED}
        return tuple(
            (rank, n) for rank in range(log.ranks) for n, site in enumerate(log.sites_of(rank)) if site in sites
        )

    def _check(self, run: Run, order: _Order) -> Checked:
        analysis, probed = self.verdicts.settle(run)
        checked = self._checked(run, analysis, probed)
        findings = checked.findings
        self._barriers.note(analysis.threads)
        if run.has_timed_out:
            self._time_outs.note(analysis, order.pauses, order.pair or order.look)
        if self.verdicts.other_paths:  # a wait may have used up its tries without being made to
            findings = [each for each in findings if each.kind is not Kind.CRASH]
        if not findings and order.pair and run.other_data and not run.has_timed_out:
            return self.first._replace(findings=self._accepts_either(run, order.pair))
        if not findings and order.look and run.other_data and not run.has_timed_out:
            return self.first._replace(findings=accepts_either(self._analysis, run.log, order.look))
        return checked._replace(findings=findings)

    def _checked(self, run: Run, analysis: Analysis, probed: Probed) -> Checked:
        """After a time-out, a trap or an error code is the author's intent, and so is what follows from that."""
        findings = [*analysis.findings()]
        excused = frozenset(each.identity for each in findings if run.has_timed_out and each.kind is not Kind.RACE)
        findings = [each for each in findings if each.identity not in excused]
        return Checked(run, findings, probed, frozenset(self.verdicts.waits), excused)

    def _accepts_either(self, run: Run, pair: Pair) -> list[Finding]:
        """Data that is its own flag: a wait ends on either value, and that alone changes the host's results."""
        log = self.first.run.log
        mine, theirs = (_path(each, int(log.core_key[pair.load])) for each in (log, run.log))
        changed = [one for one, other in zip(mine, theirs, strict=False) if one != other]
        is_same_path = [each[:2] for each in mine[: len(theirs)]] == [each[:2] for each in theirs]
        start = int(log.records["start"][pair.load])
        loads = {each[1] for each in changed if each[0] == RecordKind.LOAD}
        if not is_same_path or loads != {start} or all(each[0] == RecordKind.LOAD for each in changed):
            return []
        first, second = sorted(pair[:2])
        return [*race_findings(self._analysis.order, [Race(first, second, pair.low, pair.high)])]

    def _orders(self, ranks: int) -> Iterator[_Order]:
        """First one order for all waits that may be overtaken, and one for all that may pass too soon."""
        order, log = self._analysis.order, self.first.run.log
        early = _kinds(log, pairs.seen_stores(order), lambda pair: pair.store, ranks)
        late = _kinds(log, pairs.overtaking_stores(order), lambda pair: pair.load, ranks)
        alone = [early.pop(sites) for sites in [*early] if log.stack(sites[0]) in self.verdicts.other_paths]
        together = [
            tuple(dict.fromkeys(kind[0].pauses[0] for kind in kinds))
            for kinds in (late.values(), [*early.values()][::-1])
        ]
        halfway = (_Order(pairs.just_one_store(log, kind[0].pair), False) for kind in late.values() if kind[0].pair)
        singles = chain.from_iterable(zip_longest(halfway, *alone, *late.values(), *early.values()))
        tried: set[tuple[Point, ...]] = {()}
        known = {each.pauses: each.pair for kind in (*late.values(), *early.values()) for each in kind[:1]}
        needed = [_Order(together[0], True, known.get(together[0]))]
        needed += [kind[0]._replace(is_needed=True) for kind in alone]
        needed += [_Order(together[1], True, known.get(together[1]), may_test_waits=True)]
        needed += [_Order((start,), True) for start in crowded_starts(order)]
        of_threads = self.verdicts.threads.orders(self._analysis, self._barriers.words).items()
        needed += [_Order((pause,), True, look=look) for pause, look in of_threads]
        needed += [_Order(pauses, True) for pauses in self._barriers.further]
        for each in chain(needed, filter(None, singles)):
            if each.pauses not in tried:
                tried.add(each.pauses)
                yield each


def _kinds(
    log: Log, unordered: list[Pair], paused: Callable[[Pair], int], ranks: int
) -> dict[tuple[int, int], list[_Order]]:
    """By the two call stacks. Each kind's pairs are from its two ends inwards, since the ends differ most.

    They pause cores of only so many ranks, as the others mostly do the same.
    """
    sites, lanes = log.records["site"].tolist(), log.records["lane"].tolist()
    kinds: defaultdict[tuple[int, int], dict[int, Pair]] = defaultdict(dict)
    for pair in unordered:
        if paused(pair) == pair.load or lanes[pair.store] in STORE_TIMELINES:
            kinds[sites[pair.load], sites[pair.store]].setdefault(paused(pair), pair)
    found = {}
    for kind, by_access in kinds.items():
        listed = [*by_access.values()]
        ends = dict.fromkeys(chain.from_iterable(zip(listed[:32], listed[:-33:-1], strict=True)))
        orders = [_Order((pairs.point(log, paused(pair)),), False, pair) for pair in ends]
        chosen = [*dict.fromkeys(each.pauses[0].rank for each in orders)][:ranks]
        found[kind] = [each for each in orders if each.pauses[0].rank in chosen]
    return found


def _path(log: Log, core_key: int) -> list[tuple[int, int, bytes | None]]:
    """A core's accesses with their values. Of a wait's tries, only the last counts."""
    own = np.flatnonzero((log.core_key == core_key) & (log.records["op"] <= RecordKind.ATOMIC))
    rows = log.records[own]
    is_retried = log.is_poll()[own[:-1]] & (np.diff(rows["site"]) == 0) & (np.diff(rows["start"]) == 0)
    own = own[~np.append(is_retried, False)[: len(own)]]
    return [(int(log.records["op"][n]), int(log.records["start"][n]), log.values.get(n)) for n in own.tolist()]
