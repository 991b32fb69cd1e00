"""A vector function: one operation of the vector pipe, within which only registers and barriers give order.

Its loads are checked when it ends, because only then is it known which loaded lanes the masks discard.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from functools import wraps
from typing import Any

import numpy as np

from ..._engine import Operand, with_entry
from ...diagnostics import origins
from ...errors import Fault
from ...log.recorder import Step
from ...machine.core import Core, issuing_core
from ...machine.pipeline import Issuing
from ...machine.queues import WaitCondition
from ...machine.vector_registers import ALL_BYTES, VECTOR_REG_WIDTH, Access, Cell, Lineage, RegTensor, enabled
from ...memory.pattern import Array, dense, indexed
from ..definition import P, V, instruction, require_chip
from .register_checks import require

EXPORTS = ["MemType", "simd_vf", "vector_function"]


class MemType(IntEnum):
    """The accesses that `LocalMemBar` orders."""

    VEC_STORE = 0
    VEC_LOAD = 1
    SCALAR_STORE = 2
    SCALAR_LOAD = 3
    VEC_ALL = 4
    SCALAR_ALL = 5


class Function:
    """Its instructions queue behind a stalled vector pipe one by one, like any others."""

    def __init__(self, core: Core) -> None:
        self.core = core
        self._accesses: list[Access] = []
        self._issued = [0] * 4  # by MemType: the accesses so far, each with all that precedes them
        self._fenced = [0] * 4  # by MemType: what barriers have put before every later access
        self._scalars = RegTensor(np.uint8)  # scalar accesses keep their order, as those through one register do
        self.unfinished: dict[object, Fault] = {}
        """What is reported if the function ends now."""
        self._step: Step = (V, 0, 0, -1)
        site, issued = core.locate(), core.order.at_issue
        self.run(Function._begin, issued, site)

    def run(self, effect: Callable[..., None], *args: Any) -> None:
        """Call `effect(self, *args)` when the vector pipe reaches it."""
        self.core.queues.submit(V, effect, self, *args)

    def step(self, site: int) -> Step:
        return (*self._step[:3], site)

    def read(self, register: RegTensor, site: int) -> tuple[Array, Lineage]:
        cell = register._cell
        if cell.function is self:
            return cell.data.view(register.dtype), cell.lineage
        tag = self.core.uninit.source(origins.REGISTER, self.step(site))
        return cell.data.view(register.dtype), Lineage(np.full(VECTOR_REG_WIDTH, tag, np.uint32))

    def write(self, register: RegTensor, data: Array, lineage: Lineage) -> None:
        cell = self._own(register)
        cell.data, cell.lineage = data.view(np.uint8), lineage

    def access(
        self, name: str, site: int, operand: Operand, is_write: bool, through: list[RegTensor], after: int
    ) -> Access:
        """An access follows those that its operands depend on (`after`), and those through the same register."""
        is_scalar = through == [self._scalars]
        kind = 2 * is_scalar + (not is_write)
        after |= self._fenced[kind]
        cells = [self._own(register) if is_scalar or not is_write else register._cell for register in through]
        for cell in cells:
            after |= cell.accesses if cell.function is self else 0
        access = Access(name, site, operand, is_write, len(self._accesses), after)
        self._accesses.append(access)
        if is_write:
            self.core.touch(self.step(site), (), (operand,))
        after |= 1 << access.number
        self._issued[kind] |= after
        for cell in cells:
            cell.accesses = after
        return access

    def scalar_access(self, operand: Operand, data: bytes | None) -> bytes:
        """A load's value may decide any later instruction, so all of them are taken to follow it."""
        core, site, memory = self.core, self.core.locate(), operand.memory
        core.block(WaitCondition(lambda: V not in core.queues.stalled, lambda: core.queues.stalls()[0]))
        access = self.access(core.issuing.name, site, operand, data is not None, [self._scalars], 0)
        if data is not None:
            operand.put(np.frombuffer(data, f"u{len(data)}"))
            operand.set_source(None)
            return data
        access.used, core.scalar_reads = ALL_BYTES, core.scalar_reads + 1
        self._fenced = [each | access.after | 1 << access.number for each in self._fenced]
        memory.taint.checked(core.recorder, operand.start, operand.end)
        if (tags := core.uninit.of(operand)) is not None:
            core.uninit.used(tags, site, operand.label)
        return memory.bytes(operand.start, operand.end).tobytes()

    def barrier(self, first: MemType, second: MemType) -> None:
        for earlier in _kinds(first):
            for later in _kinds(second):
                self._fenced[later] |= self._issued[earlier]

    def end(self) -> None:
        for fault in self.unfinished.values():
            self.core.report(fault)
        counted = [(each, each.operand if each.is_write else _used_part(each)) for each in self._accesses]
        accesses = [(access, operand) for access, operand in counted if operand is not None]
        for access, operand in accesses:
            if not access.is_write:
                self.core.touch(self.step(access.site), (operand,), ())
        for monitor in self.core.monitors:
            monitor.vector_function_ended(accesses)

    def _begin(self, issued: int, site: int) -> None:
        timeline, seq, clock, _ = self.core.order.begin(V, issued, site)
        self._step = (timeline, seq, with_entry(clock, V, seq), site)

    def _own(self, register: RegTensor) -> Cell:
        cell = register._cell
        if cell.function is not self:
            cell.function, cell.accesses = self, 0
        return cell


def _kinds(kind: MemType) -> tuple[int, ...]:
    return {MemType.VEC_ALL: (0, 1), MemType.SCALAR_ALL: (2, 3)}.get(kind, (kind,))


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
    """The issuing core, for the call of either kind of vector function."""
    core = issuing_core()
    core.issuing = Issuing(instruction, V)
    require_chip(core.device.chip, "950")
    if core.placement.kind != "vector":
        raise Fault("not-on-cube")
    return core


def running(core: Core) -> Function:
    """The vector function that is issuing an instruction."""
    function: Function | None = core.units.get(Function)
    if function is None:
        raise Fault("outside-vector-function" if core.placement.kind == "vector" else "not-on-cube")
    return function


@contextmanager
def vector_function() -> Iterator[None]:
    """The instructions inside a `with` block are one vector function. Within another, they are part of that one."""
    core = on_950_vector_core("a register vector function")
    if Function in core.units:
        yield
        return
    function = core.units[Function] = Function(core)
    core.in_function = function.scalar_access
    try:
        yield
    finally:
        core.in_function = None
        del core.units[Function]
    function.run(Function.end)


def simd_vf(body: Callable[P, None]) -> Callable[P, None]:
    """Marks a vector function, as `__simd_vf__` does. Calling it issues one operation of the vector pipe."""

    @wraps(body)
    def call(*args: P.args, **kwargs: P.kwargs) -> None:
        with vector_function():
            body(*args, **kwargs)

    return call


@instruction(V, chips="950")
def LocalMemBar(core: Core, first: MemType, second: MemType) -> None:
    """Finish this function's earlier UB accesses of the `first` kind before its later ones of the `second`."""
    function = running(core)
    require("first", first, MemType)
    require("second", second, MemType)
    function.run(Function.barrier, first, second)
