"""Telling that warps repeat themselves, and holding them. Whether they wait is for `rule` to say.

Warps spin when they are about to read the same values from the same addresses and call stack again, and have done
nothing new since the last time. This knows only their accesses, so it serves any front end.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial, reduce

import numpy as np

from ..._engine import Reach, RecentAccesses, ThreadAccess, count_lanes, either_lanes
from ...diagnostics.findings import place
from ...log.records import Stall, Wait
from ...log.thread_steps import WARP_SIZE, Act
from ...machine.simt.thread_context import Context, whole_warps
from ...memory.buffer import GM
from ...memory.footprint import Bursts
from ...memory.pattern import Array
from ...pipes import Timeline
from ..core_waits import InCopy
from ..forks import Fork
from ..loops import Loop
from ..spin import spin_of
from ..variables import Numbers, word
from .spinning import Rescue, Spinning

_MOST_SWEPT = 64
_PLAIN_REPEATS = 256  # a plain load is no way to wait, so it gets so many before it counts as one
_FAIR_TURNS = 1024  # after which other warps get to run, whatever the loop
_REHEARSED = 5000  # instructions
_V = int(Timeline.V)


class Held(Exception):
    """The running threads must not make their access yet. They come to it again once they are no longer `held`."""


class GaveWay(Exception):
    """No warp can run, but the core's scalar code can."""


class _FirstPush:
    """It stands for the loops while the scalar code has yet to go on. They get no turns before it has."""

    has_turns_left = True

    def __init__(self, loops: list[Loop]) -> None:
        self.has_come = False
        self.sleeps_on = all(each.sleeps_on for each in loops)
        self._loops = loops

    def push(self, is_held_back: bool) -> None:
        self.has_come = not is_held_back
        for each in self._loops if is_held_back else ():
            each.push(is_held_back)


