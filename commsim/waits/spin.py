"""Telling that a core's scalar code repeats itself, so that it can sleep. Whether it waits is for `rule` to say.

A core spins when it is about to load the same values from the same addresses and call stack again, its
scalar unit has read something in between, and it has done nothing new. engine/waits/trail.h sees to that much. Every
load of the loop must have repeated itself in that way.
"""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import cast
from weakref import proxy

from .._engine import Load
from ..log.recorder import Step
from ..log.records import Awaited, Stall, Wait, Watched
from ..machine.core import Core
from ..machine.queues import WaitCondition
from ..memory.footprint import Bursts
from ..memory.pattern import Array
from .core_waits import CoreWaits, InCopy, Neighbours
from .finished_blocks import FinishedBlocks
from .look_ahead import Body
from .loops import Loop
from .outlooks import Outlooks
from .pauses import STORE_TIMELINES
from .repetition import Repetition
from .stale_views import StaleViews
from .trials import Trials

_NO_LOAD = Load(-1, Bursts(0, 0), b"", "")


class RankWaits(Neighbours):
    def __init__(self) -> None:
        super().__init__()
        self.trials: Trials | None = None
        self.stale: StaleViews | None = None
        self.outlooks = Outlooks()
        self.blocks = FinishedBlocks()
        self.waits_in_ub: dict[int, bool] = {}
        """By site, for the scalar unit's loads of what SIMT threads write."""
        self.thread_accesses = Counter[int]()
        """By core: how many its SIMT threads have made, counting each instruction once, and its scalar waits in UB."""

    def for_core(self, core: Core) -> "Spin":
        return Spin(core, self)


