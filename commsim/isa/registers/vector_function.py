"""A vector function: one operation of the vector pipe, within which only registers and barriers give order.

Its loads are checked when it ends, because only then is it known which loaded lanes the masks discard.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from functools import wraps
from typing import ParamSpec

import numpy as np

from ...diagnostics.advice import between
from ...diagnostics.findings import Edit, Finding, Kind
from ...errors import Fault
from ...log.recorder import Step
from ...machine import operand_errors
from ...machine.clock import with_entry
from ...machine.core import Core
from ...machine.current import issuing_core
from ...machine.operand import Operand
from ...memory.pattern import Array, dense, indexed
from ...pipes import Timeline
from .lineage import ALL_BYTES, VECTOR_REG_WIDTH, Access, Cell, Lineage, RegTensor, enabled
from .register_checks import require

P = ParamSpec("P")
_V = int(Timeline.V)


class MemType(IntEnum):
    """The accesses that `LocalMemBar` orders."""

    VEC_STORE = 0
    VEC_LOAD = 1
    VEC_ALL = 4


class Function:
    """Its instructions queue behind a stalled vector pipe one by one, like any others."""

    def __init__(self, core: Core) -> None:
        self.core = core
        self._accesses: list[Access] = []
        self._issued = [0, 0]  # loads and stores so far, each with all that precedes them
        self._fenced = [0, 0]  # what barriers have put before every later load, and every later store
        self._step: Step = (_V, 0, 0, -1)
        site, issued = core.locate(), core.order.at_issue
        self.run(lambda: self._begin(issued, site))

    def run(self, action: Callable[[], None]) -> None:
        self.core.queues.submit(_V, action)

    def step(self, site: int) -> Step:
        return (*self._step[:3], site)

    def read(self, register: RegTensor, site: int) -> tuple[Array, Lineage]:
        cell = register._cell
        if cell.function is self:
            return cell.data.view(register.dtype), cell.lineage
        tag = self.core.uninit.source("a register of this vector function", site, _V)
        return cell.data.view(register.dtype), Lineage(np.full(VECTOR_REG_WIDTH, tag, np.uint32))

    def write(self, register: RegTensor, data: Array, lineage: Lineage) -> None:
        cell = self._own(register)
        cell.data, cell.lineage = data.view(np.uint8), lineage

    def access(
        self, instruction: str, site: int, operand: Operand, is_write: bool, through: list[RegTensor], after: int
    ) -> Access:
        """An access follows those that its operands depend on (`after`), and those through the same register."""
        after |= self._fenced[is_write]
        cells = [self._own(register) if not is_write else register._cell for register in through]
        for cell in cells:
            after |= cell.accesses if cell.function is self else 0
        access = Access(instruction, site, operand, is_write, len(self._accesses), after)
        self._accesses.append(access)
        if is_write:
            self._check_against_pipes(access, operand)
        after |= 1 << access.number
        self._issued[is_write] |= after
        for cell in cells:
            cell.accesses = after
        return access

    def barrier(self, first: MemType, second: MemType) -> None:
        for earlier in _kinds(first):
            for later in _kinds(second):
                self._fenced[later] |= self._issued[earlier]

    def check(self) -> None:
        by_line: dict[int, dict[object, tuple[Access, Operand]]] = {}
        for access in self._accesses:
            operand = access.operand if access.is_write else _used_part(access)
            if operand is None:
                continue
            if not access.is_write:
                self._check_against_pipes(access, operand)
            for line in range(operand.start // VECTOR_REG_WIDTH, (operand.end - 1) // VECTOR_REG_WIDTH + 1):
                near = by_line.setdefault(line, {})
                for earlier, touched in near.values():
                    is_conflict = (earlier.is_write or access.is_write) and not access.after >> earlier.number & 1
                    if is_conflict and touched.overlaps(operand):
                        self._report(earlier, touched, access, operand)
                near[access.site, operand.start, operand.end] = (access, operand)

    def _begin(self, issued: int, site: int) -> None:
        lane, seq, clock, _ = self.core.order.begin(_V, issued, site)
        self._step = (lane, seq, with_entry(clock, _V, seq), site)

    def _own(self, register: RegTensor) -> Cell:
        cell = register._cell
        if cell.function is not self:
            cell.function, cell.accesses = self, 0
        return cell

    def _check_against_pipes(self, access: Access, operand: Operand) -> None:
        core, buffer, step = self.core, operand.buffer, self.step(access.site)
        if operand.start < buffer.start or operand.end > buffer.limit:
            name = "dst" if access.is_write else "src"
            fault = operand_errors.out_of_bounds(access.instruction, name, buffer, operand.start, operand.end)
            core.recorder.report((fault.kind, access.site), lambda: core.finding(fault, access.site, _V))
        core.hazards.access(step, [operand] * (not access.is_write), [operand] * access.is_write)

    def _report(self, first: Access, touched: Operand, second: Access, operand: Operand) -> None:
        def describe() -> Finding:
            a, b = (
                self.core.site(each.site, _V, "write" if each.is_write else "read", f"{where.label} in UB")
                for each, where in ((first, touched), (second, operand))
            )
            one, other = ("store" if each.is_write else "load" for each in (first, second))
            code = f"reg.LocalMemBar(reg.MemType.VEC_{one.upper()}, reg.MemType.VEC_{other.upper()})"
            return Finding(
                Kind.RACE,
                f"a register {other} can overtake an earlier {one} of `{operand.buffer.name}`",
                (a, b),
                why="inside a vector function, accesses through different registers can finish in either order",
                fix=f"add {code} {between(a, b)}",
                edits=(Edit(b.file, b.line, (code,)),),
            )

        self.core.recorder.report(("race", first.site, second.site), describe)


def _kinds(kind: MemType) -> tuple[bool, ...]:
    return (False, True) if kind is MemType.VEC_ALL else (kind is MemType.VEC_STORE,)


def _used_part(load: Access) -> Operand | None:
    whole = load.operand
    if load.used == ALL_BYTES and whole.pattern.is_dense:
        return whole
    assert load.places is not None
    places = np.unique(load.places[enabled(load.used, 1).lanes & (load.places >= 0)])
    if not places.size:
        return None
    low = int(places[0])
    is_dense = places[-1] - low + 1 == places.size
    return Operand(whole.buffer, whole.start + low, dense(1, places.size) if is_dense else indexed(1, places - low))


def on_950_vector_core(instruction: str) -> Core:
    """The issuing core, for an instruction of either kind of vector function."""
    core = issuing_core()
    core.lane = _V
    operand_errors.on_950(instruction, core.device.chip)
    if core.placement.kind != "vector":
        raise Fault("invalid", f"a cube core has no {instruction}", "guard the call with `if not cce.is_cube():`")
    return core


def running(instruction: str) -> Function:
    """The vector function that is issuing an instruction."""
    function: Function | None = issuing_core().units.get(Function)
    if function is None:
        on_950_vector_core(f"reg.{instruction}")
        raise Fault("invalid", f"reg.{instruction} is called outside a vector function", "mark it @reg.simd_vf")
    return function


@contextmanager
def vector_function() -> Iterator[None]:
    """The instructions inside a `with` block are one vector function. Within another, they are part of that one."""
    core = on_950_vector_core("a register vector function")
    if Function in core.units:
        yield
        return
    function = core.units[Function] = Function(core)
    try:
        yield
    finally:
        del core.units[Function]
    function.run(function.check)


def simd_vf(body: Callable[P, None]) -> Callable[P, None]:
    """Marks a vector function, as `__simd_vf__` does. Calling it issues one operation of the vector pipe."""

    @wraps(body)
    def call(*args: P.args, **kwargs: P.kwargs) -> None:
        with vector_function():
            body(*args, **kwargs)

    return call


def LocalMemBar(first: MemType, second: MemType) -> None:
    """Finish this function's earlier UB accesses of the `first` kind before its later ones of the `second`."""
    function = running("LocalMemBar")
    require("LocalMemBar", "first", first, MemType)
    require("LocalMemBar", "second", second, MemType)
    function.run(lambda: function.barrier(first, second))
