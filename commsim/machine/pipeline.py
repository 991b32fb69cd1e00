"""The pipes of one core: where its instructions wait, and how it gives way to other cores."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from greenlet import getcurrent

from .._engine import Core as CompiledCore, Flag, Ordering
from ..diagnostics.faults import fault_finding
from ..diagnostics.findings import Finding, Site
from ..errors import Fault
from ..log.records import Stall, Wait
from ..log.stacks import NO_SITE
from ..pipes import HOST, Timeline, number_of
from .device import Device
from .modes import Setting
from .monitor import Monitor, flag_name
from .queues import Queues, WaitCondition

T = TypeVar("T")
_S = int(Timeline.S)


class Issuing(NamedTuple):
    """How findings name an instruction, or a call of the host, and the pipe that they give for it."""

    name: str
    pipe: int = Timeline.S


NO_INSTRUCTION = Issuing("")
"""Between instructions. A fault there is the scalar unit's, whatever pipe the last instruction ran on."""


class CorePlacement(NamedTuple):
    """A core's place in its launch."""

    kind: str
    block: int = 0
    blocks: int = 1
    subblock: int = 0
    subblocks: int = 1
    is_mixed: bool = False
    serves: int = -1
    """For HCCL's server, the number of its group."""
    stream: int = 0

    @property
    def number(self) -> int:
        """Each block counts as a core of its own, since nothing says which blocks will share one."""
        if self.serves >= 0:
            return number_of(self.serves, "server", self.stream)
        return number_of(self.block * self.subblocks + self.subblock, self.kind, self.stream)


class Pipeline(CompiledCore):
    """The part of a `Core` on which its other parts build."""

    monitors: list[Monitor]

    def __init__(self, device: Device, placement: CorePlacement) -> None:
        number, chip, queues = placement.number, device.chip, Queues()
        order = Ordering(device.timeline_counts[number], chip.orders_vector_pipe)
        kind = placement.kind == "cube", chip.family == "950"
        super().__init__(number, device.new_number(), *kind, order, device.recorder, queues.stalled)
        self.device = device
        self.placement = placement
        self.recorder = device.recorder
        self.locate = device.recorder.stacks
        self.queues = queues
        self.modes = device.modes[number]
        self.modes.start_launch(device.left_modes.sites(placement.kind))
        self.units: dict[type, Any] = {}
        self.condition: WaitCondition | None = None
        """What the core is blocked on."""
        self.background: Callable[[], None] | None = None
        """A SIMT function that has given way. It goes on whenever the scalar unit waits, and may block the core too."""
        self.held_up: WaitCondition | None = None
        """What the scalar unit waits for meanwhile."""

    def unit(self, kind: type[T]) -> T:
        """State that one family of instructions keeps for the launch; made on first use."""
        found: T | None = self.units.get(kind)
        if found is None:
            found = self.units[kind] = kind()
        return found

    def used_inherited(self, setting: int, set_at: int) -> None:
        for monitor in self.monitors:
            monitor.inherited_mode_used(Setting(setting), set_at)

    def await_flag(self, flag: Flag) -> None:
        """A `wait_flag` that cannot pass at once."""
        events, site = self.events, self.locate()

        def describe() -> Stall:
            missing = (self.number,) * events.is_queued(flag)
            return Stall(Wait.PIPE_FLAG, site, self.number, flag.target, flag_name(flag), missing=missing)

        is_raised = WaitCondition(lambda: events.is_raised(flag), describe)
        self.wait_in(flag.target, is_raised, lambda: self.order.acquire(flag.target, events.lower(flag)))

    def wait_in(self, pipe: int, condition: WaitCondition, then: Callable[..., None], *args: Any) -> None:
        """A wait on S holds the whole core until the condition is met; on any other pipe, that pipe alone."""
        if pipe == _S:
            self.block(condition)
            then(*args)
        else:
            self.queues.submit(pipe, then, *args, condition=condition)

    def drain(self) -> None:
        """Wait for everything issued so far."""
        if self.queues.stalled:
            self.block(WaitCondition(lambda: not self.queues.stalled, lambda: self.queues.stalls()[0]))
        self.order.barrier_all()

    def block(self, condition: WaitCondition) -> None:
        """The one way in which a core gives way to others. Its stalled pipes go on meanwhile, if they can."""
        while not condition.is_met():
            if self.queues.can_resume():
                self.queues.resume()
                continue
            if (work := self.background) is not None:
                self.background, self.held_up = None, condition
                work()
                self.held_up = None
                self.queues.resume()
                continue
            self.condition = condition
            scheduler = getcurrent().parent
            assert scheduler is not None
            scheduler.switch()
            self.condition, self.has_given_way = None, True

    def can_run(self) -> bool:
        if self.condition is None or self.condition.is_met():
            return True
        return self.queues.can_resume() if self.queues.stalled else False

    def stalls(self) -> list[Stall]:
        """Why the core cannot go on. A stalled pipe comes first, since S may merely be waiting for it."""
        if self.held_up is not None and self.condition is not None:
            scalar = self.held_up.describe()
            return [scalar] * (scalar.wait is Wait.POLL) + [self.condition.describe()]
        found = self.queues.stalls() + ([self.condition.describe()] if self.condition else [])
        return list(dict.fromkeys(found))

    def site(self, site: int, timeline: int, role: str = "", subject: str = "") -> Site:
        return self.recorder.site(site, self.number, timeline, role, subject)

    def report(self, fault: Fault) -> None:
        """A fault after which the instruction still runs."""
        site = self.locate() if fault.site is None else fault.site
        self.recorder.report((fault.code, site), lambda: self.finding(fault, site))

    def finding(self, fault: Fault, site: int) -> Finding:
        sites = [self.site(site, self.issuing.pipe if fault.pipe is None else fault.pipe)] * (site != NO_SITE)
        if fault.freed is not None:
            sites.append(self.recorder.site(fault.freed[0], HOST, Timeline.S, "frees", fault.freed[1]))
        return fault_finding(fault, self.issuing.name, self.device.rank, sites)
