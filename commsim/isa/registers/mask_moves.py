"""Logic on masks, and their ways to and from UB and registers. A mask has one bit for each byte of a register."""

from collections.abc import Callable, Sequence
from enum import Enum, auto

import numpy as np
from numpy.typing import DTypeLike

from ...machine.core import Core
from ...machine.local_memory import BLOCK
from ...machine.operand_errors import field
from ...machine.pointer import Pointer, as_dtype
from ...machine.vector_registers import (
    ALL_BYTES,
    EVERYWHERE,
    VECTOR_REG_WIDTH,
    Lineage,
    MaskReg,
    RegTensor,
    as_bits,
    blend,
    constant_mask,
    enabled,
    settled,
)  # fmt: skip
from ...memory.pattern import Array
from ..definition import V, instruction, variant
from ..vector.element_types import BYTE
from .load_store import EACH_BYTE, load_bytes, place_of, store_bytes
from .rearranging import HighLowPart, interleaving, lineage_at, origins_of, packing, unpacking
from .register_checks import common_type, require, require_mask
from .vector_function import Function, running

EXPORTS = ["MaskDist"]


class MaskDist(Enum):
    """A load with US takes each bit twice, and with DS every second bit. A store with PACK keeps every second bit."""

    DIST_NORM = auto()
    DIST_US = auto()
    DIST_DS = auto()
    DIST_PACK = auto()


def _begin(core: Core, targets: Sequence[MaskReg], sources: Sequence[MaskReg] = ()) -> Function:
    function = running(core)
    for source in sources:
        require_mask(source)
    for target in targets:
        require("dst", target, MaskReg)
        target._is_written = True
    return function


def _logic(core: Core, formula: Callable[..., int], dst: MaskReg, mask: MaskReg, *sources: MaskReg) -> None:
    _begin(core, [dst], [*sources, mask]).run(_combine, formula, dst, mask, sources)


def _combine(
    function: Function, formula: Callable[..., int], dst: MaskReg, mask: MaskReg, sources: Sequence[MaskReg]
) -> None:
    """A source counts only where its other value would give another result."""
    bits, parts = [each._bits for each in sources], [(mask._lineage, EVERYWHERE)]
    result = formula(mask._bits, *bits) & ALL_BYTES
    doubts = [0 if each._lineage.tags is None else as_bits(each._lineage.tags != 0) for each in sources]
    for place, source in enumerate(sources):
        flipped = formula(mask._bits, *(each ^ ALL_BYTES * (n == place) for n, each in enumerate(bits)))
        others = [doubt for n, doubt in enumerate(doubts) if n != place]
        parts.append((source._lineage, enabled((result ^ flipped | sum(others) & mask._bits) & ALL_BYTES, 1)))
    dst._bits, dst._lineage = result, blend(parts, 1)


def _of_two(formula: Callable[..., int], core: Core, dst: MaskReg, src0: MaskReg, src1: MaskReg, mask: MaskReg) -> None:
    _logic(core, formula, dst, mask, src0, src1)


def _of_one(formula: Callable[..., int], core: Core, dst: MaskReg, src: MaskReg, mask: MaskReg | None = None) -> None:
    _logic(core, formula, dst, constant_mask(ALL_BYTES) if mask is None else mask, src)


MaskAnd = variant(_of_two, lambda on, a, b: on & a & b, V, "src0 & src1 & mask.", chips="950")
MaskOr = variant(_of_two, lambda on, a, b: on & (a | b), V, "(src0 | src1) & mask.", chips="950")
MaskXor = variant(_of_two, lambda on, a, b: on & (a ^ b), V, "(src0 ^ src1) & mask.", chips="950")
MaskSel = variant(_of_two, lambda on, a, b: on & a | ~on & b, V, "src0 where `mask` is set, else src1.", chips="950")
MaskNot = variant(_of_one, lambda on, a: on & ~a, V, "~src & mask.", chips="950")
MaskMov = variant(_of_one, lambda on, a: on & a, V, "src & mask.", chips="950")


def _rearrange(function: Function, targets: Sequence[MaskReg], sources: Sequence[MaskReg], origins: Array) -> None:
    bits = np.concatenate([*(enabled(each._bits, 1).lanes for each in sources), [False]])
    lineages = [each._lineage for each in sources]
    for target, places in zip(targets, origins, strict=True):
        target._bits, target._lineage = as_bits(bits[places]), lineage_at(lineages, places)


def _shuffle(
    joins: bool, core: Core, dtype: DTypeLike, dst0: MaskReg, dst1: MaskReg, src0: MaskReg, src1: MaskReg
) -> None:
    size, targets, sources = as_dtype(dtype).itemsize, [dst0, dst1], [src0, src1]
    _begin(core, targets, sources).run(_rearrange, targets, sources, origins_of(interleaving(size, joins), size))


