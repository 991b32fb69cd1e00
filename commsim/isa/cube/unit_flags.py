"""Unit flags: a full-or-empty bit for each piece of L0C, by which M and FIX alternate with no event.

Mmad waits until its fractals are empty, and Fixpipe until they are full. With `unit_flag` 2 an instruction leaves
the bits as they are, and with 3 it flips them. The hardware does so piece by piece; here an instruction waits for
all of its fractals at once.
"""

from functools import partial

from ..._engine import Operand
from ...diagnostics.hang_text import unit_flag_name
from ...errors import Fault
from ...log.records import Stall, Wait
from ...machine.core import Core
from ...machine.op import Op
from ...machine.operand_errors import field
from ...machine.queues import WaitCondition
from ..definition import FIX

C_FRACTAL = 1024
"""The bytes of a result fractal, which is 16 by 16 values of 32 bits."""
_OFF, _KEEP, _FLIP = 0, 2, 3


class _UnitFlags:
    def __init__(self) -> None:
        self.full: set[int] = set()
        self.carried: dict[int, int] = {}
        """By fractal: the clock of the instruction that last flipped its bit."""


def issue_with_unit_flag(core: Core, op: Op, unit_flag: int, operand: Operand) -> None:
    """For an Mmad or a Fixpipe whose operand in L0C is `operand`."""
    if field("unit_flag", unit_flag, _FLIP) == _OFF:
        core.issue(op)
        return
    if unit_flag < _KEEP:
        raise Fault("unit-flag-reserved")
    flags, issued, fractals = core.unit(_UnitFlags), core.order.at_issue, _fractals(operand)
    wants_full = op.pipe == FIX
    subject = unit_flag_name(operand.label, wants_full=wants_full)
    stall = Stall(Wait.UNIT_FLAG, core.locate(), core.number, op.pipe, subject)
    is_met = partial(fractals.issubset if wants_full else fractals.isdisjoint, flags.full)
    core.wait_in(op.pipe, WaitCondition(is_met, lambda: stall), _acquire, core, flags, op.pipe, fractals)
    core.issue(op)
    if unit_flag == _FLIP:
        core.queues.submit(op.pipe, _flip, core, flags, op.pipe, fractals, issued)
        core.queues.resume()


def _acquire(core: Core, flags: _UnitFlags, pipe: int, fractals: set[int]) -> None:
    for clock in {flags.carried.get(fractal, 0) for fractal in fractals}:
        core.order.acquire(pipe, clock)


def _flip(core: Core, flags: _UnitFlags, pipe: int, fractals: set[int], issued: int) -> None:
    flags.full ^= fractals
    flags.carried.update(dict.fromkeys(fractals, core.order.release(pipe, issued)))


def _fractals(operand: Operand) -> set[int]:
    return {
        fractal
        for low, high in operand.pattern.runs
        for fractal in range((operand.start + low) // C_FRACTAL, (operand.start + high - 1) // C_FRACTAL + 1)
    }
