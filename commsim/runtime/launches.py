"""Launches, and the chip's cores that their blocks share. Those of different streams can run at once."""

import dis
import traceback
from collections import Counter, deque
from collections.abc import Callable
from typing import NamedTuple

from ..diagnostics.findings import place
from ..errors import Fault
from ..log.records import RecordKind, Stall, Sync, Wait
from ..log.stacks import is_engine
from ..machine.core import Core
from ..machine.crosscore import Signals
from ..machine.device import Device
from ..machine.neighbours import Neighbours
from ..machine.pipeline import CorePlacement
from ..machine.queues import WaitCondition
from ..machine.servers import Servers
from ..memory.footprint import Bursts
from ..pipes import CORES_OF_BLOCK, Timeline
from ..waits.idle_loops import EndlessLoop
from ..waits.spin import spin_of

Spawn = Callable[[CorePlacement, int, Callable[[Core], None]], Core]
"""Starts a core, for the launch of that number."""


class Launch(NamedTuple):
    number: int
    """Among the rank's, from 1, in the order in which the host has made them."""
    kernel: Callable[[], object]
    blocks: int
    kind: str


class Launches:
    def __init__(self, device: Device, spawn: Spawn, fatal: int | None) -> None:
        """An injected fault ends the rank at launch `fatal`."""
        self.waiting: list[_Running] = []
        """Those with blocks that have found no free core, oldest first."""
        self.draining = 0
        """How many wait only for their stores to become visible."""
        self._device = device
        self._spawn = spawn
        self._fatal = fatal
        self._free = Counter(cube=device.chip.cube_cores, vector=device.chip.vector_cores)

    def run(self, launcher: Core, launch: Launch) -> None:
        """Called by the host or a stream, which it blocks until all cores have ended and their stores are visible."""
        device, site = self._device, launcher.locate()
        device.recorder.launch = launch.number
        if launch.number == self._fatal:
            raise Fault("injected-exit", rank=device.rank, last_launch=self._fatal)
        step = launcher.order.scalar_load(site)
        if launcher.waits.may_pause:
            launcher.waits.before_access(step, Bursts(0, 0))
        running = _Running(launcher, launch, self._spawn, self._give_back)
        device.recorder.sync(RecordKind.RELEASE, Sync.LAUNCH, launcher.number, step, running.begun)
        self.waiting.append(running)
        self._start_blocks()
        never = Stall(Wait.DELIVERY, site)
        launcher.block(WaitCondition(lambda: not running.cores and not running.unstarted, lambda: never))
        stores, self.draining = device.outbox.issued, self.draining + 1
        launcher.block(WaitCondition(lambda: device.outbox.delivered >= stores, lambda: never))
        self.draining -= 1
        running.signals.end(launcher)
        for each in running.placements:
            device.left_modes.note(each.kind, each.number, device.modes[each.number].set_at)
        _sync(launcher, RecordKind.ACQUIRE, Sync.LAUNCH_END, site, running.ended)

    def _give_back(self, kind: str) -> None:
        for each, count in CORES_OF_BLOCK[kind].items():
            self._free[each] += count
        if self.waiting:
            self._start_blocks()

    def _start_blocks(self) -> None:
        for running in self.waiting:
            needed = CORES_OF_BLOCK[running.launch.kind]
            while running.unstarted and all(self._free[kind] >= count for kind, count in needed.items()):
                self._free.subtract(needed)
                running.start_block()
        self.waiting = [each for each in self.waiting if each.unstarted]


class _Running:
    def __init__(self, launcher: Core, launch: Launch, spawn: Spawn, block_ended: Callable[[str], None]) -> None:
        device, self._stream = launcher.device, launcher.placement.stream
        self.launch = launch
        self.begun, self.ended = device.new_number(), device.new_number()
        self.unstarted = deque(map(self._placements, range(launch.blocks)))
        self.placements = [placement for block in self.unstarted for placement in block]
        self.signals = Signals(device, self.placements)
        self.cores = 0
        self._servers = Servers(device.space.groups, self._start_server)
        self._site = launcher.locate()
        self._spawn = spawn
        self._block_ended = block_ended

    def start_block(self) -> None:
        block = self.unstarted.popleft()

        def run(core: Core) -> None:
            self._run(core, self.launch.kernel)
            block.remove(core.placement)
            if not block:
                self._block_ended(self.launch.kind)

        self.cores += len(block)
        cores = [self._spawn(placement, self.launch.number, run) for placement in block]
        shared = {Signals: self.signals, Servers: self._servers, Neighbours: Neighbours(cores)}
        for core in cores:
            core.units.update(shared)

    def _start_server(self, placement: CorePlacement, body: Callable[[], None]) -> None:
        self.cores += 1
        self._spawn(placement._replace(stream=self._stream), self.launch.number, lambda core: self._run(core, body))

    def _run(self, core: Core, body: Callable[[], object]) -> None:
        _sync(core, RecordKind.ACQUIRE, Sync.LAUNCH, self._site, self.begun)
        try:
            body()
            core.finish()  # threads that have given way run on in there
        except EndlessLoop as proof:
            spin_of(core).stop(True, core.recorder.stacks.raised_at(proof.__traceback__))
        except (Fault, Exception) as error:
            if _is_too_deep(error):  # a wait by recursion has only so many tries
                spin_of(core).trapped("")
            elif (where := _deliberate(core, error)) is not None:
                spin_of(core).trapped(place(core.site(where, Timeline.S)))
            raise
        _sync(core, RecordKind.RELEASE, Sync.LAUNCH_END, self._site, self.ended)
        self.cores -= 1

    def _placements(self, block: int) -> list[CorePlacement]:
        cores, blocks = CORES_OF_BLOCK[self.launch.kind], self.launch.blocks
        return [
            CorePlacement(kind, block, blocks, subblock, count, is_mixed=len(cores) > 1, stream=self._stream)
            for kind, count in cores.items()
            for subblock in range(count)
        ]


def _sync(core: Core, op: RecordKind, what: Sync, site: int, key: int) -> None:
    core.recorder.sync(op, what, core.number, core.order.scalar_load(site), key)


def _is_too_deep(error: BaseException) -> bool:
    codes = ("trap.recursion", "threads-recursion")
    return isinstance(error, RecursionError) or (isinstance(error, Fault) and error.code in codes)


def _deliberate(core: Core, error: BaseException) -> int | None:
    """The site of a kernel's own trap, `raise` or `assert`, if that is what the error is."""
    if isinstance(error, Fault):
        return error.site if error.code == "trap.abort" else None
    frame, _ = [*traceback.walk_tb(error.__traceback__)][-1]
    is_raised = dis.opname[frame.f_code.co_code[frame.f_lasti]] == "RAISE_VARARGS"
    is_own = is_raised and not is_engine[frame.f_code.co_filename]
    return core.recorder.stacks.raised_at(error.__traceback__) if is_own else None
