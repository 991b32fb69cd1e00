"""Arithmetic whose results are narrower than its sources. Integer results saturate, and all round ties to even."""

from collections.abc import Callable

import numpy as np

from ..._engine import Operand
from ...errors import Fault
from ...log.recorder import Step
from ...machine.core import Core
from ...machine.local_memory import BLOCK
from ...machine.op import Op
from ...machine.pointer import Pointer
from ...memory.pattern import Array, dense, indexed
from ...memory.poison import merged
from ..addressing import pointer_at
from ..definition import Issued, V, instruction, variant
from ..scaling import scaled
from .element_types import BYTE, TYPES, dtypes, store, strides, tags_of, type_of, values_of
from .elementwise import UNARY_STRIDES, Elementwise
from .forms import narrowing
from .lanes import enabled
from .rounding import Overflow, converted
from .state import State

_WORD, _PER_BLOCK = TYPES["u64"], BLOCK // 2
_FROM_S16 = {"dst": dtypes("s8 u8"), "src": dtypes("s16")}


def _then_to(target: str, combine: Callable[..., Array], floor: float = -np.inf) -> Callable[..., Array]:
    """Floats are combined in their own type, and integers exactly."""

    def compute(x: Array, y: Array) -> Array:
        exact = combine(x.astype(np.int64), y) if x.dtype.kind == "i" else combine(x, y)
        return converted(np.where(exact < floor, np.zeros_like(exact), exact), TYPES[target], "r", Overflow())

    return compute


_SUM, _DIFFERENCE = "`max(src0 + src1, 0)`.", "`max(src0 - src1, 0)`."
vaddreluconv_f322f16 = narrowing(_then_to("f16", np.add, 0), "f16", _SUM, sources="f32")
vaddreluconv_f162s8 = narrowing(_then_to("s8", np.add, 0), "s8", _SUM, sources="f16")
vaddreluconv_s162s8 = narrowing(_then_to("s8", np.add, 0), "s8", _SUM, sources="s16")
vsubreluconv_f322f16 = narrowing(_then_to("f16", np.subtract, 0), "f16", _DIFFERENCE, sources="f32")
vsubreluconv_f162s8 = narrowing(_then_to("s8", np.subtract, 0), "s8", _DIFFERENCE, sources="f16")
vsubreluconv_s162s8 = narrowing(_then_to("s8", np.subtract, 0), "s8", _DIFFERENCE, sources="s16")
vmulconv_f162s8 = narrowing(_then_to("s8", np.multiply), "s8", "`src0 * src1`.", sources="f16")
vmulconv_f162u8 = narrowing(_then_to("u8", np.multiply), "u8", "`src0 * src1`.", sources="f16")


def _add_and_scale(x: Array, y: Array, scale: float) -> Array:
    return np.asarray(np.maximum((x + y).astype(np.float32) * np.float32(scale), 0).astype(np.float16))


_ADD_AND_SCALE = Elementwise(_add_and_scale, narrowing.operands, dtypes("f16"), sources=dtypes("s32"))


@instruction(V, types={"dst": dtypes("f16"), "src0": dtypes("s32"), "src1": dtypes("s32")})
def vadddeqrelu(
    core: Core, dst: Pointer, src0: Pointer, src1: Pointer, repeat: int,
    dst_blk: int, src0_blk: int, src1_blk: int, dst_rep: int, src0_rep: int, src1_rep: int,
) -> None:  # fmt: skip
    """`max((src0 + src1) * scale, 0)` from s32 to f16, with the factor of `set_deqscale`."""
    steps = dst_blk, src0_blk, src1_blk, dst_rep, src0_rep, src1_rep
    _ADD_AND_SCALE.engine.issue(core, (dst, src0, src1), repeat, steps, (core.unit(State).deq_scale,))


def _quantize(
    row: tuple[bool, bool], core: Core, dst: Pointer, src: Pointer, repeat: int,
    dst_blk: int, src_blk: int, dst_rep: int, src_rep: int,
) -> Issued:  # fmt: skip
    """From s16 to 8 bits: a block of `src` fills half a block of `dst`, and the other half stays.

    The word of `set_deqscale` is that of `set_quant_pre`. For the forms with a `v`, it is a UB address in blocks, where
    each of a block's 16 lanes has such a word.
    """
    (is_by_lane, is_high), word = row, core.unit(State).deq_word
    for name, pointer in ("dst", dst), ("src", src):
        type_of(name, pointer, _FROM_S16[name])
    lanes = enabled(core.mask_in_use(), repeat, 2)
    if not lanes.count:
        return None
    if word is None:
        raise Fault("deq-word-unset")
    blocks, within = np.divmod(strides("dst", lanes, 2, dst_blk, dst_rep, UNARY_STRIDES).offsets, BLOCK)
    target = core.operand("dst", dst, indexed(1, BLOCK * blocks + within // 2 + _PER_BLOCK * is_high))
    reads = [core.operand("src", src, strides("src", lanes, 2, src_blk, src_rep, UNARY_STRIDES).pattern)]
    if is_by_lane:
        table = pointer_at(core, BLOCK * (word & 0x3FFF), _WORD)
        reads.append(core.operand("the table of set_deqscale", table, dense(8, _PER_BLOCK)))
    return Op(V, tuple(reads), (target,), _scale, (target, reads, within // 2, word))


def _scale(core: Core, step: Step, target: Operand, reads: list[Operand], lanes: Array, word: int) -> None:
    words, tags = np.array([word], _WORD), tags_of(core, reads[0])
    for table in reads[1:]:
        words, doubts = values_of(table, _WORD)[lanes], tags_of(core, table)
        tags = merged(tags, None if doubts is None else doubts[lanes])
    result = scaled(values_of(reads[0], TYPES["s16"]), words, BYTE, can_shift=False)
    store(target, result.astype(BYTE), core.uninit.computed(tags, step))


vconv_deqs162b8l = variant(_quantize, (False, False), V, "One word, to the low half.", types=_FROM_S16)
vconv_deqs162b8h = variant(_quantize, (False, True), V, "One word, to the high half.", types=_FROM_S16)
vconv_vdeqs162b8l = variant(_quantize, (True, False), V, "A word a lane, to the low half.", types=_FROM_S16)
vconv_vdeqs162b8h = variant(_quantize, (True, True), V, "A word a lane, to the high half.", types=_FROM_S16)
