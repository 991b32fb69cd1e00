"""The scalar unit's loads and stores: what `p[i]` does."""

import struct
from collections.abc import Callable
from functools import cache, partial
from operator import index
from typing import Any, NamedTuple, SupportsIndex

import numpy as np

from ..errors import Fault
from ..memory.pattern import Array, Pattern, dense
from ..pipes import Timeline
from .cache import DataCache
from .gm_port import GmPort
from .local_memory import LocalBuffer
from .monitor import UNKNOWN_SITE
from .operand import Operand
from .operand_errors import out_of_bounds
from .pipeline import Issuing, Pipeline
from .pointer import Pointer
from .uninit import UninitShadow

_S = int(Timeline.S)
SCALAR_LOAD, SCALAR_STORE = Issuing("a scalar load"), Issuing("a scalar store")


class Codec(NamedTuple):
    """Between Python numbers and the bytes of one element, converting as an assignment in C does."""

    decode: Callable[[bytes], Any]
    encode: Callable[[Any], bytes]
    pattern: Pattern


@cache
def codec(dtype: np.dtype) -> Codec:
    size, pattern = dtype.itemsize, dense(dtype.itemsize, 1)
    if dtype.kind in "iu":
        mask, decode = (1 << 8 * size) - 1, partial(int.from_bytes, byteorder="little", signed=dtype.kind == "i")
        return Codec(decode, lambda value: (int(value) & mask).to_bytes(size, "little"), pattern)

    def encode(value: Any) -> bytes:
        return np.array(value - 0).astype(dtype).tobytes()  # refuses text; `+ 0` would lose the sign of -0.0

    if dtype.kind == "f":
        unpack = struct.Struct(dtype.char).unpack
        return Codec(lambda data: unpack(data)[0], encode, pattern)
    return Codec(lambda data: np.frombuffer(data, dtype).item(), encode, pattern)


def one_element(value: Any, dtype: np.dtype) -> Array:
    """A scalar operand, as an array."""
    try:
        return np.frombuffer(codec(dtype).encode(value), dtype)
    except (TypeError, ValueError, OverflowError):
        raise Fault("cannot-convert", value=value, dtype=dtype.name) from None


class ScalarUnit:
    def __init__(self, core: Pipeline, port: GmPort, cache: DataCache, uninit: UninitShadow) -> None:
        self._core, self._port, self._cache, self._uninit = core, port, cache, uninit
        self.in_function: Callable[[Operand, bytes | None], bytes] | None = None
        """Inside a vector function, the vector pipe makes the scalar accesses to UB: a store of bytes, or a load."""

    def load(self, pointer: Pointer, element: SupportsIndex) -> Any:
        decode, _, pattern = codec(pointer.dtype)
        return decode(self.load_bytes(pointer, _address(pointer, element), pattern))

    def store(self, pointer: Pointer, element: SupportsIndex, value: Any) -> None:
        how = codec(pointer.dtype)
        try:
            data = how.encode(value)
        except (TypeError, ValueError, OverflowError):
            raise Fault("cannot-store", value=value, dtype=pointer.dtype.name) from None
        self.store_bytes(pointer, _address(pointer, element), how.pattern, data)

    def load_bytes(self, pointer: Pointer, address: int, pattern: Pattern) -> bytes:
        """One element at `address`, within the allocation of `pointer`."""
        core, buffer = self._core, pointer._buffer
        core.issuing = SCALAR_LOAD
        size = pattern.span
        if type(buffer) is LocalBuffer:
            if self.in_function:
                return self.in_function(self._local(buffer, address, pattern), None)
            memory, end = buffer.memory, address + size
            if (
                (core.quiet_buffer is buffer and buffer.owner == core.serial and not core.queues.stalled)
                and (buffer.start <= address and end <= buffer.end and not address % size)
                and memory.valid.find(b"\0", address, end) < 0
            ):  # the usual load, in which `read` would find nothing wrong
                core.scalar_reads += 1
                memory.taint.checked(core.recorder, address, end)
                return memory.data[address:end]
            return self.read(self._local(buffer, address, pattern))
        site = core.locate()
        at = Pointer(buffer, address, pointer.dtype)
        data, tags = self._cache.load(buffer, self._port.footprint("p", at, size, 1, 0, size), site)
        core.scalar_reads += 1
        if tags is not None:
            self._uninit.used(tags, site, buffer.label(address, address + size))
        return data.tobytes()

    def store_bytes(self, pointer: Pointer, address: int, pattern: Pattern, data: bytes) -> None:
        core, buffer = self._core, pointer._buffer
        core.issuing = SCALAR_STORE
        if type(buffer) is not LocalBuffer:
            at = Pointer(buffer, address, pointer.dtype)
            self._port.footprint("p", at, len(data), 1, 0, len(data))
            self._cache.store(buffer, address, data, core.locate())
            return
        operand = self._local(buffer, address, pattern)
        if self.in_function:
            self.in_function(operand, data)
            return
        step = core.order.scalar_store(core.locate())
        for scalar_write in core.monitors.scalar_write:
            scalar_write(operand, step)
        memory = buffer.memory
        memory.data[address : operand.end] = data
        operand.mark(None)
        memory.taint.assign(address, operand.end, None)

    def read(self, operand: Operand, is_interlocked: bool = False) -> bytes:
        """A dense local operand. The hardware itself waits for the writer of an interlocked one."""
        core, memory = self._core, operand.memory
        core.scalar_reads += 1
        if core.queues.stalled:  # a queued write, though issued earlier, runs after this load: give it a number
            step = core.order.scalar_load(core.locate())
        else:
            step = (_S, 0, core.order.scalar_clock(), UNKNOWN_SITE)
        if not is_interlocked:
            answers = [scalar_read(operand, step) for scalar_read in core.monitors.scalar_read]
            core.quiet_buffer = operand.buffer if all(answers) else core.quiet_buffer
        memory.taint.checked(core.recorder, operand.start, operand.end)
        if (tags := self._uninit.of(operand)) is not None and not self._uninit.is_comparison_tail(operand):
            self._uninit.used(tags, core.locate(), operand.label)
        return memory.data[operand.start : operand.end]

    def _local(self, buffer: LocalBuffer, address: int, pattern: Pattern) -> Operand:
        if buffer.space != "ub":
            raise Fault("scalar-space", buffer=buffer.name, space=buffer.space.upper())
        operand = Operand(buffer, address, pattern)
        check_local(self._core, "p", operand, pattern.span, buffer.end)
        return operand


def check_local(core: Pipeline, name: str, operand: Operand, alignment: int, limit: int) -> None:
    """Show an operand to the monitors. The machine itself refuses only what it cannot execute."""
    if operand.buffer.owner != core.serial:
        raise Fault("foreign-local-buffer", name=name, buffer=operand.buffer.name)
    for local_operand in core.monitors.local_operand:
        local_operand(name, operand, alignment, limit)
    if operand.start < 0 or operand.end > operand.memory.size:
        raise out_of_bounds(name, operand.buffer, operand.start, operand.end)
    if operand.end > limit:
        operand.memory.poison_up_to(operand.end)


def _address(pointer: Pointer, element: SupportsIndex) -> int:
    try:
        return pointer._address + index(element) * pointer.dtype.itemsize
    except TypeError:
        raise Fault("bad-index", element=element) from None
