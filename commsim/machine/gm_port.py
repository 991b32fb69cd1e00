"""A core's way to global memory. Every load and store is checked, logged and timed here."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ..log.recorder import Step
from ..log.records import Op, Stall, Wait
from ..memory.buffer import GM, Buffer
from ..memory.footprint import Bursts, bursts
from ..memory.pattern import Array
from ..memory.poison import poisoned
from ..memory.scatter import Scatter, Update
from ..memory.stores import Atomic, Store, is_flag_sized
from . import operand_errors
from .pointer import Pointer
from .queues import WaitCondition
from .taint import Loaded

if TYPE_CHECKING:
    from .core import Core

Fetched = tuple[Array, Array | None]
"""Bytes, one row a burst, and their tags."""
_LOGGED_BYTES = 256  # the log keeps payloads up to this size, as well as all flag-sized ones
_LOAD, _STORE = Op.LOAD, Op.STORE  # an enumeration is slow to give its members


class GmPort:
    def __init__(self, core: "Core") -> None:
        self._core = core
        self._device = core.device
        self.horizon = 0
        """The rank's stores up to this number precede the core's loads, whichever core issued them."""
        self.awaits: tuple[int, bool] | None = None
        """The number of the store whose landing the core is blocked on, and whether it then reads a window."""
        self.is_polling = False
        """Whether the kernel has declared its loads to be polls."""

    def footprint(
        self,
        instruction: str,
        name: str,
        pointer: Pointer,
        length: int,
        number: int = 1,
        pitch: int = 0,
        alignment: int = 1,
    ) -> Bursts:
        """Check a GM operand of `number` bursts, which may not overlap."""
        if type(pointer) is not Pointer:
            raise operand_errors.not_a_pointer(instruction, name, pointer)
        buffer, start = pointer._buffer, pointer._address
        if buffer.space != GM:
            raise operand_errors.wrong_space(instruction, name, pointer, GM)
        end = start + (number - 1) * pitch + length
        if start < buffer.start or end > buffer.end or buffer.freed_at is not None:
            raise operand_errors.out_of_bounds(instruction, name, buffer, start, end)
        if start % alignment:
            raise operand_errors.misaligned(instruction, name, buffer, start, alignment)
        return bursts(start, length, number, pitch)

    def load(self, buffer: Buffer, footprint: Bursts, step: Step) -> tuple[Array, Array | None, Loaded]:
        """The bytes may be a view of GM, so copy them before the core next blocks."""
        outbox = self._device.outbox
        if outbox.delivered < outbox.issued:
            self.await_own(footprint)
        return self.observe(buffer, footprint, step, self.fetch)

    def observe(
        self,
        buffer: Buffer,
        footprint: Bursts,
        step: Step,
        fetch: Callable[[Bursts], Fetched],
        detail: int = 0,
        landed: int | None = None,
    ) -> tuple[Array, Array | None, Loaded]:
        """A load of whatever `fetch` shows, which is GM as it was when `landed` stores had landed."""
        core, device = self._core, self._device
        recorder, spin = core.recorder, core.spin
        sight = spin.sight(step[3], footprint)
        data, tags = self._show(step[3], buffer, footprint, fetch)
        if sight.loaded is not None and spin.sleep_if_spinning(sight, data):
            data, tags = self._show(step[3], buffer, footprint, fetch)
        if self.is_polling:
            recorder.poll_site(step[3])
        is_repeat = spin.saw(sight, data, is_cached=landed is not None)
        if is_repeat and sight.loaded is not None and recorder.repeat(sight.loaded.record, step[1]):
            return data, tags, sight.loaded
        ref = device.landed if landed is None else landed
        record = recorder.access(_LOAD, detail, core.number, step, buffer, footprint, ref)
        self._log_value(record, footprint, data)
        sight.loaded = Loaded(record, data.size)
        return data, tags, sight.loaded

    def store(
        self,
        buffer: Buffer,
        footprint: Bursts,
        step: Step,
        data: Array,
        tags: Array | None = None,
        atomic: Atomic | None = None,
    ) -> None:
        """`data` and `tags` hold one entry a byte, in the order of the bursts."""
        number = self.post(footprint, data, tags, atomic)
        op, detail = (_STORE, 0) if atomic is None else (Op.ATOMIC, 4 * atomic.type + atomic.op)
        self.log_store(op, detail, buffer, footprint, step, data, number)

    def post(self, footprint: Bursts, data: Array, tags: Array | None, atomic: Atomic | None) -> int:
        outbox = self._device.outbox
        while data.size > outbox.room:
            self.await_landing(outbox.issued)
        return outbox.post(self._core.number, footprint, data, tags, atomic)

    def scatter(self, update: Update, addresses: Array, values: Array, expected: Array | None) -> int:
        """Send an update of single elements to the hub, and return its number."""
        low = int(addresses.min())
        compared = b"" if expected is None else expected.tobytes()
        scatter = Scatter(update, values.dtype.name, addresses.tobytes(), values.tobytes(), compared)
        span = Bursts(low, int(addresses.max()) + values.itemsize - low)
        return self._device.outbox.send(self._core.number, Store(span, b"", scatter=scatter))

    def log_store(
        self, op: Op, detail: int, buffer: Buffer, footprint: Bursts, step: Step, data: Array, number: int
    ) -> None:
        core = self._core
        core.spin.stored(step[3], footprint)
        record = core.recorder.access(op, detail, core.number, step, buffer, footprint, number)
        self._log_value(record, footprint, data)
        if data.size > _LOGGED_BYTES and buffer.in_window and self._device.arena.is_debug(footprint.start):
            core.recorder.chunk.values[record] = data.tobytes()  # what DevWinLog writes is there to be read later

    def await_own(self, footprint: Bursts) -> None:
        number = self._device.outbox.awaited_by(self._core.number, self.horizon, footprint)
        if number:
            self.await_landing(number, footprint.start >= self._device.arena.windows_from)

    def await_landing(self, number: int, for_window: bool = False) -> None:
        core, outbox = self._core, self._device.outbox
        self.awaits = number, for_window
        core.block(WaitCondition(lambda: outbox.delivered >= number, lambda: Stall(Wait.DELIVERY, -1, core.number)))
        self.awaits = None

    def fetch(self, footprint: Bursts) -> Fetched:
        arena = self._device.arena
        return arena.view(footprint), arena.shadow.read(footprint)

    def shown(self, footprint: Bursts) -> Array:
        """What a load that bypasses the cache would return now."""
        data, tags = self.fetch(footprint)
        return data if tags is None else poisoned(data, tags)

    def _show(self, site: int, buffer: Buffer, footprint: Bursts, fetch: Callable[[Bursts], Fetched]) -> Fetched:
        data, tags = fetch(footprint)
        if tags is not None:
            data = poisoned(data, tags)
            tags = self._core.uninit.named(tags, buffer)
        if self._device.feeder is not None:
            data = self._device.feeder.feed(self._core, site, footprint, data)
        return data, tags

    def _log_value(self, record: int, footprint: Bursts, data: Array) -> None:
        if data.size <= _LOGGED_BYTES or (footprint[2] > 1 and is_flag_sized(footprint)):
            self._core.recorder.chunk.values[record] = data.tobytes()
