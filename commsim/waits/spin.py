"""Telling that a core's scalar code repeats itself, so that it can sleep. Whether it waits is for `rule` to say.

A core spins when it is about to load the same values from the same addresses and call stack again, its
scalar unit has read something in between, and it has done nothing new. New is a GM access with a new stack
or address, a changed value, or a cross-core wait. Every load of the loop must have repeated itself in that way.
"""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from itertools import islice, takewhile
from typing import cast

from .._engine import Loaded
from ..log.recorder import Step
from ..log.records import Awaited, Stall, Wait, Watched
from ..machine.core import Core
from ..machine.queues import WaitCondition
from ..memory.footprint import Bursts
from ..memory.pattern import Array
from ..memory.stores import FLAG_BYTES
from .core_waits import CoreWaits, InCopy, Neighbours
from .look_ahead import Body, Load
from .loops import Loop, Outlooks
from .pauses import STORE_TIMELINES
from .repetition import Repetition
from .trials import Trials

_ALWAYS_KEPT = 1024  # a larger load's bytes are kept only once it looks like part of a loop
_BARRIER_COST = 100
_MOST_SWEPT = 64
_SIGNAL = -1  # in place of a store's site


class LastLoad(Load):
    __slots__ = ("effects", "held", "is_first", "position", "progress_epoch", "reads", "time")

    def __init__(self, site: int, footprint: Bursts) -> None:
        super().__init__(site, footprint)
        self.held: bytes | None = None
        """What GM held then. It differs from `seen` only behind a stale cache line."""
        self.is_first = True
        self.progress_epoch = self.position = self.reads = self.effects = self.time = -1


class RankWaits(Neighbours):
    def __init__(self) -> None:
        super().__init__()
        self.trials: Trials | None = None
        self.outlooks = Outlooks()
        self.waits_in_ub: dict[int, bool] = {}
        """By site, for the scalar unit's loads of what SIMT threads write."""
        self.thread_accesses = Counter[int]()
        """By core: how many its SIMT threads have made, counting each instruction once."""

    def for_core(self, core: Core) -> "Spin":
        return Spin(core, self)


