"""Why two accesses of different cores are not ordered, and what would order them.

Each function knows one way in which a protocol falls short. It is given the access that was meant to come
first, and returns None if the log does not show that way.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...diagnostics.advice import DSB, Advice, between, in_library_terms, local_edge, spoken
from ...diagnostics.findings import Edit
from ...log.records import AT_KERNEL_END, Op
from ...log.stacks import library_fix
from ...pipes import Timeline
from . import record_names as words
from . import short_waits
from .happens_before import HappensBefore
from .paths import Hop, intended_path
from .races import Race

_DCCI = "cce.dcci(None, cce.ENTIRE_DATA_CACHE)"


class Cause(NamedTuple):
    advice: Advice
    left_over: tuple[int, int] | None = None
    """A store whose flag outlived its launch, and the poll that it misled."""


def missing_local_edge(order: HappensBefore, race: Race) -> Cause | None:
    path = intended_path(order, race.first, race.second)
    if path is None:
        return None
    advices = [_mend(order, hop) for hop in path if not hop.is_ordered]
    why = "; ".join([*_signals(order, path), *dict.fromkeys(advice.why for advice in advices)])
    fix = ", and ".join(advice.fix for advice in advices)
    return Cause(Advice(advices[0].rule, why, fix, tuple(edit for advice in advices for edit in advice.edits)))


def unchecked_block(order: HappensBefore, race: Race) -> Cause | None:
    log, seen = order.log, order.flags.seen_by(race.first)
    polls = seen.poll[order.follows_poll(seen.poll, np.full(len(seen.poll), race.second))]
    if not len(polls):
        return None
    block = log.chip.delivery_block
    why = (
        f"the wait at {words.at(log, int(polls[0]))} checks another part of this same write, and on {log.chip.name} a "
        f"write arrives whole only within each aligned {block}-byte block"
    )
    fix = f"check a word in every {block}-byte block of the data, or signal with a flag of its own after a pipe_barrier"
    return Cause(Advice("", why, fix))


def short_wait(order: HappensBefore, race: Race) -> Cause | None:
    wait = None if is_between_signals(order, race) else short_waits.find_short_wait(order, race)
    if wait is None:
        return None
    is_load = order.log.records["op"][race.second] == Op.LOAD
    if is_load and short_waits.heard_from_sender(order, wait) and _was_delivered(order, race.second, race):
        return None  # the load has what it waited for, and the write is the next round's
    left_over = short_waits.left_over_store(order, wait)
    return Cause(short_waits.advise(order, wait), None if left_over is None else (left_over, wait.poll))


def unsynchronised_sibling(order: HappensBefore, race: Race) -> Cause | None:
    log, lanes = order.log, order.lanes
    if log.rank[race.first] == log.rank[race.second]:
        return None
    path = intended_path(order, race.first, race.second, siblings_too=True) or []
    hop = next((hop for hop in path if lanes.actor[hop.first] != lanes.actor[hop.second]), None)
    if hop is None:
        return None
    one, other = words.who(log, hop.first, hop.second), words.who(log, hop.second, hop.first)
    rank = f"rank {log.rank[hop.first]}"
    if hop.first == race.first:
        why = f"on {rank}, {other} signals without waiting for {one}"
        fix = f"call cce.sync_all() on every core before {words.at(log, hop.second)}, or wait for a flag from each core"
    else:
        why = f"on {rank}, only {one} waits for that, and {other} does not wait for {one}"
        fix = f"call cce.sync_all() on every core after the wait at {words.at(log, hop.first)}, or let each core wait"
    return Cause(Advice("", "; ".join([*_signals(order, path), why]), fix))


DIRECTED: tuple[Callable[[HappensBefore, Race], Cause | None], ...] = (
    missing_local_edge,
    unchecked_block,
    short_wait,
    unsynchronised_sibling,
)


def shared_cache_line() -> Cause:
    why = (
        "a scalar store goes to GM with its whole 64-byte cache line, as the core fetched it, and no hardware "
        "keeps caches coherent"
    )
    fix = (
        "give each 64-byte line a single writer, or write through UB and MTE3; cores that take turns need dcci "
        "before and after"
    )
    return Cause(Advice("cache", why, fix))


def early_reset(order: HappensBefore, race: Race) -> Cause:
    log = order.log
    waiter, resetter = words.who(log, race.first, race.second), words.who(log, race.second, race.first)
    barrier = (
        "cce.sync_all()" if log.rank[race.first] == log.rank[race.second] else "an acknowledgement from each waiter"
    )
    why = f"nothing tells {resetter} that {waiter}'s wait has ended, and a wait that misses the signal never ends"
    fix = f"put {barrier} before {words.at(log, race.second)}, or give each waiter a flag of its own"
    return Cause(Advice("", why, fix))


def no_signal(order: HappensBefore, race: Race) -> Cause:
    """What to say when nothing in the log leads from either access towards the other."""
    log = order.log
    first, second = words.who(log, race.first, race.second), words.who(log, race.second, race.first)
    ops = [Op(log.records["op"][record]) for record in (race.first, race.second)]
    why = (
        f"no flag or barrier leads from {first}'s {words.role(log, race.first)} to {second}'s "
        f"{words.role(log, race.second)}, or back"
    )
    local = "cce.sync_all()" if log.rank[race.first] == log.rank[race.second] else "a barrier"
    if is_between_signals(order, race):
        why += "; these bytes are polled, so a signal can be lost"
        fix = (
            f"finish clearing before anyone can signal again (with {local} between the two), or never clear: count "
            "epochs, or subtract atomically; give each sender and each use its own word"
        )
    elif Op.LOAD not in ops:
        fix = f"give each writer its own bytes, or let one wait for the other with a flag or {local}"
    elif _was_delivered(order, race[ops.index(Op.LOAD)], race):
        first, second = (first, second) if ops[0] is Op.LOAD else (second, first)
        why = f"nothing tells {second} that {first} has finished reading what was there before"
        fix = (
            f"let {first} send an acknowledgement after its read and {second} wait for it, or alternate between two "
            "buffers"
        )
    else:
        fix = (
            "let the writer raise a flag after its write (and a pipe_barrier), and the reader wait for it; or put "
            f"{local} between them"
        )
    return Cause(Advice("", why, fix))


def is_between_signals(order: HappensBefore, race: Race) -> bool:
    """Whether both accesses write bytes that some core polls."""
    flags = order.flags
    are_writes = Op.LOAD not in order.log.records["op"][list(race[:2])]
    return are_writes and bool(np.isin(flags.looks.cell, flags.cells_in(race.low, race.high)).any())


def _was_delivered(order: HappensBefore, load: int, race: Race) -> bool:
    """Whether the load follows an earlier write of the same bytes, so that the racing one reuses them."""
    log, records = order.log, order.log.records[:load]
    near = (log.landed_as[:load] >= 0) & (records["start"] < race.high)
    near &= records["start"] + (records["number"] - 1) * records["pitch"] + records["length"] > race.low
    return any(order.precedes(store, load) for store in np.flatnonzero(near)[-8:].tolist())


def _signals(order: HappensBefore, path: list[Hop]) -> list[str]:
    """The last signal on a path, in words."""
    if len(path) < 2:
        return []
    log, source, point = order.log, path[-2].second, path[-1].first
    waiter = words.who(log, point, source)
    if log.records["op"][point] == Op.LOAD:
        return [
            f"{waiter} waited for `{log.buffer(point).name}` ({words.at(log, point)}), stored at "
            f"{words.at(log, source)}"
        ]
    return [f"{waiter} waited at {words.at(log, point)} for the signal at {words.at(log, source)}"]


def _mend(order: HappensBefore, hop: Hop) -> Advice:
    log, lanes = order.log, order.lanes
    first, second = log.site(hop.first), log.site(hop.second)
    if lanes.lane[hop.first] == Timeline.WRITE_BACK and log.records["detail"][hop.first] == AT_KERNEL_END:
        edit = Edit(second.file, second.line, (_DCCI, DSB))
        why = "a scalar store stays in its core's data cache until `dcci` sends it and `dsb` has waited"
        return Advice("cache", why, f"add {spoken(edit)} {between(first, second)}", (edit,))
    if lanes.is_cache_hit[hop.second]:
        edit = Edit(second.file, second.line, (_DCCI,))
        why = "the scalar load is answered by a cache line that was fetched before that"
        return Advice("cache", why, f"add {spoken(edit)} {between(first, second)}", (edit,))
    advice = local_edge(first, int(lanes.lane[hop.first]), second, int(lanes.lane[hop.second]), in_gm=True)
    return in_library_terms(advice, library_fix(log.sites, int(log.records["site"][hop.first])), first, second)
