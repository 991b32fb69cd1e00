"""Register instructions whose results leave their lanes: reductions and conversions."""

from enum import IntEnum

import numpy as np

from ...errors import Fault
from ...memory.pattern import Array
from .function import running
from .values import (
    EVERYWHERE,
    FLOATS,
    INTEGERS,
    VECTOR_REG_WIDTH,
    MaskReg,
    RegTensor,
    blend,
    common_type,
    enabled,
    require,
    settled,
)

_REDUCIBLE = FLOATS + tuple(each for each in INTEGERS if each.itemsize > 1)


class ReduceType(IntEnum):
    SUM = 0
    MAX = 1
    MIN = 2


def Reduce(dst: RegTensor, src: RegTensor, mask: MaskReg, kind: ReduceType = ReduceType.SUM) -> None:
    """Lane 0 becomes the sum, maximum or minimum of the enabled lanes, and the other lanes 0.

    A sum adds neighbours in a balanced tree, and widens 16-bit integers to 32 bits. MAX and MIN also leave the
    first such lane's index in lane 1, as raw bits.
    """
    function = running("Reduce")
    dtype, site = common_type("Reduce", _REDUCIBLE, src=src), function.core.locate()
    require("Reduce", "mask", mask, MaskReg)
    require("Reduce", "kind", kind, ReduceType)
    widens = kind is ReduceType.SUM and dtype in INTEGERS and dtype.itemsize == 2
    result_type = np.dtype(f"{dtype.kind}4") if widens else dtype
    if common_type("Reduce", (), dst=dst) != result_type:
        message = f"this Reduce of {dtype.name} gives {result_type.name}, but `dst` is {dst.dtype.name}"
        raise Fault("invalid", message, f"make `dst` a register of {result_type.name}")

    def act() -> None:
        on, size = enabled(mask._bits, dtype.itemsize), result_type.itemsize
        values, lineage = function.read(src, site)
        result = np.zeros(VECTOR_REG_WIDTH // size, result_type)
        if kind is ReduceType.SUM:
            result[0] = _tree_sum(np.where(on.lanes, values, 0).astype(result_type))
        else:
            result[0], result.view(f"u{size}")[1] = _extreme(values, on.lanes, kind is ReduceType.MAX)
        lineage = settled(blend([(lineage, on), (mask._lineage, EVERYWHERE)], size))
        if lineage.tags is not None:
            tags = np.zeros_like(lineage.tags)
            tags[: size if kind is ReduceType.SUM else 2 * size] = lineage.tags.max()
            lineage = lineage._replace(tags=function.core.junk.computed(tags, function.step(site)))
        function.write(dst, result, lineage)

    function.run(act)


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
