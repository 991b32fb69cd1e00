"""A race of threads as a finding."""

from msgspec.structs import replace

from ....diagnostics.advice import DSB, between, local_edge, place
from ....diagnostics.findings import Edit, Finding, Kind, Site
from ....log.records import CACHE_HIT, Op
from ....log.stacks import make_site
from ....log.thread_steps import WARP_SIZE, Act, Purpose, Region
from ....memory.buffer import label
from ....memory.pattern import Array
from ....pipes import Timeline
from .. import record_names as words
from ..races import Race
from .elements import Elements
from .thread_races import ThreadRace

_ROLES = {Act.LOAD: "read", Act.VOLATILE_LOAD: "read", Act.STORE: "write", Act.ATOMIC: "atomic"}
_VERBS = {"read": "reads", "write": "writes", "atomic": "updates"}
_DCCI = "cce.dcci(pointer, cce.SINGLE_CACHE_LINE)"
_PUBLISH = "publish with asc_threadfence() and then a flag, which the other side reads through simt.volatile"


def describe(elements: Elements, race: ThreadRace) -> Finding:
    first, second = (_site(elements, race, each) for each in race[:2])
    own = min(int(elements.step[each]) for each in race[:2])
    name = f"`{elements.steps.entries[own].target.name}`"
    one, other = _who(first, second), _who(second, first)
    message = f"{one} {_VERBS[first.role]} {name} and {other} {_VERBS[second.role]} it, in no fixed order"
    finding = Finding(Kind.RACE, message, (first, second), count=race.times)
    if race.cached_at is not None:
        return replace(
            finding,
            message=f"{other} can read a stale copy of {name}, although {one} has written it",
            why=f"its core loaded the same 128-byte line at {place(_step_site(elements, race.cached_at))}, which "
            "nothing orders after the write, and the SIMT data cache is not coherent with it",
            fix="read it through simt.volatile, or call simt.asc_dcci_entire() after the wait",
        )
    if race.flag is not None:
        flag = _step_site(elements, int(elements.step[race.flag]))
        deed = f"{other} can read {name} before the write of {one} has arrived"
        return replace(
            finding,
            message=deed if second.role == "read" else message,
            why=f"{other} saw the flag that was set at {place(flag)}, but no fence that reaches it keeps that flag "
            f"behind the {first.role}",
            fix=f"add simt.asc_threadfence() {between(first, flag)}",
            edits=(Edit(flag.file, flag.line, ("simt.asc_threadfence()",)),),
        )
    why, fix = _cause(elements, race, first, second)
    return replace(finding, why=why, fix=fix)


def as_record_race(elements: Elements, race: ThreadRace) -> Race | None:
    steps = elements.steps
    own, other = sorted(race[:2], key=lambda each: elements.step[each])
    if not steps.is_record(elements.step[other]) or elements.act[own] < Act.STORE:
        return None
    low = int(elements.key[own] - steps.shift[elements.step[own]])
    records = sorted(int(steps.begin[elements.function[each]]) for each in (own, other))
    return Race(records[0], records[1], low, low + int(elements.width[own]))


