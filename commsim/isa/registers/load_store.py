"""Loads and stores between UB and registers. A distribution is a table from a register's bytes to UB's."""

from collections.abc import Callable
from enum import Enum, auto
from functools import cache
from typing import overload

import numpy as np

from ...diagnostics.findings import Finding, Kind
from ...errors import Fault
from ...machine import operand_errors, taint
from ...machine.core import Core
from ...machine.local_memory import BLOCK, LocalBuffer
from ...machine.operand import Operand
from ...machine.pointer import Pointer
from ...memory.pattern import Array, dense, indexed
from ...pipes import Timeline
from .lineage import (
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
from .register_checks import INTEGERS, common_type, require, require_mask
from .vector_function import Function, running

_BYTE = np.dtype(np.uint8)
_EACH_BYTE = np.arange(VECTOR_REG_WIDTH)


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
        lane, byte = np.divmod(_EACH_BYTE, size)
        wide = 4 if kind.endswith("4") else 2
        tables: dict[str, Callable[[], list[Array]]] = {
            "NORM": lambda: [_EACH_BYTE],
            "BRC": lambda: [byte],
            "BLK": lambda: [_EACH_BYTE % BLOCK],
            "E2B": lambda: [_EACH_BYTE // BLOCK * size + byte],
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


@overload
def LoadAlign(dst: RegTensor, src: Pointer, /, *, dist: LoadDist = ...) -> None: ...
@overload
def LoadAlign(dst0: RegTensor, dst1: RegTensor, src: Pointer, /, *, dist: LoadDist) -> None: ...
def LoadAlign(*operands: RegTensor | Pointer, dist: LoadDist = LoadDist.DIST_NORM) -> None:
    """Fill a register from UB, or with DINTLV two. It takes no mask, and so may read stale bytes.

    Lanes that a mask later discards are no use of those bytes, even if they lie beyond the allocation.
    """
    name, function = "LoadAlign", running("LoadAlign")
    require(name, "dist", dist, LoadDist)
    layout = _layout(dist, 1)
    registers, site = _registers(name, dist, layout, operands[:-1]), function.core.locate()
    buffer, start = _place(function.core, name, "src", operands[-1], layout.alignment)

    def act() -> None:
        for register, places in zip(registers, layout.places, strict=True):
            _load(function, name, site, buffer, start, places, register, Lineage(), registers)

    function.run(act)


@overload
def StoreAlign(dst: Pointer, src: RegTensor, mask: MaskReg, /, *, dist: StoreDist = ...) -> None: ...
@overload
def StoreAlign(dst: Pointer, src0: RegTensor, src1: RegTensor, mask: MaskReg, /, *, dist: StoreDist) -> None: ...
def StoreAlign(dst: Pointer, /, *operands: RegTensor | MaskReg, dist: StoreDist = StoreDist.DIST_NORM) -> None:
    """Write a register's enabled lanes to UB, or with INTLV all lanes of two."""
    name, function = "StoreAlign", running("StoreAlign")
    require(name, "dist", dist, StoreDist)
    mask = operands[-1] if operands else None
    if _layout(dist, 1).obeys_mask:
        require_mask(name, mask)
    require(name, "mask", mask, MaskReg)
    registers, site = _registers(name, dist, _layout(dist, 1), operands[:-1]), function.core.locate()
    layout = _layout(dist, registers[0].dtype.itemsize)
    buffer, start = _place(function.core, name, "dst", dst, layout.alignment)

    def act() -> None:
        assert isinstance(mask, MaskReg)
        bits, decided_by = (mask._bits, mask._lineage) if layout.obeys_mask else (ALL_BYTES, Lineage())
        decided_by.use(ALL_BYTES)  # it takes a value to disable a lane, too
        if decided_by.tags is not None:  # other junk would have enabled them
            bits |= as_bits(decided_by.tags != 0)
        on = enabled(bits, layout.size)
        for register, places in zip(registers, layout.places, strict=True):
            _store(function, name, site, buffer, start, places, register, on, decided_by, registers)

    function.run(act)


def Gather(dst: RegTensor, base: Pointer, index: RegTensor, mask: MaskReg) -> None:
    """Each enabled lane loads `base[index]`, and the others become 0. `index` has lanes of the same size."""
    _by_index("Gather", dst, base, index, mask)


def Scatter(base: Pointer, src: RegTensor, index: RegTensor, mask: MaskReg) -> None:
    """Each enabled lane stores to `base[index]`. Lanes with one index and different values race."""
    _by_index("Scatter", src, base, index, mask)


def _by_index(name: str, register: RegTensor, base: Pointer, index: RegTensor, mask: MaskReg) -> None:
    function = running(name)
    size, core = common_type(name, (), register=register).itemsize, function.core
    common_type(name, tuple(each for each in INTEGERS if each.itemsize == size), index=index)
    require_mask(name, mask)
    (buffer, start), site = _place(core, name, "base", base, size), core.locate()

    def act() -> None:
        on = enabled(mask._bits, size)
        indices, lineage = function.read(index.view(f"u{size}"), site)
        lineage = blend([(lineage, on), (mask._lineage, EVERYWHERE)], size)
        lineage.use(ALL_BYTES)
        if lineage.tags is not None:
            core.uninit.used(lineage.tags, site, f"the index of {name}")
        elements = np.minimum(indices.astype(np.uint64), 1 << 40).astype(np.int64)
        places = np.where(on.by_byte, (elements * size).repeat(size) + _EACH_BYTE % size, -1)
        if name == "Gather":
            _load(function, name, site, buffer, start, places, register, lineage, [register])
        else:
            _check_collisions(function, site, buffer, start, elements, register, on)
            _store(function, name, site, buffer, start, places, register, on, lineage, [register])

    function.run(act)


def _check_collisions(
    function: Function, site: int, buffer: LocalBuffer, start: int, elements: Array, register: RegTensor, on: Enabled
) -> None:
    """The vendor leaves open which of the lanes with one index is stored."""
    core, size, lanes = function.core, register.dtype.itemsize, np.flatnonzero(on.lanes)
    lanes, values = lanes[elements[lanes].argsort(kind="stable")], function.read(register.view(f"u{size}"), site)[0]
    clashes = np.flatnonzero((np.diff(elements[lanes]) == 0) & (np.diff(values[lanes]) != 0))
    if clashes.size:
        first, second = lanes[clashes[0] : clashes[0] + 2]
        address = start + size * int(elements[first])
        where = core.site(site, Timeline.V, "write", f"{buffer.label(address, address + size)} in UB")
        finding = Finding(
            Kind.RACE,
            f"lanes {first} and {second} of a Scatter write different values to one element of `{buffer.name}`",
            (where, where),
            why="which of them is kept is not defined",
            fix="give each enabled lane its own index",
        )
        core.recorder.report(("scatter", site), lambda: finding)


def _registers(name: str, dist: Enum, layout: _Layout, given: tuple[object, ...]) -> list[RegTensor]:
    registers = [each for each in given if isinstance(each, RegTensor)]
    if len(given) != len(layout.places) or len(registers) != len(given):
        raise Fault(
            "invalid",
            f"{name} with {dist.name} takes {len(layout.places)} of reg.RegTensor, but is given "
            f"({', '.join(type(each).__name__ for each in given)})",
            "the destination comes first; give the distribution as `dist=`",
        )
    return registers


def _place(core: Core, instruction: str, name: str, pointer: object, alignment: int) -> tuple[LocalBuffer, int]:
    if not isinstance(pointer, Pointer):
        raise operand_errors.not_a_pointer(instruction, name, pointer)
    if type(pointer._buffer) is not LocalBuffer or pointer._buffer.owner != core.serial:
        core.operand(instruction, name, pointer, dense(1, 1))
    assert isinstance(pointer._buffer, LocalBuffer)
    if pointer._address % alignment:
        raise operand_errors.misaligned(instruction, name, pointer._buffer, pointer._address, alignment)
    return pointer._buffer, pointer._address


def _within_ub(instruction: str, name: str, site: int, operand: Operand) -> Operand:
    """The allocation's own bounds are the function's to check."""
    if operand.start < 0 or operand.end > operand.memory.size:
        fault = operand_errors.out_of_bounds(instruction, name, operand.buffer, operand.start, operand.end)
        fault.message += ", and it runs out of UB"
        fault.site = site
        raise fault
    operand.memory.poison_up_to(operand.end)
    return operand


def _load(
    function: Function,
    name: str,
    site: int,
    buffer: LocalBuffer,
    start: int,
    places: Array,
    register: RegTensor,
    decided_by: Lineage,
    through: list[RegTensor],
) -> None:
    span = VECTOR_REG_WIDTH if places is _EACH_BYTE else max(int(places.max()) + 1, 1)
    operand = _within_ub(name, "src", site, Operand(buffer, start, dense(1, span)))
    data, tags = operand.get(_BYTE)[places], function.core.uninit.of(operand)
    if places is not _EACH_BYTE:
        data[places < 0] = 0
        tags = None if tags is None else np.where(places < 0, np.uint32(0), tags[places])
    access = function.access(name, site, operand, False, through, decided_by.after)
    access.places = places
    parts = taint.parts_of([operand]) + ([] if decided_by.source is None else [(decided_by.source, 0, 0)])
    after = access.after | 1 << access.number
    function.write(
        register, data, Lineage(tags, ((access, ALL_BYTES),), after, taint.Derived(parts) if parts else None)
    )


def _store(
    function: Function,
    name: str,
    site: int,
    buffer: LocalBuffer,
    start: int,
    places: Array,
    register: RegTensor,
    on: Enabled,
    decided_by: Lineage,
    through: list[RegTensor],
) -> None:
    values, lineage = function.read(register, site)
    sent = on.by_byte & (places >= 0)
    lineage = blend([(lineage, on), (decided_by, EVERYWHERE)], 1)
    offsets = places[sent]
    if not offsets.size:
        return
    lineage.use(ALL_BYTES if places is _EACH_BYTE else as_bits(sent))
    low = int(offsets.min())
    is_dense = (on.bits == ALL_BYTES and places is _EACH_BYTE) or bool((np.diff(offsets) == 1).all())
    pattern = dense(1, offsets.size) if is_dense else indexed(1, offsets - low)
    operand = _within_ub(name, "dst", site, Operand(buffer, start + low, pattern))
    operand.put(values.view(_BYTE)[sent], None if lineage.tags is None else lineage.tags[sent])
    taint.write(operand, lineage.source)
    function.access(name, site, operand, True, through, lineage.after)
