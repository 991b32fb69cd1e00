"""One AI Core for the length of one launch. engine/machine/core.h has the path that every instruction takes."""

from collections.abc import Callable, Sequence
from typing import cast

from .._engine import (
    LocalMemory,
    PythonMonitor,
    current_actor as compiled_current_actor,
    issuing_core as compiled_issuing_core,
)
from ..errors import Fault
from ..log.records import Unflushed
from .device import Device
from .gm_port import GmPort
from .monitor import Monitor, sees_every_instruction
from .op import IndirectOp
from .pipeline import CorePlacement, Issuing, Pipeline
from .uninit import UninitShadow
from .wait_policy import WaitPolicy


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
        self.uninit = UninitShadow(self)
        self.port = GmPort(self, self.uninit)
        self.monitors = [make(self) for make in monitors]
        for monitor in self.monitors:
            if monitor.compiled is not None:
                self.watch(monitor.compiled)
            if sees_every_instruction(cast(type, type(monitor))):
                self.watch(PythonMonitor(monitor))
        self.waits = waits(self)

    def memory(self, space: str) -> LocalMemory:
        if space not in self.memories:
            self.memories[space] = self.device.take_memory(space)
        return self.memories[space]

    def issue_indirect(self, op: IndirectOp) -> None:
        site = self.locate()
        self.queues.submit(op.pipe, self._plan, op, self.order.at_issue, site, self.issuing)

    def _plan(self, op: IndirectOp, issued: int, site: int, issuing: Issuing) -> None:
        outer, self.locate, self.issuing = (self.locate, self.issuing), lambda: site, issuing
        try:
            planned = op.plan(self, *op.args)
        except Fault as fault:
            fault.site = site
            raise
        self.locate, self.issuing = outer
        self.execute(planned, issued, site)

    def unflushed(self) -> list[Unflushed]:
        return [Unflushed(self.number, site, start, len(data)) for site, start, data in self.cache.dirty()]

    def finish(self) -> None:
        """The kernel has returned."""
        self.waits.finished()
        self.drain()
        self.cache.flush_all(at_kernel_end=True)
        self.order.barrier_all()
        self.has_ended = True
        self.end_scope()

    def take_apart(self) -> None:
        """Once it has ended. Its parts lead back to it, and the next launch is to have their memory."""
        self.drop_parts()
        del self.monitors, self.port, self.uninit, self.units, self.memories

    def end_scope(self) -> None:
        """The event flags and the local memory of a kernel, or of a subroutine, are given up."""
        for monitor in self.monitors:
            monitor.finished()
        for memory in self.memories.values():
            self.device.return_memory(memory)


current_actor: Callable[[], Core] = compiled_current_actor
"""The running core, or the host."""
issuing_core: Callable[[], Core] = compiled_issuing_core
"""The core that is issuing an instruction. Counts the instruction, which may end the core's time slice."""
