"""What the cores of one rank share."""

from collections import defaultdict
from collections.abc import Callable
from random import Random

from msgspec import Struct

from .._engine import Counts, LocalMemory, Modes
from ..chips import Chip
from ..log.recorder import Recorder
from ..memory.arena import Arena
from ..memory.buffer import Buffer
from ..memory.space import AddressSpace
from ..memory.stores import Outbox
from .limits import Limits
from .local_memory import ALIGNMENTS, BESIDE_L0
from .modes import LeftModes

_REGISTER_BYTES = 128


class Arrival(Struct, array_like=True, gc=False):
    """One of `parties` has reached a barrier. A negative key is shared between ranks, any other the rank's own."""

    key: int
    parties: int


class Device:
    def __init__(self, recorder: Recorder, chip: Chip, arena: Arena, limits: Limits) -> None:
        self.rank = rank = recorder.rank
        self.chip = chip
        self.arena = arena
        self.limits = limits
        self.recorder = recorder
        self.space = AddressSpace(arena, rank, self.recorder.buffer)
        self.outbox = Outbox(arena, rank)
        self.delivered = 0
        """How many stores of the whole job had been delivered when this round began."""
        self.timeline_counts: defaultdict[int, Counts] = defaultdict(Counts)
        self.modes: defaultdict[int, Modes] = defaultdict(Modes)
        self.left_modes = LeftModes()
        """By core number."""
        self.arrivals: list[Arrival] = []
        self.contexts: set[Buffer] = set()
        """The CommContexts and their table, which the host writes once."""
        self.random = Random(0)
        """Decides the order of threads at one atomic. It follows the schedule's seed."""
        self._on_release: dict[int, Callable[[], None]] = {}
        self._serial = 0
        self._idle: defaultdict[str, list[LocalMemory]] = defaultdict(list)

    def new_number(self) -> int:
        """A positive number that this rank has not used before."""
        self._serial += 1
        return self._serial

    def arrive(self, key: int, parties: int, on_release: Callable[[], None]) -> None:
        """Tell the hub. `on_release` is called once, in the round after the last party has arrived."""
        self.arrivals.append(Arrival(key, parties))
        self._on_release[key] = on_release

    def release(self, key: int) -> None:
        self._on_release.pop(key)()

    def take_memory(self, space: str) -> LocalMemory:
        if self._idle[space]:
            return self._idle[space].pop()
        sizes = {"ub": self.chip.ub + self.chip.reserved_ub, "registers": _REGISTER_BYTES, **BESIDE_L0}
        size = sizes.get(space) or getattr(self.chip, space)
        return LocalMemory(space, size, self.chip.ub if space == "ub" else size, ALIGNMENTS[space])

    def return_memory(self, memory: LocalMemory) -> None:
        memory.reset()
        self._idle[memory.space].append(memory)
