"""The instructions that make masks from patterns, counts, comparisons and carries."""

import operator
from enum import Enum, IntEnum, auto
from functools import cache

import numpy as np
from numpy.typing import DTypeLike

from ...machine.core import Core
from ...machine.operand_errors import field
from ...machine.pointer import as_dtype
from ...machine.scalar import one_element
from ...machine.vector_registers import (
    ALL_BYTES,
    EVERYWHERE,
    VECTOR_REG_WIDTH,
    MaskReg,
    RegTensor,
    as_bits,
    blend,
    constant_mask,
    enabled,
)
from ...memory.pattern import Array
from ..definition import V, instruction, query, variant
from .register_checks import NUMBERS, WORDS, common_type, require, require_mask
from .vector_function import Function, running

EXPORTS = ["CMPMODE", "MaskPattern", "MaskReg", "RegTensor", "VECTOR_REG_WIDTH"]


class MaskPattern(Enum):
    """All lanes or none (ALLF); the first few (VL); multiples of 3 or 4 (M); the lowest half or quarter."""

    ALL = auto()
    VL1 = auto()
    VL2 = auto()
    VL3 = auto()
    VL4 = auto()
    VL8 = auto()
    VL16 = auto()
    VL32 = auto()
    VL64 = auto()
    VL128 = auto()
    M3 = auto()
    M4 = auto()
    H = auto()
    Q = auto()
    ALLF = auto()


class CMPMODE(IntEnum):
    LT = 0
    GT = 1
    EQ = 2
    LE = 3
    GE = 4
    NE = 5


@query(chips="950")
def CreateMask(core: Core, dtype: DTypeLike, pattern: MaskPattern = MaskPattern.ALL) -> MaskReg:
    """A mask with a fixed pattern over the lanes of `dtype`."""
    running(core)
    require("pattern", pattern, MaskPattern)
    size, name = as_dtype(dtype).itemsize, pattern.name
    lanes = VECTOR_REG_WIDTH // size
    if name.startswith("M"):
        return _mask(size, lanes, int(name[1:]))
    counts = {"ALL": lanes, "ALLF": 0, "H": lanes // 2, "Q": lanes // 4}
    return _mask(size, counts[name] if name in counts else min(int(name[2:]), lanes))


@query(chips="950")
def UpdateMask(core: Core, dtype: DTypeLike, count: int) -> tuple[MaskReg, int]:
    """A mask of the first `count` lanes, or of all; and the count less one register's lanes, but at least 0.

    C++ lowers the count in place. Here, write `mask, count = UpdateMask(dtype, count)`.
    """
    running(core)
    size, count = as_dtype(dtype).itemsize, field("count", count, (1 << 32) - 1)
    taken = min(count, VECTOR_REG_WIDTH // size)
    return _mask(size, taken), count - taken


@instruction(V, chips="950")
def Compare(
    core: Core, dst: MaskReg, src0: RegTensor, src1: RegTensor, mask: MaskReg, mode: CMPMODE = CMPMODE.EQ
) -> None:
    """Enable the lanes of `mask` in which `src0` compares to `src1` as `mode` says."""
    _compare(core, dst, {"src0": src0, "src1": src1}, None, mask, mode)


@instruction(V, chips="950")
def Compares(
    core: Core, dst: MaskReg, src: RegTensor, scalar: float, mask: MaskReg, mode: CMPMODE = CMPMODE.EQ
) -> None:
    """Enable the lanes of `mask` in which `src` compares to `scalar` as `mode` says."""
    _compare(core, dst, {"src": src}, scalar, mask, mode)


def _compare(
    core: Core, dst: MaskReg, sources: dict[str, RegTensor], scalar: float | None, mask: MaskReg, mode: CMPMODE
) -> None:
    function = running(core)
    dtype, site = common_type(NUMBERS, **sources), core.locate()
    require("dst", dst, MaskReg)
    require_mask(mask)
    require("mode", mode, CMPMODE)
    scalars = [] if len(sources) == 2 else [one_element(scalar, dtype)]
    dst._is_written = True
    function.run(_compare_lanes, site, dst, list(sources.values()), scalars, mask, mode)


def _compare_lanes(
    function: Function,
    site: int,
    dst: MaskReg,
    sources: list[RegTensor],
    scalars: list[Array],
    mask: MaskReg,
    mode: CMPMODE,
) -> None:
    size = sources[0].dtype.itemsize
    on, flags = enabled(mask._bits, size), np.zeros(VECTOR_REG_WIDTH, np.bool_)
    values, lineages = zip(*(function.read(each, site) for each in sources), strict=True)
    flags[::size] = getattr(operator, mode.name.lower())(*values, *scalars) & on.lanes
    dst._lineage = blend([*((each, on) for each in lineages), (mask._lineage, EVERYWHERE)], size)
    dst._bits = as_bits(flags)


def _with_carry(
    subtracts: bool, core: Core, carry: MaskReg, dst: RegTensor, src0: RegTensor, src1: RegTensor, mask: MaskReg,
    carry_in: MaskReg | None = None,
) -> None:  # fmt: skip
    """Takes int32 and uint32. `carry` enables the lanes in which the sum has a 33rd bit."""
    function = running(core)
    common_type(WORDS, dst=dst, src0=src0, src1=src1)
    carry_in = constant_mask(ALL_BYTES * subtracts) if carry_in is None else carry_in
    require_mask(mask)
    require_mask(carry_in)
    require("carry", carry, MaskReg)
    carry._is_written = True
    function.run(_add_words, core.locate(), subtracts, carry, dst, (src0, src1), carry_in, mask)


def _add_words(
    function: Function, site: int, subtracts: bool, carry: MaskReg, dst: RegTensor, sources: tuple[RegTensor, ...],
    carry_in: MaskReg, mask: MaskReg,
) -> None:  # fmt: skip
    on, ((a, first), (b, second)) = enabled(mask._bits, 4), (function.read(each.view("u4"), site) for each in sources)
    total = (a.astype(np.uint64) + (~b if subtracts else b) + enabled(carry_in._bits, 4).lanes) * on.lanes
    lineage = blend([(first, on), (second, on), (carry_in._lineage, on), (mask._lineage, EVERYWHERE)], 4)
    lineage = lineage._replace(tags=function.core.uninit.computed(lineage.tags, function.step(site)))
    carry._bits, carry._lineage = as_bits((total >> 32 != 0).repeat(4)) & _bits(4, len(a), 1), lineage
    function.write(dst, total.astype(np.uint32), lineage)


AddC = variant(_with_carry, False, V, "dst = src0 + src1 + carry_in, which is otherwise 0.", chips="950")
SubC = variant(_with_carry, True, V, "dst = src0 + ~src1 + carry_in, which is otherwise 1.", chips="950")


def _mask(size: int, lanes: int, step: int = 1) -> MaskReg:
    return constant_mask(_bits(size, lanes, step))


@cache
def _bits(size: int, lanes: int, step: int) -> int:
    return sum(1 << lane * size for lane in range(0, lanes, step))
