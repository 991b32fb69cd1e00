"""The words of a race in which a SIMT thread takes part."""

from typing import NamedTuple

from msgspec.structs import replace

from .accesses import Access, unit, who
from .advice import DSB, Advice, insertion, with_barrier
from .call_sites import told_apart
from .findings import Finding, Kind, Site, place
from .hang_text import OWN_WARP_FIX, OWN_WARP_WHY

_VERBS = {"read": "reads", "write": "writes", "atomic": "updates"}
_DCCI = "cce.dcci(pointer, cce.SINGLE_CACHE_LINE)"
_PUBLISH = "publish with asc_threadfence() and then a flag, which the other side reads through simt.volatile"

PLAIN_POLL = Advice(
    "", "a wait with plain loads can be answered by a stale cache line for ever", "poll through simt.volatile"
)
UNTESTED_FLAG = Advice(
    "",
    "the write comes first after a fence, as a flag's does, but nothing tests the value that is read",
    f"if it is a flag, test that value with `if` or `while`; if it is data, {_PUBLISH}",
)
ONE_INSTRUCTION = Advice(
    "", "the threads of one instruction reach memory in any order", "give each its own element, or use an atomic"
)
BESIDE_THREADS = Advice(
    "",
    "threads run while the core's other pipes go on, and no flag that either side waits for lies between the two",
    "let the later one wait for a flag in UB, which the other side sets once its access is complete; threads need "
    "asc_threadfence() before that",
)
CACHED_SCALAR_STORE = Advice(
    "",
    "a scalar store stays in the core's data cache until `dcci` sends it, and threads do not read that cache",
    f"if the store comes first, add {_DCCI}; {DSB} after it; if the threads do, wait for a flag from V to S",
)
CACHED_SCALAR_LOAD = Advice(
    "",
    "the scalar load is answered by a cache line that was fetched earlier",
    f"wait for a flag from V to S, and then add {_DCCI} before the load",
)


class Pair(NamedTuple):
    """Two racing accesses, the one that took effect first in front."""

    first: Access
    second: Access
    buffer: str
    times: int
    warp_size: int


def race(pair: Pair, advice: Advice, message: str = "") -> Finding:
    (one, other), first, second = _actors(pair), pair.first, pair.second
    plain = f"{one} {_VERBS[first.role]} `{pair.buffer}` and {other} {_VERBS[second.role]} it, in no fixed order"
    return Finding(Kind.RACE, message or plain, (first.cited(), second.cited()), count=pair.times, **advice._asdict())


def stale_read(pair: Pair, fetched: Site) -> Finding:
    one, other = _actors(pair)
    why = (
        f"its core loaded the same 128-byte line at {place(fetched)}, which nothing orders after the write, and the "
        "SIMT data cache is not coherent with it"
    )
    advice = Advice("", why, "read it through simt.volatile, or call simt.asc_dcci_entire() after the wait")
    return race(pair, advice, f"{other} can read a stale copy of `{pair.buffer}`, although {one} has written it")


def missing_fence(pair: Pair, flag: Site, by_other_lane: bool) -> Finding:
    (one, other), fence = _actors(pair), "simt.asc_threadfence()"
    why = (
        f"{other} saw the flag that was set at {place(flag)}, but no fence that reaches it keeps that flag behind the "
        f"{pair.first.role}"
    )
    why += "; another lane sets it, so the two must run the fence together" * by_other_lane
    advice = insertion("", why, (fence,), pair.first.site, flag, for_all=by_other_lane)
    message = f"{other} can read `{pair.buffer}` before the write of {one} has arrived"
    return race(pair, advice, message if pair.second.kind == "read" else "")


def own_warp(waits: Site, sets: Site) -> Finding:
    message = f"{waits.actor} can wait for ever for thread {sets.thread}, a masked lane of its own warp"
    return Finding(Kind.DEADLOCK, message, (waits, sets), why=OWN_WARP_WHY, fix=OWN_WARP_FIX)


def within_block(first: Site, second: Site) -> Advice:
    why = "no barrier or fenced flag lies between the two, and not even the lanes of one warp are ordered"
    otherwise = "give each thread its own element, or use atomics"
    return insertion("", why, ("simt.asc_syncthreads()",), first, second, otherwise, for_all=True)


def within_core(missing_edge: Advice) -> Advice:
    return missing_edge._replace(rule="", why=f"threads run on the vector pipe, and {missing_edge.why}")


def short_wait(poll: Access, signal: Site, *accesses: Site) -> Advice:
    waits, sent = (place(told_apart(each, *accesses)) for each in (poll.site, signal))
    why = f"the wait for `{poll.elements}` ({waits}) can end without {who(signal, poll.site)}'s signal ({sent})"
    fix = "if the loop can give up, skip the access on that path; otherwise wait for a value that needs that signal"
    return Advice("", why, fix)


def between_cores(first: Site, second: Site, is_one_call: bool = False) -> Advice:
    """Threads cannot call a barrier, so none fits between two accesses of one `asc_vf_call`."""
    barrier = "cce.sync_all()" if first.rank == second.rank else "rank.barrier()"
    why = "no barrier or fenced flag leads from one to the other"
    if is_one_call:
        return Advice("", why, _PUBLISH)
    advice = with_barrier(why, first, second, _PUBLISH)
    return advice if advice.edits else Advice("", why, f"put {barrier} between them, or {_PUBLISH}")


def _actors(pair: Pair) -> tuple[str, str]:
    first, second = pair.first.site, pair.second.site
    return _who(first, second, pair.warp_size), _who(second, first, pair.warp_size)


def _who(site: Site, other: Site, warp_size: int) -> str:
    """The least that tells one actor from the other, and always the thread."""
    core = replace(site, thread=None).actor
    if site.rank != other.rank:
        return core if site.core_kind == "host" else f"{unit(site)} of {core}"
    if core != replace(other, thread=None).actor:
        return f"{unit(site)} of {core.removeprefix(f'rank {site.rank} ')}"
    if site.thread is None or other.thread is None or site.thread // warp_size == other.thread // warp_size:
        return unit(site)
    return f"{unit(site)} (warp {site.thread // warp_size})"
