"""The synchronising instructions of a run: their sites, how often each ran, and which belong together."""

import pickle
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from ...check.online.sync_trace import ALL_PIPES, Act, Event, Traces
from ...diagnostics.needless import Call
from ...diagnostics.sources import is_cpp
from ...log.records import RecordKind, StackEntry, Sync
from ...pipes import Timeline
from ...waits.changes import Run
from .model import Trace

_SPELLINGS = {
    Call.BARRIER: re.compile(r"(pipe_?|__commsim_)barrier", re.IGNORECASE),
    Call.FULL_BARRIER: re.compile(r"(pipe_?|__commsim_)barrier", re.IGNORECASE),
    Call.FLAG: re.compile(r"(__commsim_)?(set|wait)_?flag", re.IGNORECASE),
    Call.SYNC_ALL: re.compile(r"sync_?all", re.IGNORECASE),
    Call.CROSS_CORE_FLAG: re.compile(r"CrossCore\w+Flag|ffts_cross_core_sync|wait_flag_dev|(set|wait)_intra_block"),
}
"""The functions of the C++ headers that do nothing but issue such an instruction."""


def is_instruction(function: str) -> bool:
    """Whether that is the name of a synchronising instruction."""
    return any(each.fullmatch(function) for each in _SPELLINGS.values())


class Census:
    def __init__(self, run: Run) -> None:
        self.log = run.log
        self.calls: dict[int, Call] = {}
        self.counts: Counter[int] = Counter()
        self.partners: defaultdict[int, set[int]] = defaultdict(set)
        """The sites that cannot stay if this one goes, such as the waits of a set."""
        self.work_sites: set[int] = set()
        distinct: Counter[tuple[Event, ...]] = Counter()
        for rank, packed in run.traces.items():
            traces: Traces = pickle.loads(packed)
            sites = [*run.log.sites_of(rank), -1]
            self.work_sites.update(sites[each] for each in traces.work_sites if each >= 0)
            for events, count in Counter(map(tuple, traces.of_cores)).items():
                distinct[tuple(each._replace(site=sites[each.site]) for each in events)] += count
        for events, count in distinct.items():
            self._add_events(events, count)
        self._add_signals()
        self.traces = [self._trace(events) for events in sorted(distinct, key=len)]

    def stack(self, site: int) -> Iterator[StackEntry]:
        """Innermost first."""
        while site >= 0:
            yield self.log.sites[site]
            site = self.log.sites[site].caller

    def is_own(self, site: int) -> bool:
        """Whether the job asks for the instruction by name. A queue, say, issues some in the course of other work."""
        stack = [*self.stack(site)]
        depth = next((depth for depth, each in enumerate(stack) if not each.in_library), None)
        if not depth:
            return depth == 0
        return is_cpp(stack[depth].file) and bool(_SPELLINGS[self.calls[site]].fullmatch(stack[depth - 1].function))

    def _add_events(self, events: tuple[Event, ...], count: int) -> None:
        """A set and its wait on one line have one site, and count as one run of it."""
        runs: defaultdict[int, Counter[Act]] = defaultdict(Counter)
        for act, timeline, _, site in events:
            if act >= Act.SET:
                barrier = Call.FULL_BARRIER if timeline == ALL_PIPES else Call.BARRIER
                self.calls[site] = barrier if act is Act.BARRIER else Call.FLAG
                runs[site][act] += count
        self.counts.update({site: max(of_site.values()) for site, of_site in runs.items()})

    def _add_signals(self) -> None:
        records = self.log.records
        is_signal = np.isin(records["op"], (RecordKind.RELEASE, RecordKind.ACQUIRE))
        is_signal &= np.isin(records["detail"], (Sync.SYNC_ALL, Sync.CROSS_CORE_FLAG))
        first_sites: dict[tuple[int, int], int] = {}
        columns = (records[name][is_signal].tolist() for name in ("site", "detail", "ref"))
        for rank, site, what, key in zip(self.log.rank[is_signal].tolist(), *columns, strict=True):
            self.calls[site] = Call.SYNC_ALL if what == Sync.SYNC_ALL else Call.CROSS_CORE_FLAG
            self.counts[site] += what != Sync.SYNC_ALL
            self._pair(site, first_sites.setdefault((rank, key), site))

    def _trace(self, events: tuple[Event, ...]) -> Trace:
        """Without automatic synchronisation's barriers. Nothing is won if one of them takes a barrier's place."""
        automatic = {each.site for each in events if each[:2] == (Act.BARRIER, Timeline.V)}
        automatic = {site for site in automatic if is_cpp(self.log.sites[site].file) and not self.is_own(site)}
        kept = tuple(each for each in events if each.act is not Act.BARRIER or each.site not in automatic)
        trace = Trace(kept, self.log.chip.orders_vector_pipe)
        for wait, its_set in trace.pairs.items():
            self._pair(kept[wait].site, kept[its_set].site)
        return trace

    def _pair(self, one: int, other: int) -> None:
        self.partners[one].add(other)
        self.partners[other].add(one)
