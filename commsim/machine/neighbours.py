"""The cores of one block. On the 950, a cube core writes into its vector cores' UB, and they into its L1.

Each core has clocks of its own. So that such a write can be compared with the owner's accesses, a cross-core signal
carries its senders' clocks, and a core remembers at which of its own steps it learned of them.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter

from .._engine import Operand, entry, join
from ..errors import Fault
from ..log.recorder import Step
from ..memory.pattern import Array
from .core import Core
from .local_memory import LocalBuffer

Clocks = dict[int, int]
"""By the number of a core."""


def join_into(clocks: Clocks, more: Clocks) -> None:
    for number, clock in more.items():
        clocks[number] = join(clocks.get(number, 0), clock)


class Neighbours:
    """Shared by the cores of one block."""

    def __init__(self, cores: Sequence[Core] = ()) -> None:
        self._cores = cores
        self.share_memory = len(cores) > 1 and cores[0].device.chip.family == "950"
        self._heard: dict[int, dict[int, list[tuple[int, Clocks]]]] = {core.number: {} for core in cores}

    def known(self, core: Core, clock: int) -> Clocks:
        """What is complete on each core of the block, for a step of `core` that has this clock."""
        clocks = {core.number: clock}
        for timeline, waits in self._heard[core.number].items():
            if passed := bisect_right(waits, entry(clock, timeline), key=itemgetter(0)):
                join_into(clocks, waits[passed - 1][1])
        return clocks

    def tell(self, core: Core, step: Step, clocks: Clocks) -> None:
        """`step` is a wait for a signal that carries `clocks`."""
        waits = self._heard[core.number].setdefault(step[0], [])
        heard = {number: clock for number, clock in clocks.items() if number in self._heard}
        join_into(heard, waits[-1][1] if waits else {})
        waits.append((step[1], heard))

    def numbered(self, number: int) -> Core:
        return next(each for each in self._cores if each.number == number)

    def other(self, core: Core, subblock: int = 0) -> Core:
        """A vector core's cube core, or one of a cube core's vector cores."""
        others = [each for each in self._cores if each.placement.kind != core.placement.kind]
        if subblock >= len(others):
            raise Fault("no-such-neighbour", kind="cube core" if core.placement.kind == "vector" else "vector core")
        return others[subblock]


def write_to(owner: Core, core: Core, step: Step, named: Operand, values: Array, tags: Array | None) -> None:
    """`core` writes the bytes of the owner's memory that `named` stands for in its own copy of that address space."""
    if owner.has_ended:
        return
    memory = owner.memory(named.memory.space)
    buffer: LocalBuffer = replace(named.buffer, memory=memory, owner=owner.serial)
    target = Operand(buffer, named.start, named.pattern)
    before = target.get(values.dtype).tobytes()
    target.put(values, tags)
    target.set_source(None)
    for monitor in owner.monitors:
        monitor.written_by(core.number, step, target, before != target.get(values.dtype).tobytes())