def _resize(
    lanes: Callable[[int, HighLowPart], Array], core: Core, dst: MaskReg, src: MaskReg,
    part: HighLowPart = HighLowPart.LOWEST,
) -> None:  # fmt: skip
    _begin(core, [dst], [src]).run(_rearrange, [dst], [src], origins_of(lanes(1, part), 1))


MaskInterleave = variant(_shuffle, True, V, "As `Interleave`, on the bits of lanes of `dtype`.", chips="950")
MaskDeInterleave = variant(_shuffle, False, V, "As `DeInterleave`, on the bits of lanes of `dtype`.", chips="950")
MaskPack = variant(_resize, packing, V, "The even bits go into one half, and the other becomes 0.", chips="950")
MaskUnPack = variant(_resize, unpacking, V, "The bits of one half go to the even places.", chips="950")


@instruction(V, chips="950")
def MoveMask(core: Core, dst: MaskReg, dtype: DTypeLike) -> None:
    """Enable the lanes of `dtype` that the bits of `set_vector_mask` enable."""
    _begin(core, [dst])
    size = as_dtype(dtype).itemsize
    dst._bits = as_bits(enabled(core.mask_in_use().bits, 1).lanes[EACH_BYTE // size])


@instruction(V, chips="950")
def MaskGenWithRegTensor(core: Core, dst: MaskReg, src: RegTensor, offset: int) -> None:
    """`src` holds strings of one bit for each of its lanes. The string number `offset` becomes the mask."""
    size = common_type((), src=src).itemsize
    first = VECTOR_REG_WIDTH // size * field("offset", offset, 8 * size - 1)
    _begin(core, [dst]).run(_from_bits, core.locate(), dst, src, first + EACH_BYTE // size)


def _from_bits(function: Function, site: int, dst: MaskReg, src: RegTensor, places: Array) -> None:
    data, lineage = function.read(src.view(BYTE), site)
    dst._bits, dst._lineage = as_bits(np.unpackbits(data, bitorder="little")[places]), lineage.moved(places // 8)


@instruction(V, chips="950")
def LoadMask(core: Core, dst: MaskReg, src: Pointer, dist: MaskDist = MaskDist.DIST_NORM) -> None:
    """`LoadAlign` of a mask: 32 bytes, or 16 with US and 64 with DS."""
    require("dist", dist, MaskDist)
    places = {MaskDist.DIST_US: EACH_BYTE // 2, MaskDist.DIST_DS: 2 * EACH_BYTE}.get(dist, EACH_BYTE)
    function, length, loaded = _begin(core, [dst]), places[-1] // 8 + 1, RegTensor(BYTE)
    at = place_of(core, "src", src, min(length, BLOCK))
    function.run(load_bytes, at, np.where(length > EACH_BYTE, EACH_BYTE, -1), loaded, Lineage(), [loaded])
    function.run(_from_bits, at.site, dst, loaded, places)


@instruction(V, chips="950")
def MaskToBits(core: Core, dst: RegTensor, src: MaskReg, step: int) -> None:
    """A step of a mask's way to UB: every `step`-th bit goes to the start of `dst`, and the rest becomes 0."""
    common_type((), dst=dst)
    _begin(core, [], [src]).run(_to_bits, dst, src, field("step", step, 8, 1))


def _to_bits(function: Function, dst: RegTensor, src: MaskReg, step: int) -> None:
    data = np.packbits(enabled(src._bits, step).lanes, bitorder="little")
    lineage = settled(blend([(src._lineage, EVERYWHERE)], 8 * step))
    origins = np.where(len(data) > EACH_BYTE, 8 * step * EACH_BYTE, -1)
    function.write(dst, np.pad(data, (0, VECTOR_REG_WIDTH - len(data))), lineage.moved(origins))


@instruction(V, chips="950")
def StoreMask(core: Core, dst: Pointer, src: MaskReg, dist: MaskDist = MaskDist.DIST_NORM) -> None:
    """`StoreAlign` of a mask: 32 bytes, or 16 with PACK."""
    require("dist", dist, MaskDist)
    function, step, bits = _begin(core, [], [src]), 1 + (dist is MaskDist.DIST_PACK), RegTensor(BYTE)
    at, places = place_of(core, "dst", dst, BLOCK // step), np.where(BLOCK // step > EACH_BYTE, EACH_BYTE, -1)
    function.run(_to_bits, bits, src, step)
    function.run(store_bytes, at, places, bits, EVERYWHERE, Lineage(), [bits])
