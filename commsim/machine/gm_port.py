"""A core's way to global memory. engine/machine/gm_port.h has the loads and stores, and this the rare cases."""

from .._engine import GmPort as CompiledGmPort, GmWrite
from ..log.recorder import Step
from ..log.records import Stall, Wait
from ..memory.buffer import Buffer
from ..memory.footprint import Bursts
from ..memory.pattern import Array
from ..memory.poison import COMPUTED, poisoned
from ..memory.scatter import Scatter, Update
from ..memory.stores import Atomic, is_flag_sized
from .pipeline import Pipeline
from .queues import WaitCondition
from .uninit import UninitShadow


class GmPort(CompiledGmPort):
    def __init__(self, core: Pipeline, uninit: UninitShadow) -> None:
        super().__init__(core, core.device.arena, core.device.outbox)
        self._core = core
        self._uninit = uninit
        self._device = core.device
        self.awaits: tuple[int, bool] | None = None
        """The number of the store whose delivery the core is blocked on, and whether it then reads a window."""

    def uninitialized(self, buffer: Buffer, data: Array, tags: Array) -> tuple[Array, Array]:
        """The bytes and the tags that a load gets, if some of what it fetched is uninitialised."""
        return data if buffer.starts_as_zeros else poisoned(data, tags), self._uninit.named(tags, buffer)

    def atomic(self, to: GmWrite, step: Step, tags: Array | None) -> tuple[Atomic, Array | None]:
        """An atomic store's operation, and its tags. Real kernels leave the other words of a signal's block unset."""
        buffer, uninit = to.buffer, self._uninit
        if tags is not None and not (is_flag_sized(to.footprint) and not tags.all()):
            tags = uninit.computed(tags, step)
        fresh_tag = COMPUTED if buffer.in_window else uninit.computed_tag(uninit.unwritten(buffer), step)
        return Atomic(to.atomic_type, to.atomic_op, fresh_tag, buffer.starts_as_zeros), tags

    def scatter(self, update: Update, addresses: Array, values: Array, expected: Array | None) -> int:
        """Send an update of single elements to the hub, and return its number."""
        low = int(addresses.min())
        compared = b"" if expected is None else expected.tobytes()
        scatter = Scatter(update, values.dtype.name, addresses.tobytes(), values.tobytes(), compared)
        span = Bursts(low, int(addresses.max()) + values.itemsize - low)
        return self._device.outbox.post_scatter(self._core.number, span, scatter.pack())

    def await_delivery(self, number: int, for_window: bool = False) -> None:
        core, outbox = self._core, self._device.outbox
        outer, self.awaits = self.awaits, (number, for_window)  # threads may wait while the scalar unit does
        core.block(WaitCondition(lambda: outbox.delivered >= number, lambda: Stall(Wait.DELIVERY, -1, core.number)))
        self.awaits = outer

    def as_loaded(self, footprint: Bursts, data: Array, tags: Array) -> Array:
        """For `shown`, if some of the bytes are uninitialised."""
        return data if self._device.space.find(footprint.start).starts_as_zeros else poisoned(data, tags)
