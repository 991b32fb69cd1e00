"""One AI Core for the length of one launch, and the path that every instruction takes through it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from greenlet import getcurrent

from ..check.online.hazards import Hazards
from ..diagnostics.findings import Finding, Kind, Site
from ..errors import Fault
from ..log.recorder import Step
from ..log.records import Stall
from ..memory.pattern import Pattern
from ..pipes import HOST, Timeline, core_number
from ..waits.spin import Spin
from . import operand_errors, taint
from .cache import DataCache
from .device import Device
from .events import Events
from .gm_port import GmPort
from .local_memory import BLOCK, LocalBuffer, LocalMemory
from .operand import Operand
from .ordering import Ordering
from .pointer import Pointer
from .queues import Queues, WaitCondition
from .scalar import ScalarUnit
from .uninit import UninitShadow

T = TypeVar("T")
Effect = Callable[[Step], taint.Source | None]
"""Does an instruction's work. One that loads from GM returns the load."""
_MOST_OPERANDS = 1024


class Work(NamedTuple):
    """What an instruction reads, writes and does."""

    reads: Sequence[Operand]
    writes: Sequence[Operand]
    effect: Effect


class CorePlacement(NamedTuple):
    """A core's place in its launch."""

    kind: str
    block: int = 0
    blocks: int = 1
    subblock: int = 0
    subblocks: int = 1
    is_mixed: bool = False

    @property
    def number(self) -> int:
        """Each block counts as a core of its own, since nothing says which blocks will share one."""
        if self.kind == "host":
            return HOST
        return core_number(self.block * self.subblocks + self.subblock, self.kind == "cube")


