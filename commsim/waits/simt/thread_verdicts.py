"""The rule, applied to the reads of SIMT threads: which are waits, what each relies on, and which are dropped."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import chain

import numpy as np

from ...check.offline.analysis import Analysis
from ...check.offline.simt.thread_causes import describe
from ...check.offline.simt.thread_races import ThreadRace
from ...diagnostics.findings import Finding
from ...log.records import Probed, RecordKind, Sync
from ...log.tables import Log
from ...log.thread_steps import Act, Purpose, ThreadStep
from ...memory.pattern import Array
from ..changes import Change, Run
from ..pauses import Point, with_pauses
from ..replaying import Replayer
from ..rule import Answer, Topic
from ..source_loops import failed_in_wait
from .every_wait import Wait, count_own_spares, count_spares
from .other_threads import choose
from .spare_changes import SpareChanges
from .thread_reads import ReadKind, ThreadReads

_MOST_GARBLED = 1000
_MOST_FURTHER_CORES = 32  # whose scalar code is asked, beyond the first of a call stack and rank


class ThreadVerdicts:
    """What is learnt of a call stack in one order holds in the others."""

    def __init__(self, replayer: Replayer, other_paths: set[Hashable]) -> None:
        self._replayer, self._other_paths = replayer, other_paths
        self._purposes: dict[tuple[Hashable, Act], Purpose] = {}
        self._unused: set[Hashable] = set()  # the stacks whose values changed nothing in a trial
        self._asked: set[Hashable] = set()
        self._cores_left = _MOST_FURTHER_CORES
        self.has_tested_all = True
        """Whether each wait that it has met has been shown its word's earlier values."""

    def known(self, log: Log) -> Probed:
        sites = {log.stack(site): site for site in range(len(log.sites))} if self._purposes else {}
        return Probed(
            [], purposes=[(sites[stack], act, each) for (stack, act), each in self._purposes.items() if stack in sites]
        )

    def ask(self, run: Run, analysis: Analysis, probed: Probed) -> bool:
        """About the reads that are new to it. Returns whether the answers may change the analysis."""
        if (elements := analysis.threads.elements) is None:
            return False
        reads, log = ThreadReads(elements), run.log
        unknown, waits = defaultdict[ReadKind, list[tuple[int, int]]](list), list[int]()
        for read, write in _suspects(reads, analysis):
            site, act = reads.kind(read)
            if (log.stack(site), act) not in self._purposes:
                unknown[site, act].append((read, write))
            waits += [read] * (act is not Act.LOAD)
        spares = SpareChanges(reads)
        waits = [read for read in (*waits, *analysis.threads.scalar_waits()) if self._is_new(*spares.kind(read))]
        asked_waits = [each for read in waits for each in self._waits_to_ask(reads, spares, read)]
        loops = {
            kind: [reads.questions(*pair) for pair in dict.fromkeys((each[0], each[-1]))]
            for kind, each in unknown.items()
        }
        ends = {
            (step.site, step.act): reads.question_of_end(number)
            for number, step in enumerate(reads.steps.entries)
            if step.masked_writer is not None and self._is_new(Topic.END, log.stack(step.site), step.act)
        }
        of_waits = (question for each in asked_waits for question in (each.mark, each.spare) if question)
        heard = self._replayer.hear(run, [*chain(*loops.values())], [*of_waits, *ends.values()])
        purposes = {
            kind: self._purpose(reads, unknown[kind][0][0], [heard[each.last] for each in asked if each.last in heard])
            for kind, asked in loops.items()
        }
        purposes |= {kind: Purpose.AWAITED for kind, each in ends.items() if heard.get(each, Answer()).never_gives_up}
        self._purposes |= {(log.stack(site), act): each for (site, act), each in purposes.items()}
        _learn(log, probed, Probed([], purposes=[(*kind, each) for kind, each in purposes.items()]))
        shared = count_spares(self._replayer, run, asked_waits, heard)
        polls = [n for n in waits if reads.is_of_thread(n) and self._is_poll(log, *reads.kind(n))]
        chosen = choose(analysis.threads, reads, spares, polls, run.instructions)
        own = count_own_spares(self._replayer, run, chosen.waits, chosen.ends)
        self.has_tested_all &= shared.is_complete and chosen.is_complete and own.is_complete
        spared = spares.learnt(zip(asked_waits, shared.counts, strict=True), zip(chosen.waits, own.counts, strict=True))
        _learn(log, probed, spared)
        return bool(spared) or any(_races_more(reads, analysis, *each) for each in purposes.items())

    def drop_harmless(self, run: Run, analysis: Analysis, probed: Probed) -> bool:
        """Racy reads past the cache whose values change nothing. Returns whether it has found any."""
        if (elements := analysis.threads.elements) is None:
            return False
        reads, by_kind, before = (
            ThreadReads(elements),
            defaultdict[ReadKind, list[ThreadRace]](list),
            dict(probed.leeway),
        )
        for race in analysis.threads.races:
            for each in race[:2]:
                if elements.act[each] == Act.VOLATILE_LOAD and reads.is_of_thread(each):
                    by_kind[reads.kind(each)].append(race)
        for (site, act), races in by_kind.items():
            every = np.flatnonzero((reads.site == site) & (elements.act == act) & ~elements.is_dropped)
            early = reads.are_read_again(every)
            if any(each in early for race in races for each in race[:2]):
                dropped = early if self._changes_nothing(run, reads, early) else early[:0]
            else:
                is_unused = run.log.stack(site) in self._unused and self._changes_nothing(run, reads, every)
                dropped = every if is_unused or all(self._is_retried(run, reads, each) for each in races) else every[:0]
            _learn(run.log, probed, Probed([], leeway=reads.dropping(dropped)))
        return probed.leeway != before

    def orders(self, analysis: Analysis, barriers: set[int]) -> dict[Point, ThreadRace]:
        """Pauses that put a write and a read the other way round. The first and the last pair of each kind count.

        Those that make a wait give up come first, as a long run has a budget for only two. The words of
        `barriers` have orders of their own, and need only one more, in which a waiter is overtaken.
        """
        if (elements := analysis.threads.elements) is None:
            return {}
        reads, kinds = ThreadReads(elements), defaultdict[tuple[int, int, bool], list[tuple[Point, ThreadRace]]](list)
        before_all: dict[int, tuple[Point, ThreadRace]] = {}  # a wait may also pass on the flag's first value
        for look in analysis.threads.looks:
            saw_write = elements.act[look.first] >= Act.STORE and elements.changed[look.first]
            write, read = look[:2] if saw_write else look[1::-1]
            has_other_path = reads.log.stack(reads.site[read]) in self._other_paths
            if elements.key[read] in barriers and not has_other_path:
                if not saw_write and reads.is_of_thread(read):
                    kinds.setdefault((reads.site[read], -1, False), [(reads.point(elements.step[read]), look)])
                continue
            is_flag = elements.act[read] == Act.VOLATILE_LOAD and reads.is_rewritten(read)
            if reads.is_of_thread(paused := write if saw_write else read) and (has_other_path or is_flag):
                kinds[reads.site[read], reads.site[write], saw_write].append((reads.point(elements.step[paused]), look))
            if is_flag and saw_write and reads.is_of_thread(first := reads.first_write_like(write)):
                before_all.setdefault(reads.site[read], (reads.point(elements.step[first]), look))
        may_give_up = [
            each for kind, each in kinds.items() if kind[2] and reads.log.stack(kind[0]) in self._other_paths
        ]
        ends = dict(each[end] for listed in (may_give_up, kinds.values()) for end in (0, -1) for each in listed)
        tickets = {at: look for at, look in _first_tickets(reads).items() if elements.key[look.first] not in barriers}
        return ends | {at: look for at, look in before_all.values() if at not in ends} | tickets

    def _waits_to_ask(self, reads: ThreadReads, spares: SpareChanges, read: int) -> list[Wait]:
        line = spares.kind(read)[:2]
        found = [*spares.waits(read, is_thorough=self._is_new(Topic.SPARE, *line))]
        if found and not self._is_new(
            Topic.SPARE, *line, int(reads.log.rank[reads.steps.begin[reads.elements.function[read]]])
        ):
            self._cores_left -= 1
            self.has_tested_all &= self._cores_left >= 0
            return found * (self._cores_left >= 0)
        return found

    def _is_poll(self, log: Log, site: int, act: Act) -> bool:
        return self._purposes.get((log.stack(site), act), Purpose.UNKNOWN) >= Purpose.POLLED

    def _is_new(self, *question: Hashable) -> bool:
        is_new = question not in self._asked
        self._asked.add(question)
        return is_new

    def _purpose(self, reads: ThreadReads, read: int, answers: list[Answer]) -> Purpose:
        """With no answer, the kernel is believed: it has asked for a load past the cache."""
        site, act = reads.kind(read)
        stack, is_wait = reads.log.stack(site), any(each.load_is_wait for each in answers)
        is_wait |= failed_in_wait(reads.log, site, answers)
        is_tested = any(each.tests_value or (each.is_racy and reads.is_updated(read)) for each in answers)
        if any(each.has_other_path for each in answers) or (is_tested and not is_wait and not reads.is_updated(read)):
            self._other_paths.update([stack] * (act is not Act.LOAD))
        if not any(each.uses_value for each in answers):
            self._unused.add(stack)
        return (
            Purpose.POLLED if is_wait else Purpose.TESTED if is_tested else Purpose.USED if answers else Purpose.UNKNOWN
        )

    def _changes_nothing(self, run: Run, reads: ThreadReads, garbled: Array) -> bool:
        return len(reads.by_step(garbled)) <= _MOST_GARBLED and self._replayer.changes_nothing(
            run, reads.garbled(garbled)
        )

    def _is_retried(self, run: Run, reads: ThreadReads, race: ThreadRace) -> bool:
        """As in a seqlock: whether the thread drops the value and reads it again, if just the write comes first."""
        elements, steps, (read, write) = reads.elements, reads.steps, race[:2]
        if elements.act[read] != Act.VOLATILE_LOAD or not (reads.is_of_thread(read) and reads.is_of_thread(write)):
            return False
        step, at = int(elements.step[write]), reads.point(elements.step[read])
        writes = np.flatnonzero((steps.function == steps.function[step]) & np.isin(steps.act, (Act.STORE, Act.ATOMIC)))
        again = self._replayer(Change(with_pauses(run.order, (at, *map(reads.point, writes[writes > step][:1])))))
        if again is None or again.log.endings[at.rank].stalls:
            return False
        stack, count = run.log.stack(reads.site[read]), _count(run.log, at.rank, run.log.stack(reads.site[read]))
        garbled = reads.garbled(np.array([read]))
        return _count(again.log, at.rank, stack) > count and self._replayer.changes_nothing(again, garbled)


