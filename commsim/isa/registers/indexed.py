"""Loads and stores of registers whose addresses are not consecutive: by an index a lane, or block by block."""

import numpy as np

from ...diagnostics.core_findings import LocalAccess, scatter_race
from ...log.records import VECTOR_PIPE
from ...machine.core import Core
from ...machine.local_memory import BLOCK
from ...machine.operand_errors import field, misaligned
from ...machine.pointer import Pointer
from ...machine.vector_registers import (
    ALL_BYTES,
    EVERYWHERE,
    Enabled,
    Lineage,
    MaskReg,
    RegTensor,
    as_bits,
    blend,
    enabled,
)
from ...memory.pattern import Array
from ..definition import V, instruction
from .load_store import EACH_BYTE, Place, load_bytes, place_of, store_bytes
from .register_checks import INTEGERS, WORDS, common_type, require_mask
from .vector_function import Function, running

_BLOCK_OF, _IN_BLOCK = np.divmod(EACH_BYTE, BLOCK)


@instruction(V, chips="950")
def Gather(core: Core, dst: RegTensor, base: Pointer, index: RegTensor, mask: MaskReg) -> None:
    """Each enabled lane loads `base[index]`, and the others become 0.

    `index` has lanes of the same size, or of 32 bits for 64. Bytes go to lanes of 16 bits, with zeros above.
    """
    _by_index(core, False, dst, base, index, mask)


@instruction(V, chips="950")
def Scatter(core: Core, base: Pointer, src: RegTensor, index: RegTensor, mask: MaskReg) -> None:
    """Each enabled lane stores to `base[index]`. Lanes with one index and different values race.

    Of bytes, only the even lanes are stored, and `index` has lanes of 16 bits.
    """
    _by_index(core, True, src, base, index, mask)


def _by_index(core: Core, is_store: bool, register: RegTensor, base: Pointer, index: RegTensor, mask: MaskReg) -> None:
    function, size = running(core), common_type((), register=register).itemsize
    sizes = {1: (1, 2), 8: (4, 8)}.get(size, (size,))
    lane = max(size, common_type(tuple(each for each in INTEGERS if each.itemsize in sizes), index=index).itemsize)
    require_mask(mask)
    size = 1 if size == 2 and isinstance(base, Pointer) and base.dtype.itemsize == 1 else size
    function.run(_move_by_index, place_of(core, "base", base, size), is_store, register, index, mask, size, lane)