class Core:
    def __init__(self, device: Device, placement: CorePlacement) -> None:
        self.device = device
        self.placement = placement
        self.number = placement.number
        self.serial = device.new_number()
        self.recorder = device.recorder
        self.locate: Callable[[], int] = device.recorder.stacks.current
        """Gives the site of the instruction that is being issued."""
        self.lane = int(Timeline.S)
        """That of the instruction being checked, for a fault's site."""
        self.order = Ordering(device.timeline_counts[self.number], device.chip.orders_vector_pipe)
        self.queues = Queues()
        self.events = Events(self)
        self.hazards = Hazards(self)
        self.uninit = UninitShadow(self)
        self.spin = Spin(self)
        self.port = GmPort(self)
        self.cache = DataCache(self)
        self.scalar = ScalarUnit(self)
        self.memories: dict[str, LocalMemory] = {}
        self.units: dict[type, Any] = {}
        self.instructions = 0
        self.turn_ends = 0
        """The instruction count at which the core must let the round end."""
        self.condition: WaitCondition | None = None
        """What the core is blocked on."""

    def unit(self, kind: type[T]) -> T:
        """State that one family of instructions keeps for the launch, such as the mask; made on first use."""
        found: T | None = self.units.get(kind)
        if found is None:
            found = self.units[kind] = kind()
        return found

    def memory(self, space: str) -> LocalMemory:
        if space not in self.memories:
            self.memories[space] = self.device.take_memory(space)
        return self.memories[space]

    def operand(
        self,
        instruction: str,
        name: str,
        pointer: Pointer,
        pattern: Pattern,
        space: str = "ub",
        alignment: int = BLOCK,
    ) -> Operand:
        """Check a local operand. An overrun that stays inside the memory is reported, and goes ahead."""
        if type(pointer) is not Pointer:
            raise operand_errors.not_a_pointer(instruction, name, pointer)
        buffer, start = pointer._buffer, pointer._address
        if type(buffer) is not LocalBuffer or buffer.space != space:
            raise operand_errors.wrong_space(instruction, name, pointer, space)
        if start % alignment:
            raise operand_errors.misaligned(instruction, name, buffer, start, alignment)
        known, key = buffer.memory.operands, (buffer, start, pattern)
        if (operand := known.get(key)) is None:
            if len(known) > _MOST_OPERANDS:
                known.clear()
            operand = known[key] = Operand(buffer, start, pattern)
        if start < buffer.start or operand.end > buffer.limit or buffer.owner != self.serial:
            self.overrun(instruction, name, operand)
        return operand

    def overrun(self, instruction: str, name: str, operand: Operand) -> None:
        buffer = operand.buffer
        if buffer.owner != self.serial:
            raise Fault(
                "invalid",
                f"`{name}` of {instruction} is `{buffer.name}`, which another core or an earlier launch allocated",
                "local memory lasts for one launch on one core; allocate it inside the kernel",
            )
        fault = operand_errors.out_of_bounds(instruction, name, buffer, operand.start, operand.end)
        if operand.start < 0 or operand.end > operand.memory.size:
            raise fault
        operand.memory.poison_up_to(operand.end)
        site, lane = self.locate(), self.lane
        self.recorder.report((fault.kind, site), lambda: self.finding(fault, site, lane))

    def issue(self, lane: int, reads: Sequence[Operand], writes: Sequence[Operand], effect: Effect) -> None:
        """Run an instruction now, or queue it if its pipe is stalled. `effect` may see no later settings."""
        site, issued = self.locate(), self.order.at_issue
        if lane in self.queues.stalled:
            self.queues.defer(lane, lambda: self._execute(lane, issued, site, reads, writes, effect))
        else:
            self._execute(lane, issued, site, reads, writes, effect)

    def issue_indirect(self, lane: int, prepare: Callable[[], Work]) -> None:
        """For an instruction whose footprint depends on data: `prepare` is called when its pipe reaches it."""
        site, issued = self.locate(), self.order.at_issue

        def start() -> None:
            locate, self.locate, self.lane = self.locate, lambda: site, lane
            try:
                work = prepare()
            except Fault as fault:
                fault.site = site
                raise
            finally:
                self.locate = locate
            self._execute(lane, issued, site, *work)

        self.queues.submit(lane, start)

    def _execute(
        self,
        lane: int,
        issued: int,
        site: int,
        reads: Sequence[Operand],
        writes: Sequence[Operand],
        effect: Effect,
    ) -> None:
        step = self.order.begin(lane, issued, site)
        self.hazards.access(step, reads, writes)
        source = effect(step)
        if reads and (parts := taint.parts_of(reads)):
            if writes:
                source = taint.Derived(parts)
            else:
                taint.consume(self.recorder, parts, checked=False)
        for operand in writes:
            taint.write(operand, source)

    def wait_in(self, lane: int, condition: WaitCondition, then: Callable[[], None]) -> None:
        """A wait on S holds the whole core until the condition opens; on any other pipe, that pipe alone."""
        if lane == Timeline.S:
            self.block(condition)
            then()
        else:
            self.queues.submit(lane, then, condition)

    def drain(self) -> None:
        """Wait for everything issued so far."""
        if self.queues.stalled:
            self.block(WaitCondition(lambda: not self.queues.stalled, lambda: self.queues.stalls()[0]))
        self.order.barrier_all()

    def block(self, condition: WaitCondition) -> None:
        """The one way in which a core gives up its turn. Its stalled pipes go on meanwhile, if they can."""
        while not condition.is_open():
            if self.queues.can_resume():
                self.queues.resume()
                continue
            self.condition = condition
            scheduler = getcurrent().parent
            assert scheduler is not None
            scheduler.switch()
            self.condition = None

    def can_run(self) -> bool:
        return self.condition is None or bool(self.condition.is_open()) or self.queues.can_resume()

    def end_turn(self) -> None:
        self.spin.check_limit()
        self.block(WaitCondition(lambda: self.instructions < self.turn_ends, self.spin.at_limit))

    def stalls(self) -> list[Stall]:
        """Why the core cannot go on. A stalled pipe comes first, since S may merely be waiting for it."""
        found = self.queues.stalls() + ([self.condition.describe()] if self.condition else [])
        return list(dict.fromkeys(found))

    def finish(self) -> None:
        """The kernel has returned."""
        self.spin.repetition.forget()
        self.drain()
        self.cache.flush_all(at_kernel_end=True)
        self.order.barrier_all()
        self.events.report_left_over()
        for memory in self.memories.values():
            self.device.return_memory(memory)

    def site(self, site: int, lane: int, role: str = "", subject: str = "") -> Site:
        return self.recorder.site(site, self.number, lane, role, subject)

    def finding(self, fault: Fault, site: int, lane: int) -> Finding:
        sites = [self.site(site, lane)]
        if fault.earlier is not None:
            call, role, subject = fault.earlier
            sites.append(self.recorder.site(call, HOST, Timeline.S, role, subject))
        return Finding(Kind(fault.kind), fault.message, tuple(sites), fix=fault.fix)
