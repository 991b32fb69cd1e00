"""Races inside one vector function of the 950.

Two of its accesses to UB are ordered only through a register that both use, or by `LocalMemBar`. Each access carries
the set of those before it as bits, so this compares the accesses of each 256-byte line in pairs.
"""

from collections.abc import Sequence
from functools import partial

from ..._engine import Operand
from ...diagnostics.core_findings import LocalAccess, register_race
from ...diagnostics.findings import Finding
from ...machine.core import Core
from ...machine.monitor import Monitor
from ...machine.vector_registers import VECTOR_REG_WIDTH, Access
from ...pipes import Timeline


class RegisterHazards(Monitor):
    def __init__(self, core: Core) -> None:
        self._core = core

    def vector_function_ended(self, accesses: Sequence[tuple[Access, Operand]]) -> None:
        by_line: dict[int, dict[object, tuple[Access, Operand]]] = {}
        for access, operand in accesses:
            for line in range(operand.start // VECTOR_REG_WIDTH, (operand.end - 1) // VECTOR_REG_WIDTH + 1):
                near = by_line.setdefault(line, {})
                for earlier, touched in near.values():
                    is_conflict = (earlier.is_write or access.is_write) and not access.after >> earlier.number & 1
                    if is_conflict and touched.overlaps(operand):
                        describe = partial(self._describe, (earlier, touched), (access, operand))
                        self._core.recorder.report(("race", earlier.site, access.site), describe)
                near[access.site, operand.start, operand.end] = (access, operand)

    def _describe(self, *pair: tuple[Access, Operand]) -> Finding:
        def local(access: Access, operand: Operand) -> LocalAccess:
            site = self._core.site(access.site, Timeline.V)
            return LocalAccess(site, Timeline.V, access.is_write, operand.buffer.name, operand.label, "ub")

        return register_race(local(*pair[0]), local(*pair[1]))
