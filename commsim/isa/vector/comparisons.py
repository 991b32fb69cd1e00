"""Comparisons, the CMPMASK register, and selection by their bits."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Concatenate, NamedTuple

import numpy as np

from ..._engine import Operand
from ...errors import Fault
from ...log.recorder import Step
from ...machine.core import Core
from ...machine.modes import Mask
from ...machine.op import IndirectOp, Op
from ...machine.operand_errors import field
from ...machine.pointer import Pointer
from ...memory.pattern import Array, dense
from ...memory.poison import merged
from ..addressing import pointer_at
from ..definition import Issued, P, V, instruction, variant
from ..dma import local_copy
from . import bits
from .element_types import (
    ALL_TYPES,
    BYTE,
    FLOATS,
    TYPES,
    check_repeats,
    dtypes,
    scalar_of,
    store,
    strides,
    tags_of,
    type_of,
    types_on,
    values_of,
)
from .elementwise import BINARY_STRIDES, UNARY_STRIDES, Elementwise
from .lanes import Lanes, enabled, layout
from .state import Register, register

_CMPMASK_BYTES = 16
_FIXED_BITS, _SCALAR, _BITS_BY_ADDRESS = range(3)
_RELATIONS = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}


class _Comparison(NamedTuple):
    function: np.ufunc
    types: tuple[np.dtype, ...]

    def op(
        self, core: Core, dst: Pointer | None, repeat: int, sources: Sequence[tuple[Pointer, int, int]], *scalars: Any
    ) -> Issued:
        """Each source comes with its two strides. With no `dst`, the last repeat's bits go to CMPMASK."""
        dtype = type_of("src0", sources[0][0], types_on(core, self.types, tuple(TYPES.values())))
        has_lanes = dst is None or core.device.chip.family == "950"
        mask = core.mask_in_use(has_lanes)
        lanes = enabled(mask if has_lanes or mask.counts else Mask(), repeat, dtype.itemsize)
        if not lanes.count:
            return None
        written = layout(lanes.grouped(8), 1)
        target = register(core, Register.CMPMASK) if dst is None else core.operand("dst", dst, written.pattern)
        reads = []
        for name, (pointer, blk, rep) in zip(("src0", "src1"), sources, strict=False):
            type_of(name, pointer, (dtype,))
            read = strides(name, lanes, dtype.itemsize, blk, rep, UNARY_STRIDES if scalars else BINARY_STRIDES)
            reads.append(core.operand(name, pointer, read.pattern))
            if dst is not None:
                check_repeats(core, name, target, written, reads[-1], read)
        return Op(V, tuple(reads), (target,), _compare, (self.function, target, reads, dtype, lanes, scalars))


def _compare(
    core: Core, step: Step, function: np.ufunc, target: Operand, reads: list[Operand],
    dtype: np.dtype, lanes: Lanes, scalars: Sequence[Any],
) -> None:  # fmt: skip
    in_bytes = lanes.grouped(8)

    def keep(packed: Array) -> Array:
        if target.buffer.space == "ub":
            return in_bytes.pick(packed)
        return np.pad(packed[-in_bytes.width :], (0, _CMPMASK_BYTES - in_bytes.width))

    result = function(*(values_of(source, dtype) for source in reads), *scalars)
    tags = merged(*(tags_of(core, source) for source in reads))
    data, tags = bits.pack(core, lanes.spread(result, 0), None if tags is None else lanes.spread(tags, 0), step)
    store(target, keep(data), None if tags is None else keep(tags))


def _of_vectors(
    row: _Comparison, core: Core, dst: Pointer, src0: Pointer, src1: Pointer, repeat: int,
    dst_blk: int, src0_blk: int, src1_blk: int, dst_rep: int, src0_rep: int, src1_rep: int,
) -> Issued:  # fmt: skip
    """The bits are consecutive across repeats, whatever `dst_blk` and `dst_rep` are.

    In normal mode only the 950 heeds the mask. A disabled lane gives 0, and a byte with no enabled lane is not written.
    """
    type_of("dst", dst)
    return row.op(core, dst, repeat, [(src0, src0_blk, src0_rep), (src1, src1_blk, src1_rep)])


def _with_scalar(
    row: _Comparison, core: Core, dst: Pointer, src0: Pointer, scalar: float, repeat: int,
    dst_blk: int, src0_blk: int, dst_rep: int, src0_rep: int,
) -> Issued:  # fmt: skip
    """The bits are laid out as those of `vcmpv_eq` are."""
    type_of("dst", dst)
    return row.op(core, dst, repeat, [(src0, src0_blk, src0_rep)], scalar_of(scalar, type_of("src0", src0)))


def _to_register(
    row: _Comparison, core: Core, src0: Pointer, src1: Pointer, repeat: int,
    dst_blk: int, src0_blk: int, src1_blk: int, dst_rep: int, src0_rep: int, src1_rep: int,
) -> Issued:  # fmt: skip
    """The bits of the last repeat go to CMPMASK, with 0 for disabled lanes."""
    return row.op(core, None, repeat, [(src0, src0_blk, src0_rep), (src1, src1_blk, src1_rep)])


