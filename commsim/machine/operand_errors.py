"""What is wrong with an operand, for the faults that all instructions share."""

from operator import index
from typing import SupportsIndex

from ..errors import Fault
from ..memory.address import RDMA_QUEUES
from ..memory.buffer import GM, VIRTUAL, Buffer


def field(name: str, value: SupportsIndex, most: int, least: int = 0, **facts: str) -> int:
    """An integer operand that the hardware keeps in a field of limited width."""
    try:
        if least <= (number := index(value)) <= most:
            return number
    except TypeError:
        pass
    raise bad_field(name, value, most, least, **facts)


def bad_field(name: str, value: SupportsIndex, most: int, least: int, **facts: str) -> Fault:
    try:
        return Fault("field-range", name=name, number=index(value), least=least, most=most, **facts)
    except TypeError:
        return Fault("not-an-integer", name=name, value=value, **facts)


def not_a_pointer(name: str, value: object, **facts: str) -> Fault:
    return Fault("not-a-pointer", name=name, type=type(value).__name__, **facts)


def wrong_space(name: str, buffer: Buffer, wanted: str, **facts: str) -> Fault:
    code = "wrong-space" if buffer.space != VIRTUAL else "unmapped-address" if wanted == GM else "wrong-space.window"
    return Fault(code, name=name, buffer=buffer.name, wanted=wanted.upper(), found=buffer.space.upper(), **facts)


def misaligned(name: str, buffer: Buffer, address: int, alignment: int, **facts: str) -> Fault:
    offset, excess = address - buffer.start, address % alignment
    return Fault("misaligned", name=name, buffer=buffer.name, offset=offset, excess=excess, unit=alignment, **facts)


def misplaced_buffer(name: str, space: str, start: int, alignment: int) -> Fault:
    return Fault("misplaced-buffer", name=name, start=start, space=space.upper(), alignment=alignment)


def in_reserved_ub(name: str, end: int, size: int) -> Fault:
    return Fault("reserved-ub", name=name, end=end, size=size)


def memory_full(name: str, space: str, start: int, end: int, chip: str, size: int) -> Fault:
    return Fault("local-memory-full", space=space.upper(), name=name, start=start, end=end, chip=chip, size=size)


def out_of_bounds(name: str, buffer: Buffer, low: int, high: int, **facts: str) -> Fault:
    if buffer.space == GM and buffer.id < 0:
        return Fault("rdma-reached" if low in RDMA_QUEUES else "no-allocation", name=name, address=low, **facts)
    size, label = buffer.end - buffer.start, buffer.label(low, high)
    if buffer.freed_at is not None:
        return freed("use-after-free", buffer, name=name, label=label, **facts)
    if buffer.in_window and buffer.site < 0 and low >= buffer.start:  # a whole window, which no line has allocated
        code, needed = f"past-window.{buffer.name.removesuffix('_window')}", high - buffer.start
        sizes = {"size": size, "needed": needed, "mib": -(-needed >> 20)}
        return Fault(code, name=name, label=label, rank=buffer.owner, **sizes, **facts)
    return Fault(
        "out-of-bounds.early" if low < buffer.start else "out-of-bounds",
        name=name,
        label=f"{label} on rank {buffer.owner}" if buffer.in_window else label,
        buffer=buffer.name,
        elements=size // buffer.dtype.itemsize,
        size=size,
        before=buffer.start - low,
        needed=high - buffer.start,
        **facts,
    )


def freed(code: str, buffer: Buffer, **facts: str) -> Fault:
    """A use of a buffer after `rank.free`, whose line it cites."""
    assert buffer.freed_at is not None
    fault = Fault(code, buffer=buffer.name, **facts)
    fault.freed = buffer.freed_at, buffer.name
    return fault
