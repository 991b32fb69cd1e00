"""The elements that one instruction's threads access, checked against their allocations."""

from typing import Any, NamedTuple

import numpy as np

from ..._engine import gather_lanes, lane_extent
from ...errors import Fault
from ...memory.buffer import GM, Buffer
from ...memory.pattern import Array
from ..local_memory import LocalBuffer
from ..operand_errors import misaligned, not_a_pointer, out_of_bounds, wrong_space
from ..pointer import Pointer
from .thread_context import Context
from .thread_values import INT64, Pointers, spread


class Reach(NamedTuple):
    """The part of an access that lies in one allocation."""

    buffer: Buffer
    dtype: np.dtype
    threads: Array
    addresses: Array
    low: int
    high: int
    first_thread: int

    def label(self, lane: int) -> str:
        address = int(self.addresses[lane])
        return self.buffer.label(address, address + self.dtype.itemsize)

    def bytes(self, context: Context) -> Array:
        """The live bytes [low, high)."""
        if type(self.buffer) is LocalBuffer:
            return self.buffer.memory.bytes[self.low : self.high]
        return np.frombuffer(context.core.device.arena.span(self.low, self.high), np.uint8)

    def held(self, context: Context) -> Array:
        return gather_lanes(self.bytes(context), self.low, self.addresses, self.dtype)


def as_pointers(instruction: str, pointer: Any) -> Pointers:
    if type(pointer) not in (Pointer, Pointers):
        raise not_a_pointer("address", pointer, instruction=instruction)
    return spread(pointer)


def reaches(context: Context, what: str, pointer: Pointers, index: Any) -> list[Reach]:
    addresses = pointer.addresses(index, threads := context.threads)
    if type(addresses) is not np.ndarray:
        addresses = np.full(len(threads), addresses)
    if pointer.which is None:
        return [_checked(context, what, pointer.buffers[0], pointer.dtype, threads, addresses)]
    which = pointer.which[threads]
    return [
        _checked(context, what, pointer.buffers[each], pointer.dtype, threads[which == each], addresses[which == each])
        for each in sorted(set(which.tolist()))
    ]


def _checked(context: Context, what: str, buffer: Buffer, dtype: np.dtype, threads: Array, addresses: Array) -> Reach:
    size = dtype.itemsize
    low, high, bits = lane_extent(addresses) if addresses.dtype == INT64 else (int(addresses[0]),) * 3  # or beyond it
    high += size
    if type(buffer) is LocalBuffer:
        if buffer.owner != context.core.serial:
            raise Fault("foreign-local-buffer", name="p", buffer=buffer.name, instruction=f"a thread's {what}")
    elif buffer.space != GM:
        raise wrong_space("p", buffer, GM, instruction=f"a thread's {what}")
    if low < buffer.start or high > buffer.end or buffer.freed_at is not None:
        lane = np.argmax((addresses < buffer.start) | (addresses + size > buffer.end))
        at = int(addresses[lane])
        raise out_of_bounds("p", buffer, at, at + size, operand=_operand(what, threads[lane]))
    if bits & size - 1:
        lane = np.argmax(addresses % size)
        raise misaligned("p", buffer, int(addresses[lane]), size, operand=_operand(what, threads[lane]))
    return Reach(buffer, dtype, threads, addresses, low, high, int(threads[0]))


def _operand(what: str, thread: int) -> str:
    return f"thread {thread}'s {what}"