def _each_relation(
    body: Callable[Concatenate[_Comparison, Core, P], Issued], right: str, equal_types: str
) -> Iterator[Callable[P, None]]:
    for sign, function in _RELATIONS.items():
        names = equal_types if sign == "==" else FLOATS
        meaning = f"One bit a lane: `src0 {sign} {right}`. Types: {', '.join(names.split())}; on the 950 all."
        row = _Comparison(function, dtypes(names))
        yield variant(body, row, V, meaning, types={"src0": row.types, "src1": row.types})


vcmp_eq, vcmp_ne, vcmp_lt, vcmp_le, vcmp_gt, vcmp_ge = _each_relation(_to_register, "src1", FLOATS)
vcmpv_eq, vcmpv_ne, vcmpv_lt, vcmpv_le, vcmpv_gt, vcmpv_ge = _each_relation(_of_vectors, "src1", "f16 f32 s32")
vcmpvs_eq, vcmpvs_ne, vcmpvs_lt, vcmpvs_le, vcmpvs_gt, vcmpvs_ge = _each_relation(_with_scalar, "scalar", "f16 f32 s32")


@instruction(V)
def set_cmpmask(core: Core, src: Pointer) -> Issued:
    """Load the CMPMASK register from 16 bytes of UB."""
    return local_copy(V, register(core, Register.CMPMASK), core.operand("src", src, dense(1, _CMPMASK_BYTES)))


@instruction(V)
def get_cmpmask(core: Core, dst: Pointer) -> Issued:
    """Store the CMPMASK register in 16 bytes of UB."""
    return local_copy(V, core.operand("dst", dst, dense(1, _CMPMASK_BYTES)), register(core, Register.CMPMASK))


_SELECT_OF_TWO = Elementwise(np.where, ("dst", "src0", "src1"), dtypes(FLOATS), ALL_TYPES)
_SELECT_OF_ONE = Elementwise(np.where, ("dst", "src0"), dtypes(FLOATS), ALL_TYPES, has_binary_strides=True)


@instruction(V, types=dict.fromkeys(_SELECT_OF_TWO.operands, _SELECT_OF_TWO.types))
def vsel(
    core: Core, dst: Pointer, src0: Pointer, src1: Pointer, repeat: int,
    dst_blk: int, src0_blk: int, src1_blk: int, dst_rep: int, src0_rep: int, src1_rep: int, mode: int = 0,
) -> Issued:  # fmt: skip
    """`src0` where a lane's bit is 1, and otherwise `src1`. Types: f16, f32; on the 950 all.

    Mode 0 takes the bits from CMPMASK, the same in every repeat. In mode 1, `src1` points to the bits, and
    the first element of CMPMASK takes its place. In mode 2, the first 32 bits of CMPMASK are the UB address
    of the bits. Bits in UB are consecutive across repeats.
    """
    mode = field("mode", mode, _BITS_BY_ADDRESS)
    form = _SELECT_OF_ONE if mode == _SCALAR else _SELECT_OF_TWO
    number = len(form.operands)
    steps = (dst_blk, src0_blk, src1_blk)[:number] + (dst_rep, src0_rep, src1_rep)[:number]
    operands, layouts = form.engine.check(core, (dst, src0, src1)[:number], repeat, steps)
    if not operands:
        return None
    if mode == _SCALAR:
        operands.append(register(core, Register.CMPMASK, dst.dtype.itemsize, 1))
    return IndirectOp(V, _plan_select, (mode, layouts[0].lanes, dst.dtype, operands, src1))


def _plan_select(core: Core, mode: int, lanes: Lanes, dtype: np.dtype, operands: list[Operand], src1: Pointer) -> Op:
    target, ones, zeros = operands
    if mode == _FIXED_BITS:
        reads, chosen = [register(core, Register.CMPMASK)], lanes.places[1]
    else:
        in_bytes = lanes.grouped(8)
        address = register(core, Register.CMPMASK, 4, 1)
        string = src1 if mode == _SCALAR else _pointer_in(core, address)
        reads = [core.operand("src1" if mode == _SCALAR else "CMPMASK", string, layout(in_bytes, 1).pattern)]
        reads += [address] * (mode == _BITS_BY_ADDRESS)
        chosen = 8 * in_bytes.positions.searchsorted(lanes.positions >> 3) + (lanes.positions & 7)
    return Op(V, (*reads, ones, zeros), (target,), _select, (reads[0], chosen, dtype, *operands))


def _select(
    core: Core,
    step: Step,
    string: Operand,
    chosen: Array,
    dtype: np.dtype,
    target: Operand,
    ones: Operand,
    zeros: Operand,
) -> None:
    all_bits, bit_tags = bits.unpack(core, string)
    is_one, one_tags, zero_tags = all_bits[chosen], tags_of(core, ones), tags_of(core, zeros)
    tags = None if bit_tags is None else core.uninit.computed(bit_tags[chosen], step)
    if one_tags is not None or zero_tags is not None:
        moved = np.where(is_one, *(np.uint32(0) if each is None else each for each in (one_tags, zero_tags)))
        tags = merged(tags, moved)
    store(target, np.where(is_one, values_of(ones, dtype), values_of(zeros, dtype)), tags)


def _pointer_in(core: Core, address: Operand) -> Pointer:
    if address.raw_tags() is not None:
        raise Fault("cmpmask-uninitialised")
    return pointer_at(core, int(address.get(np.dtype(np.uint32))[0]), BYTE)
