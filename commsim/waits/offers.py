"""Showing a hung core other values in a copy of its process, to see with which it leaves its loop."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn, SupportsIndex

import msgspec
import numpy as np

from ..log.recorder import Step
from ..machine.core import Core
from ..machine.local_memory import LocalBuffer
from ..machine.pointer import Pointer
from ..machine.scalar import ScalarUnit
from ..machine.taint import Loaded
from ..memory.footprint import Bursts
from ..memory.pattern import Array
from .forks import Fork
from .repetition import kernel_frames
from .spin import LastLoad, RankWaits, Spin, spin_of

_TURNS = 2  # for which each offer is shown, since a loop may test what it loaded a turn ago
_MOST_INSTRUCTIONS = 200_000
_MOST_NUMBERS = 64


class Word(NamedTuple):
    load: int
    """Its place among the loop's loads."""
    offset: int
    """In that load's payload."""
    seen: bytes
    dtype: np.dtype
    is_typed: bool
    """False if only its size is known."""


class Offer(NamedTuple):
    """Each of the words is shown to hold `data`."""

    words: tuple[Word, ...]
    data: bytes
    dtype: np.dtype
    is_bound: bool = False
    """Nearer values were skipped."""


class Trier:
    def __init__(self, core: Core, loads: list[LastLoad], resume: Callable[[], object]) -> None:
        self.copies = 0
        self._core, self._loads, self._resume = core, loads, resume

    def site(self, word: Word) -> int:
        return self._loads[word.load].site

    def study(self) -> tuple[list[str], list[float]]:
        """The type of each load, as the scalar unit reads it or else as allocated; and the kernel's numbers."""
        reply = self._in_copy(())
        return (reply.types, reply.numbers) if reply.types else ([""] * len(self._loads), [])

    def first_that_ends(self, offers: Sequence[Offer]) -> int | None:
        """An offer counts only if it is the first that a copy is shown, since the loop may also end by its count."""
        found = self._in_copy(offers).ended_at if offers else None
        return found if not found or self._in_copy(offers[found : found + 1]).ended_at == 0 else None

    def _in_copy(self, offers: Sequence[Offer]) -> "_Reply":
        self.copies += 1
        fork = Fork(self._core, _MOST_INSTRUCTIONS)
        if fork.is_copy:
            self._go_on(offers, fork)
        return msgspec.msgpack.decode(fork.replied, type=_Reply) if fork.replied else _Reply()

    def _go_on(self, offers: Sequence[Offer], fork: Fork) -> NoReturn:
        core = self._core
        with suppress(BaseException):  # a kernel that fails on a value did not wait for it
            spin_of(core).is_asleep = False
            core.waits = offering = _Offering(core, self._loads, offers, fork)
            core.scalar = _TypedScalars(core, offering)
            self._resume()
            offering.stopped()  # it has blocked on something else
        fork.reply(b"")


class _Reply(msgspec.Struct):
    ended_at: int | None = None
    types: list[str] = []
    numbers: list[float] = []


class _Offering(Spin):
    """The core's policy in the copy. Its first turns are shown nothing, and tell what else belongs to the loop."""

    def __init__(self, core: Core, loads: list[LastLoad], offers: Sequence[Offer], fork: Fork) -> None:
        real = spin_of(core)
        super().__init__(core, RankWaits())
        self.is_changed, self.clock, self.repetition = True, real.clock, real.repetition
        self._offers, self._fork = offers, fork
        self._places = {(load.site, load.footprint): index for index, load in enumerate(loads)}
        self._usual: set[object] = set()
        self._types = [""] * len(loads)
        self._allocated = [""] * len(loads)
        self._sources: dict[object, int] = {}
        self._current: int | None = None
        self._count = 0
        self._offer = -1

    def leave(self) -> NoReturn:
        self._reply(_Reply(self._offer if self._offer >= 0 else None))

    def read_as(self, source: object, dtype: np.dtype) -> None:
        """`source` is the `Loaded` that the scalar unit has read from local memory, or None if it has read GM."""
        if (index := self._current if source is None else self._sources.get(source)) is not None:
            self._types[index] = self._types[index] or dtype.name

    def before_load(self, site: int, footprint: Bursts, data: Array) -> bool:
        self._current = self._places.get((site, footprint))
        if self._current is None:
            self._did(("load", site, footprint))
            return False
        self._offer = self._count // (_TURNS * len(self._places)) - 1
        self._count += 1
        if self._offer == len(self._offers):
            types = [read or allocated for read, allocated in zip(self._types, self._allocated, strict=True)]
            self._reply(_Reply(None, types, self._numbers()))
        return False

    def loaded(self, data: Array, is_cached: bool) -> None:
        return None

    def logged(self, load: Loaded) -> None:
        if self._current is not None:
            self._sources[load] = self._current
            self._allocated[self._current] = self._core.recorder.last_buffer().dtype

    def shown(self, step: Step, footprint: Bursts, data: Array) -> Array:
        if self._offer < 0:
            return data
        shown, offer = data.copy(), self._offers[self._offer]
        for word in offer.words:
            if word.load == self._current:
                shown.flat[word.offset : word.offset + len(offer.data)] = np.frombuffer(offer.data, np.uint8)
        return shown

    def stored(self, site: int, footprint: Bursts, data: Array) -> None:
        self._did(("store", site))

    def signalled(self) -> None:
        self._did("signal")

    def progressed(self) -> None:
        self.leave()

    def stopped(self, has_failed: bool = False) -> None:
        self.leave()

    def finished(self) -> None:
        self.leave()

    def end_slice(self) -> None:
        self._reply(_Reply())

    def _did(self, deed: object) -> None:
        if self._offer < 0:
            self._usual.add(deed)
        elif deed not in self._usual:
            self.leave()

    def _numbers(self) -> list[float]:
        """The variables and constants of a Python kernel, innermost first."""
        frames = kernel_frames()
        named = (frame.f_globals.get(name) for frame in frames for name in frame.f_code.co_names)
        held = [*(each for frame in frames for each in (*frame.f_locals.values(), *frame.f_code.co_consts)), *named]
        numbers = (each for each in held if isinstance(each, int | float) and abs(each) < 1 << 53)
        return [*dict.fromkeys(map(float, numbers))][:_MOST_NUMBERS]

    def _reply(self, reply: _Reply) -> NoReturn:
        self._fork.reply(msgspec.msgpack.encode(reply))


class _TypedScalars(ScalarUnit):
    """Tells of each typed scalar load. Compiled code makes none: its loads have only a size."""

    def __init__(self, core: Core, offering: _Offering) -> None:
        super().__init__(core, core.port, core.cache, core.uninit)
        self._offering = offering

    def load(self, pointer: Pointer, element: SupportsIndex) -> Any:
        value, buffer, address = super().load(pointer, element), pointer._buffer, int(pointer + element)
        if type(buffer) is not LocalBuffer:
            self._offering.read_as(None, pointer.dtype)
        else:
            for source, _, _ in buffer.memory.taint.parts(address, address + 1):
                self._offering.read_as(source, pointer.dtype)
        return value
