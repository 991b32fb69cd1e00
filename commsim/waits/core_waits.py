"""How one core sleeps, wakes, pauses and stops. `spin` and `simt.warp_waits` say when."""

from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec.structs import replace

from .._engine import Progress, Trail
from ..log.records import Stall, Wait
from ..machine.core import Core
from ..machine.queues import WaitCondition
from ..memory.footprint import Bursts
from ..memory.pattern import Array
from .cycle_counter import CycleCounter
from .forks import Fork
from .pauses import Point
from .variables import Variables

_SLEEP_COST = 100  # in instructions, so that cores that wake each other for ever reach the limit soon


class InCopy(Exception):
    """Leaves the code that has made a copy of the process, so that the copy goes on with the kernel."""


class Observer(Protocol):
    """It follows a core that is being asked something, and chooses what its loads return. Such a core never sleeps."""

    thread: int
    """The SIMT thread that stands for the core, or -1."""

    def loaded(self, site: int, footprint: Bursts, data: Array, is_new: bool) -> Array:
        """`is_new` says that the core has not loaded these bytes from this call stack before."""

    def stored(self, site: int, footprint: Bursts, data: Array | bytes, is_new: bool) -> None: ...

    def threads_accessed(self, site: int, threads: Array, operands: bytes) -> None:
        """Any of the block's, whether or not `thread` is among them."""

    def stopped(self, has_failed: bool) -> None: ...


class Sleep(Protocol):
    """A loop in which a core sleeps."""

    @property
    def sleeps_on(self) -> bool:
        """Whether no signal is to wake it now."""

    @property
    def has_turns_left(self) -> bool: ...

    def push(self, is_held_back: bool) -> None: ...


class WorkLoop(Sleep, Protocol):
    """One that repeats its loads, but waits for nothing."""

    turns: int

    @property
    def can_take_turn(self) -> bool: ...


class Neighbours(Progress):
    """What the cores of one rank know of each other, and tell the hub."""

    def __init__(self) -> None:
        super().__init__()
        self.has_pauses = False
        """Whether the order has any, in whichever rank."""
        self.pauses: dict[int, Point] = {}
        """Those that no core has come to yet, by their places in the order's name."""
        self.paused: dict[int, Bursts] = {}
        """Those that the hub has yet to hear of."""
        self.unpaused: set[int] = set()
        self.sleepers: dict[CoreWaits, None] = {}
        self.copies = 0
        """How many copies of the process have been made."""

    def wrote_directly(self, low: int, high: int) -> None:
        """Threads write private GM without the hub, which therefore wakes nobody."""
        for waits in self.sleepers:
            if any(footprint.touches(low, high) for footprint in waits.watched):
                waits.wake()


