"""The cores of one rank, as greenlets that run one at a time."""

import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextvars import Context
from itertools import cycle
from random import Random

import numpy as np
from greenlet import getcurrent
from msgspec.structs import replace

from .._engine import reuse_frame_pages
from ..check.online.monitors import MONITORS
from ..log.records import Stall, Wait
from ..machine.core import Core
from ..machine.current import CoreGreenlet
from ..machine.device import Device
from ..machine.monitor import Monitor
from ..machine.pipeline import CorePlacement
from ..pipes import core_identity
from ..waits.idle_loops import IdleWatch
from ..waits.spin import RankWaits, spin_of
from .injections import Injection, InjectionKind
from .launches import Launches
from .signals import LOOK
from .stream_queues import StreamQueues

SLICE_INSTRUCTIONS = 10_000
"""What a core may issue in one round."""
_MOST_UNWINDINGS = 100  # a `finally` block may come to another wait
_SLOW_CORES, _REST = 0.25, 0.7  # under `random`: the share of slow cores, and of the rounds that one sits out
_QUIET = Context()
_QUIET.run(np.seterr, all="ignore")  # in a kernel, overflow and NaN are results


class Scheduler:
    def __init__(self, device: Device, random: Random, has_slow_cores: bool, faults: Sequence[Injection]) -> None:
        self.device = device
        self.waits = RankWaits()
        self.monitors: list[Callable[[Core], Monitor]] = [*MONITORS]
        self.host = self._new_core(CorePlacement("host"))
        self.running: Core = self.host
        """The core that ran last."""
        self.cores: dict[Core, CoreGreenlet] = {}
        """Those that have started and not ended, the host among them."""
        exits = [each.launch or 0 for each in faults if each.kind is InjectionKind.EXIT]
        self.launches = Launches(device, self._start, min(exits, default=None))
        self.streams = StreamQueues(self.host, self._start)
        self._random = random
        self._has_slow_cores = has_slow_cores
        self._slow: set[Core] = set()
        self._launch_of: dict[Core, int] = {}
        self._lags = {each.core: each.rounds or 0 for each in faults if each.core is not None}
        self._lagging: dict[Core, Iterator[bool]] = {}  # for the cores that a fault slows, whether they sit out
        self._greenlet = getcurrent()
        self._retired = 0
        self._idle = IdleWatch()
        reuse_frame_pages()
        signal.pthread_sigmask(signal.SIG_BLOCK, [LOOK])
        signal.signal(LOOK, self._look)

    @property
    def instructions(self) -> int:
        return self._retired + sum(core.instructions for core in self.cores if core is not self.host)

    def start_host(self, program: Callable[[], None]) -> None:
        self._spawn(self.host, 0, program)

    def run_round(self) -> None:
        """Until every core has ended, blocked or used up its time slice. A core's exception comes out here."""
        order = list(self.cores)
        self._random.shuffle(order)
        resting = {core for core in order if core in self._slow and self._random.random() < _REST}
        resting.update(core for core, sits_out in self._lagging.items() if next(sits_out))
        while ready := [core for core in order if core not in resting and core.can_run()]:
            for core in ready:
                self._resume(core)
                if self.cores[core].dead:
                    self._retire(core)
                if self.waits.trials is not None and self.waits.trials.is_done:
                    return
            known = set(order)
            order = [core for core in order if core in self.cores] + [c for c in self.cores if c not in known]
        for core in self.cores:
            core.slice_ends = core.instructions + SLICE_INSTRUCTIONS

    def go_on_without_host(self) -> bool:
        """After an exception. If it is the host's, the streams finish their work, which may show the cause."""
        if self.running is not self.host or not self.streams.are_busy:
            return False
        self._retire(self.host)
        return True

    def stalls(self, copies: int) -> list[Stall]:
        """What each core waits for. Polls are asked for their values, in at most about so many copies of the rank."""
        sleepers = [core for core in self.cores if spin_of(core).is_asleep and core is not self.host]  # it runs once
        sites, most = [core.stalls()[-1].site for core in sleepers], self.waits.copies + copies
        for index in sorted(range(len(sleepers)), key=lambda n: sites[:n].count(sites[n])):  # first one of each line
            if self.waits.copies < most:
                spin_of(sleepers[index]).is_asked = True
                self._resume(sleepers[index])
        return [
            replace(stall, launch=self._launch_of[core])
            for core in self.cores
            for stall in core.stalls()
            if stall.wait is not Wait.DELIVERY
        ]

    def unwind_host(self) -> None:
        """Leave `main` as an exception would, so that its `with` and `finally` blocks run. They cannot wait."""
        thread = self.cores.get(self.host)
        self._idle.stop()
        if thread:
            signal.pthread_sigmask(signal.SIG_BLOCK, [LOOK])
            thread.parent = getcurrent()
            for _ in range(_MOST_UNWINDINGS):
                thread.throw()

    @property
    def is_host_running(self) -> bool:
        return getcurrent() is self.cores.get(self.host)

    def _resume(self, core: Core) -> None:
        self.running, recorder = core, self.device.recorder
        recorder.launch = self._launch_of[core]
        if core is self.host:
            signal.pthread_sigmask(signal.SIG_BLOCK, [LOOK])  # so that no call of the host program is interrupted
        try:
            self.cores[core].switch()
        finally:
            spin_of(core).stopped(has_failed=sys.exception() is not None)
            self._launch_of[core] = recorder.launch
        self._idle.stop()
        if core is self.host and len(self.cores) > 1:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [LOOK])

    def _retire(self, core: Core) -> None:
        self._retired += core.instructions * (core is not self.host)
        self._slow.discard(core)
        self._lagging.pop(core, None)
        del self.cores[core], self._launch_of[core]
        if core.has_ended:
            core.take_apart()

    def _look(self, *_: object) -> None:
        if getattr(getcurrent(), "core", None) is not None:
            self._idle.look(lambda: (self.running, self.running.instructions))

    def _new_core(self, placement: CorePlacement) -> Core:
        return Core(self.device, placement, self.monitors, self.waits.for_core)

    def _start(self, placement: CorePlacement, launch: int, body: Callable[[Core], None]) -> Core:
        core = self._new_core(placement)
        self._spawn(core, launch, lambda: body(core))
        return core

    def _spawn(self, core: Core, launch: int, body: Callable[[], None]) -> None:
        thread = self.cores[core] = CoreGreenlet(body, self._greenlet)
        thread.actor, self._launch_of[core] = core, launch
        core.slice_ends = SLICE_INSTRUCTIONS
        if core.placement.kind not in ("host", "stream"):
            thread.core, thread.gr_context = core, _QUIET.copy()
            if self._has_slow_cores and self._random.random() < _SLOW_CORES:
                self._slow.add(core)
                core.slice_ends = 3  # it starts in its turn, but gets no further than learning its place
            if lag := self._lags.get(core_identity(core.number)[0]):
                self._lagging[core] = cycle([True] * lag + [False])
                core.slice_ends = 3
