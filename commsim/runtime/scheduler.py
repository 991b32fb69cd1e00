"""The cores of one rank, as greenlets that run one at a time."""

import dis
import signal
import sys
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from random import Random

import numpy as np
from greenlet import getcurrent

from ..check.online.monitors import MONITORS
from ..diagnostics.findings import place
from ..errors import Fault
from ..log.records import RecordKind, Stall, Sync, Wait
from ..log.stacks import is_engine
from ..machine.core import Core
from ..machine.crosscore import Signals
from ..machine.current import CoreGreenlet
from ..machine.device import Device
from ..machine.pipeline import CorePlacement
from ..machine.queues import WaitCondition
from ..machine.servers import Servers
from ..pipes import Timeline, core_identity
from ..waits.awaited import Questioner, in_asking_order
from ..waits.idle_loops import EndlessLoop, IdleWatch
from ..waits.spin import RankWaits, spin_of
from .injections import Injection, InjectionKind
from .signals import LOOK

SLICE_INSTRUCTIONS = 10_000
"""What a core may issue in one round."""
KINDS = ("vector", "cube", "mix", "mix_1_1")
_MOST_UNWINDINGS = 100  # a `finally` block may come to another wait
_SLOW_CORES, _REST = 0.25, 0.7  # under `random`: the share of slow cores, and of the rounds that one sits out


