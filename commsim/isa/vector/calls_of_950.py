"""Ascend C's calls on tensors that only the 950 has.

The vendor makes each from a vector function. Here each is one instruction, named after the one that does its work.
"""

from functools import cache

import numpy as np

from ..._engine import Operand
from ...errors import Fault
from ...log.recorder import Step
from ...log.records import VECTOR_PIPE
from ...machine.core import Core
from ...machine.op import IndirectOp, Op
from ...machine.operand_errors import field, misaligned
from ...machine.pointer import Pointer
from ...memory.pattern import Array, dense, distinct
from ...memory.poison import merged
from ..definition import Issued, V, instruction, variant
from ..small_types import SMALL_TYPES, name_of
from .arithmetic import exactly, shift_left
from .element_types import FLOATS, TYPES, dtypes, same_size, store, strides, tags_of, type_of, values_of
from .elementwise import UNARY_STRIDES
from .forms import binary, unary
from .gathers import placed
from .lanes import enabled, layout
from .rounding import Conversion, Overflow, conversion, converted

_INTEGERS, _WORDS = "s8 u8 s16 u16 s32 u32 s64 u64", dtypes("s32 u32")
_ROUNDINGS = ("", "r", "f", "c", "a", "z", "o")
"""In the order of `AscendC::RoundMode`."""
_NAMED = TYPES | {name_of(each): each for each in SMALL_TYPES}
_CONVERSIONS = {
    "int4x2": "s16 f16 bf16", "fp4x2_e2m1": "bf16", "fp4x2_e1m2": "bf16",
    "hifloat8": "f16 f32", "float8_e5m2": "f32", "float8_e4m3fn": "f32", "float8_e8m0fnu": "bf16",
    "s8": "s16 f16 s32", "u8": "u16 f16 u32", "s16": "int4x2 u8 f16 s32 u32 f32", "u16": "u8 u32",
    "s32": "u8 s16 u16 f32 s64", "u32": "u8 s16 u16", "s64": "s32 f32",
    "f16": "int4x2 s8 u8 hifloat8 s16 bf16 s32 f32 f16",
    "bf16": "fp4x2_e2m1 fp4x2_e1m2 float8_e8m0fnu f16 s32 f32 bf16",
    "f32": "hifloat8 float8_e5m2 float8_e4m3fn s16 f16 bf16 s32 f32 s64",
}  # fmt: skip
_TARGETS = {_NAMED[source]: [_NAMED[each] for each in targets.split()] for source, targets in _CONVERSIONS.items()}
_ONLY_ROUNDING = {_NAMED["hifloat8"]: "a", _NAMED["float8_e5m2"]: "r", _NAMED["float8_e4m3fn"]: "r"}


def exp_of_difference(x: Array, y: Array) -> Array:
    return exactly(np.exp)(x.astype(np.float32) - y.astype(np.float32))


def _product_as_half(x: Array, y: Array) -> Array:
    return converted(x * y, TYPES["f16"], "a", Overflow())


vneg = unary(np.negative, "", "`-src`.", "Neg", on_950="s8 s16 s32 s64 f16 f32")
vprelu = binary(lambda x, y: np.where(x < 0, x * y, x), "", "`src0`, times `src1` if negative.", "Prelu", on_950=FLOATS)
vabsdif = binary(lambda x, y: np.abs(x - y), "", "`|src0 - src1|`.", "AbsSub", on_950=FLOATS)
vexpdif = binary(exp_of_difference, "", "`exp(src0 - src1)`, in f32.", on_950="f32", sources=FLOATS)
vmulscvt = binary(_product_as_half, "", "`src0 * src1`, with ties away from zero.", on_950="f16", sources="f32")
vshl_lanes = binary(shift_left, "", "`src0 << src1`. A signed type keeps its top bit.", on_950=_INTEGERS, shifts=True)
vshr_lanes = binary(np.right_shift, "", "`src0 >> src1`, arithmetic on signed types.", on_950=_INTEGERS, shifts=True)


def require_conversion(source: np.dtype, target: np.dtype, mode: str) -> None:
    is_possible = target in _TARGETS.get(source, ()) and (mode or "r") == _ONLY_ROUNDING.get(target, mode or "r")
    if not is_possible or (mode == "o" and (source, target) != dtypes("f32 f16")):
        raise Fault("no-such-conversion", source=name_of(source), target=name_of(target))


@cache
def _conversion(source: np.dtype, target: np.dtype, mode: str) -> Conversion:
    require_conversion(source, target, mode)
    return conversion(source, target, mode)


@instruction(V, chips="950")
def vcvt(
    core: Core, dst: Pointer, src: Pointer, rounding: int, repeat: int,
    dst_blk: int, src_blk: int, dst_rep: int, src_rep: int,
) -> None:  # fmt: skip
    """Convert between the types of the pointers, which may be of 8 and 4 bits. Equal float types give whole numbers.

    `rounding` is 0 or 1 for ties to even, 2 down, 3 up, 4 for ties away from zero, 5 toward zero and 6 to odd.
    """
    mode = _ROUNDINGS[field("rounding", rounding, len(_ROUNDINGS) - 1)]
    row = _conversion(type_of("src", src), type_of("dst", dst), mode)
    row.engine.issue(core, (dst, src), repeat, (dst_blk, src_blk, dst_rep, src_rep))


def _dense(core: Core, count: int, dtype: np.dtype, **pointers: Pointer) -> tuple[Operand, ...]:
    for name, pointer in pointers.items():
        type_of(name, pointer, same_size(dtype))
    return tuple(core.operand(name, pointer, dense(dtype.itemsize, count)) for name, pointer in pointers.items())


