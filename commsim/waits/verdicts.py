"""The rule, applied to a log: which of its call stacks are polls, and which of its races are harmless."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

import numpy as np

from ..check.offline.analysis import Analysis
from ..check.offline.races import Race
from ..log.records import Probed, RecordKind, Sync
from ..log.tables import Log
from ..memory.pattern import Array
from . import pairs
from .changes import Change, Garbled, Replay, Run
from .comparison_tails import TailVerdicts
from .pairs import Pair, point
from .pauses import STORE_TIMELINES, with_pauses
from .replaying import Replayer
from .rule import Answer, Feed
from .simt.thread_verdicts import ThreadVerdicts
from .source_loops import failed_in_wait, host_polls, looks_like_wait

_MOST_BLOCKS = 64  # of one call stack that are asked about
_MOST_GARBLED = 1000
_LOOP_LOADS = 8


class Verdicts:
    """What is learnt of a call stack in one order holds in the others."""

    def __init__(self, replay: Replay, waits: Iterable[Hashable] = ()) -> None:
        self.replayer = Replayer(replay)
        self.other_paths: set[Hashable] = set()
        """The stacks of waits that may give up, or do other work meanwhile."""
        self.threads = ThreadVerdicts(self.replayer, self.other_paths)
        self.waits = set(waits)
        self._tails = TailVerdicts(self.replayer)
        self._used: set[Hashable] = set()  # the stacks whose loads were put to some use

    def settle(self, run: Run) -> tuple[Analysis, Probed]:
        """Leaves the right poll sites in the run's log. Also returns what a saved log needs to have them too."""
        log = run.log
        logged = set(log.poll_sites)
        log.poll_sites |= {site for site in range(len(log.sites)) if self.waits and log.stack(site) in self.waits}
        stuck = [each.record for end in log.endings.values() for stall in end.stalls for each in stall.watched]
        sure = log.declared_polls | set(log.records["site"][stuck].tolist())
        sure |= {site for site in log.poll_sites if log.stack(site) in self.waits}
        log.learn(probed := self.threads.known(log))
        analysis, answers = Analysis(log), dict[int, list[tuple[Pair, Answer]]]()
        if hosts := host_polls(log, analysis.races):
            log.poll_sites |= hosts
            analysis = Analysis(log)
        while True:
            before, is_stale = set(log.poll_sites), self.threads.ask(run, analysis, probed)
            suspects = _suspects(analysis, sure | answers.keys())
            for site, answered in self._ask(run, suspects).items():
                answers[site] = answered
                self._note(log, site, [answer for _, answer in answered])
            if is_stale or log.poll_sites != before or self.threads.drop_harmless(run, analysis, probed):
                analysis = Analysis(log)
            elif not suspects:
                unasked = (log.poll_sites & log.spin_sites) - sure - hosts - answers.keys()
                if not (doubtful := _racy_unless_polls(log, unasked)):
                    break
                log.poll_sites -= doubtful
                analysis = Analysis(log)
        harmless = self._harmless(run, analysis, answers) | self._dropped(analysis)
        analysis.races = [race for race in analysis.races if harmless.isdisjoint(race[:2])]
        analysis.races += _data_beside_flags(log, answers)
        probed.used_tails = self._tails.used(run)
        log.used_tails.update(probed.used_tails)
        probed.sites, probed.plain = sorted(log.poll_sites - logged), sorted(logged - log.poll_sites)
        return analysis, probed

    def _ask(self, run: Run, suspects: dict[int, list[Pair]]) -> dict[int, list[tuple[Pair, Answer]]]:
        listed = {pair: pairs.questions(run.log, pair) for of_site in suspects.values() for pair in of_site}
        heard = self.replayer.hear(run, [*listed.values()])
        found = {}
        for site, of_site in suspects.items():
            found[site] = [(pair, heard[listed[pair].last]) for pair in of_site if listed[pair].last in heard]
            for pair, answer in found[site][:1] if not any(each.load_is_wait for _, each in found[site]) else ():
                if answer.needs_others and (again := self.replayer(Change(run.order, (listed[pair].last,), True))):
                    answer.is_wait = answer.load_is_wait = again.answers.get(0, answer).is_wait
        return found

    def _note(self, log: Log, site: int, answers: list[Answer]) -> None:
        """With no answer, a stack stays a poll if a core has spun there, and otherwise the source decides."""
        if any(answer.load_is_wait for answer in answers) or failed_in_wait(log, site, answers):
            self.waits.add(log.stack(site))
            log.poll_sites.add(site)
        elif answers:
            log.poll_sites.discard(site)
        elif site in log.spin_sites or looks_like_wait(log, site):
            log.poll_sites.add(site)
        if any(answer.has_other_path for answer in answers):
            self.other_paths.add(log.stack(site))

    def _dropped(self, analysis: Analysis) -> set[int]:
        """Prefetches: loads whose bytes go nowhere, where those of the same stack or of the same place do."""
        log = analysis.order.log
        is_used, sites = np.zeros(len(log.records), np.bool_), log.records["site"]
        is_used[log.uses["record"]] = True
        self._used.update(map(log.stack, set(sites[is_used].tolist())))
        ends = (log.records["op"] == RecordKind.RELEASE) & (log.records["detail"] == Sync.LAUNCH_END)
        launches = log.records["launch"]
        finished = set(zip(log.core_key[ends].tolist(), launches[ends].tolist(), strict=True))
        unused = {
            load: Pair(load, load, race.low, race.high)
            for race in analysis.races
            for load in race[:2]
            if log.records["op"][load] == RecordKind.LOAD
            and not is_used[load]
            and (log.core_key[load], launches[load]) in finished
        }
        dropped = {load for load in unused if log.stack(sites[load]) in self._used}
        for load in sorted(unused.keys() - dropped)[:_MOST_GARBLED]:
            later = pairs.loads_of(log, unused[load])
            dropped.update([load] * bool(is_used[later[later > load]].any()))
        return dropped

    def _harmless(self, run: Run, analysis: Analysis, answers: dict[int, list[tuple[Pair, Answer]]]) -> set[int]:
        """Racy loads that are no waits, but whose value the core drops or confirms by a later load."""
        log, by_site = run.log, defaultdict[int, list[Pair]](list)
        for pair in pairs.racing(log, analysis.races):
            by_site[int(log.records["site"][pair.load])].append(pair)
        harmless: set[int] = set()
        for site, racy in by_site.items():
            is_used = any(answer.uses_value for _, answer in answers.get(site, ()))
            if not answers.get(site) or any(each.is_racy for _, each in answers[site]):
                continue
            loads = {pair.load for pair in racy}
            racy = _ends(racy, _MOST_BLOCKS) if len(racy) > _MOST_GARBLED else racy  # they show the loop's shape
            last_loads = [pair for pair in racy if not _is_followed(log, pair, loads, by_wait=not is_used)]
            if site in log.spin_sites and not is_used:
                last_loads = [pair for pair in last_loads if not _is_in_wait(log, pair)]
            if last_loads and not is_used:
                harmless |= loads if self._are_prefetches(run, analysis, by_site[site], last_loads) else set()
                continue
            if last_loads and not all(self._is_retried(run, each) for each in _ends(last_loads)):
                continue
            dropped = [pair for pair in racy if pair not in last_loads]
            garbled = {each for pair in dropped for each in _turns_up_to(log, pair)}
            if self._changes_nothing(run, garbled if last_loads else garbled | loads):
                harmless |= loads
        return harmless

    def _are_prefetches(self, run: Run, analysis: Analysis, racy: list[Pair], last_loads: list[Pair]) -> bool:
        """Whether the core loads some of those bytes again elsewhere with no race, and early values leave no trace.

        A trial ends at the next wait, so only whole replays can tell. One of them shows the value of the other order.
        """
        log, racing = run.log, {record for race in analysis.races for record in race[:2]}
        sites = log.records["site"]
        racing.update(np.flatnonzero(sites == sites[racy[0].load]).tolist())  # those are its next turns
        if not any(_is_followed(log, pair, racing, by_wait=False) for pair in last_loads):
            return False
        other = {pair.load: pairs.other_value(log, pair) for pair in racy}
        return self.replayer.leaves_no_trace(run, tuple(_garbled(log, *each) for each in other.items()))

    def _changes_nothing(self, run: Run, loads: set[int]) -> bool:
        return self.replayer.changes_nothing(run, tuple(_garbled(run.log, load) for load in sorted(loads)))

    def _is_retried(self, run: Run, pair: Pair) -> bool:
        """As in a seqlock: whether the core drops the bytes and loads them again, if just the store comes first."""
        log, records = run.log, run.log.records
        if pairs.saw_store(log, pair) or records["lane"][pair.store] not in STORE_TIMELINES:
            return False
        again = self.replayer(Change(with_pauses(run.order, pairs.just_one_store(log, pair))))
        if again is None or again.log.endings[log.rank[pair.load]].stalls:
            return False
        tries = _loads_since(again.log, log, pair)
        is_more = again.log.records["repeats"][tries].sum() > records["repeats"][_loads_since(log, log, pair)].sum()
        return bool(is_more) and self._changes_nothing(again, {int(tries[0])})