def accepts_either(analysis: Analysis, other: Log, look: ThreadRace) -> list[Finding]:
    """For data that is its own flag, if the host gets other results in another order: whether that alone is why."""
    elements = analysis.threads.elements
    assert elements is not None
    reads, read = ThreadReads(elements), look.first if elements.is_used[look.first] else look.second
    mine, theirs = (
        _path(each, reads.point(elements.step[read]), int(elements.thread[read])) for each in (reads.log, other)
    )
    is_same_path = [each[:2] for each in mine[: len(theirs)]] == [each[:2] for each in theirs]
    own = (elements.actor == elements.actor[read]) & elements.is_used & (reads.site != reads.site[read])
    written_by_others = elements.key[elements.writes[elements.actor[elements.writes] != elements.actor[read]]]
    may_differ = np.isin(elements.key[own], written_by_others).any() or any(
        each[0] is Act.ATOMIC for each in mine
    )  # whose order is free
    return [describe(elements, look)] if is_same_path and mine[: len(theirs)] != theirs and not may_differ else []


def _path(log: Log, core: Point, thread: int) -> list[tuple[Act, bytes, int]]:
    """The accesses in which one of a core's threads takes part, without its waits."""
    begins = log.records[log.of_rank[core.rank]]
    is_own = (begins["op"] == RecordKind.RELEASE) & (begins["detail"] == Sync.THREADS) & (begins["core"] == core.core)
    functions = set(begins["ref"][is_own].tolist())
    own = (each for rank, each in log.thread_steps if rank == core.rank and each.function in functions)
    own = (each for each in own if _has_thread(each, thread))
    return [(each.act, each.addresses, each.checksum) for each in own if each.purpose < Purpose.POLLED or each.checksum]


