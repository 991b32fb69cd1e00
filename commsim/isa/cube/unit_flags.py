"""Unit flags: a full-or-empty bit for each piece of L0C, by which M and FIX take turns with no event.

Mmad waits until its fractals are empty, and Fixpipe until they are full. With `unit_flag` 2 an instruction leaves
the bits as they are, and with 3 it flips them. The hardware does so piece by piece; here an instruction waits for
all of its fractals at once.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from ...errors import Fault
from ...log.records import Stall, Wait
from ...machine.core import Core
from ...machine.operand import Operand
from ...machine.operand_errors import field
from ...machine.queues import WaitCondition
from ...pipes import Timeline

C_FRACTAL = 1024
"""The bytes of a result fractal, which is 16 by 16 values of 32 bits."""
_OFF, _KEEP, _FLIP = 0, 2, 3


class _UnitFlags:
    def __init__(self) -> None:
        self.full: set[int] = set()
        self.carried: dict[int, int] = {}
        """By fractal: the clock of the instruction that last flipped its bit."""


@contextmanager
def taking_turns(core: Core, name: str, unit_flag: int, lane: int, operand: Operand) -> Iterator[None]:
    """Around the issue of an Mmad or a Fixpipe whose operand in L0C is `operand`."""
    if field(name, "unit_flag", unit_flag, _FLIP) == _OFF:
        yield
        return
    if unit_flag < _KEEP:
        raise Fault("invalid", f"`unit_flag` of {name} is 1, which is reserved", "pass 0, 2 or 3")
    flags, issued, fractals = core.unit(_UnitFlags), core.order.at_issue, _fractals(operand)
    wants_full = lane == Timeline.FIX

    def is_open() -> bool:
        return fractals <= flags.full if wants_full else fractals.isdisjoint(flags.full)

    def acquire() -> None:
        for clock in {flags.carried.get(fractal, 0) for fractal in fractals}:
            core.order.acquire(lane, clock)

    def flip() -> None:
        flags.full ^= fractals
        flags.carried.update(dict.fromkeys(fractals, core.order.release(lane, issued)))

    subject = f"the unit flag that marks {operand.label} {'full' if wants_full else 'empty'}"
    stall = Stall(Wait.UNIT_FLAG, core.locate(), core.number, lane, subject)
    core.wait_in(lane, WaitCondition(is_open, lambda: stall), acquire)
    yield
    if unit_flag == _FLIP:
        core.queues.submit(lane, flip)
        core.queues.resume()


def _fractals(operand: Operand) -> set[int]:
    return {
        fractal
        for low, high in operand.pattern.runs
        for fractal in range((operand.start + low) // C_FRACTAL, (operand.start + high - 1) // C_FRACTAL + 1)
    }