@instruction(V, chips="950", types=dict.fromkeys(("low", "high", "src0", "src1"), _WORDS))
def vmull(core: Core, low: Pointer, high: Pointer, src0: Pointer, src1: Pointer, count: int) -> Issued:
    """The two halves of the 64-bit products of `count` elements of s32 or u32. The mask is ignored."""
    dtype = type_of("src0", src0, _WORDS)
    if not field("count", count, 1 << 24):
        return None
    targets, sources = _dense(core, count, dtype, low=low, high=high), _dense(core, count, dtype, src0=src0, src1=src1)
    return Op(V, sources, targets, _multiply_long, (targets, sources, dtype))


def _multiply_long(
    core: Core, step: Step, targets: tuple[Operand, ...], sources: tuple[Operand, ...], dtype: np.dtype
) -> None:
    x, y = (values_of(each, dtype).astype(f"{dtype.kind}8") for each in sources)
    tags = core.uninit.computed(merged(*(tags_of(core, each) for each in sources)), step)
    for target, half in zip(targets, (x * y).view(dtype).reshape(-1, 2).T, strict=True):
        store(target, half, tags)


def _shuffle(
    joins: bool, core: Core, dst0: Pointer, dst1: Pointer, src0: Pointer, src1: Pointer | None, count: int
) -> Issued:
    dtype = type_of("src0", src0)
    if field("count", count, 1 << 24) % 2:
        raise Fault("odd-count", count=count)
    if not count:
        return None
    sources = _dense(core, count, dtype, src0=src0, **({} if src1 is None else {"src1": src1}))
    targets = _dense(core, count * len(sources) // 2, dtype, dst0=dst0, dst1=dst1)
    if shared := next((target for target in targets for source in sources if target.overlaps(source)), None):
        core.report(Fault("in-place", source="a source", label=shared.label))
    return Op(V, sources, targets, _deal, (joins, targets, sources, np.dtype(f"u{dtype.itemsize}")))


def _deal(
    core: Core, step: Step, joins: bool, targets: tuple[Operand, ...], sources: tuple[Operand, ...], dtype: np.dtype
) -> None:
    def dealt(parts: list[Array]) -> Array:
        return np.stack(parts, axis=1).reshape(2, -1) if joins else np.concatenate(parts).reshape(-1, 2).T

    found = [tags_of(core, each) for each in sources]
    tags = dealt([np.zeros(sources[0].pattern.shape, np.uint32) if each is None else each for each in found])
    for target, values, own in zip(targets, dealt([values_of(each, dtype) for each in sources]), tags, strict=True):
        store(target, values, own)


def _two(joins: bool, core: Core, dst0: Pointer, dst1: Pointer, src0: Pointer, src1: Pointer, count: int) -> Issued:
    """Each operand has `count` elements, which must be even. The mask is ignored."""
    return _shuffle(joins, core, dst0, dst1, src0, src1, count)


vintlv = variant(_two, True, V, "The elements of `src0` and `src1` in turn fill `dst0`, and then `dst1`.", chips="950")
vdintlv = variant(
    _two, False, V, "Of `src0` and then `src1`, even elements go to `dst0` and odd to `dst1`.", chips="950"
)


@instruction(V, chips="950")
def vdintlv_one(core: Core, dst0: Pointer, dst1: Pointer, src: Pointer, count: int) -> Issued:
    """`vdintlv` of one source. Each destination gets half of its `count` elements."""
    return _shuffle(False, core, dst0, dst1, src, None, count)


@instruction(V, chips="950", types={"offsets": dtypes("u32 s32")})
def vscatter(core: Core, dst: Pointer, src: Pointer, offsets: Pointer, src_rep: int, repeat: int) -> Issued:
    """Lane k of `src` goes to `offsets[k]` bytes after `dst`, under the mask. The offsets must all differ."""
    dtype = type_of("src", src, same_size(type_of("dst", dst)))
    type_of("offsets", offsets, _WORDS)
    lanes = enabled(core.mask_in_use(), repeat, dtype.itemsize)
    if not lanes.count:
        return None
    source = core.operand("src", src, strides("src", lanes, dtype.itemsize, 1, src_rep, UNARY_STRIDES).pattern)
    return IndirectOp(V, _plan_scatter, (dst, source, core.operand("offsets", offsets, layout(lanes, 4).pattern)))


def _plan_scatter(core: Core, dst: Pointer, source: Operand, table: Operand) -> Op:
    starts, size = values_of(table, TYPES["u32"]), dst.dtype.itemsize
    if (doubts := tags_of(core, table)) is not None:
        core.uninit.used(doubts, core.locate(), table.label, VECTOR_PIPE)
        starts = np.where(doubts, 0, starts)
    elif len(distinct(starts)) < len(starts):
        ordered = np.sort(starts)
        core.report(Fault("offsets-collide", offset=int(ordered[(np.diff(ordered) == 0).argmax()])))
    lowest, pattern, excess = placed(starts.tobytes(), size, 1)
    if excess is not None:
        raise misaligned("dst + offsets", dst._buffer, int(dst) + excess, size)
    target = core.operand("dst + offsets", dst + lowest // size, pattern, alignment=size)
    return Op(V, (table, source), (target,), _place, (target, source, np.dtype(f"u{size}")))


def _place(core: Core, step: Step, target: Operand, source: Operand, dtype: np.dtype) -> None:
    store(target, values_of(source, dtype), tags_of(core, source))