class Scheduler:
    def __init__(self, device: Device, random: Random, has_slow_cores: bool, faults: Sequence[Injection]) -> None:
        self.device = device
        self.waits = RankWaits()
        self.host = self._new_core(CorePlacement("host"))
        self.running: Core = self.host
        """The core that ran last."""
        self.cores: dict[Core, CoreGreenlet] = {}
        """Those that have started and not ended, the host among them."""
        self.unstarted: deque[list[CorePlacement]] = deque()
        self.is_draining = False
        self._random = random
        self._has_slow_cores = has_slow_cores
        self._slow: set[Core] = set()
        self._last_launch = min((each.launch or 0 for each in faults if each.kind is InjectionKind.EXIT), default=None)
        self._lags = {each.core: each.rounds or 0 for each in faults if each.core is not None}
        self._lagging: dict[Core, Iterator[bool]] = {}  # for the cores that a fault slows, whether they sit out
        self._greenlet = getcurrent()
        self._retired = 0
        self._idle = IdleWatch()
        signal.pthread_sigmask(signal.SIG_BLOCK, [LOOK])  # so that no call of the host program is interrupted
        signal.signal(LOOK, self._look)

    @property
    def instructions(self) -> int:
        return self._retired + sum(core.instructions for core in self.cores if core is not self.host)

    def start_host(self, program: Callable[[], None]) -> None:
        self._spawn(self.host, program)

    def run_round(self) -> None:
        """Until every core has ended, blocked or used up its time slice. A core's exception comes out here."""
        order = list(self.cores)
        self._random.shuffle(order)
        resting = {core for core in order if core in self._slow and self._random.random() < _REST}
        resting.update(core for core, sits_out in self._lagging.items() if next(sits_out))
        while ready := [core for core in order if core not in resting and core.can_run()]:
            for core in ready:
                self.running = core
                try:
                    self.cores[core].switch()
                finally:
                    spin_of(core).stopped(has_failed=sys.exception() is not None)
                self._idle.stop()
                if self.cores[core].dead:
                    del self.cores[core]
            known = set(order)
            order = [core for core in order if core in self.cores] + [c for c in self.cores if c not in known]
        for core in self.cores:
            core.slice_ends = core.instructions + SLICE_INSTRUCTIONS

    def launch(self, kernel: Callable[[], object], blocks: int, kind: str) -> None:
        """Called by the host, which it blocks until all cores have ended and their stores are visible."""
        device, host = self.device, self.host
        if device.recorder.launch == self._last_launch:
            raise Fault("injected-exit", rank=device.rank, last_launch=self._last_launch)
        begun, ended, site = device.new_number(), device.new_number(), host.locate()
        device.recorder.sync(RecordKind.RELEASE, Sync.LAUNCH, host.number, host.order.scalar_load(site), begun)
        self.unstarted = deque(_placements(block, blocks, kind) for block in range(blocks))
        signals = Signals(device, [placement for placements in self.unstarted for placement in placements])

        def run(core: Core, block: list[Core], body: Callable[[], object] = kernel) -> None:
            np.seterr(all="ignore")  # overflow and NaN are results; the setting is this greenlet's own
            device.recorder.sync(RecordKind.ACQUIRE, Sync.LAUNCH, core.number, core.order.scalar_load(site), begun)
            try:
                body()
            except EndlessLoop as proof:
                spin_of(core).stop(True, device.recorder.stacks.raised_at(proof.__traceback__))
            except (Fault, Exception) as error:
                if (where := _deliberate(core, error)) is not None:
                    spin_of(core).trapped(place(core.site(where, Timeline.S)))
                raise
            core.finish()
            device.recorder.sync(RecordKind.RELEASE, Sync.LAUNCH_END, core.number, core.order.scalar_load(site), ended)
            self._retired += core.instructions
            self._slow.discard(core)
            self._lagging.pop(core, None)
            block.remove(core)
            if not block and self.unstarted and body is kernel:
                start_block()

        def start_server(placement: CorePlacement, body: Callable[[], None]) -> None:
            core = self._new_core(placement)
            self._spawn(core, lambda: run(core, [core], body))

        servers = Servers(device.space.groups, start_server)

        def start_block() -> None:
            block = [self._new_core(placement) for placement in self.unstarted.popleft()]
            for core in block:
                core.units.update({Signals: signals, Servers: servers})
                self._spawn(core, lambda core=core: run(core, block))  # type: ignore[misc]

        for _ in range(min(blocks, device.chip.vector_cores if kind == "vector" else device.chip.cube_cores)):
            start_block()
        never = Stall(Wait.DELIVERY, site)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [LOOK])
        try:
            host.block(WaitCondition(lambda: len(self.cores) == 1, lambda: never))
        finally:
            signal.pthread_sigmask(signal.SIG_BLOCK, [LOOK])
        self.is_draining = True
        host.block(WaitCondition(lambda: device.outbox.delivered == device.outbox.issued, lambda: never))
        self.is_draining = False
        signals.end(host)
        device.recorder.sync(RecordKind.ACQUIRE, Sync.LAUNCH_END, host.number, host.order.scalar_load(site), ended)

    def stalls(self, copies: int) -> list[Stall]:
        """What each core waits for. Polls are asked for their values, in at most about so many copies of the rank."""
        found = [(core, stall) for core in self.cores for stall in core.stalls() if stall.wait is not Wait.DELIVERY]
        stalls, questioner = [stall for _, stall in found], Questioner(copies)
        for index in in_asking_order(stalls):
            core, stall = found[index]
            if stall.wait is Wait.POLL and core is not self.host:  # the host's code runs only once
                self.running = core
                stalls[index] = questioner.ask(core, stall, self.cores[core].switch)
        return stalls

    def unwind_host(self) -> None:
        """Leave `main` as an exception would, so that its `with` and `finally` blocks run. They cannot wait."""
        thread = self.cores.get(self.host)
        self._idle.stop()
        if thread:
            thread.parent = getcurrent()
            for _ in range(_MOST_UNWINDINGS):
                thread.throw()

    @property
    def is_host_running(self) -> bool:
        return getcurrent() is self.cores.get(self.host)

    def _look(self, *_: object) -> None:
        if getattr(getcurrent(), "core", None) is not None:
            self._idle.look(lambda: (self.running, self.running.instructions))

    def _new_core(self, placement: CorePlacement) -> Core:
        return Core(self.device, placement, MONITORS, self.waits.for_core)

    def _spawn(self, core: Core, body: Callable[[], None]) -> None:
        thread = self.cores[core] = CoreGreenlet(body, self._greenlet)
        thread.actor = core
        core.slice_ends = SLICE_INSTRUCTIONS
        if core is not self.host:
            thread.core = core
            if self._has_slow_cores and self._random.random() < _SLOW_CORES:
                self._slow.add(core)
                core.slice_ends = 3  # it starts in its turn, but gets no further than learning its place
            if lag := self._lags.get(core_identity(core.number)[0]):
                self._lagging[core] = cycle([True] * lag + [False])
                core.slice_ends = 3


def _deliberate(core: Core, error: BaseException) -> int | None:
    """The site of a kernel's own trap, `raise` or `assert`, if that is what the error is."""
    if isinstance(error, Fault):
        return error.site if error.code == "trap.abort" else None
    frame, _ = [*traceback.walk_tb(error.__traceback__)][-1]
    is_raised = dis.opname[frame.f_code.co_code[frame.f_lasti]] == "RAISE_VARARGS"
    is_own = is_raised and not is_engine[frame.f_code.co_filename]
    return core.recorder.stacks.raised_at(error.__traceback__) if is_own else None


def _placements(block: int, blocks: int, kind: str) -> list[CorePlacement]:
    if not kind.startswith("mix"):
        return [CorePlacement(kind, block, blocks)]
    count = 2 if kind == "mix" else 1
    vectors = [CorePlacement("vector", block, blocks, each, count, is_mixed=True) for each in range(count)]
    return [CorePlacement("cube", block, blocks, is_mixed=True), *vectors]