class WarpWaits:
    def __init__(self, context: Context) -> None:
        self.held = self._nobody = np.zeros(context.size, np.bool_)
        self.recent = RecentAccesses(context.size // WARP_SIZE)
        self.looping: Array | None = None
        """The threads of the loop that is being moved on, if not just the running ones."""
        self._context, self._spin = context, spin_of(context.core)
        self._turns = 0
        self.spinning: list[Spinning] = []
        self._paused: dict[int, Array] = {}
        self._loopers = np.zeros(context.size, np.bool_)  # those that have gone round a loop lately
        self.own_words: dict[tuple[int, int, int], Reach] = {}
        """The plain loads of private GM that see their own threads' writes, since the last new access."""
        self.rehearsal: tuple[Fork, list[Spinning]] | None = None
        self.before_write: Callable[[Bursts], None] | None = None
        """Called where a pause may begin."""

    def pause_if_due(self, number: int, reach: Reach, is_write: bool) -> None:
        """`number` counts the core's accesses by threads."""
        stored = Bursts(reach.low, reach.high - reach.low) if is_write else None
        if stored is not None and self.before_write is not None:
            self.before_write(stored)
        if (pause := self._spin.pause_at(_V, number, stored)) is not None:
            self._paused[pause] = whole_warps(self._context.mask)
            self.held = self.held | self._paused[pause]
            raise Held

    def pause_warp(self, pause: int, warp: int, stored: Bursts) -> None:
        """The pause may have come and gone before."""
        self._spin.rank.unpaused.discard(pause)
        self._spin.rank.paused[pause] = stored
        self._paused[pause] = np.arange(self._context.size) // WARP_SIZE == warp
        self.held = self.held | self._paused[pause]

    def before_repeat(self, reach: Reach, last: ThreadAccess, act: Act) -> None:
        """Before a read that is like an earlier one."""
        if (observer := self._spin.observer) is not None and observer.thread in reach.threads:
            return
        if self._spin.is_misled(reach.low, reach.high):
            return
        if act is Act.LOAD and (last.repeats < _PLAIN_REPEATS or self.recent.own_change > last.time):
            return
        with suppress(InCopy):
            if (spinning := self._spins(reach, last)) is not None and not self._has_news(spinning):
                self.looping = spinning.members if spinning.members is self._context.exists else None
                if not spinning.loop.take_turn():
                    spinning.is_held, self.held = True, self.held | spinning.warps
                    raise Held

    def end_loops(self) -> None:
        """Those of the running threads, which have done something new."""
        for each in [each for each in self.spinning if each.members[self._context.threads].any() and not each.is_held]:
            each.loop.end()
            self.spinning.remove(each)

    def turned(self) -> None:
        """The running threads go round a loop once more."""
        self._turns += 1
        self._loopers = either_lanes(self._loopers, self._context.mask)
        if not self._turns % _FAIR_TURNS and self._spin.on_loop_end is None:
            self.held = self.held | whole_warps(self._loopers)  # all, since warps that part would cost a run each
            self._loopers[:] = False

    def resolve(self) -> bool:
        """No warp can run. Wait until a held one can; returns False if none is held. It may raise `GaveWay`."""
        if not count_lanes(self.held):
            return False
        spin = self._spin
        while True:
            for each in self.spinning:
                is_followed = spin.observer is not None and each.warps[spin.observer.thread]
                has_news = each.is_held and not each.loop.sleeps_on and self._has_news(each)
                each.is_held &= not (each.loop.can_take_turn or has_news or is_followed)
            self._paused = {n: warps for n, warps in self._paused.items() if n not in spin.rank.unpaused}
            asleep = [each for each in self.spinning if each.is_held]
            held = reduce(either_lanes, [*(each.warps for each in asleep), *self._paused.values()], self._nobody)
            if not _is_same(held, self.held):
                self.held = held
                return True
            with suppress(InCopy):
                self._sleep(asleep)

    def heartbeats(self) -> Numbers:
        """The words of private GM that the running loop keeps changing itself."""
        return {key: word(reach.memory().ctypes.data) for key, reach in self.own_words.items()}

    def _sleep(self, asleep: list[Spinning]) -> None:
        """Only the core itself writes its UB. Any other wait may be for its scalar code too, if nothing else moves."""
        spin, core, loops = self._spin, self._context.core, [each.loop for each in asleep]
        scalar, stalled = None if spin.is_copy else core.held_up, len(core.queues.stalled)
        is_first = scalar is None and not spin.is_copy and any(each.has_turns_left for each in loops)
        is_in_ub = any(read.reach.buffer.space != GM for each in asleep for read in each.reads)
        if (is_first and is_in_ub and not self._paused) or (scalar is not None and scalar.is_met()):
            raise GaveWay

        def is_over() -> bool:
            has_core_moved = scalar is not None and (scalar.is_met() or len(core.queues.stalled) != stalled)
            return bool(has_core_moved) or not spin.rank.unpaused.isdisjoint(self._paused)

        first, watched = _FirstPush(loops), sorted(set[Bursts]().union(*(each.watched() for each in asleep)))
        describe, ask = partial(self._describe, asleep), partial(self._ask, asleep)
        spin.sleep([first] if is_first else loops, watched, describe, ask, is_over)
        if first.has_come:
            raise GaveWay

    def _spins(self, reach: Reach, last: ThreadAccess) -> Spinning | None:
        context, spin, has_barrier = self._context, self._spin, self.recent.barriers > last.barriers
        is_idle = last.time >= (self.recent.latest if has_barrier else self.recent.progress_of(reach))
        may_be_short = not last.repeats and spin.time - last.time <= _MOST_SWEPT and not spin.is_copy
        if not (is_idle or may_be_short) or not last.reach.has_addresses_of(reach):
            return None
        known = next((each for each in self.spinning if each.members[reach.threads[0]]), None)
        if known is not None:
            if known.is_held or last.time < (self.recent.last(known.anchor.key) or last).time:
                return None  # it is made once in each of the anchor's turns, and so is in no inner loop
            since = last.time if known.loop.has_turns_left else min(last.time, (known.began + spin.time) // 2)
            known.anchor, known.accesses = last, self._since(since, known.members)
            return known
        warps = whole_warps(context.mask)
        new = Spinning(last, warps, context.exists if has_barrier else warps, last.time)
        new.accesses = self._since(last.time, new.members)
        if self._has_news(new) or not (is_idle or spin.rank.outlooks.is_short(spin, new.body())):
            return None
        new.loop = Loop(spin, spin.rank.outlooks, new.body, partial(new.stall, context.core))
        self.spinning.append(new)
        context.has_other_effects = True
        return new

    def _since(self, time: int, members: Array) -> list[ThreadAccess]:
        return [each for each in self.recent.since(time) if members[each.reach.threads].any()]

    def _has_news(self, spinning: Spinning) -> bool:
        now = ((each.reach.held(), each.values) for each in spinning.accesses)
        return any(seen is not None and not _is_same(held, seen) for held, seen in now)

    def _ask(self, asleep: list[Spinning]) -> None:
        """The job has stopped. In a copy, the masked threads are let run, to see whether they would have helped."""
        if not asleep:
            return
        fork = self._spin.fork(instructions=_REHEARSED)
        if fork.is_copy:
            self.rehearsal = fork, asleep
            for each in asleep:
                each.warps = each.members = np.isin(np.arange(self._context.size), each.anchor.reach.threads)
            raise InCopy
        if (rescued := fork.replied(tuple[int, Rescue])) is not None:
            asleep.insert(0, asleep.pop(rescued[0]))
            asleep[0].rescue = rescued[1]
        self.looping = asleep[0].warps
        asleep[0].loop.ask()

    def note_rescue(self, reach: Reach, site: int) -> None:
        """At a write in the rehearsal."""
        assert self.rehearsal is not None
        fork, asleep = self.rehearsal
        for number, each in enumerate(asleep):
            if (rescue := each.rescued_by(reach, place(self._context.core.site(site, _V)))) is not None:
                fork.reply((number, rescue))

    def _describe(self, asleep: list[Spinning]) -> Stall:
        core = self._context.core
        return asleep[0].stall(core) if asleep else Stall(Wait.DELIVERY, -1, core.number)


def _is_same(one: Array, other: Array) -> bool:
    return one.tobytes() == other.tobytes()
