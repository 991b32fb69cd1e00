"""Why two accesses race where a thread makes either. The rules are commsim's own, and the first that fits decides."""

from collections.abc import Hashable

import numpy as np
from msgspec.structs import replace

from ....diagnostics import thread_text
from ....diagnostics.accesses import Access, AccessKind
from ....diagnostics.advice import Advice, local_edge
from ....diagnostics.findings import Finding, Site
from ....log.records import CACHE_HIT, RecordKind
from ....log.stacks import make_site
from ....log.thread_steps import WARP_SIZE, Act, Purpose, Region
from ....memory.buffer import label
from ....pipes import Timeline
from ..races import Race
from .elements import Elements
from .short_waits import find_short_wait
from .steps import Steps
from .thread_races import ThreadRace

_KINDS: tuple[AccessKind, ...] = ("read", "read", "write", "atomic")  # by Act


def describe(elements: Elements, race: ThreadRace) -> Finding:
    own = min(int(step) for step in elements.step[[*race[:2]]] if elements.steps.is_of_threads[step])
    first, second = (_access(elements, each, own) for each in race[:2])
    pair = thread_text.Pair(first, second, elements.steps.entries[own].target.name, race.times, WARP_SIZE)
    if race.cached_at is not None:
        return thread_text.stale_read(pair, step_site(elements.steps, race.cached_at))
    if race.flag is not None and elements.steps.is_of_threads[elements.step[race.flag]]:
        setter, actor = elements.actor[[race.flag, race.first]].tolist()
        by_other_lane = setter != actor and setter // WARP_SIZE == actor // WARP_SIZE
        return thread_text.missing_fence(pair, step_site(elements.steps, int(elements.step[race.flag])), by_other_lane)
    return thread_text.race(pair, _cause(elements, race, first.site, second.site))


def as_record_race(elements: Elements, race: ThreadRace) -> Race | None:
    steps = elements.steps
    own, other = sorted(race[:2], key=lambda each: elements.step[each])
    if not steps.is_record(elements.step[other]) or elements.act[own] < Act.STORE:
        return None
    low = int(elements.key[own] - steps.shift[elements.step[own]])
    records = sorted(int(steps.begin[elements.function[each]]) for each in (own, other))
    return Race(records[0], records[1], low, low + int(elements.width[own]))


def _cause(elements: Elements, race: ThreadRace, first: Site, second: Site) -> Advice:
    steps, pair = elements.steps, list(race[:2])
    polls = [each for each in pair if steps.purpose[elements.step[each]] >= Purpose.POLLED]
    is_in_gm = steps.entries[int(elements.step[pair].min())].target.region is not Region.UB
    if is_in_gm and any(elements.act[each] == Act.LOAD for each in polls):
        return thread_text.PLAIN_POLL
    for read, write in (pair, pair[::-1]):
        is_untested = elements.act[read] == Act.VOLATILE_LOAD and steps.purpose[elements.step[read]] == Purpose.USED
        is_fenced = steps.publishes[elements.step[write]] and steps.is_of_threads[elements.step[write]]
        if is_untested and is_fenced and len(set(elements.function[pair])) > 1:
            return thread_text.UNTESTED_FLAG
    if elements.step[race.first] == elements.step[race.second]:
        return thread_text.ONE_INSTRUCTION
    if elements.function[race.first] == elements.function[race.second]:
        return thread_text.within_block(first, second)
    if not is_in_gm:
        return thread_text.BESIDE_THREADS
    if len({(each.rank, each.core, each.core_kind, each.stream) for each in (first, second)}) > 1:
        return _between_cores(elements, pair, first, second)
    begins = sorted(steps.begin[elements.function[pair]].tolist())
    records = steps.log.records[begins]
    if (records["lane"] == Timeline.WRITE_BACK).any():  # with the scalar unit's cache, no flag alone orders the two
        return thread_text.CACHED_SCALAR_STORE
    if ((records["op"] == RecordKind.LOAD) & (records["detail"] == CACHE_HIT)).any():
        return thread_text.CACHED_SCALAR_LOAD
    (earlier, later), timelines = map(steps.log.site, begins), records["lane"].tolist()
    return thread_text.within_core(local_edge(earlier, timelines[0], later, timelines[1], in_gm=True))


def _between_cores(elements: Elements, pair: list[int], first: Site, second: Site) -> Advice:
    steps = elements.steps
    if not steps.is_of_threads[elements.step[pair]].all():
        return thread_text.between_cores(first, second)
    if short := find_short_wait(elements, *pair) or find_short_wait(elements, *pair[::-1]):
        poll, signal = (_access(elements, each, int(elements.step[each])) for each in short)
        return thread_text.short_wait(poll, signal.site, first, second)
    one, other = (_call(steps, begin) for begin in steps.begin[elements.function[pair]].tolist())
    return thread_text.between_cores(first, second, is_one_call=one == other)


def _call(steps: Steps, begin: int) -> Hashable:
    """What the cores' functions share if they are the same call of one launch, in the same turn of any loop."""
    log, sites = steps.log, steps.log.records["site"]
    earlier = (own := log.same_core_and_launch(begin))[own < begin]
    turn = np.isin(earlier[sites[earlier] == sites[begin]], steps.begin).sum()
    return log.records["launch"][begin], log.stack(sites[begin]), turn


def _access(elements: Elements, element: int, thread_step: int) -> Access:
    steps, step, kind = elements.steps, int(elements.step[element]), _KINDS[elements.act[element]]
    low = int(elements.key[element] - steps.shift[thread_step])
    high = low + int(elements.width[element])
    if steps.is_record(step):
        return steps.log.access(int(steps.begin[steps.function[step]]), low, high)
    thread = int(elements.thread[element]) if steps.is_of_threads[step] else None
    site, target = replace(step_site(steps, step), thread=thread), steps.entries[step].target
    part = label(target.name, target.itemsize, low - target.start, high - target.start)
    return Access(site, kind, target.name, part, None if target.region is Region.UB else target.owner)


def step_site(steps: Steps, step: int) -> Site:
    log = steps.log
    record = steps.begin[steps.function[step]]
    core, timeline = (int(log.records[name][record]) for name in ("core", "lane"))
    return make_site(log.sites, int(steps.site[step]), int(log.rank[record]), core, timeline)