def _move_by_index(
    function: Function, at: Place, is_store: bool, register: RegTensor, index: RegTensor, mask: MaskReg,
    size: int, lane: int,
) -> None:  # fmt: skip
    """An element of `size` bytes lies at the start of each lane."""
    on = enabled(mask._bits, lane)
    elements, lineage = _indices(function, at, index, on.lanes, mask)
    places = np.where(on.by_byte & (EACH_BYTE % lane < size), (elements * size).repeat(lane) + EACH_BYTE % lane, -1)
    if is_store:
        values = function.read(register.view(f"u{size}"), at.site)[0][:: lane // size]
        _refuse_collisions(function, at, elements, values, on)
        store_bytes(function, at, places, register, on, lineage, [register])
    else:
        load_bytes(function, at, places, register, lineage, [register])


def _indices(function: Function, at: Place, index: RegTensor, lanes: Array, mask: MaskReg) -> tuple[Array, Lineage]:
    """Its first numbers, one for each of `lanes`. Those of the enabled ones must be initialised."""
    size = index.dtype.itemsize
    numbers, lineage = function.read(index.view(f"u{size}"), at.site)
    lineage = blend([(lineage, enabled(as_bits(lanes.repeat(size)), size)), (mask._lineage, EVERYWHERE)], size)
    lineage.use(ALL_BYTES)
    if lineage.tags is not None:
        function.core.uninit.used(lineage.tags, at.site, f"the index of {at.instruction}", VECTOR_PIPE)
    return np.minimum(numbers[: len(lanes)].astype(np.uint64), 1 << 40).astype(np.int64), lineage


def _refuse_collisions(function: Function, at: Place, elements: Array, values: Array, on: Enabled) -> None:
    """The vendor leaves open which of the lanes with one index is stored."""
    core, size, lanes = function.core, values.itemsize, np.flatnonzero(on.lanes)
    lanes = lanes[elements[lanes].argsort(kind="stable")]
    clashes = np.flatnonzero((np.diff(elements[lanes]) == 0) & (np.diff(values[lanes]) != 0))
    if clashes.size:
        first, second = lanes[clashes[0] : clashes[0] + 2]
        address = at.start + size * int(elements[first])
        store = LocalAccess(
            core.site(at.site, V), V, True, at.buffer.name, at.buffer.label(address, address + size), "ub"
        )
        core.recorder.report(("scatter", at.site), lambda: scatter_race(store, first, second))


@instruction(V, chips="950")
def GatherB(core: Core, dst: RegTensor, base: Pointer, index: RegTensor, mask: MaskReg) -> None:
    """Block k comes from `index[k]` bytes after `base`, which is a multiple of 32. Disabled lanes become 0."""
    function = running(core)
    common_type((), dst=dst), common_type(WORDS, index=index)
    require_mask(mask)
    function.run(_gather_blocks, place_of(core, "base", base, BLOCK), dst, index, mask)


def _gather_blocks(function: Function, at: Place, dst: RegTensor, index: RegTensor, mask: MaskReg) -> None:
    on = enabled(mask._bits, dst.dtype.itemsize).by_byte
    blocks = on.reshape(-1, BLOCK).max(axis=1)
    starts, lineage = _indices(function, at, index, blocks, mask)
    if (wrong := starts[blocks & (starts % BLOCK != 0)]).size:
        fault = misaligned("base + index", at.buffer, at.start + int(wrong[0]), BLOCK)
        fault.site, fault.pipe, fault.facts["instruction"] = at.site, V, at.instruction
        raise fault
    load_bytes(function, at, np.where(on, starts[_BLOCK_OF] + _IN_BLOCK, -1), dst, lineage, [dst])


@instruction(V, chips="950")
def LoadBlocks(core: Core, dst: RegTensor, src: Pointer, stride: int, mask: MaskReg) -> None:
    """`LoadAlign` with DATA_BLOCK_COPY: eight blocks, `stride` blocks apart. One with no enabled lane becomes 0."""
    _by_block(core, False, dst, "src", src, stride, mask)


@instruction(V, chips="950")
def StoreBlocks(core: Core, dst: Pointer, src: RegTensor, stride: int, mask: MaskReg) -> None:
    """`StoreAlign` with DATA_BLOCK_COPY: the enabled lanes of eight blocks, `stride` blocks apart."""
    _by_block(core, True, src, "dst", dst, stride, mask)


def _by_block(
    core: Core, is_store: bool, register: RegTensor, name: str, pointer: Pointer, stride: int, mask: MaskReg
) -> None:
    function, places = running(core), BLOCK * field("stride", stride, 65535) * _BLOCK_OF + _IN_BLOCK
    common_type((), register=register)
    require_mask(mask)
    function.run(_move_blocks, place_of(core, name, pointer, BLOCK), is_store, register, places, mask)


def _move_blocks(
    function: Function, at: Place, is_store: bool, register: RegTensor, places: Array, mask: MaskReg
) -> None:
    on = enabled(mask._bits, register.dtype.itemsize)
    mask._lineage.use(ALL_BYTES)
    if is_store:
        store_bytes(function, at, places, register, on, mask._lineage, [register])
    else:
        is_loaded = on.by_byte.reshape(-1, BLOCK).max(axis=1)[_BLOCK_OF]
        load_bytes(function, at, np.where(is_loaded, places, -1), register, mask._lineage, [register])