def _cause(elements: Elements, race: ThreadRace, first: Site, second: Site) -> tuple[str, str]:
    steps, pair = elements.steps, list(race[:2])
    polls = [each for each in pair if steps.purpose[elements.step[each]] >= Purpose.POLLED]
    is_in_gm = steps.entries[int(elements.step[pair].min())].target.region is not Region.UB
    if is_in_gm and any(elements.act[each] == Act.LOAD for each in polls):
        return "a wait with plain loads can be answered by a stale cache line for ever", "poll through simt.volatile"
    for read, write in (pair, pair[::-1]):
        is_untested = elements.act[read] == Act.VOLATILE_LOAD and steps.purpose[elements.step[read]] < Purpose.TESTED
        if is_untested and steps.publishes[elements.step[write]] and len(set(elements.function[pair])) > 1:
            return (
                "the write comes first after a fence, as a flag's does, but nothing tests the value that is read",
                f"if it is a flag, test that value with `if` or `while`; if it is data, {_PUBLISH}",
            )
    if elements.step[race.first] == elements.step[race.second]:
        return "the threads of one instruction reach memory in any order", "give each its own element, or use an atomic"
    if elements.function[race.first] == elements.function[race.second]:
        return (
            "no barrier or fenced flag lies between the two, and not even the lanes of one warp are ordered",
            f"add simt.asc_syncthreads() {between(first, second)}, give each thread its own element, or use atomics",
        )
    if (first.rank, first.core, first.core_kind) == (second.rank, second.core, second.core_kind):
        begins = [int(each) for each in steps.begin[elements.function[pair]]]
        if (advice_on_cache := _scalar_cache(steps.log.records[begins])) is not None:
            return advice_on_cache
        (a, lane_a), (b, lane_b) = ((steps.log.site(n), int(steps.log.records["lane"][n])) for n in sorted(begins))
        advice = local_edge(a, lane_a, b, lane_b, in_gm=True)
        return f"threads run on the vector pipe, and {advice.why}", advice.fix
    barrier = "cce.sync_all()" if first.rank == second.rank else "rank.barrier()"
    return "no barrier or fenced flag leads from one to the other", f"put {barrier} between them, or {_PUBLISH}"


def _scalar_cache(records: Array) -> tuple[str, str] | None:
    """Where the scalar unit's own cache takes part, no flag alone orders the two."""
    if (records["lane"] == Timeline.WRITE_BACK).any():
        return (
            "a scalar store stays in the core's data cache until `dcci` sends it, and threads do not read that cache",
            f"if the store comes first, add {_DCCI}; {DSB} after it; if the threads do, wait for a flag from V to S",
        )
    if ((records["op"] == Op.LOAD) & (records["detail"] == CACHE_HIT)).any():
        return (
            "the scalar load is answered by a cache line that was fetched earlier",
            f"wait for a flag from V to S, and then add {_DCCI} before the load",
        )
    return None


def _site(elements: Elements, race: ThreadRace, element: int) -> Site:
    steps, step, role = elements.steps, int(elements.step[element]), _ROLES[Act(elements.act[element])]
    own = min(int(elements.step[each]) for each in race[:2])
    low = int(elements.key[element] - steps.shift[own])
    high = low + int(elements.width[element])
    if steps.is_record(step):
        record = int(steps.begin[steps.function[step]])
        return steps.log.site(record, role, words.subject(steps.log, record, low, high))
    site, target = _step_site(elements, step), steps.entries[step].target
    where = " in UB" if target.region is Region.UB else f" on rank {target.owner}" * (target.owner != site.rank)
    subject = label(target.name, target.itemsize, low - target.start, high - target.start) + where
    return replace(site, role=role, subject=subject, thread=int(elements.thread[element]))


def _step_site(elements: Elements, step: int) -> Site:
    steps, log = elements.steps, elements.steps.log
    record = steps.begin[steps.function[step]]
    return make_site(
        log.sites, int(steps.site[step]), int(log.rank[record]), int(log.records["core"][record]), Timeline.V
    )


def _who(site: Site, other: Site) -> str:
    """The least that tells one actor from the other, and always the thread."""
    unit = "the scalar unit" if site.pipe == "S" else site.pipe
    unit = unit if site.thread is None else f"thread {site.thread}"
    core = replace(site, thread=None).actor
    if site.rank != other.rank:
        return core if site.core_kind == "host" else f"{unit} of {core}"
    if core != replace(other, thread=None).actor:
        return f"{unit} of {core.removeprefix(f'rank {site.rank} ')}"
    if site.thread is None or other.thread is None or site.thread // WARP_SIZE == other.thread // WARP_SIZE:
        return unit
    return f"{unit} (warp {site.thread // WARP_SIZE})"
