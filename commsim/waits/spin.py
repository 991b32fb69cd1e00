"""Putting a core that repeats itself to sleep. Whether its loop is a wait is for `rule` to say.

A core spins when it is about to load the same values from the same addresses and call stack again, its
scalar unit has read something in between, and it has done nothing new. New is a GM access with a new stack
or address, a changed value, or a cross-core wait. Every load of the loop must have repeated itself in that way.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import cast

from msgspec.structs import replace

from ..log.recorder import Step
from ..log.records import Stall, Wait, Watched
from ..machine.core import Core
from ..machine.queues import WaitCondition
from ..machine.taint import Loaded
from ..memory.footprint import Bursts
from ..memory.pattern import Array
from ..memory.stores import FLAG_BYTES
from ..pipes import Timeline
from .counters import read, whole_numbers
from .forks import Fork
from .look_ahead import LookAhead, Outlook, Patience, awaits_a_value, cpp_constants, outlook_of
from .pauses import Point
from .repetition import Repetition
from .time_outs import CycleCounter, LongLoop
from .trials import Feeding, InCopy, Trials

_ALWAYS_KEPT = 1024  # a larger load's bytes are kept only once it looks like part of a loop
_SLEEP_COST = 100  # in instructions, so that cores that wake each other for ever reach the limit soon
_BARRIER_COST = 100
_WATCHDOG_TURNS = 16  # a loop that fails sooner is reported where it fails
_PROOF_TURNS = frozenset((1, 2, 3, 16, 20, 24))  # at which to look for proof that the loop repeats


class LastLoad:
    """The last load from one stack and footprint."""

    __slots__ = ("effects", "footprint", "held", "loaded", "position", "progress_epoch", "reads", "seen", "site")

    def __init__(self, site: int, footprint: Bursts) -> None:
        self.site = site
        self.footprint = footprint
        self.loaded: Loaded | None = None
        self.seen: bytes | None = None
        self.held: bytes | None = None
        """What GM held then. It differs from `seen` only behind a stale cache line."""
        self.progress_epoch = self.position = self.reads = self.effects = -1


class Spin:
    """The `WaitPolicy` of one core."""

    def __init__(self, core: Core, rank: "RankWaits") -> None:
        self._core = core
        self.rank = rank
        self.is_changed = rank.trials is not None or bool(rank.pauses)
        self.is_polling = False
        self.is_asleep = False
        self.last_new = 0
        """The core's count of instructions when it last did something new."""
        self.clock = CycleCounter(core)
        self.repetition = Repetition(core, lambda: self.clock.reads)
        self._long: LongLoop | None = None  # once the loop has been pushed
        self._ahead: LookAhead | None = None  # in a copy of the process
        self._patience = Patience(rank.signals_to_spare)
        self._effects_at_push = 0
        self._given_up: Stall | None = None  # the loop that has just ended by itself
        self._loads: dict[tuple[int, Bursts], LastLoad] = {}
        self._stores: set[tuple[int, Bursts]] = set()
        self._beats: set[Bursts] = set()  # stores of less than a block, since the last new thing
        self._novelties = 0  # accesses with a new stack or address
        self._effects = 0  # stores and signals, new or not
        self._progress_epoch = 0
        self._trail: list[LastLoad] = []  # the loads since the last new thing
        self._loop: dict[LastLoad, None] = {}  # those that were part of a spin
        self._body: dict[LastLoad, None] = {}  # those of its last turn; the others may belong to an outer loop
        self._anchor: LastLoad | None = None  # the load at which the loop's turns are counted
        self._awaited: list[Bursts] = []  # by threads
        self._turns = self._allowed = 0
        self._is_endless = False
        self._proof_start = 0  # in the trail
        self._limit_site = -1
        self._loading = LastLoad(-1, Bursts(0, 0))
        self._loads_at_slice_end = -1

    @property
    def feeding(self) -> Feeding | LookAhead | None:
        feeding = self.rank.trials and self.rank.trials.feeding
        return feeding if feeding and feeding.core is self._core else self._ahead

    def before_access(self, step: Step, footprint: Bursts) -> None:
        core, rank = self._core, self.rank
        for number, pause in [*rank.pauses.items()] if self.feeding is None else ():
            if pause[1:3] == (core.number, step[0]) and pause.seq <= step[1] and number in rank.pauses:
                del rank.pauses[number]
                rank.paused[number] = footprint
                is_over = partial(rank.unpaused.__contains__, number)
                core.block(WaitCondition(is_over, lambda: Stall(Wait.DELIVERY, step[3], core.number)))

    def shown(self, step: Step, footprint: Bursts, data: Array) -> Array:
        if self.rank.trials is not None:
            data = self.rank.trials.at_load(self._core, step, footprint, data)
        if self.feeding is None:
            return data
        return self.feeding.show(step[3], footprint, data, self._novelties, self.repetition)

    def before_load(self, site: int, footprint: Bursts, data: Array) -> bool:
        load = self._loads.get((site, footprint))
        if load is None:
            load = self._loads[site, footprint] = LastLoad(site, footprint)
        if self._long is not None and self._long.hurried is not None:
            self._loading = load
            if load is self._anchor:
                self._long.hurry()
            return False
        try:
            has_slept = load.loaded is not None and self.feeding is None and self._sleep_if_spinning(load, data)
        except InCopy:
            has_slept = True
        self._loading = load
        return has_slept

    def _sleep_if_spinning(self, load: LastLoad, data: Array) -> bool:
        """Called before a load that would return `data`. Returns whether other cores have run since."""
        if (
            load.progress_epoch != self._progress_epoch
            or load.reads == self._core.scalar_reads
            or self._differs(load, data.tobytes())
        ):
            return False
        self._loop[load] = None
        if self._anchor is not None and load is not self._anchor and load.position < self._anchor.position:
            return False
        self._anchor = load
        body = dict.fromkeys(self._trail[load.position :])
        if not body.keys() <= self._loop.keys():  # perhaps the work between two waits; one more turn will tell
            return False
        self._body = body
        loop = body if self._has_turns_left() else self._still_loaded()  # no push will lead it out of an inner loop
        if any(self._has_news(each) for each in loop):
            return False
        if self._turns < self._allowed:
            self._take_turn()
            return False
        self._patience.before_sleep(load.site, self._novelties, self._progress_epoch, self._look_ahead)
        self._sleep(self._describe)
        if self._turns < self._allowed:
            self._take_turn()
        return True

    def sleep_on(self, footprints: list[Bursts], turns: int, is_endless: bool, describe: Callable[[], Stall]) -> int:
        """For threads, which know when they spin. Returns up to which turn they may go on if nothing has changed."""
        self._awaited, self._turns, self._allowed, self._is_endless = footprints, turns, 0, is_endless
        self._sleep(describe)
        allowed = self._allowed
        self._awaited, self._turns, self._allowed, self._is_endless = [], 0, 0, False
        return allowed

    def loaded(self, data: Array, is_cached: bool) -> Loaded | None:
        """A load repeats the one before if it saw the same, with no store or signal between."""
        load = self._loading
        if self.is_polling:
            self._core.recorder.poll_site(load.site)
        seen = data.tobytes() if data.size <= _ALWAYS_KEPT or load.progress_epoch == self._progress_epoch else None
        if load.loaded is None:
            self._novelties += 1
            self.progressed()
            self._given_up = None
        elif seen is not None and load.seen is not None and self._differs(load, seen):
            if load in self._loop:
                self.note_spin_sites([load, *self._body])
            self.progressed()
            self._given_up = None
        is_repeat = load in self._loop and load.effects == self._effects and load.seen == seen
        load.seen, load.held = seen, self._held(load.footprint) if is_cached else seen
        load.progress_epoch, load.reads, load.effects = self._progress_epoch, self._core.scalar_reads, self._effects
        load.position = len(self._trail)
        self._trail.append(load)
        return load.loaded if is_repeat else None

    def logged(self, load: Loaded) -> None:
        self._loading.loaded = load

    def cycles(self) -> int:
        return self.clock.read(self._progress_epoch + len(self._trail) + self._effects)

    def trapped(self, where: str) -> None:
        """The kernel has failed on purpose. If that ends a wait that nothing could answer, it stays as that hang."""
        if self.feeding is None and (stall := self._end_loop() or self._given_up) is not None:
            self._core.block(WaitCondition(lambda: False, lambda: replace(stall, turns=0, trap=where)))

    def _end_loop(self) -> Stall | None:
        if self._long is None:
            return None
        self._long.ended()
        is_wait = self._anchor is not None and self.rank.awaiting_sites.get(self._anchor.site, True)
        is_long = self._turns >= self._core.device.limits.spin_turns
        return self._describe() if is_long or (is_wait and self._turns >= _WATCHDOG_TURNS) else None

    def finished(self) -> None:
        self.repetition.forget()

    def stored(self, site: int, footprint: Bursts, data: Array) -> None:
        if self.is_changed and self.feeding is not None:
            self.feeding.stored(footprint, data)
        self._effects += 1
        if (site, footprint) not in self._stores:
            self._stores.add((site, footprint))
            self._novelties += 1
            self.progressed()
        if footprint.length < FLAG_BYTES:
            self._beats.add(footprint)

    def signalled(self) -> None:
        self._effects += 1

    def passed_barrier(self) -> None:
        """Other cores may have changed anything, so the loop is no spin. But that alone is no progress either."""
        last_new = self.last_new
        self.signalled()
        self.progressed()
        self.last_new = last_new
        self.rank.progress -= 1
        self._core.instructions += _BARRIER_COST

    def progressed(self) -> None:
        if self._long is not None:
            if self._long.hurried is not None:
                return
            self._given_up, self._long = self._end_loop(), None
        self._progress_epoch += 1
        self.rank.progress += 1
        self.last_new = self._core.instructions
        self._trail = []
        if self._beats:
            self._beats = set()
        if self._loop:
            self._loop, self._body, self._anchor = {}, {}, None
            self._turns = self._allowed = self._proof_start = 0
            self._is_endless = False
            self.repetition.forget()

    def watched(self) -> list[Bursts]:
        return self._awaited or list(dict.fromkeys(load.footprint for load in self._loop))

    def stalled_loads(self) -> list[LastLoad]:
        """Those of its stall's `watched`, if the core sleeps in its loop."""
        return [load for load in self._still_loaded() if load.loaded is not None] if self.is_asleep else []

    def stopped(self, has_failed: bool = False) -> None:
        """The core has ended or blocked. A copy of the process goes no further."""
        if self._ahead is not None:
            self._ahead.end(self._core.instructions >= self._core.slice_ends, has_failed)
        if self._long is not None:
            self._long.ended()
        if self.rank.trials is not None:
            self.rank.trials.core_stopped(has_failed)

    def note_spin_sites(self, loads: Iterable[LastLoad] = ()) -> None:
        """By default, all that were part of a spin."""
        for load in loads or self._loop:
            self._core.recorder.spin_site(load.site)

    @property
    def can_be_pushed(self) -> bool:
        return self.is_asleep and self._has_turns_left()

    def wake(self) -> None:
        """Bytes that it watches have changed."""
        self.is_asleep &= self._patience.sleeps_on and self._has_turns_left()

    def push(self, is_held_back: bool) -> None:
        """Nothing else can move, so let the loop run on: it may be counted, or have a time-out.

        The turns double, so that of two loops with time-outs the shorter ends first.
        """
        if self._long is None and not self._awaited:
            self._long = LongLoop(self._core, self.clock, lambda: self.repetition.compiled_stack(), is_held_back)
            self._effects_at_push = self._effects
        self._allowed = min(2 * self._turns + 1, self._most_turns)
        self.is_asleep = False

    def end_slice(self) -> None:
        """Stop a core that will run for ever without ever spinning on GM."""
        core, limit = self._core, self._core.device.limits.instructions
        is_idle = not self._loop and core.instructions - self.last_new > limit // 5
        loads = self._progress_epoch + len(self._trail)
        is_stuck = loads == self._loads_at_slice_end and self.repetition.is_proven((loads, self._effects))
        self._loads_at_slice_end = loads
        if core.instructions >= limit or is_idle or is_stuck:
            self.stop(is_endless=is_stuck)
        core.block(WaitCondition(lambda: core.instructions < core.slice_ends, self.at_limit))

    def stop(self, is_endless: bool, site: int | None = None) -> None:
        """Never let the core run again: its loop is known to be endless, or it has reached its limit."""
        self._limit_site, self._is_endless = self._core.locate() if site is None else site, is_endless
        self._core.block(WaitCondition(lambda: False, self.at_limit))

    def at_limit(self) -> Stall:
        wait = Wait.ENDLESS if self._is_endless else Wait.LIMIT
        return Stall(wait, self._limit_site, self._core.number, turns=self._core.instructions)

    def _sleep(self, describe: Callable[[], Stall]) -> None:
        core = self._core
        core.instructions += _SLEEP_COST
        self.clock.offset -= _SLEEP_COST
        self.is_asleep, self.rank.sleepers[self] = True, None
        core.block(WaitCondition(lambda: not self.is_asleep, describe))
        del self.rank.sleepers[self]
        self._patience.sleeps_on = False

    def _look_ahead(self, values: Sequence[bytes] = ()) -> Outlook:
        """From the loop's next turn on."""
        assert self._anchor is not None
        fork = Fork(self._core)
        if not fork.is_copy:
            return outlook_of(fork)
        self._ahead = LookAhead(fork, self._anchor.site, self._anchor.footprint, self._novelties, values)
        self._long, self.rank.trials, self.is_changed = None, None, True
        raise InCopy

    def _ask_whether_it_waits(self, site: int) -> None:
        if site not in self.rank.awaiting_sites:
            numbers = read(self._core, self._turns, self.repetition.compiled_stack()).numbers
            likely = [*cpp_constants(self._core.site(site, Timeline.S)), *whole_numbers(numbers)]
            self.rank.awaiting_sites[site] = awaits_a_value(self._look_ahead, likely)

    def _take_turn(self) -> None:
        self._turns += 1
        if self._long is not None:
            self._turns += self._long.turn(self._turns, self._allowed, self._effects != self._effects_at_push)
        if self._turns == _WATCHDOG_TURNS // 2 and self._anchor and self._long and not self._long.is_held_back:
            self._ask_whether_it_waits(self._anchor.site)
        elif self._turns == max(_PROOF_TURNS) + 1:
            self.repetition.forget()
        elif self._turns in _PROOF_TURNS:
            if not self.repetition.is_watching:
                self._proof_start = len(self._trail)
            self._is_endless = self.repetition.is_proven((self._progress_epoch, self._effects))
            if self._is_endless:
                self._allowed = 0

    @property
    def _most_turns(self) -> int:
        return self._core.device.limits.spin_turns if self._long is None else self._long.most_turns

    def _has_turns_left(self) -> bool:
        return not self._is_endless and self._turns < self._most_turns

    def _still_loaded(self) -> dict[LastLoad, None]:
        """The whole of a loop that has been pushed to its end, without what an outer loop repeated before that."""
        since = self._proof_start if self._is_endless else len(self._trail) // 2
        return {load: None for load in self._loop if load.position >= since} | self._body

    def _has_news(self, load: LastLoad) -> bool:
        return load.held is None or self._without_beats(load, load.held) != self._without_beats(
            load, self._held(load.footprint)
        )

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
        return self._core.port.shown(footprint).tobytes()

    def _describe(self) -> Stall:
        assert self._anchor is not None
        loop = self._still_loaded()
        self.note_spin_sites(loop)
        watched = tuple(
            Watched(load.loaded.record, load.seen or b"", self._held(load.footprint))
            for load in loop
            if load.loaded is not None
        )
        turns = 0 if self._is_endless else self._turns
        return Stall(Wait.POLL, self._anchor.site, self._core.number, watched=watched, turns=turns)


class RankWaits:
    """What the cores of one rank share."""

    def __init__(self) -> None:
        self.trials: Trials | None = None
        self.pauses: dict[int, Point] = {}
        """Those that no core has come to yet, by their places in the order's name."""
        self.paused: dict[int, Bursts] = {}
        """Those that the hub has yet to hear of."""
        self.unpaused: set[int] = set()
        self.awaiting_sites: dict[int, bool] = {}
        """For the loops that have been pushed: whether other bytes would end them."""
        self.signals_to_spare: dict[int, float] = {}
        self.progress = 0
        self.sleepers: dict[Spin, None] = {}

    def for_core(self, core: Core) -> Spin:
        return Spin(core, self)

    def wrote_directly(self, low: int, high: int) -> None:
        """Threads write private GM without the hub, which therefore wakes nobody."""
        for spin in self.sleepers:
            if any(footprint.touches(low, high) for footprint in spin.watched()):
                spin.wake()


def spin_of(core: Core) -> Spin:
    return cast(Spin, core.waits)
