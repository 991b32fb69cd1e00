"""What the first run's blocks of SIMT threads have done, so that a replay for questions need not run them all again.

Such a replay has the first run's order, and its log is not read. So a block about which nothing is asked counts only
by what it leaves in memory, and by when it lets other cores run. That is kept, if it has had no other effect.
`simt.block_records` makes and uses these records.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from .._engine import WrittenBytes
from ..machine.simt.journal import UbAccesses
from ..memory.pattern import Array

MOST_KEPT_BYTES = 512 << 20
"""In the whole job. Later blocks are run again."""


class Counts(NamedTuple):
    """Those of a core and its block."""

    instructions: int
    time: int
    effects: int
    last_new: int
    accesses: int
    random_bytes: int
    writes: int


@dataclass
class FinishedBlock:
    written: WrittenBytes = field(default_factory=WrittenBytes)
    counts: list[Counts] = field(default_factory=list)
    """At its start, at each end of a time slice, and at its end."""
    in_ub: UbAccesses = field(default_factory=dict)
    ub: dict[int, Array] = field(default_factory=dict)
    """The buffers that it has written, by their addresses."""
    signals_in_gm: bool = False

    @property
    def size(self) -> int:
        return self.written.size + sum(map(len, (*self.in_ub.values(), *self.ub.values())))


@dataclass
class FinishedBlocks:
    """A rank's. The first run has room for them, and a replay for questions has them."""

    room: int = 0
    kept: dict[tuple[int, int], FinishedBlock] = field(default_factory=dict)
    _begun: Counter[int] = field(default_factory=Counter)

    def begin(self, core: int) -> tuple[int, int]:
        """Returns the key of a core's next block."""
        self._begun[core] += 1
        return core, self._begun[core]
