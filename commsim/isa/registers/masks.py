"""The instructions that make masks."""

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
from ..definition import V, instruction, query
from .register_checks import NUMBERS, common_type, require, require_mask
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


def _mask(size: int, lanes: int, step: int = 1) -> MaskReg:
    return constant_mask(_bits(size, lanes, step))


@cache
def _bits(size: int, lanes: int, step: int) -> int:
    return sum(1 << lane * size for lane in range(0, lanes, step))
