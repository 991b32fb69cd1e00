"""What a loop that repeats its loads would do next, as it is or with other values. A copy of the process finds out."""

from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
from msgspec import Struct

from .._engine import Load
from ..machine.local_memory import LocalBuffer
from ..memory.buffer import Buffer
from ..memory.footprint import Bursts
from ..memory.pattern import Array
from .core_waits import CoreWaits, InCopy
from .cycle_counter import MOST_CYCLES
from .forks import Fork
from .repetition import PROOF_TRIES, Repetition
from .rule import MOST_IDLE_LOADS, MOST_TRIES

STATE_TRY = 3  # by then, what the first try has loaded has been replaced
_MOST_INSTRUCTIONS = 200_000


class Body(NamedTuple):
    """What a loop does in its turns. The core is about to make `anchor`, at which they are counted."""

    anchor: Load
    loads: list[Load]
    stores: set[int]
    """Their sites."""
    thread: int = -1


class Offer(NamedTuple):
    """Each of the words, which are loads and offsets in them, is shown to hold `data`."""

    words: tuple[tuple[Load, int], ...]
    data: bytes
    turns: int = 2
    """For how long. A loop may test what it loaded a turn ago."""


class Outlook(Struct, array_like=True):
    tries: int = 0
    """The one that is due counts too. It is at least `MOST_TRIES` if the loop was not seen to end."""
    loads: int = 0
    is_endless: bool = False
    has_left: bool = False
    """It has ended, blocked, or made an access that is not the loop's."""
    has_failed: bool = False
    offer: int = 0
    """The place of the last one that it was shown."""
    state: int | None = None
    """A checksum of its numbers at `STATE_TRY`."""
    types: list[str] = []
    """For each of the body's loads: as the scalar unit reads it, or else as allocated."""
    compared: list[int | float] = []
    """What a Python kernel has compared its values with."""


def look_ahead(waits: CoreWaits, body: Body, offers: Sequence[Offer] | None = None, hurries: bool = False) -> Outlook:
    """With `offers`, even an empty list of them, any load outside the body counts as leaving. Otherwise only a new one.

    If it `hurries`, time passes ever faster, and the loop may do anything as long as it goes on trying.
    """
    fork = waits.fork(_MOST_INSTRUCTIONS if offers else 10_000)
    if fork.is_copy:
        waits.observe(LookAhead(waits, fork, body, offers, hurries))
        raise InCopy
    return fork.replied(Outlook) or Outlook(MOST_TRIES)


