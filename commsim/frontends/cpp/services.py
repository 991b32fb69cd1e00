"""What the runtime and the headers ask of the engine, apart from instructions."""

from ...check.online.hazards import Hazards
from ...errors import Fault
from ...isa.vector.state import State
from ...machine.core import Core, issuing_core
from ...machine.local_memory import ALIGNMENTS, LocalBuffer
from ...machine.operand import Operand
from ...machine.pipeline import Issuing
from ...machine.pointer import Pointer
from ...memory.arena import align
from ...memory.pattern import dense
from ...pipes import Pipe, Timeline
from ...waits.spin import spin_of
from .addresses import LOCAL_SPACES, Addresses
from .position import Position
from .register_calls import Registers
from .scalars import Scalars
from .wire import MOST_DEPTH, STEPS_PER_INSTRUCTION, STEPS_PER_REPORT, Trap


class Services(Registers):
    """Each public method that `calls.py` lists is a function of `commsim::engine` in C++."""

    def __init__(self, core: Core, position: Position) -> None:
        super().__init__()
        self._core = core
        self.addresses = Addresses(core)
        self.scalars = Scalars(core, self.addresses, position)
        self._saved_mask = State().mask

    def allocate(self, space: int, start: int, size: int) -> int:
        return self.addresses.allocate(LOCAL_SPACES[space], start, size)

    def allocate_next(self, space: int, top: int, size: int) -> int:
        return self.allocate(space, align(top, ALIGNMENTS[LOCAL_SPACES[space]]), size)

    def instructions(self) -> int:
        spin_of(self._core).repetition.is_possible = False
        return issuing_core().instructions

    def is_950(self) -> bool:
        return self._core.device.chip.family == "950"

    def is_counting(self) -> bool:
        return self._core.unit(State).mask.counts

    def save_mask(self) -> None:
        self._saved_mask = self._core.unit(State).mask

    def restore_mask(self) -> None:
        self._core.unit(State).mask = self._saved_mask

    def is_in_flight(self, element: Pointer, size: int, pipe: Pipe, is_write: bool) -> bool:
        """Whether a scalar access would race with a pipe, or would have to wait for it to find out."""
        core, buffer, lane = self._core, element._buffer, Timeline[pipe.name]
        if not isinstance(buffer, LocalBuffer):
            return False
        hazards = next(each for each in core.monitors.all if isinstance(each, Hazards))
        operand = Operand(buffer, element._address, dense(1, size))
        return lane in core.queues.stalled or hazards.is_in_flight(operand, lane, core.order.at_issue, is_write)

    def refuse(self, kind: str, message: str, fix: str) -> None:
        self._core.issuing = Issuing("")
        raise Fault("refused-by-header", kind=kind, message=message, fix=fix)

    def steps(self) -> None:
        self._core.instructions += STEPS_PER_REPORT // STEPS_PER_INSTRUCTION
        issuing_core()

    def trap(self, cause: Trap, detail: int) -> None:
        if cause is Trap.EMPTY_LOOP:
            spin_of(self._core).stop(is_endless=True)
        self._core.issuing = Issuing("")
        raise Fault(f"trap.{cause.name.lower().replace('_', '-')}", detail=detail, depth=MOST_DEPTH)
