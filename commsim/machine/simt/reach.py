"""The elements that one instruction's threads access, checked against their allocations."""

from typing import Any, NamedTuple

import numpy as np

from ...errors import Fault
from ...memory.buffer import GM, Buffer
from ...memory.pattern import Array, dense
from .. import operand_errors
from ..local_memory import LocalBuffer
from ..pointer import Pointer
from .thread_context import Context
from .thread_values import Pointers, offsets, spread


class Reach(NamedTuple):
    """The part of an access that lies in one allocation."""

    buffer: Buffer
    dtype: np.dtype
    threads: Array
    addresses: Array
    low: int
    high: int

    def label(self, lane: int) -> str:
        address = int(self.addresses[lane])
        return self.buffer.label(address, address + self.dtype.itemsize)

    def bytes(self, context: Context) -> Array:
        """The live bytes [low, high)."""
        if type(self.buffer) is LocalBuffer:
            return self.buffer.memory.bytes[self.low : self.high]
        return np.frombuffer(context.core.device.arena.span(self.low, self.high), np.uint8)

    def held(self, context: Context) -> Array:
        values: Array = self.bytes(context).view(self.dtype)[(self.addresses - self.low) // self.dtype.itemsize]
        return values


def as_pointers(instruction: str, pointer: Any) -> Pointers:
    if type(pointer) not in (Pointer, Pointers):
        raise operand_errors.not_a_pointer(instruction, "address", pointer)
    return spread(pointer)


def reaches(context: Context, what: str, pointer: Pointers, index: Any) -> list[Reach]:
    address, threads = pointer.address + offsets(index) * pointer.dtype.itemsize, context.threads
    addresses = address[threads] if type(address) is np.ndarray else np.full(len(threads), address)
    if pointer.which is None:
        return [_checked(context, what, pointer.buffers[0], pointer.dtype, threads, addresses)]
    which = pointer.which[threads]
    return [
        _checked(context, what, pointer.buffers[each], pointer.dtype, threads[which == each], addresses[which == each])
        for each in sorted(set(which.tolist()))
    ]


def _checked(context: Context, what: str, buffer: Buffer, dtype: np.dtype, threads: Array, addresses: Array) -> Reach:
    size = dtype.itemsize
    low, high = int(addresses[addresses.argmin()]), int(addresses[addresses.argmax()]) + size
    if type(buffer) is LocalBuffer:
        if buffer.owner != context.core.serial:
            context.core.operand(what, "p", Pointer(buffer, low, dtype), dense(1, 1), alignment=1)
    elif buffer.space != GM:
        raise operand_errors.wrong_space(f"a thread's {what}", "p", Pointer(buffer, low, dtype), GM)
    if low < buffer.start or high > buffer.end or buffer.freed_at is not None:
        lane = np.argmax((addresses < buffer.start) | (addresses + size > buffer.end))
        at = int(addresses[lane])
        raise _of_thread(operand_errors.out_of_bounds(what, "p", buffer, at, at + size), what, threads[lane])
    if np.count_nonzero(addresses & size - 1):
        lane = np.argmax(addresses % size)
        raise _of_thread(operand_errors.misaligned(what, "p", buffer, int(addresses[lane]), size), what, threads[lane])
    return Reach(buffer, dtype, threads, addresses, low, high)


def _of_thread(fault: Fault, what: str, thread: int) -> Fault:
    fault.message = fault.message.replace(f"`p` of {what}", f"thread {thread}'s {what}", 1)
    return fault
