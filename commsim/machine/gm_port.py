"""A core's way to global memory. Every load and store is checked, logged and timed here."""

from collections.abc import Callable

from msgspec import Struct

from ..errors import Fault
from ..log.recorder import Step
from ..log.records import RecordKind, Stall, Wait
from ..memory.buffer import GM, Buffer
from ..memory.footprint import Bursts, bursts
from ..memory.pattern import Array
from ..memory.poison import COMPUTED, poisoned
from ..memory.scatter import Scatter, Update
from ..memory.stores import ATOMIC_TYPES, Atomic, Store, is_flag_sized
from .modes import ATOMIC_OP, ATOMIC_TYPE, Modes
from .operand_errors import misaligned, not_a_pointer, wrong_space
from .pipeline import Pipeline
from .pointer import Pointer
from .queues import WaitCondition
from .taint import Loaded
from .uninit import UninitShadow

Fetched = tuple[Array, Array | None]
"""Bytes, one row a burst, and their tags."""
_LOGGED_BYTES = 256  # the log keeps payloads up to this size, as well as all flag-sized ones
_LOAD, _STORE = RecordKind.LOAD, RecordKind.STORE  # an enumeration is slow to give its members


class GmWrite(Struct, gc=False):
    """Where an instruction writes GM, with the atomic mode at its issue."""

    buffer: Buffer
    footprint: Bursts
    atomic_type: int
    atomic_op: int


class GmPort:
    def __init__(self, core: Pipeline, uninit: UninitShadow) -> None:
        self._core = core
        self._uninit = uninit
        self._device = core.device
        self.horizon = 0
        """The rank's stores up to this number precede the core's loads, whichever core issued them."""
        self.awaits: tuple[int, bool] | None = None
        """The number of the store whose delivery the core is blocked on, and whether it then reads a window."""

    def footprint(
        self, name: str, pointer: Pointer, length: int, number: int = 1, pitch: int = 0, alignment: int = 1
    ) -> Bursts:
        """The bytes of a GM operand of `number` bursts, which may not overlap."""
        if type(pointer) is not Pointer:
            raise not_a_pointer(name, pointer)
        buffer, start = pointer._buffer, pointer._address
        if buffer.space != GM:
            raise wrong_space(name, buffer, GM)
        for gm_operand in self._core.monitors.gm_operand:
            gm_operand(name, buffer, start, start + (number - 1) * pitch + length, alignment)
        return bursts(start, length, number, pitch)

    def destination(self, buffer: Buffer, footprint: Bursts) -> GmWrite:
        modes = self._core.unit(Modes)
        if modes.atomic_type:
            self._core.use_modes(modes, ATOMIC_TYPE, ATOMIC_OP)
            dtype = ATOMIC_TYPES[modes.atomic_type]
            if footprint.start % dtype.itemsize:
                raise misaligned("dst", buffer, footprint.start, dtype.itemsize)
            if (footprint.length | footprint.pitch) % dtype.itemsize:
                raise Fault("atomic-splits-element", atomic_type=dtype.name)
        return GmWrite(buffer, footprint, modes.atomic_type, modes.atomic_op)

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
        delivered: int | None = None,
    ) -> tuple[Array, Array | None, Loaded]:
        """A load of whatever `fetch` shows, which is GM as it was when `delivered` stores had been delivered."""
        core, device = self._core, self._device
        recorder, waits, site = core.recorder, core.waits, step[3]
        if waits.is_changed:
            waits.before_access(step, footprint)
        data, tags = self._show(buffer, footprint, fetch)
        if waits.before_load(site, footprint, data, delivered is not None):
            data, tags = self._show(buffer, footprint, fetch)
        load = waits.loaded(data, is_cached=delivered is not None)
        if load is None or not recorder.repeat(load.record, step[1]):
            ref = device.delivered if delivered is None else delivered
            record = recorder.access(_LOAD, detail, core.number, step, buffer, footprint, ref)
            self._log_value(record, footprint, data)
            waits.logged(load := Loaded(record, data.size))
        return waits.shown(step, footprint, data) if waits.is_changed else data, tags, load

    def store(self, to: GmWrite, step: Step, data: Array, tags: Array | None = None) -> None:
        """`data` and `tags` hold one entry a byte, in the order of the bursts."""
        buffer, footprint, uninit = to.buffer, to.footprint, self._uninit
        op, detail, atomic = _STORE, 0, None
        if self._core.waits.is_changed:
            self._core.waits.before_access(step, footprint)
        if to.atomic_type:
            # A signal is one word in a block, and real kernels leave the other words unset.
            if tags is not None and not (is_flag_sized(footprint) and not tags.all()):
                tags = uninit.computed(tags, step)
            fresh_tag = COMPUTED if buffer.in_window else uninit.computed_tag(uninit.unwritten(buffer), step)
            op, detail = RecordKind.ATOMIC, 4 * to.atomic_type + to.atomic_op
            atomic = Atomic(to.atomic_type, to.atomic_op, fresh_tag, buffer.starts_as_zeros)
        self.log_store(op, detail, buffer, footprint, step, data, self.post(footprint, data, tags, atomic))

    def post(self, footprint: Bursts, data: Array, tags: Array | None, atomic: Atomic | None) -> int:
        outbox = self._device.outbox
        while data.size > outbox.room:
            self.await_delivery(outbox.issued)
        return outbox.post(self._core.number, footprint, data, tags, atomic)

    def scatter(self, update: Update, addresses: Array, values: Array, expected: Array | None) -> int:
        """Send an update of single elements to the hub, and return its number."""
        low = int(addresses.min())
        compared = b"" if expected is None else expected.tobytes()
        scatter = Scatter(update, values.dtype.name, addresses.tobytes(), values.tobytes(), compared)
        span = Bursts(low, int(addresses.max()) + values.itemsize - low)
        return self._device.outbox.send(self._core.number, Store(span, b"", scatter=scatter))

    def log_store(
        self, op: RecordKind, detail: int, buffer: Buffer, footprint: Bursts, step: Step, data: Array, number: int
    ) -> None:
        core = self._core
        core.waits.stored(step[3], footprint, data)
        record = core.recorder.access(op, detail, core.number, step, buffer, footprint, number)
        self._log_value(record, footprint, data)
        if data.size > _LOGGED_BYTES and buffer.in_window and self._device.arena.is_debug(footprint.start):
            core.recorder.chunk.values[record] = data.tobytes()  # what DevWinLog writes is there to be read later

    def await_own(self, footprint: Bursts) -> None:
        number = self._device.outbox.awaited_by(self._core.number, self.horizon, footprint)
        if number:
            self.await_delivery(number, footprint.start >= self._device.arena.windows_from)

    def await_delivery(self, number: int, for_window: bool = False) -> None:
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
        if tags is None or self._device.space.find(footprint.start).starts_as_zeros:
            return data
        return poisoned(data, tags)

    def _show(self, buffer: Buffer, footprint: Bursts, fetch: Callable[[Bursts], Fetched]) -> Fetched:
        data, tags = fetch(footprint)
        if tags is not None:
            data = data if buffer.starts_as_zeros else poisoned(data, tags)
            tags = self._uninit.named(tags, buffer)
        return data, tags

    def _log_value(self, record: int, footprint: Bursts, data: Array) -> None:
        if data.size <= _LOGGED_BYTES or (footprint[2] > 1 and is_flag_sized(footprint)):
            self._core.recorder.chunk.values[record] = data.tobytes()
