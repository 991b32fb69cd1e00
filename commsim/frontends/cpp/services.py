"""What the runtime and the headers ask of the engine, apart from instructions."""

from ...errors import Fault
from ...isa.vector.state import State
from ...machine.core import Core, issuing_core
from ...machine.local_memory import ALIGNMENTS
from ...machine.pipeline import Issuing
from ...memory.arena import align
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

    def expose(self, address: int) -> None:
        self.addresses.expose(address)

    def forget_exposed(self) -> None:
        self.addresses.forget_exposed()

    def refuse(self, kind: str, message: str, fix: str) -> None:
        self._core.issuing = Issuing("")
        raise Fault("refused-by-header", kind=kind, message=message, fix=fix)

    def refuse_null(self) -> None:
        raise Fault("null-tensor")

    def steps(self) -> None:
        self._core.instructions += STEPS_PER_REPORT // STEPS_PER_INSTRUCTION
        issuing_core()

    def trap(self, cause: Trap, detail: int) -> None:
        if cause is Trap.EMPTY_LOOP:
            spin_of(self._core).stop(is_endless=True)
        self._core.issuing = Issuing("")
        raise Fault(f"trap.{cause.name.lower().replace('_', '-')}", detail=detail, depth=MOST_DEPTH)
