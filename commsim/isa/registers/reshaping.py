"""Register instructions whose results leave their lanes: reductions and conversions."""

from collections.abc import Callable
from enum import Enum, IntEnum
from functools import partial

import numpy as np

from ...errors import Fault
from ...machine.core import Core
from ...machine.local_memory import BLOCK
from ...machine.scalar import one_element
from ...machine.vector_registers import (
    EVERYWHERE,
    VECTOR_REG_WIDTH,
    MaskReg,
    RegTensor,
    as_bits,
    blend,
    enabled,
    settled,
)
from ...memory.pattern import Array
from ..control import Ctrl, has
from ..definition import V, instruction
from ..small_types import PAIRS, SMALL_TYPES, name_of
from ..vector.calls_of_950 import exp_of_difference, require_conversion
from ..vector.element_types import dtypes
from ..vector.reductions import MAX, MIN, SUM, Fold, neutral
from ..vector.rounding import Overflow, converted
from .register_checks import FLOATS, INTEGERS, Types, common_type, require, require_mask
from .vector_function import Function, running

EXPORTS = ["ReduceType", "RegLayout", "RoundMode", "SatMode"]
_REDUCIBLE = FLOATS + tuple(each for each in INTEGERS if each.itemsize > 1)


class ReduceType(IntEnum):
    SUM = 0
    MAX = 1
    MIN = 2


class RegLayout(IntEnum):
    """Which of the narrow lanes within each wide one a `Cast` uses."""

    ZERO = 0
    ONE = 1
    TWO = 2
    THREE = 3


class RoundMode(Enum):
    """RINT rounds ties to even, and ROUND away from zero."""

    CAST_RINT = "r"
    CAST_ROUND = "a"
    CAST_FLOOR = "f"
    CAST_CEIL = "c"
    CAST_TRUNC = "z"
    CAST_ODD = "o"


class SatMode(IntEnum):
    UNKNOWN = 0
    NO_SAT = 1
    SAT = 2


@instruction(V, chips="950")
def Cast(
    core: Core, dst: RegTensor, src: RegTensor, mask: MaskReg, layout: RegLayout = RegLayout.ZERO,
    rounding: RoundMode = RoundMode.CAST_RINT, saturation: SatMode = SatMode.UNKNOWN,
) -> None:  # fmt: skip
    """Convert the enabled lanes, which are those of the wider type. Two numbers of 4 bits count as one lane.

    Nothing is packed: the narrow values sit in every second or fourth lane, and the rest of `dst` becomes 0.
    At first integer results saturate, and floats do not. `saturation` decides only while bit 60 of CTRL is clear.
    """
    source, target = common_type((), src=src), common_type((), dst=dst)
    require("rounding", rounding, RoundMode)
    if source in SMALL_TYPES or target in SMALL_TYPES:
        require_conversion(source, target, rounding.value)
    if rounding is RoundMode.CAST_ODD and target != np.float16:
        raise Fault("cast-option", source=source.name, target=target.name, wrong=rounding.name)
    overflow = Overflow.of(core)
    if saturation is not SatMode.UNKNOWN and not has(core, Ctrl.OVERRIDES_CASTS):
        overflow = Overflow(saturation is SatMode.SAT, saturation is SatMode.NO_SAT, overflow.keeps_nan)
    _reshape(core, dst, [src], mask, layout, partial(converted, target=target, mode=rounding.value, overflow=overflow))


@instruction(V, chips="950")
def Truncate(core: Core, dst: RegTensor, src: RegTensor, mask: MaskReg, rounding: RoundMode) -> None:
    """Round floats to whole numbers of the same type."""
    common_type(FLOATS + dtypes("bf16"), dst=dst, src=src)
    Cast(dst, src, mask, RegLayout.ZERO, rounding)


