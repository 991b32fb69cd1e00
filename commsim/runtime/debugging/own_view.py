"""GM as a stopped core expects to find it: with the stores of its rank that are still on their way."""

import numpy as np

from ...machine.core import Core
from ...machine.scalar import LINE
from ...memory.arena import Arena
from ...memory.footprint import Bursts
from ...memory.pattern import Array
from ...memory.scatter import Scatter, Update, apply
from ...memory.store_effects import combined
from ...memory.stores import Store, unpack_stores


def own_view(core: Core, start: int, size: int) -> tuple[Array, Array]:
    """The bytes, and which of them are uninitialised. Nothing is delivered or flushed for it."""
    low = start & -LINE  # so that no element of an atomic is cut
    view = _View(core.device.arena, Bursts(low, start + size - low + LINE - 1 & -LINE))
    for store in unpack_stores(core.device.outbox.undelivered()):
        if store.footprint.overlaps(view.whole):
            view.store(store)
    for _, at, data in core.cache.dirty():
        if (part := Bursts(at, len(data))).overlaps(view.whole):
            view.store(Store(part, data))
    wanted = slice(start - low, start - low + size)
    return view.data[wanted], view.unwritten[wanted]


class _View:
    def __init__(self, arena: Arena, whole: Bursts) -> None:
        self._arena, self.whole, tags = arena, whole, arena.shadow.read(whole)
        self.data = np.frombuffer(arena.read(whole), np.uint8).copy()
        self.unwritten = np.zeros(whole.length, np.bool_) if tags is None else tags[0] != 0

    def store(self, store: Store) -> None:
        if store.scatter is not None:
            self._scatter(store.scatter)
            return
        footprint, payload = store.footprint, store.payload
        places, inside = self._places(np.add.outer(np.array(footprint.starts()), np.arange(footprint.length)).ravel())
        source = self._arena.span(payload, payload + inside.size) if isinstance(payload, int) else payload
        new = np.frombuffer(source, np.uint8)[inside]
        unwritten = False if store.tags is None else np.frombuffer(store.tags, np.uint32)[inside] != 0
        if store.atomic is not None:
            new = np.frombuffer(combined(*store.atomic[:2], self.data[places].tobytes(), new.tobytes()), np.uint8)
            unwritten = self.unwritten[places] | unwritten
        self.data[places], self.unwritten[places] = new, unwritten

    def _scatter(self, scatter: Scatter) -> None:
        places, inside = self._places(np.frombuffer(scatter.addresses, np.int64))
        values = np.frombuffer(scatter.values, scatter.dtype)[inside]
        expected = np.frombuffer(scatter.expected, scatter.dtype)[inside] if scatter.expected else None
        apply(self.data, scatter.update, places, values, expected)
        if scatter.update is Update.STORE:
            self.unwritten[np.add.outer(places, np.arange(values.itemsize))] = False

    def _places(self, addresses: Array) -> tuple[Array, Array]:
        inside = (addresses >= self.whole.start) & (addresses < self.whole.end)
        return addresses[inside] - self.whole.start, inside
