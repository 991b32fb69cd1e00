"""The scalar unit's loads and stores: what `p[i]` does."""

import struct
from collections.abc import Callable
from functools import cache, partial
from operator import index
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex

import numpy as np

from ..check.online.hazards import HERE
from ..errors import Fault
from ..memory.pattern import Array, Pattern, dense
from ..pipes import Timeline
from . import operand_errors
from .local_memory import LocalBuffer
from .operand import Operand
from .pointer import Pointer

if TYPE_CHECKING:
    from .core import Core

_S = int(Timeline.S)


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


def one_element(instruction: str, value: Any, dtype: np.dtype) -> Array:
    """A scalar operand, as an array."""
    try:
        return np.frombuffer(codec(dtype).encode(value), dtype)
    except (TypeError, ValueError, OverflowError):
        raise Fault("invalid", f"{instruction} cannot turn {value!r} into {dtype.name}", "pass one number") from None


class ScalarUnit:
    def __init__(self, core: "Core") -> None:
        self._core = core

    def load(self, pointer: Pointer, element: SupportsIndex) -> Any:
        decode, _, pattern = codec(pointer.dtype)
        value = decode(self.load_bytes(pointer, _address(pointer, element), pattern))
        feeder = self._core.device.feeder
        return value if feeder is None else feeder.number(self._core, value)

    def store(self, pointer: Pointer, element: SupportsIndex, value: Any) -> None:
        how = codec(pointer.dtype)
        try:
            data = how.encode(value)
        except (TypeError, ValueError, OverflowError):
            raise Fault(
                "invalid",
                f"a scalar store cannot turn {value!r} into {pointer.dtype.name}",
                "store one number",
            ) from None
        self.store_bytes(pointer, _address(pointer, element), how.pattern, data)

    def load_bytes(self, pointer: Pointer, address: int, pattern: Pattern) -> bytes:
        """One element at `address`, within the allocation of `pointer`."""
        core, buffer = self._core, pointer._buffer
        core.lane = _S
        size = pattern.span
        if type(buffer) is LocalBuffer:
            memory, end = buffer.memory, address + size
            if (
                (core.hazards.settled is buffer and buffer.owner == core.serial and not core.queues.stalled)
                and (buffer.start <= address and end <= buffer.end and not address % size)
                and memory.valid.find(b"\0", address, end) < 0
            ):  # the usual load, in which `read` would find nothing wrong
                core.spin.scalar_reads += 1
                memory.taint.checked(core.recorder, address, end)
                return memory.data[address:end]
            return self.read(self._local("a scalar load", buffer, address, pattern))
        site = core.locate()
        at = Pointer(buffer, address, pointer.dtype)
        data, tags = core.cache.load(buffer, core.port.footprint("a scalar load", "p", at, size, 1, 0, size), site)
        core.spin.scalar_reads += 1
        if tags is not None:
            core.uninit.used(tags, site, buffer.label(address, address + size))
        return data.tobytes()

    def store_bytes(self, pointer: Pointer, address: int, pattern: Pattern, data: bytes) -> None:
        core, buffer = self._core, pointer._buffer
        core.lane = _S
        if type(buffer) is not LocalBuffer:
            at = Pointer(buffer, address, pointer.dtype)
            core.port.footprint("a scalar store", "p", at, len(data), 1, 0, len(data))
            core.cache.store(buffer, address, data, core.locate())
            return
        operand = self._local("a scalar store", buffer, address, pattern)
        step = core.order.scalar_store(core.locate())
        core.hazards.scalar_store(operand, step, core.order.published)
        memory = buffer.memory
        memory.data[address : operand.end] = data
        operand.mark(None)
        memory.taint.assign(address, operand.end, None)

    def read(self, operand: Operand, is_interlocked: bool = False) -> bytes:
        """A dense local operand. The hardware itself waits for the writer of an interlocked one."""
        core, memory = self._core, operand.memory
        core.spin.scalar_reads += 1
        if core.queues.stalled:  # a queued write, though issued earlier, has yet to be compared with this load
            step = core.order.scalar_load(core.locate())
            core.hazards.remember_read(operand, step)
        else:
            step = (_S, 0, core.order.scalar_clock(), HERE)
        if not is_interlocked:
            core.hazards.scalar_load(operand, step)
        memory.taint.checked(core.recorder, operand.start, operand.end)
        if (tags := core.uninit.of(operand)) is not None:
            core.uninit.used(tags, core.locate(), operand.label)
        return memory.data[operand.start : operand.end]

    def _local(self, instruction: str, buffer: LocalBuffer, address: int, pattern: Pattern) -> Operand:
        if buffer.space != "ub":
            raise Fault(
                "invalid",
                f"{instruction} cannot reach `{buffer.name}` in {buffer.space.upper()}",
                "the scalar unit reaches only UB and GM",
            )
        if address % pattern.span:
            raise operand_errors.misaligned(instruction, "p", buffer, address, pattern.span)
        operand = Operand(buffer, address, pattern)
        if address < buffer.start or operand.end > buffer.end or buffer.owner != self._core.serial:
            self._core.overrun(instruction, "p", operand)
        return operand


def _address(pointer: Pointer, element: SupportsIndex) -> int:
    try:
        return pointer._address + index(element) * pointer.dtype.itemsize
    except TypeError:
        raise Fault(
            "invalid",
            f"a pointer is indexed with {element!r}",
            "the scalar unit takes one integer index at a time",
        ) from None