@instruction(V, chips="950")
def MulsCast(
    core: Core, dst: RegTensor, src: RegTensor, scalar: float, mask: MaskReg, layout: RegLayout = RegLayout.ZERO
) -> None:
    """`src * scalar`, from float32 to float16 with ties away from zero. Lanes are as in `Cast`."""
    target, factor = common_type(FLOATS[:1], dst=dst), one_element(scalar, common_type(FLOATS[1:], src=src))
    overflow = Overflow.of(core)
    _reshape(core, dst, [src], mask, layout, lambda values: converted(values * factor, target, "a", overflow))


@instruction(V, chips="950")
def ExpSub(
    core: Core, dst: RegTensor, src0: RegTensor, src1: RegTensor, mask: MaskReg, layout: RegLayout = RegLayout.ZERO
) -> None:
    """`exp(src0 - src1)` in float32, from float16 or float32. Lanes are as in `Cast`."""
    common_type(FLOATS[1:], dst=dst), common_type(FLOATS, src0=src0, src1=src1)
    _reshape(core, dst, [src0, src1], mask, layout, exp_of_difference)


def _reshape(
    core: Core,
    dst: RegTensor,
    sources: list[RegTensor],
    mask: MaskReg,
    layout: RegLayout,
    formula: Callable[..., Array],
) -> None:
    function, types = running(core), (sources[0].dtype, dst.dtype)
    require_mask(mask)
    require("layout", layout, RegLayout)
    narrow, wide = sorted(each.itemsize for each in types)
    wide *= 1 + any(each in PAIRS for each in types)
    if layout * narrow >= wide:
        raise Fault("cast-option", source=name_of(types[0]), target=name_of(types[1]), wrong=layout.name)
    function.run(_cast, core.locate(), dst, sources, mask, slice(layout, None, wide // narrow), formula)


def _cast(
    function: Function, site: int, dst: RegTensor, sources: list[RegTensor], mask: MaskReg,
    narrow_lanes: slice, formula: Callable[..., Array],
) -> None:  # fmt: skip
    source, target = sources[0].dtype.itemsize, dst.dtype.itemsize
    taken, given = (narrow_lanes if each < max(source, target) else slice(None) for each in (source, target))
    wide = narrow_lanes.step * min(source, target)
    on, operands = enabled(mask._bits, wide).lanes, [function.read(each, site) for each in sources]
    result, read = np.zeros(VECTOR_REG_WIDTH // target, f"u{target}"), np.zeros(VECTOR_REG_WIDTH // source, np.bool_)
    is_written = enabled(mask._bits, target).lanes if target > source else on
    values = formula(*(np.ascontiguousarray(values[taken]) for values, _ in operands)).view(result.dtype)
    result[given], read[taken] = values * is_written, on.repeat(len(read[taken]) // len(on))
    used = enabled(as_bits(read.repeat(source)), 1)
    lineage = blend([*((each, used) for _, each in operands), (mask._lineage, EVERYWHERE)], wide).bundled(wide)
    function.write(dst, result, lineage._replace(tags=function.core.uninit.computed(lineage.tags, function.step(site))))


@instruction(V, chips="950")
def Reduce(core: Core, dst: RegTensor, src: RegTensor, mask: MaskReg, kind: ReduceType = ReduceType.SUM) -> None:
    """Lane 0 becomes the sum, maximum or minimum of the enabled lanes, and the other lanes 0.

    A sum adds neighbours in a balanced tree, and widens 16-bit integers to 32 bits. MAX and MIN also leave the
    first such lane's index in lane 1, as raw bits.
    """
    _reduction(core, VECTOR_REG_WIDTH, _REDUCIBLE, dst, src, mask, kind)


@instruction(V, chips="950")
def ReduceDataBlock(
    core: Core, dst: RegTensor, src: RegTensor, mask: MaskReg, kind: ReduceType = ReduceType.SUM
) -> None:
    """As `Reduce`, but each of the eight blocks gives one of the first lanes, and there is no index."""
    _reduction(core, BLOCK, FLOATS + dtypes("s16 u16 s32 u32"), dst, src, mask, kind)


@instruction(V, chips="950")
def PairReduceElem(core: Core, dst: RegTensor, src: RegTensor, mask: MaskReg) -> None:
    """The sums of adjacent floats fill the first half of `dst`, and zeros the rest. A disabled lane counts as 0."""
    _reduction(core, 2 * common_type(FLOATS, src=src).itemsize, FLOATS, dst, src, mask, ReduceType.SUM)


def _reduction(
    core: Core, group: int, types: Types, dst: RegTensor, src: RegTensor, mask: MaskReg, kind: ReduceType
) -> None:
    function, dtype = running(core), common_type(types, src=src)
    require_mask(mask)
    require("kind", kind, ReduceType)
    widens = kind is ReduceType.SUM and dtype in INTEGERS and dtype.itemsize == 2
    result_type = np.dtype(f"{dtype.kind}4") if widens else dtype
    if common_type((), dst=dst) != result_type:
        raise Fault("reduce-result-type", dtype=dtype.name, result_type=result_type.name, given=dst.dtype.name)
    function.run(_reduce, core.locate(), group, dst, src, mask, (SUM, MAX, MIN)[kind])


def _reduce(
    function: Function, site: int, group: int, dst: RegTensor, src: RegTensor, mask: MaskReg, fold: Fold
) -> None:
    """`group` bytes give one result. A NaN wins over any number."""
    on, size, results = enabled(mask._bits, src.dtype.itemsize), dst.dtype.itemsize, VECTOR_REG_WIDTH // group
    values, lineage = function.read(src, site)
    rows = np.where(on.lanes, values, neutral(fold, src.dtype)).astype(dst.dtype).reshape(results, -1)
    result, has_index = np.zeros(VECTOR_REG_WIDTH // size, dst.dtype), results == 1 and fold is not SUM
    result[:results] = fold.tree(rows, saturates=False)
    if has_index:
        result.view(f"u{size}")[1] = rows.argmax() if fold is MAX else rows.argmin()
    lineage = blend([(lineage, on), (mask._lineage, EVERYWHERE)], group).bundled(group)
    origins = np.full(VECTOR_REG_WIDTH, -1)
    origins[: size * (results + has_index)] = (group * np.arange(results)).repeat(size << has_index)
    lineage = lineage.moved(origins)
    function.write(dst, result, lineage._replace(tags=function.core.uninit.computed(lineage.tags, function.step(site))))


@instruction(V, chips="950")
def Histograms(
    core: Core, dst: RegTensor, src: RegTensor, mask: MaskReg, upper: bool = False, accumulates: bool = False
) -> None:
    """Add to lane k of a uint16 `dst` how many enabled bytes of `src` equal k, or for the `upper` bins 128 + k.

    If it `accumulates`, all bytes up to that value count.
    """
    function = running(core)
    common_type(dtypes("u16"), dst=dst), common_type(dtypes("u8"), src=src)
    require_mask(mask)
    function.run(_count_bytes, core.locate(), dst, src, mask, 128 * bool(upper), accumulates)


def _count_bytes(
    function: Function, site: int, dst: RegTensor, src: RegTensor, mask: MaskReg, first: int, accumulates: bool
) -> None:
    on, (values, lineage), (old, kept) = enabled(mask._bits, 1), function.read(src, site), function.read(dst, site)
    counts = np.bincount(values[on.lanes], minlength=256)
    counts = (counts.cumsum() if accumulates else counts)[first : first + len(old)]
    counted = settled(blend([(lineage, on), (mask._lineage, EVERYWHERE)], VECTOR_REG_WIDTH))
    lineage = blend([(counted, EVERYWHERE), (kept, EVERYWHERE)], 2)
    tags = function.core.uninit.computed(lineage.tags, function.step(site))
    function.write(dst, old + counts.astype(old.dtype), lineage._replace(tags=tags))
