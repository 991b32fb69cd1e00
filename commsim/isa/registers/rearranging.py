"""Register instructions that move lanes to other places, and the AR register in which `Squeeze` counts them."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from ...errors import Fault
from ...machine.core import Core
from ...machine.vector_registers import (
    ALL_BYTES,
    EVERYWHERE,
    VECTOR_REG_WIDTH,
    Lineage,
    MaskReg,
    RegTensor,
    blend,
    enabled,
    settled,
)  # fmt: skip
from ...memory.pattern import Array
from ..definition import V, instruction, query, variant
from ..vector.element_types import BYTE
from ..vector.state import Register, read_interlocked, register
from .register_checks import INTEGERS, common_type, require, require_mask
from .vector_function import Function, running

EXPORTS = ["HighLowPart"]


class HighLowPart(IntEnum):
    LOWEST = 0
    HIGHEST = 1


class Squeezed:
    """In bytes."""

    def __init__(self) -> None:
        self.total = self.last = 0
        self.lineage = Lineage()

    def publish(self, core: Core) -> None:
        target, tags = register(core, Register.AR, 8), self.lineage.tags
        target.put(np.array([self.total], np.uint64), None if tags is None else tags.max(keepdims=True))
        target.set_source(self.lineage.source)


def rearrange(core: Core, targets: Sequence[RegTensor], sources: Sequence[RegTensor], lanes: Array) -> None:
    """The lanes of all `targets` in a row take those of all `sources` at the places `lanes`; -1 stands for 0."""
    running(core).run(_rearrange, core.locate(), targets, sources, lanes)


def origins_of(lanes: Array, size: int) -> Array:
    """The places of the bytes of those lanes, with a row for each register."""
    found = np.where(lanes[:, None] < 0, -1, size * lanes[:, None] + np.arange(size))
    return found.reshape(-1, VECTOR_REG_WIDTH)


def lineage_at(lineages: Sequence[Lineage], origins: Array) -> Lineage:
    """That of a value whose bytes lie at `origins` in several registers in a row."""
    number, within = np.divmod(origins, VECTOR_REG_WIDTH)
    return blend([(each.moved(np.where(number == n, within, -1)), EVERYWHERE) for n, each in enumerate(lineages)], 1)


def _rearrange(
    function: Function, site: int, targets: Sequence[RegTensor], sources: Sequence[RegTensor], lanes: Array,
    decided_by: Lineage | None = None,
) -> None:  # fmt: skip
    data, lineages = zip(*(function.read(each.view(BYTE), site) for each in sources), strict=True)
    joined = np.concatenate([*data, np.zeros(1, BYTE)])
    for target, origins in zip(targets, origins_of(lanes, targets[0].dtype.itemsize), strict=True):
        parts = [lineage_at(lineages, origins), decided_by or Lineage()]
        function.write(target, joined[origins], blend([(each, EVERYWHERE) for each in parts], 1))


def interleaving(size: int, joins: bool) -> Array:
    """The `lanes` of two results from two sources."""
    return np.arange(2 * VECTOR_REG_WIDTH // size).reshape((2, -1) if joins else (-1, 2)).T.reshape(-1)


def packing(size: int, part: HighLowPart) -> Array:
    """The `lanes` that put every second lane of this size into one half."""
    require("part", part, HighLowPart)
    even = np.arange(0, VECTOR_REG_WIDTH // size, 2)
    return np.concatenate([even, np.full(len(even), -1)][:: -1 if part else 1])


def unpacking(size: int, part: HighLowPart) -> Array:
    """The reverse of `packing`."""
    require("part", part, HighLowPart)
    half = VECTOR_REG_WIDTH // size // 2
    return np.stack([np.arange(half) + half * part, np.full(half, -1)], axis=1).reshape(-1)


def _shuffle(joins: bool, core: Core, dst0: RegTensor, dst1: RegTensor, src0: RegTensor, src1: RegTensor) -> None:
    size = common_type((), dst0=dst0, dst1=dst1, src0=src0, src1=src1).itemsize
    rearrange(core, [dst0, dst1], [src0, src1], interleaving(size, joins))


Interleave = variant(_shuffle, True, V, "The lanes of `src0` and `src1` in turn fill `dst0` and `dst1`.", chips="950")
DeInterleave = variant(_shuffle, False, V, "Even lanes of both sources go to `dst0`, and odd to `dst1`.", chips="950")


def _narrow_type(narrow: RegTensor, wide: RegTensor) -> np.dtype:
    dtype = common_type(INTEGERS, narrow=narrow)
    if common_type(INTEGERS, wide=wide).itemsize != 2 * dtype.itemsize:
        raise Fault("pack-types", narrow=dtype.name, wide=wide.dtype.name)
    return dtype


@instruction(V, chips="950")
def Pack(core: Core, dst: RegTensor, src: RegTensor, part: HighLowPart = HighLowPart.LOWEST) -> None:
    """The lower half of each integer goes into one half of `dst`, and the other half becomes 0."""
    rearrange(core, [dst], [src], packing(_narrow_type(dst, src).itemsize, part))


@instruction(V, chips="950")
def UnPack(core: Core, dst: RegTensor, src: RegTensor, part: HighLowPart = HighLowPart.LOWEST) -> None:
    """The integers in one half of `src` get twice as wide."""
    dtype = _narrow_type(src, dst)
    rearrange(core, [dst.view(dtype)], [src], unpacking(dtype.itemsize, part))
    running(core).run(_extend, core.locate(), dst, dtype)


def _extend(function: Function, site: int, dst: RegTensor, narrow: np.dtype) -> None:
    values, lineage = function.read(dst.view(narrow), site)
    size = dst.dtype.itemsize
    function.write(dst, values[::2].astype(dst.dtype), blend([(lineage, EVERYWHERE)], size).bundled(size))


@instruction(V, chips="950")
def GatherLanes(core: Core, dst: RegTensor, src: RegTensor, index: RegTensor) -> None:
    """`Gather` from a register: lane k becomes lane `index[k]` of `src`, modulo the number of lanes."""
    function, size = running(core), common_type((), dst=dst, src=src).itemsize
    common_type(tuple(each for each in INTEGERS if each.itemsize == size), index=index)
    function.run(_gather_lanes, core.locate(), dst, src, index.view(f"u{size}"))


def _gather_lanes(function: Function, site: int, dst: RegTensor, src: RegTensor, index: RegTensor) -> None:
    lanes, lineage = function.read(index, site)
    _rearrange(function, site, [dst], [src], lanes.astype(np.int64) % len(lanes), lineage)


@instruction(V, chips="950")
def Squeeze(core: Core, dst: RegTensor, src: RegTensor, mask: MaskReg, counts: bool = False) -> None:
    """The enabled lanes move to the front, and the rest becomes 0. If it `counts`, their bytes are added to AR."""
    function = running(core)
    common_type((), dst=dst, src=src)
    require_mask(mask)
    function.run(_squeeze, core.locate(), dst, src, mask, counts)


def _squeeze(function: Function, site: int, dst: RegTensor, src: RegTensor, mask: MaskReg, counts: bool) -> None:
    on = enabled(mask._bits, src.dtype.itemsize).lanes
    kept, decided_by = np.flatnonzero(on), _onward(function, site, mask)
    _rearrange(function, site, [dst], [src], np.pad(kept, (0, len(on) - len(kept)), constant_values=-1), decided_by)
    if counts:
        squeezed = function.core.unit(Squeezed)
        squeezed.last = len(kept) * src.dtype.itemsize
        squeezed.total += squeezed.last
        squeezed.lineage = blend([(squeezed.lineage, EVERYWHERE), (decided_by, EVERYWHERE)], 1)
        squeezed.publish(function.core)


def _onward(function: Function, site: int, mask: MaskReg) -> Lineage:
    """For a result in which each bit of the mask decides the lanes. One uninitialised bit puts them all in doubt."""
    lineage = settled(blend([(mask._lineage, enabled(ALL_BYTES, 1))], VECTOR_REG_WIDTH))
    return lineage._replace(tags=function.core.uninit.computed(lineage.tags, function.step(site)))


@instruction(V, chips="950")
def Unsqueeze(core: Core, dst: RegTensor, mask: MaskReg) -> None:
    """Each lane of integers becomes the number of enabled lanes before it."""
    function = running(core)
    common_type(INTEGERS, dst=dst)
    require_mask(mask)
    function.run(_count_before, core.locate(), dst, mask)


def _count_before(function: Function, site: int, dst: RegTensor, mask: MaskReg) -> None:
    on = enabled(mask._bits, dst.dtype.itemsize).lanes
    function.write(dst, (on.cumsum() - on).astype(dst.dtype), _onward(function, site, mask))


@instruction(V, chips="950")
def ClearSpr(core: Core) -> None:
    """Set AR to 0. It may also stand outside a vector function."""
    core.queues.submit(V, _clear, core)


def _clear(core: Core) -> None:
    core.units[Squeezed] = Squeezed()
    core.unit(Squeezed).publish(core)


@query(chips="950")
def GetSpr(core: Core) -> int:
    """The bytes that `Squeeze` has counted in AR. It stands outside a vector function, and needs no flag."""
    return read_interlocked(core, Register.AR)
