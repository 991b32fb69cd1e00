"""Operands that are misaligned, or reach outside their allocation.

A pointer carries the allocation that it came from, so an overrun is found even where another buffer lies. This is
provenance, as Miri checks it. An overrun of a local buffer stays inside the core's memory, so the instruction runs on.
"""

from collections.abc import Sequence

from ...machine.core import Core
from ...machine.monitor import Monitor
from ...machine.operand import Operand
from ...machine.operand_errors import misaligned, out_of_bounds
from ...machine.vector_registers import Access
from ...memory.buffer import Buffer
from ...pipes import Timeline


class Bounds(Monitor):
    def __init__(self, core: Core) -> None:
        self._core = core

    def local_operand(self, name: str, operand: Operand, alignment: int, limit: int) -> None:
        buffer, start, end = operand.buffer, operand.start, operand.end
        if start % alignment:
            raise misaligned(name, buffer, start, alignment)
        if (start < buffer.start or end > limit) and start >= 0 and end <= operand.memory.size:
            self._core.report(out_of_bounds(name, buffer, start, end))

    def gm_operand(self, name: str, buffer: Buffer, start: int, end: int, alignment: int) -> None:
        if start < buffer.start or end > buffer.end or buffer.freed_at is not None:
            raise out_of_bounds(name, buffer, start, end)
        if start % alignment:
            raise misaligned(name, buffer, start, alignment)

    def vector_function_ended(self, accesses: Sequence[tuple[Access, Operand]]) -> None:
        for access, operand in accesses:
            if operand.start < operand.buffer.start or operand.end > operand.buffer.limit:
                name = "dst" if access.is_write else "src"
                fault = out_of_bounds(name, operand.buffer, operand.start, operand.end, instruction=access.instruction)
                fault.site, fault.pipe = access.site, Timeline.V
                self._core.report(fault)
