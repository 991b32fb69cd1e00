"""One AI Core for the length of one launch, and the path that every instruction takes through it."""

from collections.abc import Callable, Sequence

from ..errors import Fault
from ..memory.pattern import Pattern
from . import current, taint
from .cache import DataCache
from .device import Device
from .events import Events
from .gm_port import GmPort
from .local_memory import BLOCK, LocalBuffer, LocalMemory
from .monitor import Hooks, Monitor
from .op import IndirectOp, Op
from .operand import Operand
from .operand_errors import not_a_pointer, wrong_space
from .pipeline import CorePlacement, Issuing, Pipeline
from .pointer import Pointer
from .scalar import ScalarUnit, check_local
from .uninit import UninitShadow
from .wait_policy import WaitPolicy

_MOST_OPERANDS = 1024


class Core(Pipeline):
    def __init__(
        self,
        device: Device,
        placement: CorePlacement,
        monitors: Sequence[Callable[["Core"], Monitor]],
        waits: Callable[["Core"], WaitPolicy],
    ) -> None:
        super().__init__(device, placement)
        self.memories: dict[str, LocalMemory] = {}
        self.has_ended = False
        self.events = Events(self)
        self.uninit = UninitShadow(self)
        self.port = GmPort(self, self.uninit)
        self.cache = DataCache(self, self.port)
        self.scalar = ScalarUnit(self, self.port, self.cache, self.uninit)
        self.monitors = Hooks([make(self) for make in monitors])
        self.waits = waits(self)

    def memory(self, space: str) -> LocalMemory:
        if space not in self.memories:
            self.memories[space] = self.device.take_memory(space)
        return self.memories[space]

    def operand(
        self, name: str, pointer: Pointer, pattern: Pattern, space: str = "ub", alignment: int = BLOCK
    ) -> Operand:
        """The local bytes that an instruction names. Kernels name the same few again and again."""
        if type(pointer) is not Pointer:
            raise not_a_pointer(name, pointer)
        buffer, start = pointer._buffer, pointer._address
        if type(buffer) is not LocalBuffer or buffer.space != space:
            raise wrong_space(name, buffer, space)
        passed, key = buffer.memory.operands, (buffer, start, pattern, alignment)
        operand: Operand | None = passed.get(key)
        if operand is None or buffer.owner != self.serial:
            operand, reports = Operand(buffer, start, pattern), self.recorder.reports
            check_local(self, name, operand, alignment, buffer.limit)
            if len(passed) > _MOST_OPERANDS:
                passed.clear()
            if self.recorder.reports == reports:
                passed[key] = operand
        return operand

    def issue(self, op: Op | IndirectOp) -> None:
        """Run it now, or queue it if its pipe is stalled."""
        site, issued = self.locate(), self.order.at_issue
        if isinstance(op, IndirectOp):
            self.queues.submit(op.pipe, self._plan, op, issued, site, self.issuing)
        elif op.pipe in self.queues.stalled:
            self.queues.submit(op.pipe, self._execute, op, issued, site)
        else:
            self._execute(op, issued, site)

    def _plan(self, op: IndirectOp, issued: int, site: int, issuing: Issuing) -> None:
        outer, self.locate, self.issuing = (self.locate, self.issuing), lambda: site, issuing
        try:
            planned = op.plan(self, *op.args)
        except Fault as fault:
            fault.site = site
            raise
        self.locate, self.issuing = outer
        self._execute(planned, issued, site)

    def _execute(self, op: Op, issued: int, site: int) -> None:
        step, reads, writes = self.order.begin(op.pipe, issued, site), op.reads, op.writes
        self.touch(step, reads, writes)
        source = op.effect(self, step, *op.args)
        if reads and (parts := taint.parts_of(reads)):
            if writes:
                source = taint.Derived(parts)
            else:
                taint.consume(self.recorder, parts, checked=False)
        for operand in writes:
            taint.write(operand, source)

    def finish(self) -> None:
        """The kernel has returned."""
        self.waits.finished()
        self.drain()
        self.cache.flush_all(at_kernel_end=True)
        self.order.barrier_all()
        self.has_ended = True
        self.end_scope()

    def end_scope(self) -> None:
        """The event flags and the local memory of a kernel, or of a subroutine, are given up."""
        for monitor in self.monitors.all:
            monitor.finished()
        for memory in self.memories.values():
            self.device.return_memory(memory)


current_actor: Callable[[], Core] = current.current_actor
issuing_core: Callable[[], Core] = current.issuing_core