def _garbled(log: Log, load: int, fed: Feed | None = None) -> Garbled:
    site = log.own_site(log.rank[load], log.records["site"][load])
    return Garbled(point(log, load), point(log, load, True).seq, site, fed=fed)


def _suspects(analysis: Analysis, settled: set[int]) -> dict[int, list[Pair]]:
    """For each call stack, one core's first and last pair with each line that stores, block by block."""
    order, log = analysis.order, analysis.order.log
    unordered = pairs.racing(log, analysis.all_races)
    if log.poll_sites - settled:
        unordered += pairs.seen_stores(order) + pairs.overtaking_stores(order)
    sites, launches, cores = log.records["site"].tolist(), log.records["launch"].tolist(), log.core_key.tolist()
    kinds: defaultdict[tuple[int, int], list[Pair]] = defaultdict(list)
    for pair in sorted(unordered):
        if sites[pair.load] not in settled:
            kinds[sites[pair.load], sites[pair.store]].append(pair)
    suspects: defaultdict[int, dict[tuple[int, int], Pair]] = defaultdict(dict)
    for (site, _), of_kind in kinds.items():
        own = [each for each in of_kind if cores[each.load] == cores[of_kind[0].load]]
        own = [each for each in own if launches[each.load] == launches[own[0].load]]
        seen = [each for each in own if pairs.saw_store(log, each)] or own
        for pair in (each for each in own if each[:2] in (own[0][:2], seen[-1][:2])):
            suspects[site].update({(cores[pair.load], each.low): each for each in pairs.checked_blocks(log, pair)})
    return {site: _ends([*found.values()], _MOST_BLOCKS // 2) for site, found in suspects.items() if found}


def _racy_unless_polls(log: Log, sites: set[int]) -> set[int]:
    """A store that changes no byte is no signal, so it raises no question about a poll. But it can race with data."""
    if not sites:
        return sites
    log.poll_sites -= sites
    racy = {int(log.records["site"][pair.load]) for pair in pairs.racing(log, Analysis(log).all_races)}
    log.poll_sites |= sites
    return racy & sites


def _ends(listed: list[Pair], count: int = 1) -> list[Pair]:
    return [*dict.fromkeys(listed[:count] + listed[-count:])]


def _data_beside_flags(log: Log, answers: dict[int, list[tuple[Pair, Answer]]]) -> list[Race]:
    """Blocks of a poll that the core uses, and does not wait for. They can arrive after those that it does."""
    return [
        Race(min(pair[:2]), max(pair[:2]), pair.low, pair.high)
        for site, answered in answers.items()
        for pair, answer in answered
        if site in log.poll_sites and answer.uses_value and not answer.is_wait
        if any(other.is_wait and log.core_key[each.load] == log.core_key[pair.load] for each, other in answered)
        if all(not other.is_wait for each, other in answered if each.low == pair.low)
        if log.footprint(pair.load).end - log.footprint(pair.load).start > pair.high - pair.low
    ]


def _turns_up_to(log: Log, pair: Pair) -> list[int]:
    """A load, and those from its stack since its core's last store. A race names only the latest of them."""
    loads, own = pairs.loads_of(log, pair), log.same_core_and_launch(pair.load)
    last_store = own[(own < pair.load) & (log.delivery_number[own] >= 0)].max(initial=-1)
    loads = loads[(last_store < loads) & (loads <= pair.load)]
    return [*loads[log.records["site"][loads] == log.records["site"][pair.load]].tolist()]


def _is_followed(log: Log, pair: Pair, racy: set[int], by_wait: bool) -> bool:
    """Whether the core loads the same bytes again without a race; or else, waits for them somewhere."""
    loads = pairs.loads_of(log, pair)
    if log.poll_sites.intersection(log.records["site"][loads].tolist()):
        return True
    return not by_wait and not racy.issuperset(loads[loads > pair.load].tolist())


def _is_in_wait(log: Log, pair: Pair) -> bool:
    """Whether the core polls in the loop that makes the load. Otherwise the value may be meant for the host."""
    records, load, own = log.records, pair.load, log.same_core_and_launch(pair.load)
    alike = own[records["site"][own] == records["site"][load]]
    near = own[max(np.searchsorted(own, alike[0]) - _LOOP_LOADS, 0) : np.searchsorted(own, alike[-1]) + _LOOP_LOADS]
    is_before = records["last"][near] < records["seq"][alike[0]]
    is_after = records["seq"][near] > records["last"][alike].max()
    is_apart = (records["lane"][near] == records["lane"][load]) & (is_before | is_after)
    return bool(log.is_poll()[near[~is_apart]].any())


def _loads_since(log: Log, first_log: Log, pair: Pair) -> Array:
    """The records in which a core makes the load of the pair in `first_log`, from there to the end of the launch."""
    row, own = first_log.records[pair.load], log.of_rank[first_log.rank[pair.load]]
    rows = log.records[own]
    same = np.logical_and.reduce([rows[name] == row[name] for name in ("op", "core", "launch", "lane", "start")])
    return np.asarray(own[same & (rows["last"] >= row["seq"])])