def _has_thread(step: ThreadStep, thread: int) -> bool:
    firsts, counts = np.frombuffer(step.threads, np.int16), np.frombuffer(step.counts, np.int16)
    return bool(((firsts <= thread) & (thread < firsts + counts)).any())


def _first_tickets(reads: ThreadReads) -> dict[Point, ThreadRace]:
    """A ticket that is drawn after another core's fenced one follows that core's work, but only in this order."""
    elements = reads.elements
    later = elements.acquires[(elements.act[elements.acquires] == Act.ATOMIC) & elements.changed[elements.acquires]]
    earlier = elements.source[later]
    is_ticket = (elements.act[earlier] == Act.ATOMIC) & (reads.steps.publishes[elements.step[earlier]] == 1)
    is_ticket &= elements.function[earlier] != elements.function[later]
    earlier, later = earlier[is_ticket], later[is_ticket]
    firsts = np.unique(reads.site[earlier], return_index=True)[1]
    return {reads.point(elements.step[earlier[n]]): ThreadRace(int(earlier[n]), int(later[n]), 1) for n in firsts}


def _suspects(reads: ThreadReads, analysis: Analysis) -> Iterator[tuple[int, int]]:
    """Reads, each with a write that nothing orders. A plain load is asked only to explain its race."""
    elements = reads.elements
    for race in (*analysis.threads.looks, *analysis.threads.races):
        for read, write in (race[:2], race[1::-1]):
            is_update = elements.act[read] == elements.act[write] and elements.changed[read]
            if (
                elements.is_used[read]
                and elements.act[write] >= Act.STORE
                and not is_update
                and reads.is_of_thread(read)
            ):
                yield read, write


def _races_more(reads: ThreadReads, analysis: Analysis, kind: ReadKind, purpose: Purpose) -> bool:
    """Than the poll for which it has been taken so far."""
    if kind[1] is Act.LOAD or purpose >= Purpose.POLLED:
        return False
    pairs = (list(look[:2]) for look in analysis.threads.looks if kind in map(reads.kind, look[:2]))
    is_data = kind[1] is Act.VOLATILE_LOAD and purpose is Purpose.USED
    return is_data or any(Act.STORE in reads.elements.act[pair] for pair in pairs)


def _learn(log: Log, probed: Probed, new: Probed) -> None:
    log.learn(new)
    probed.purposes += new.purposes
    probed.leeway |= new.leeway
    probed.spares += new.spares
    probed.poll_spares += new.poll_spares


def _count(log: Log, rank: int, stack: Hashable) -> int:
    sites = {site for site in range(len(log.sites)) if log.stack(site) == stack}
    return sum(owner == rank and step.site in sites for owner, step in log.thread_steps)
