"""Operand checks that all instructions share. Each message names the instruction, the operand and the cure."""

from operator import index
from typing import SupportsIndex

from ..chips import Chip
from ..errors import Fault
from ..memory.buffer import GM, VIRTUAL, Buffer
from .pointer import Pointer


def field(instruction: str, name: str, value: SupportsIndex, most: int, least: int = 0) -> int:
    """An integer operand that the hardware keeps in a field of limited width."""
    try:
        number = index(value)
    except TypeError:
        raise Fault(
            "invalid", f"`{name}` of {instruction} is {value!r}, which is no integer", "divide with //"
        ) from None
    if not least <= number <= most:
        raise Fault(
            "invalid",
            f"`{name}` of {instruction} is {number}, but the hardware takes {least} to {most}",
            "keep it within that range; larger work needs several instructions",
        )
    return number


def on_950(instruction: str, chip: Chip) -> None:
    """For an instruction that the older chips lack."""
    if chip.family != "950":
        raise Fault(
            "invalid",
            f"{instruction} exists only on the Ascend 950 (--chip 950), and this job runs on {chip.name}",
            'run with --chip 950; in Python and in a scenario file, that is chip = "950"',
        )


def before_950(instruction: str, chip: Chip, instead: str) -> None:
    """For a data path that the 950 has dropped."""
    if chip.family == "950":
        raise Fault(
            "invalid",
            f"{instruction} exists only before the Ascend 950 (--chip A2 or A3), and this job runs on {chip.name}",
            f"{instead}, or run with --chip A2",
        )


def not_a_pointer(instruction: str, name: str, value: object) -> Fault:
    return Fault(
        "invalid",
        f"`{name}` of {instruction} must be a pointer, but is of type {type(value).__name__}",
        "pointers come from rank.to_device, group.alloc, cce.alloc and cce.pointer",
    )


def wrong_space(instruction: str, name: str, pointer: Pointer, wanted: str) -> Fault:
    buffer = pointer._buffer
    if buffer.space == VIRTUAL and wanted == GM:
        return Fault(
            "invalid",
            f"`{name}` of {instruction} is the virtual address of `{buffer.name}`, which names no rank",
            f"pass cce.map_virtual_addr({buffer.name}, rank), even for this rank's own window",
        )
    found = "a window" if buffer.space == VIRTUAL else buffer.space.upper()
    return Fault(
        "invalid",
        f"`{name}` of {instruction} must be in {wanted.upper()}, but `{buffer.name}` is in {found}",
        "check the order of the operands; the destination comes first",
    )


def misaligned(instruction: str, name: str, buffer: Buffer, address: int, alignment: int) -> Fault:
    return Fault(
        "misaligned",
        f"`{name}` of {instruction} is at byte {address - buffer.start} of `{buffer.name}`, "
        f"{address % alignment} past a multiple of {alignment}",
        f"start the operand at a multiple of {alignment} bytes",
    )


def freed(buffer: Buffer, message: str, fix: str) -> Fault:
    """A use of a buffer after `rank.free`, whose line it cites."""
    assert buffer.freed_at is not None
    fault = Fault("out-of-bounds", message, fix)
    fault.earlier = buffer.freed_at, "frees", buffer.name
    return fault


def out_of_bounds(instruction: str, name: str, buffer: Buffer, low: int, high: int) -> Fault:
    if buffer.freed_at is not None:
        return freed(
            buffer,
            f"`{name}` of {instruction} touches {buffer.label(low, high)}, but `{buffer.name}` has been freed",
            "call rank.free only after the buffer's last use",
        )
    if buffer.space == GM and buffer.id < 0:
        return Fault(
            "out-of-bounds",
            f"`{name}` of {instruction} is at {low:#x}, which is in no allocation",
            "check how the address was computed",
        )
    size = buffer.end - buffer.start
    where = f" on rank {buffer.owner}" if buffer.in_window else ""
    return Fault(
        "out-of-bounds",
        f"`{name}` of {instruction} touches {buffer.label(low, high)}{where}, but `{buffer.name}` has "
        f"{size // buffer.dtype.itemsize} elements ({size} bytes)",
        f"it starts {buffer.start - low} bytes too early; check the offset"
        if low < buffer.start
        else f"shorten the access, or allocate {high - buffer.start} bytes or more",
    )
