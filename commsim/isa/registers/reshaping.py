"""Register instructions whose results leave their lanes: reductions and conversions."""

from collections.abc import Callable
from enum import Enum, IntEnum

import numpy as np

from ...errors import Fault
from ...machine.core import Core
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
from ..definition import V, instruction
from ..vector.element_types import TYPES
from ..vector.rounding import converter
from .register_checks import FLOATS, INTEGERS, NUMBERS, common_type, require, require_mask
from .vector_function import Function, running

EXPORTS = ["ReduceType", "RegLayout", "RoundMode"]
_REDUCIBLE = FLOATS + tuple(each for each in INTEGERS if each.itemsize > 1)
_NAMES = {dtype: name for name, dtype in TYPES.items()}
_CASTABLE = tuple(each for each in NUMBERS if each in _NAMES)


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


@instruction(V, chips="950")
def Cast(
    core: Core,
    dst: RegTensor,
    src: RegTensor,
    mask: MaskReg,
    layout: RegLayout = RegLayout.ZERO,
    rounding: RoundMode = RoundMode.CAST_RINT,
) -> None:
    """Convert the enabled lanes, which are those of the wider type. Integer results saturate.

    Nothing is packed: the narrow values sit in every second or fourth lane, and the rest of `dst` becomes 0.
    """
    function = running(core)
    source, target = common_type(_CASTABLE, src=src), common_type(_CASTABLE, dst=dst)
    require_mask(mask)
    require("layout", layout, RegLayout)
    require("rounding", rounding, RoundMode)
    site, (narrow, wide) = core.locate(), sorted((source.itemsize, target.itemsize))
    if layout * narrow >= wide or (rounding is RoundMode.CAST_ODD and target != np.float16):
        wrong = layout if layout * narrow >= wide else rounding
        raise Fault("cast-option", source=source.name, target=target.name, wrong=wrong.name)
    function.run(_cast, site, dst, src, mask, layout, rounding)


def _cast(
    function: Function, site: int, dst: RegTensor, src: RegTensor, mask: MaskReg, layout: RegLayout, rounding: RoundMode
) -> None:
    source, target = src.dtype, dst.dtype
    convert, (narrow, wide) = _conversion(source, target, rounding), sorted((source.itemsize, target.itemsize))
    taken, given = (
        slice(None) if each.itemsize == wide else slice(layout, None, wide // narrow) for each in (source, target)
    )
    on, (values, lineage) = enabled(mask._bits, wide), function.read(src, site)
    result, read = np.zeros(VECTOR_REG_WIDTH // target.itemsize, target), np.zeros(values.size, np.bool_)
    result[given], read[taken] = np.where(on.lanes, convert(values[taken]), result[given]), on.lanes
    used = enabled(as_bits(read.repeat(source.itemsize)), 1)
    lineage = blend([(lineage, used), (mask._lineage, EVERYWHERE)], wide).bundled(wide)
    function.write(dst, result, lineage._replace(tags=function.core.uninit.computed(lineage.tags, function.step(site))))


def _conversion(source: np.dtype, target: np.dtype, rounding: RoundMode) -> Callable[[Array], Array]:
    if source in INTEGERS and target in INTEGERS:
        least, most = max(np.iinfo(source).min, np.iinfo(target).min), min(np.iinfo(source).max, np.iinfo(target).max)
        return lambda values: values.clip(least, most).astype(target)
    return converter(_NAMES[source], _NAMES[target], rounding.value)


@instruction(V, chips="950")
def Reduce(core: Core, dst: RegTensor, src: RegTensor, mask: MaskReg, kind: ReduceType = ReduceType.SUM) -> None:
    """Lane 0 becomes the sum, maximum or minimum of the enabled lanes, and the other lanes 0.

    A sum adds neighbours in a balanced tree, and widens 16-bit integers to 32 bits. MAX and MIN also leave the
    first such lane's index in lane 1, as raw bits.
    """
    function = running(core)
    dtype, site = common_type(_REDUCIBLE, src=src), core.locate()
    require_mask(mask)
    require("kind", kind, ReduceType)
    widens = kind is ReduceType.SUM and dtype in INTEGERS and dtype.itemsize == 2
    result_type = np.dtype(f"{dtype.kind}4") if widens else dtype
    if common_type((), dst=dst) != result_type:
        raise Fault("reduce-result-type", dtype=dtype.name, result_type=result_type.name, given=dst.dtype.name)
    function.run(_reduce, site, dst, src, mask, kind)


def _reduce(function: Function, site: int, dst: RegTensor, src: RegTensor, mask: MaskReg, kind: ReduceType) -> None:
    on, size = enabled(mask._bits, src.dtype.itemsize), dst.dtype.itemsize
    values, lineage = function.read(src, site)
    result = np.zeros(VECTOR_REG_WIDTH // size, dst.dtype)
    if kind is ReduceType.SUM:
        result[0] = _tree_sum(np.where(on.lanes, values, 0).astype(dst.dtype))
    else:
        result[0], result.view(f"u{size}")[1] = _extreme(values, on.lanes, kind is ReduceType.MAX)
    lineage = settled(blend([(lineage, on), (mask._lineage, EVERYWHERE)], size))
    if lineage.tags is not None:
        tags = np.zeros_like(lineage.tags)
        tags[: size if kind is ReduceType.SUM else 2 * size] = lineage.tags.max()
        lineage = lineage._replace(tags=function.core.uninit.computed(tags, function.step(site)))
    function.write(dst, result, lineage)


def _tree_sum(values: Array) -> np.generic:
    while values.size > 1:
        values = values[::2] + values[1::2]
    total: np.generic = values[0]
    return total


def _extreme(values: Array, lanes: Array, is_max: bool) -> tuple[np.generic, int]:
    """A disabled lane counts as the type's least or greatest value, and a NaN wins."""
    if values.dtype in FLOATS:
        neutral = -np.inf if is_max else np.inf
    else:
        neutral = np.iinfo(values.dtype).min if is_max else np.iinfo(values.dtype).max
    counted = np.where(lanes, values, values.dtype.type(neutral))
    lane = int(counted.argmax() if is_max else counted.argmin())
    return counted[lane], lane