class CoreWaits(Trail):
    def __init__(self, core: Core, neighbours: Neighbours) -> None:
        super().__init__(core, neighbours)
        self.core = core
        self.neighbours = neighbours
        self.clock = CycleCounter(core)
        self.variables = Variables(core)
        self.is_changed = self.may_pause = any(pause.core == core.number for pause in neighbours.pauses.values())
        self.is_copy = False
        self.on_loop_end: Callable[[], object] | None = None
        """In a copy that looks for the end of a loop."""
        self.is_asleep = False
        self.watched: list[Bursts] = []
        self.is_asked = False
        """Set from outside when the job has stopped: the core is to find out what it waits for, and sleep on."""
        self.work_loops: dict[WorkLoop, int] = {}
        """Only in an order with pauses. Each has the turns that it had made when the hub last heard."""
        self._sleeps: Sequence[Sleep] = ()

    def fork(self, instructions: int = 10_000) -> Fork:
        self.neighbours.copies += 1
        fork = Fork(self.core, instructions)
        if fork.is_copy:
            self.is_copy, self.neighbours.pauses, self.on_loop_end = True, {}, None
            self.is_asleep = self.is_asked = False
            self.core.background = None
        return fork

    def observe(self, observer: Observer) -> None:
        self.observer, self.is_changed, self.changed_sites = observer, True, None

    def pause_at(self, timeline: int, seq: int, stored: Bursts | None) -> int | None:
        """The number of a pause that is due before this access. It lasts until that is in `unpaused`."""
        neighbours = self.neighbours
        for number, pause in neighbours.pauses.items():
            if pause[1:3] == (self.core.number, timeline) and pause.seq <= seq:
                del neighbours.pauses[number]
                neighbours.paused[number] = stored or Bursts(0, 0)
                return number
        return None

    def sleep(
        self,
        loops: Sequence[Sleep],
        watched: list[Bursts],
        describe: Callable[[], Stall],
        ask: Callable[[], object],
        is_over: Callable[[], bool] = bool,
    ) -> None:
        """Until the watched bytes change, or the loops are pushed."""
        core = self.core
        core.instructions += _SLEEP_COST
        self.clock.offset -= _SLEEP_COST
        if self.is_asleep:  # these are threads, and the scalar code sleeps too
            loops, watched = [*self._sleeps, *loops], self.watched + watched
        self._sleeps, self.watched = loops, watched
        self.is_asleep, self.neighbours.sleepers[self] = True, None
        while True:
            core.block(WaitCondition(lambda: not self.is_asleep or self.is_asked or is_over(), describe))
            if not self.is_asked:
                break
            self.is_asked = False
            ask()
        self.is_asleep = False
        self.neighbours.sleepers.pop(self, None)

    @property
    def can_be_pushed(self) -> bool:
        return self.is_asleep and any(loop.has_turns_left for loop in self._sleeps)

    def wake(self) -> None:
        """Bytes that it watches have changed."""
        self.is_asleep &= all(loop.sleeps_on for loop in self._sleeps)

    def push(self, is_held_back: bool) -> None:
        """Nothing else can move, so let the loops run on: they may be counted, or have a time-out."""
        for loop in self._sleeps:
            loop.push(is_held_back)
        self.is_asleep = False

    def report_work(self) -> bool:
        """Whether a loop that is no wait has taken turns in this round, or sleeps until it gets more."""
        before, self.work_loops = self.work_loops, {loop: loop.turns for loop in self.work_loops}
        return any(loop.turns != turns or self._needs_push(loop) for loop, turns in before.items())

    def push_work(self) -> None:
        for loop in [*filter(self._needs_push, self.work_loops)]:
            loop.push(is_held_back=False)
            self.is_asleep = False

    def _needs_push(self, loop: WorkLoop) -> bool:
        return self.is_asleep and loop.has_turns_left and not loop.can_take_turn

    def threads_ended(self) -> None:
        """A copy that follows a SIMT thread, or looks for the end of its loop, has seen all that it needs."""
        self.clock.stands_at = None
        if self.on_loop_end is not None or (self.observer is not None and self.observer.thread >= 0):
            self.stopped()

    def trapped(self, where: str) -> None:
        """The kernel has failed on purpose. If that ends a wait that nothing could answer, it stays as that hang."""
        if not self.is_copy and self.observer is None and (stall := self.given_up) is not None:
            self.core.block(WaitCondition(bool, lambda: replace(stall, turns=0, trap=where)))

    def stop(self, is_endless: bool, site: int | None = None) -> None:
        """Never let the core run again: its loop is known to be endless, or it has reached its limit."""
        core, wait = self.core, Wait.ENDLESS if is_endless else Wait.LIMIT
        stall = Stall(wait, core.locate() if site is None else site, core.number, turns=core.instructions)
        core.block(WaitCondition(bool, lambda: stall))

    def stopped(self, has_failed: bool = False) -> None:
        """The core has ended or blocked. A copy of the process goes no further."""
        if self.on_loop_end is not None:
            self.on_loop_end()
        if self.observer is not None:
            self.observer.stopped(has_failed)
        if self.is_copy:
            Fork.give_up()