class Spin(CoreWaits):
    """The `WaitPolicy` of one core."""

    def __init__(self, core: Core, rank: RankWaits) -> None:
        super().__init__(core, rank)
        self.rank = rank
        self.is_changed |= rank.trials is not None and rank.trials.concerns(core.number)
        self._stale = rank.stale if rank.stale is not None and rank.stale.concerns(core.number) else None
        self.is_changed |= self._stale is not None
        if self.is_changed and rank.trials is not None and not rank.trials.paths.follows_scalar(core.number):
            self.changed_sites = rank.trials.sites.union(self._stale.poll_sites if self._stale else ())
        self._repeated: dict[Load, None] = {}  # the loads that were part of a spin, since the last new thing
        self._turn: dict[Load, None] = {}  # those of its last turn; the others may belong to an outer loop
        self._anchor = _NO_LOAD  # the loop's turns are counted there
        self._loop: Loop | None = None
        self._proof_start = 0  # in the trail
        self._slices, self._slice_time = Repetition(proxy(self)), -1  # no cycle, so it is freed with its core

    @property
    def is_about_to_go_on(self) -> bool:
        return any(isinstance(each, Loop) and each.has_turns_left and each.is_about_to_go_on for each in self._sleeps)

    def before_access(self, step: Step, footprint: Bursts) -> None:
        stored = footprint if step[0] in STORE_TIMELINES else None
        while self.observer is None and (number := self.pause_at(*step[:2], stored)) is not None:
            is_over = partial(self.rank.unpaused.__contains__, number)
            self.core.block(WaitCondition(is_over, lambda: Stall(Wait.DELIVERY, step[3], self.core.number)))

    def repeats(self, load: Load, is_in_trail: bool, is_cached: bool) -> bool:
        """The core is about to see the same again. Returns whether other cores have run meanwhile."""
        if self._stale is not None and self._stale.has_misled(self.core.number, load.site, load.footprint):
            return False
        if self.is_misled(load.footprint.start, load.footprint.end):
            return False
        try:
            return self._spins(load, is_in_trail) and self._sleep_in_loop(is_cached)
        except InCopy:
            return True

    def is_misled(self, low: int, high: int) -> bool:
        return self.rank.trials is not None and self.rank.trials.paths.has_misled(self.core.number, low, high)

    def spin_ended(self, load: Load) -> None:
        self.note_spin_sites([load, *self._turn])

    def forget_repeats(self) -> None:
        if self._loop is not None:
            self._loop.end()
        for load in self._repeated:
            load.is_repeated = False
        self._repeated, self._turn, self._loop, self._proof_start, self.has_repeats = {}, {}, None, 0, False

    def shown(self, step: Step, footprint: Bursts, data: Array) -> Array:
        if self.rank.trials is not None and not self.is_copy:
            data = self.rank.trials.at_load(self, step, footprint, data)
        if self.observer is not None:
            return self.observer.loaded(step[3], footprint, data, self.is_new)
        return data if self._stale is None else self._stale.shown(self, step[3], footprint, data)

    def inverts_tail(self, site: int) -> bool:
        return self.rank.trials is not None and self.rank.trials.inverts_tail(self, site)

    def cycles(self) -> int:
        return self.clock.read(self.time + self.effects)

    def trapped(self, where: str) -> None:
        if self._loop is not None:
            self._loop.end()
        super().trapped(where)

    def finished(self) -> None:
        self._slices.forget()
        if self._loop is not None:
            self._loop.repetition.forget()

    def end_slice(self) -> None:
        """Stop a core that will run for ever without ever spinning on GM."""
        core, limit, time = self.core, self.core.device.limits.instructions, self.time
        is_idle = not self._repeated and core.instructions - self.last_new > limit // 5
        is_stuck = time == self._slice_time and self._slices.is_proven((time, self.effects))
        if time != self._slice_time:
            self._slices.forget()
        self._slice_time = time
        if core.instructions >= limit or is_idle or is_stuck:
            self.stop(is_endless=is_stuck)
        at_limit = partial(Stall, Wait.LIMIT, -1, core.number)
        core.block(WaitCondition(lambda: core.instructions < core.slice_ends, at_limit))

    def note_spin_sites(self, loads: Iterable[Load] = ()) -> None:
        """By default, all that were part of a spin."""
        for load in loads or self._repeated:
            self.core.recorder.spin_site(load.site)

    def _spins(self, load: Load, is_in_trail: bool) -> bool:
        if not (is_in_trail or self._begins_last_turns(load)):
            return False
        self._note_repeated(load)
        if self._turn and load is not self._anchor and load.position < self._anchor.position:
            return False
        self._anchor, turn = load, dict.fromkeys(self.since(load.position))
        if is_whole := turn.keys() <= self._repeated.keys():  # if not, it may be the work between two waits
            self._turn = turn
        return is_whole

    def _note_repeated(self, load: Load) -> None:
        self._repeated[load] = None
        load.is_repeated = self.has_repeats = True

    def _begins_last_turns(self, load: Load) -> bool:
        """At a load's second time, with new accesses since its first. A short wait cannot spare turns to show more."""
        turn = self.made_with(load)
        if load not in turn or self.is_copy or not all(each.loaded and each.loaded.checked() for each in turn):
            return False
        if not self.rank.outlooks.is_short(self, self._body_of(load, turn)):
            return False
        self.restart_with(turn[::-1])
        for each in self._repeated:
            each.is_repeated = False
        self._repeated = {}
        for each in turn[::-1]:
            self._note_repeated(each)
        return True

    def _sleep_in_loop(self, is_cached: bool) -> bool:
        """Until the loop has news, or a turn to take. Returns whether other cores have run."""
        has_slept = False
        while not any(map(self.has_news, self._turn if self._has_turns_left() else self._still_loaded())):
            loop = self._loop = self._loop or Loop(self, self.rank.outlooks, self._body, self._describe)
            loop.may_see_signals = not is_cached
            if not loop.repetition.is_watching and loop.has_turns_left:
                self._proof_start = self.length
            if loop.take_turn():
                break
            pushes, has_slept = loop.pushes, True
            self.sleep([loop], [*dict.fromkeys(each.footprint for each in self._repeated)], self._describe, loop.ask)
            if loop.pushes == pushes:  # it has been woken, if only by bytes that changed and changed back
                break
        return has_slept

    def _has_turns_left(self) -> bool:
        """If not, no push will lead it out of an inner loop."""
        return self._loop is None or self._loop.has_turns_left

    def _still_loaded(self) -> dict[Load, None]:
        """The whole of a loop that has been pushed to its end, without what an outer loop repeated before that."""
        since = self._proof_start if self._loop and self._loop.is_endless else self.length // 2
        return {load: None for load in self._repeated if load.position >= since} | self._turn

    def _body(self) -> Body:
        return self._body_of(self._anchor, [*self._still_loaded()])

    def _body_of(self, anchor: Load, loads: list[Load]) -> Body:
        return Body(anchor, [*loads], self.sites_of_stores_after(min(each.time for each in loads)))

    def _describe(self) -> Stall:
        assert self._loop is not None
        loads, wish = self._still_loaded(), self._loop.wish
        self.note_spin_sites(loads)
        places, types = {load: place for place, load in enumerate(loads)}, wish.types if wish else {}
        watched = tuple(
            Watched(load.loaded.record, load.seen or b"", self.held(load.footprint), types.get(load, ""))
            for load in loads
            if load.loaded is not None
        )
        awaited = tuple(
            Awaited(way.data, tuple((places[word.load], word.offset) for word in way.words))
            for way in (wish.ways if wish else ())
            if all(word.load in places for word in way.words)
        )
        where = Wait.POLL, self._anchor.site, self.core.number
        return Stall(*where, watched=watched, turns=self._loop.iterations, awaited=awaited)


def spin_of(core: Core) -> Spin:
    return cast(Spin, core.waits)
