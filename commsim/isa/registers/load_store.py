"""Loads and stores between UB and registers. A distribution is a table from a register's bytes to UB's."""

from collections.abc import Callable
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

import numpy as np

from ..._engine import Derived, Operand, parts_of
from ...errors import Fault
from ...machine.core import Core
from ...machine.local_memory import BLOCK, LocalBuffer
from ...machine.operand_errors import misaligned, not_a_pointer, out_of_bounds
from ...machine.pointer import Pointer
from ...machine.vector_registers import (
    ALL_BYTES,
    EVERYWHERE,
    VECTOR_REG_WIDTH,
    Enabled,
    Lineage,
    MaskReg,
    RegTensor,
    as_bits,
    blend,
    enabled,
)
from ...memory.pattern import Array, Pattern, dense, indexed
from ..definition import V, instruction
from .register_checks import require, require_mask
from .vector_function import Function, running

EXPORTS = ["LoadDist", "StoreDist"]
_BYTE = np.dtype(np.uint8)
EACH_BYTE = np.arange(VECTOR_REG_WIDTH)


class LoadDist(Enum):
    """How `LoadAlign` spreads UB over a register; the suffix is an element's size in bits.

    BRC repeats one element and BLK one block; E2B repeats each of eight elements over a block. US takes each
    element twice, DS every second one. UNPACK extends elements with zeros. DINTLV fills two registers.
    """

    DIST_NORM = auto()
    DIST_BRC_B8 = auto()
    DIST_BRC_B16 = auto()
    DIST_BRC_B32 = auto()
    DIST_US_B8 = auto()
    DIST_US_B16 = auto()
    DIST_DS_B8 = auto()
    DIST_DS_B16 = auto()
    DIST_UNPACK_B8 = auto()
    DIST_UNPACK_B16 = auto()
    DIST_UNPACK_B32 = auto()
    DIST_UNPACK4_B8 = auto()
    DIST_BLK = auto()
    DIST_E2B_B16 = auto()
    DIST_E2B_B32 = auto()
    DIST_DINTLV_B8 = auto()
    DIST_DINTLV_B16 = auto()
    DIST_DINTLV_B32 = auto()


class StoreDist(Enum):
    """How `StoreAlign` lays a register out in UB; the suffix is a lane's size in bits.

    PACK keeps the low half of each lane, and PACK4 the low quarter. FIRST_ELEMENT stores lane 0, and INTLV
    two registers' lanes in turn; these two ignore the mask.
    """

    DIST_NORM = auto()
    DIST_NORM_B8 = auto()
    DIST_NORM_B16 = auto()
    DIST_NORM_B32 = auto()
    DIST_FIRST_ELEMENT_B8 = auto()
    DIST_FIRST_ELEMENT_B16 = auto()
    DIST_FIRST_ELEMENT_B32 = auto()
    DIST_PACK_B16 = auto()
    DIST_PACK_B32 = auto()
    DIST_PACK_B64 = auto()
    DIST_PACK4_B32 = auto()
    DIST_INTLV_B8 = auto()
    DIST_INTLV_B16 = auto()
    DIST_INTLV_B32 = auto()