class LookAhead:
    """The `Observer` in the copy."""

    def __init__(self, waits: CoreWaits, fork: Fork, body: Body, offers: Sequence[Offer] | None, hurries: bool) -> None:
        self.thread = body.thread
        self._waits, self._fork, self._body, self._offers, self._hurries = waits, fork, body, offers, hurries
        self._loads = {(load.site, load.footprint): load for load in body.loads}
        self._repetition = Repetition(waits)
        self._outlook = Outlook()
        self._other_loads = self._shown = 0
        self._latest: Load | None = None
        self._types: dict[Load, str] = {}
        if offers is not None and not offers:
            waits.core.scalar_watch = _ScalarWatch(self)

    def loaded(self, site: int, footprint: Bursts, data: Array, is_new: bool) -> Array:
        outlook, load = self._outlook, self._loads.get((site, footprint))
        if not self._hurries and (outlook.has_left or (load is None and (is_new or self._offers is not None))):
            self._end(has_left=True)
        outlook.loads += 1
        self._other_loads += 1
        if load is self._body.anchor:
            self._try()
        if self._other_loads > MOST_IDLE_LOADS:
            self._end(has_left=self._hurries)
        self._latest = load
        if load is None or not self._offers:
            return data
        return self._offered(load, data, self._offers)

    def stored(self, site: int, footprint: Bursts, data: Array | bytes, is_new: bool) -> None:
        self._outlook.has_left |= site not in self._body.stores and not self._hurries

    def threads_accessed(self, site: int, threads: Array, operands: bytes) -> None:
        self._other_loads += self.thread not in threads
        if self._other_loads > MOST_IDLE_LOADS:
            self._end(has_left=True)

    def stopped(self, has_failed: bool) -> NoReturn:
        core, self._outlook.has_failed = self._waits.core, has_failed
        self._end(has_left=not has_failed and (self._hurries or core.instructions < core.slice_ends))

    def read_as(self, source: object, dtype: np.dtype) -> None:
        """`source` is the `Loaded` that the scalar unit has read from local memory, or None if it has read GM."""
        for load in self._body.loads:
            if load is self._latest if source is None else load.loaded is source:
                self._types.setdefault(load, dtype.name)

    def compared(self, operand: object) -> None:
        if isinstance(operand, int | np.integer) and abs(int(operand)) < 1 << 63:
            self._outlook.compared = [*dict.fromkeys((*self._outlook.compared, int(operand)))][:MOST_TRIES]

    def _try(self) -> None:
        outlook, waits, self._other_loads = self._outlook, self._waits, 0
        outlook.tries += 1
        if self._hurries:
            waits.clock.offset += (leap := 1000 * 3**outlook.tries)
            if leap > MOST_CYCLES:
                self._end()
        elif self._offers is None and outlook.tries == 1:
            self._repetition.note_frames()
        elif self._offers is None:
            may_be_proven = outlook.tries <= PROOF_TRIES and not self._repetition.was_out_of_sight
            outlook.is_endless = may_be_proven and self._repetition.is_proven()
        elif outlook.tries == STATE_TRY:
            numbers = (each.value for each in waits.variables.numbers().values())
            outlook.state = hash((*numbers, waits.variables.memory_checksums()))
        if outlook.is_endless or (outlook.tries >= MOST_TRIES and not self._offers):
            self._end()

    def _offered(self, load: Load, data: Array, offers: Sequence[Offer]) -> Array:
        """The next offer follows when the last one's first word has been loaded often enough."""
        outlook, offer = self._outlook, offers[self._outlook.offer]
        self._shown += load is offer.words[0][0]
        if self._shown > offer.turns and outlook.offer + 1 < len(offers):
            outlook.offer, self._shown = outlook.offer + 1, 0
            return self._offered(load, data, offers)
        if self._shown > offer.turns:
            return data if outlook.tries < STATE_TRY else self._end()
        shown = data.copy()
        for offset in (offset for holder, offset in offer.words if holder is load):
            shown.flat[offset : offset + len(offer.data)] = np.frombuffer(offer.data, np.uint8)
        return shown

    def _end(self, has_left: bool = False) -> NoReturn:
        outlook = self._outlook
        outlook.has_left |= has_left
        if not outlook.has_left and not outlook.has_failed:
            outlook.tries = max(outlook.tries, MOST_TRIES)
        outlook.types = [self._types.get(load, load.dtype) for load in self._body.loads]
        self._fork.reply(outlook)


class _ScalarWatch:
    """Tells of each typed scalar load, and of its comparisons. Compiled code makes none: its loads have only a size."""

    def __init__(self, look: LookAhead) -> None:
        self._look = look

        def noting(name: str) -> Any:
            def compare(own: int, other: object) -> Any:
                look.compared(other)
                return getattr(int, name)(own, other)

            return compare

        methods = {f"__{name}__": noting(f"__{name}__") for name in ("eq", "ne", "lt", "le", "gt", "ge")}
        self._integer = type("int", (int,), {**methods, "__hash__": int.__hash__})

    def __call__(self, buffer: Buffer, address: int, dtype: np.dtype, value: Any) -> Any:
        if type(buffer) is not LocalBuffer:
            self._look.read_as(None, dtype)
        else:
            for source, _, _ in buffer.memory.taint.parts(address, address + 1):
                self._look.read_as(source, dtype)
        return self._integer(value) if type(value) is int else value
