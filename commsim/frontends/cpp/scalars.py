"""Loads and stores through raw pointers.

A hook announces an access, and the compiled code then makes it at the very same address, where this process has
scratch memory. So a load's value is put there beforehand, and a store's value is collected at the next hook.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...machine.cache import LINE
from ...machine.core import Core, issuing_core
from ...machine.local_memory import LocalBuffer
from ...machine.operand_errors import out_of_bounds
from ...machine.pointer import Pointer
from ...machine.scalar import SCALAR_STORE
from ...memory.buffer import GM
from ...memory.pattern import dense
from ...waits.rereads import Rereads
from . import scratch
from .addresses import Addresses
from .auto_sync import await_element
from .position import Position
from .wire import Access

_BYTES, _VOLATILE = int(Access.BYTES), int(Access.VOLATILE)
_BYTE = np.dtype(np.uint8)
_WORDS = {size: dense(size, 1) for size in (1, 2, 4, 8)}
_MOST_OVERRUN = 1 << 16


@dataclass(slots=True)
class _Store:
    pointer: Pointer
    kind: int
    frame: int
    scratch: memoryview
    before: bytes
    """What the scratch was given, so that a store of a bit-field, or one yet to be made, leaves the rest as it is."""
    is_element: bool
    is_logged: bool = False


class Scalars:
    def __init__(self, core: Core, addresses: Addresses, position: Position) -> None:
        self._core = core
        self._addresses = addresses
        self._position = position
        self._rereads = Rereads(core)
        self.pending: _Store | None = None

    def load(self, address: int, size: int, kind: int) -> None:
        pointer = self._addresses.pointer(address, _BYTE, is_load=True)
        waiting = self.pending and self._settle_before_load(self.pending, pointer, size)
        if self._addresses.is_element(address):
            await_element(self._core, pointer, size, is_write=False)
        if kind == _BYTES:
            data = b"".join([self._load(pointer, at, length, kind) for at, length in _words(pointer, size)])
        else:
            data = self._load(pointer, pointer._address, size, kind)
        if waiting:
            waiting.scratch[:] = waiting.before  # other cores may have run, and they share the scratch
            self.pending = waiting
        scratch.view(address, size)[:] = data

    def store(self, address: int, size: int, kind: int) -> None:
        if self.pending:
            self.settle(self.pending)
        pointer = self._addresses.pointer(address, _BYTE)
        if is_element := self._addresses.is_element(address):
            await_element(self._core, pointer, size, is_write=True)
        before = self.held_bytes(pointer, size) if kind == _BYTES else self._held(pointer, pointer._address, size)
        place = scratch.view(address, size)
        place[:] = before
        self._rereads.stores += 1
        self.pending = _Store(pointer, kind, self._position.frame, place, before, is_element)

    def held_bytes(self, pointer: Pointer, size: int) -> bytes:
        return b"".join([self._held(pointer, at, length) for at, length in _words(pointer, size)])

    def settle(self, store: _Store) -> None:
        """Carry out the store that the last hook announced."""
        self.pending = None
        data, pointer, position = store.scratch.tobytes(), store.pointer, self._position
        if store.is_logged and data == store.before:
            return
        self._core.device.contexts.discard(pointer._buffer)
        frame, position.frame, start = position.frame, store.frame, pointer._address
        if store.kind == _BYTES:
            for at, length in _words(pointer, len(data)):
                issuing_core().scalar.store_bytes(pointer, at, _WORDS[length], data[at - start : at - start + length])
        else:
            issuing_core().scalar.store_bytes(pointer, start, _WORDS[len(data)], data)
        if store.is_element:
            self._core.order.publish_scalar_stores()
        position.frame = frame  # not reached after a fault, which is thus at the store's line

    def _settle_before_load(self, store: _Store, source: Pointer, size: int) -> _Store | None:
        """A copy of a struct announces its store, then its load, and only then makes both.

        So a store that has changed nothing may be yet to come. It is returned, to stay pending.
        """
        if store.scratch.tobytes() != store.before:
            self.settle(store)
            return None
        target = store.pointer
        if target._buffer.space == source._buffer.space and -size < source._address - target._address < len(
            store.before
        ):
            self.settle(store)
            store.is_logged = True
        self.pending = None
        return store

    def _load(self, pointer: Pointer, address: int, size: int, kind: int) -> bytes:
        core, buffer = issuing_core(), pointer._buffer
        if buffer in core.device.contexts and address + size <= buffer.end:
            return core.device.arena.span(address, address + size).tobytes()
        if buffer.space != GM:
            return core.scalar.load_bytes(pointer, address, _WORDS[size])
        if (
            returned := self._rereads.quiet(
                self._position.locate(), self._position.frame, address, size, kind == _VOLATILE
            )
        ) is not None:
            return returned
        return self._rereads.loaded(core.scalar.load_bytes(pointer, address, _WORDS[size]))

    def _held(self, pointer: Pointer, address: int, size: int) -> bytes:
        """The bytes that a store is about to replace. One that cannot be made is refused here."""
        core, buffer = self._core, pointer._buffer
        core.issuing = SCALAR_STORE
        if type(buffer) is not LocalBuffer:
            core.port.footprint("p", Pointer(buffer, address, _BYTE), size, alignment=size)
            return core.cache.line_to_write(buffer, address).data[address % LINE :][:size].tobytes()
        if not 0 <= address <= buffer.memory.size - size:
            raise out_of_bounds("p", buffer, address, address + size)
        return buffer.memory.data[address : address + size]


def _words(pointer: Pointer, size: int) -> Iterator[tuple[int, int]]:
    """The address and the size of each aligned word of a range of bytes."""
    at, end = pointer._address, pointer._address + size
    if end > pointer._buffer.end + _MOST_OVERRUN:
        raise out_of_bounds("p", pointer._buffer, at, end, instruction="a scalar access")
    while at < end:
        length = next(length for length in (8, 4, 2, 1) if not at % length and at + length <= end)
        yield at, length
        at += length