class _Layout:
    """For each register of an instruction, the UB offset of each of its bytes; -1 where there is none."""

    def __init__(self, dist: LoadDist | StoreDist, default_size: int) -> None:
        name = dist.name.removeprefix("DIST_")
        kind, _, bits = name.rpartition("_B") if name[-1].isdigit() else (name, "", "")
        self.size = size = int(bits) // 8 if bits else default_size
        lane, byte = np.divmod(EACH_BYTE, size)
        wide = 4 if kind.endswith("4") else 2
        tables: dict[str, Callable[[], list[Array]]] = {
            "NORM": lambda: [EACH_BYTE],
            "BRC": lambda: [byte],
            "BLK": lambda: [EACH_BYTE % BLOCK],
            "E2B": lambda: [EACH_BYTE // BLOCK * size + byte],
            "US": lambda: [lane // 2 * size + byte],
            "DS": lambda: [2 * lane * size + byte],
            "UNPACK": lambda: [np.where(lane % wide, -1, lane // wide * size + byte)],
            "PACK": lambda: [np.where(byte < size // wide, lane * (size // wide) + byte, -1)],
            "FIRST_ELEMENT": lambda: [np.where(lane, -1, byte)],
            "INTLV": lambda: [(2 * lane + odd) * size + byte for odd in (0, 1)],
        }
        self.places = tables[kind.removesuffix("4").replace("DINTLV", "INTLV")]()
        self.alignment = min(BLOCK, int(self.places[0].max()) + 1)
        self.obeys_mask = kind not in ("FIRST_ELEMENT", "INTLV")


_layout = cache(_Layout)


class Place(NamedTuple):
    """Where in UB an instruction's offsets start."""

    instruction: str
    site: int
    buffer: LocalBuffer
    start: int


@instruction(V, chips="950")
def LoadAlign(core: Core, *operands: RegTensor | Pointer, dist: LoadDist = LoadDist.DIST_NORM) -> None:
    """`(dst, src)` fills a register from UB, and with DINTLV `(dst0, dst1, src)` two.

    It takes no mask, and so may read stale bytes. Lanes that a mask later discards are no use of those bytes, even if
    they lie beyond the allocation.
    """
    function = running(core)
    require("dist", dist, LoadDist)
    layout = _layout(dist, 1)
    registers = _registers(dist, layout, operands[:-1])
    function.run(_load_all, place_of(core, "src", operands[-1], layout.alignment), layout, registers)


def _load_all(function: Function, at: Place, layout: _Layout, registers: list[RegTensor]) -> None:
    for register, places in zip(registers, layout.places, strict=True):
        load_bytes(function, at, places, register, Lineage(), registers)


@instruction(V, chips="950")
def StoreAlign(
    core: Core, dst: Pointer, /, *operands: RegTensor | MaskReg, dist: StoreDist = StoreDist.DIST_NORM
) -> None:
    """`(dst, src, mask)` writes a register's enabled lanes. With INTLV, `(dst, src0, src1, mask)` writes two."""
    function = running(core)
    require("dist", dist, StoreDist)
    mask = operands[-1] if operands else None
    if _layout(dist, 1).obeys_mask:
        require_mask(mask)
    require("mask", mask, MaskReg)
    registers = _registers(dist, _layout(dist, 1), operands[:-1])
    layout = _layout(dist, registers[0].dtype.itemsize)
    function.run(_store_all, place_of(core, "dst", dst, layout.alignment), layout, registers, mask)


def _store_all(function: Function, at: Place, layout: _Layout, registers: list[RegTensor], mask: MaskReg) -> None:
    bits, decided_by = (mask._bits, mask._lineage) if layout.obeys_mask else (ALL_BYTES, Lineage())
    decided_by.use(ALL_BYTES)  # it takes a value to disable a lane, too
    if decided_by.tags is not None:  # other uninitialised data would have enabled them
        bits |= as_bits(decided_by.tags != 0)
    for register, places in zip(registers, layout.places, strict=True):
        store_bytes(function, at, places, register, enabled(bits, layout.size), decided_by, registers)


def _registers(dist: Enum, layout: _Layout, given: tuple[object, ...]) -> list[RegTensor]:
    registers = [each for each in given if isinstance(each, RegTensor)]
    if len(given) != len(layout.places) or len(registers) != len(given):
        types = ", ".join(type(each).__name__ for each in given)
        raise Fault("register-count", dist=dist.name, count=len(layout.places), given=types)
    return registers


def place_of(core: Core, name: str, pointer: object, alignment: int) -> Place:
    if not isinstance(pointer, Pointer):
        raise not_a_pointer(name, pointer)
    if type(pointer._buffer) is not LocalBuffer or pointer._buffer.owner != core.serial:
        core.operand(name, pointer, dense(1, 1))
    assert isinstance(pointer._buffer, LocalBuffer)
    if pointer._address % alignment:
        raise misaligned(name, pointer._buffer, pointer._address, alignment)
    return Place(core.issuing.name, core.locate(), pointer._buffer, pointer._address)


def _within_ub(name: str, at: Place, offset: int, pattern: Pattern) -> Operand:
    """The allocation's own bounds are checked when the function ends."""
    operand = Operand(at.buffer, at.start + offset, pattern)
    if operand.start < 0 or operand.end > operand.memory.size:
        fault = out_of_bounds(name, at.buffer, operand.start, operand.end, instruction=at.instruction)
        fault.code, fault.site, fault.pipe = "out-of-bounds.outside-ub", at.site, V
        raise fault
    return operand


def load_bytes(
    function: Function, at: Place, places: Array, register: RegTensor, decided_by: Lineage, through: list[RegTensor]
) -> None:
    span = VECTOR_REG_WIDTH if places is EACH_BYTE else max(int(places.max()) + 1, 1)
    operand = _within_ub("src", at, 0, dense(1, span))
    data, tags = operand.get(_BYTE)[places], function.core.uninit.of(operand)
    if places is not EACH_BYTE:
        data[places < 0] = 0
        tags = None if tags is None else np.where(places < 0, np.uint32(0), tags[places])
    access = function.access(at.instruction, at.site, operand, False, through, decided_by.after)
    access.places = places
    parts = parts_of([operand]) + ([] if decided_by.source is None else [(decided_by.source, 0, 0)])
    after, source = access.after | 1 << access.number, Derived(parts) if parts else None
    function.write(register, data, Lineage(tags, ((access, ALL_BYTES),), after, source))


def store_bytes(
    function: Function, at: Place, places: Array, register: RegTensor,
    on: Enabled, decided_by: Lineage, through: list[RegTensor],
) -> None:  # fmt: skip
    values, lineage = function.read(register, at.site)
    sent = on.by_byte & (places >= 0)
    lineage = blend([(lineage, on), (decided_by, EVERYWHERE)], 1)
    offsets = places[sent]
    if not offsets.size:
        return
    lineage.use(ALL_BYTES if places is EACH_BYTE else as_bits(sent))
    low = int(offsets.min())
    is_dense = (on.bits == ALL_BYTES and places is EACH_BYTE) or bool((np.diff(offsets) == 1).all())
    operand = _within_ub("dst", at, low, dense(1, offsets.size) if is_dense else indexed(1, offsets - low))
    operand.put(values.view(_BYTE)[sent], None if lineage.tags is None else lineage.tags[sent])
    operand.set_source(lineage.source)
    function.access(at.instruction, at.site, operand, True, through, lineage.after)