class Spin(CoreWaits):
    """The `WaitPolicy` of one core."""

    def __init__(self, core: Core, rank: RankWaits) -> None:
        super().__init__(core, rank)
        self.rank = rank
        self.is_changed |= rank.trials is not None
        self.is_polling = False
        self._last_new = 0  # the core's count of instructions then
        self.time = 0
        """In loads, and in accesses of its SIMT threads."""
        self._progress_epoch = 0  # grows with each new thing
        self._loads: dict[tuple[int, Bursts], LastLoad] = {}
        self._stores: set[tuple[int, Bursts]] = set()
        self._store_times: dict[int, int] = {}  # by site
        self._beats: set[Bursts] = set()  # stores of less than a block, since the last new thing
        self._trail: list[LastLoad] = []  # the loads since the last new thing
        self._repeated: dict[LastLoad, None] = {}  # those that were part of a spin
        self._turn: dict[LastLoad, None] = {}  # those of its last turn; the others may belong to an outer loop
        self._anchor = self._loading = LastLoad(-1, Bursts(0, 0))  # the loop's turns are counted at the anchor
        self._loop: Loop | None = None
        self._proof_start = 0  # in the trail
        self._is_new = False
        self._slices, self._slice_time = Repetition(self), -1

    def before_access(self, step: Step, footprint: Bursts) -> None:
        stored = footprint if step[0] in STORE_TIMELINES else None
        while self.observer is None and (number := self.pause_at(*step[:2], stored)) is not None:
            is_over = partial(self.rank.unpaused.__contains__, number)
            self.core.block(WaitCondition(is_over, lambda: Stall(Wait.DELIVERY, step[3], self.core.number)))

    def before_load(self, site: int, footprint: Bursts, data: Array, is_cached: bool) -> bool:
        load = self._loads.get((site, footprint))
        if load is None:
            load = self._loads[site, footprint] = LastLoad(site, footprint)
        try:
            is_known = load.loaded is not None and self.observer is None
            has_slept = is_known and self._spins(load, data, is_cached) and self._sleep_in_loop(is_cached)
        except InCopy:
            has_slept = True
        self._loading = load
        return has_slept

    def loaded(self, data: Array, is_cached: bool) -> Loaded | None:
        """A load repeats the one before if it saw the same, with no store or signal between."""
        load = self._loading
        if self.is_polling:
            self.core.recorder.poll_site(load.site)
        seen = data.tobytes() if data.size <= _ALWAYS_KEPT or load.progress_epoch == self._progress_epoch else None
        self._is_new = load.is_first = load.loaded is None
        if load.is_first or (seen is not None and load.seen is not None and self._differs(load, seen)):
            if load in self._repeated:
                self.note_spin_sites([load, *self._turn])
            self.progressed()
            self.given_up = None
        is_repeat = load in self._repeated and load.effects == self.effects and load.seen == seen
        load.seen, load.held = seen, self._held(load.footprint) if is_cached else seen
        load.progress_epoch, load.reads, load.effects = self._progress_epoch, self.core.scalar_reads, self.effects
        load.position, load.time = len(self._trail), self.time
        self.time += 1
        self._trail.append(load)
        return load.loaded if is_repeat and self.observer is None else None

    def logged(self, load: Loaded) -> None:
        self._loading.loaded = load
        if self.observer is not None:
            self._loading.dtype = self.core.recorder.last_buffer().dtype

    def shown(self, step: Step, footprint: Bursts, data: Array) -> Array:
        if self.rank.trials is not None and not self.is_copy:
            data = self.rank.trials.at_load(self, step, footprint, data)
        return data if self.observer is None else self.observer.loaded(step[3], footprint, data, self._is_new)

    def stored(self, site: int, footprint: Bursts, data: Array) -> None:
        is_new = (site, footprint) not in self._stores
        self._had_effect(site, footprint, data, is_new)
        if is_new:
            self._stores.add((site, footprint))
            self.progressed()
        if footprint.length < FLAG_BYTES:
            self._beats.add(footprint)

    def signalled(self) -> None:
        self._had_effect(_SIGNAL, Bursts(0, 0), b"", False)

    def passed_barrier(self) -> None:
        """Other cores may have changed anything, so the loop is no spin. But that alone is no progress either."""
        last_new = self._last_new
        self.signalled()
        self.progressed()
        self._last_new = last_new
        self.rank.progress -= 1
        self.core.instructions += _BARRIER_COST

    def progressed(self) -> None:
        if self._loop is not None:
            self._loop.end()
        self._progress_epoch += 1
        self.rank.progress += 1
        self._last_new = self.core.instructions
        self._trail, self._loop = [], None
        if self._beats or self._repeated:
            self._beats, self._repeated, self._turn, self._proof_start = set(), {}, {}, 0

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
        is_idle = not self._repeated and core.instructions - self._last_new > limit // 5
        is_stuck = time == self._slice_time and self._slices.is_proven((time, self.effects))
        if time != self._slice_time:
            self._slices.forget()
        self._slice_time = time
        if core.instructions >= limit or is_idle or is_stuck:
            self.stop(is_endless=is_stuck)
        at_limit = partial(Stall, Wait.LIMIT, -1, core.number)
        core.block(WaitCondition(lambda: core.instructions < core.slice_ends, at_limit))

    def note_spin_sites(self, loads: Iterable[LastLoad] = ()) -> None:
        """By default, all that were part of a spin."""
        for load in loads or self._repeated:
            self.core.recorder.spin_site(load.site)

    def _had_effect(self, site: int, footprint: Bursts, data: Array | bytes, is_new: bool) -> None:
        self.effects += 1
        self._store_times[site] = self.time
        if self.observer is not None:
            self.observer.stored(site, footprint, data, is_new)

    def _spins(self, load: LastLoad, data: Array, is_cached: bool) -> bool:
        """Called before a load that would return `data`."""
        is_in_trail = load.progress_epoch == self._progress_epoch
        may_be_short = load.is_first and not is_cached and self.time - load.time <= _MOST_SWEPT
        if not (is_in_trail or may_be_short) or load.reads == self.core.scalar_reads:
            return False
        if self._differs(load, data.tobytes()) or not (is_in_trail or self._begins_last_turns(load)):
            return False
        self._repeated[load] = None
        if self._turn and load is not self._anchor and load.position < self._anchor.position:
            return False
        self._anchor, turn = load, dict.fromkeys(self._trail[load.position :])
        if is_whole := turn.keys() <= self._repeated.keys():  # if not, it may be the work between two waits
            self._turn = turn
        return is_whole

    def _begins_last_turns(self, load: LastLoad) -> bool:
        """At a load's second time, with new accesses since its first. A short wait cannot spare turns to show more."""
        turn = [*takewhile(lambda each: each.time >= load.time, islice(reversed(self._loads.values()), _MOST_SWEPT))]
        if load not in turn or self.is_copy or not all(each.loaded and each.loaded.checked() for each in turn):
            return False
        if not self.rank.outlooks.is_short(self, self._body_of(load, turn)):
            return False
        self._trail, self._repeated = turn[::-1], dict.fromkeys(turn[::-1])
        for position, each in enumerate(self._trail):
            each.position, each.progress_epoch = position, self._progress_epoch
        return True

    def _sleep_in_loop(self, is_cached: bool) -> bool:
        """Until the loop has news, or a turn to take. Returns whether other cores have run."""
        has_slept = False
        while not any(map(self._has_news, self._turn if self._has_turns_left() else self._still_loaded())):
            loop = self._loop = self._loop or Loop(self, self.rank.outlooks, self._body, self._describe)
            loop.may_see_signals = not is_cached
            if not loop.repetition.is_watching and loop.has_turns_left:
                self._proof_start = len(self._trail)
            if loop.take_turn():
                break
            pushes = loop.pushes
            self.sleep([loop], [*dict.fromkeys(each.footprint for each in self._repeated)], self._describe, loop.ask)
            has_slept = True
            if loop.pushes == pushes:  # it has been woken, if only by bytes that changed and changed back
                break
        return has_slept

    def _has_turns_left(self) -> bool:
        """If not, no push will lead it out of an inner loop."""
        return self._loop is None or self._loop.has_turns_left

    def _still_loaded(self) -> dict[LastLoad, None]:
        """The whole of a loop that has been pushed to its end, without what an outer loop repeated before that."""
        since = self._proof_start if self._loop and self._loop.is_endless else len(self._trail) // 2
        return {load: None for load in self._repeated if load.position >= since} | self._turn

    def _body(self) -> Body:
        return self._body_of(self._anchor, [*self._still_loaded()])

    def _body_of(self, anchor: LastLoad, loads: list[LastLoad]) -> Body:
        since = min(each.time for each in loads)
        return Body(anchor, [*loads], {site for site, time in self._store_times.items() if time > since})

    def _has_news(self, load: LastLoad) -> bool:
        held = load.held
        return held is None or self._without_beats(load, held) != self._without_beats(load, self._held(load.footprint))

    def _differs(self, load: LastLoad, seen: bytes) -> bool:
        if load.seen is None or load.seen == seen:
            return load.seen is None
        return self._without_beats(load, load.seen) != self._without_beats(load, seen)

    def _without_beats(self, load: LastLoad, data: bytes) -> bytes:
        """A heartbeat may share a block with the flag. What the core keeps storing there itself is no news."""
        start, length, number, _ = load.footprint
        for beat in self._beats:
            low, high = beat.start - start, beat.end - start
            if number == beat.number == 1 and 0 <= low < high <= length and high - low < length:
                data = data[:low] + bytes(high - low) + data[high:]
        return data

    def _held(self, footprint: Bursts) -> bytes:
        return self.core.port.shown(footprint).tobytes()

    def _describe(self) -> Stall:
        assert self._loop is not None
        loads, wish = self._still_loaded(), self._loop.wish
        self.note_spin_sites(loads)
        places, types = {load: place for place, load in enumerate(loads)}, wish.types if wish else {}
        watched = tuple(
            Watched(load.loaded.record, load.seen or b"", self._held(load.footprint), types.get(load, ""))
            for load in loads
            if load.loaded is not None
        )
        awaited = tuple(
            Awaited(way.data, tuple((places[cast(LastLoad, word.load)], word.offset) for word in way.words))
            for way in (wish.ways if wish else ())
            if all(word.load in places for word in way.words)
        )
        where = Wait.POLL, self._anchor.site, self.core.number
        return Stall(*where, watched=watched, turns=self._loop.iterations, awaited=awaited)


def spin_of(core: Core) -> Spin:
    return cast(Spin, core.waits)
