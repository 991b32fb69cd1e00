"""Operands that are misaligned, or reach outside their allocation.

A pointer carries the allocation that it came from, so an overrun is found even where another buffer lies. This is
provenance, as Miri checks it. An overrun of a local buffer stays inside the core's memory, so the instruction runs on.
So does one of GM that stays in the padding which an NPU gives to every allocation.
"""

from collections.abc import Sequence

from ..._engine import Bounds as CompiledBounds, Operand
from ...errors import Fault
from ...machine.core import Core
from ...machine.local_memory import BLOCK
from ...machine.monitor import Monitor
from ...machine.operand_errors import out_of_bounds
from ...machine.vector_registers import Access
from ...memory.arena import ALIGNMENT, align
from ...memory.buffer import Buffer
from ...pipes import Timeline

_PAGE = 2 << 20


class Bounds(Monitor):
    def __init__(self, core: Core) -> None:
        self._core = core
        self.compiled = CompiledBounds(self)

    def left_local_buffer(self, name: str, operand: Operand, limit: int) -> None:
        buffer, start, end = operand.buffer, operand.start, operand.end
        others = (each for each in operand.memory.buffers if each.start != buffer.start)
        in_the_way = (each.start < end and limit < each.end for each in others)
        if buffer.is_size_nominal and start >= buffer.start and not any(in_the_way):
            label, needed = operand.label, end - buffer.start
            self._core.report(Fault("past-static-tensor", name=name, label=label, buffer=buffer.name, needed=needed))
        else:
            self._core.report(out_of_bounds(name, buffer, start, end))

    def left_gm_buffer(self, name: str, buffer: Buffer, start: int, end: int) -> None:
        """Or uses one that has been freed."""
        fault = out_of_bounds(name, buffer, start, end)
        if start < buffer.start or end > _end_of_padding(name, buffer):
            raise fault
        self._core.report(fault)

    def vector_function_ended(self, accesses: Sequence[tuple[Access, Operand]]) -> None:
        for access, operand in accesses:
            if operand.start < operand.buffer.start or operand.end > operand.buffer.limit:
                name = "dst" if access.is_write else "src"
                fault = out_of_bounds(name, operand.buffer, operand.start, operand.end, instruction=access.instruction)
                fault.site, fault.pipe = access.site, Timeline.V
                self._core.report(fault)


def _end_of_padding(name: str, buffer: Buffer) -> int:
    """A window is made of 2 MiB pages. Past an array, only a read of less than a block runs on."""
    if buffer.in_window and buffer.freed_at is None:
        return (
            buffer.start + align(buffer.end - buffer.start, _PAGE) if buffer.site < 0 else buffer.end + buffer.padding
        )
    if buffer.id < 0 or buffer.freed_at is not None:
        return -1
    return min(buffer.end + BLOCK - 1, align(buffer.end + 1, ALIGNMENT)) if name == "src" else buffer.end
