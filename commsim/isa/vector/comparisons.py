"""Comparisons, the CMPMASK register, and selection by their bits."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...errors import Fault
from ...log.recorder import Step
from ...machine.core import Core, Work
from ...machine.operand import Operand
from ...machine.operand_errors import field
from ...machine.pointer import Pointer
from ...machine.uninit import merged
from ...memory.pattern import Array, dense
from ..addressing import pointer as pointer_at
from . import bits
from .element_types import (
    BYTE,
    FLOATS,
    Instruction,
    V,
    check_repeats,
    scalar_of,
    store,
    strides,
    tags_of,
    type_of,
    values_of,
    vector_core,
)
from .elementwise import BINARY_STRIDES, UNARY_STRIDES, Elementwise
from .lanes import Lanes, enabled, layout
from .state import Register, State, register

__all__ = [
    "get_cmpmask", "set_cmpmask", "vcmp_eq", "vcmp_ge", "vcmp_gt", "vcmp_le", "vcmp_lt", "vcmp_ne",
    "vcmpv_eq", "vcmpv_ge", "vcmpv_gt", "vcmpv_le", "vcmpv_lt", "vcmpv_ne",
    "vcmpvs_eq", "vcmpvs_ge", "vcmpvs_gt", "vcmpvs_le", "vcmpvs_lt", "vcmpvs_ne", "vsel",
]  # fmt: skip

_RELATIONS = {
    "eq": (np.equal, "=="),
    "ne": (np.not_equal, "!="),
    "lt": (np.less, "<"),
    "le": (np.less_equal, "<="),
    "gt": (np.greater, ">"),
    "ge": (np.greater_equal, ">="),
}
_CMPMASK_BYTES = 16
_FIXED_BITS, _SCALAR, _BITS_BY_ADDRESS = range(3)


class Comparison(Instruction):
    prefix, right, most_strides = "", "src1", BINARY_STRIDES

    def __init__(self, relation: str) -> None:
        self.function, sign = _RELATIONS[relation]
        types = FLOATS + " s32" * (relation == "eq" and self.prefix != "vcmp")
        super().__init__(f"{self.prefix}_{relation}", f"One bit a lane: `src0 {sign} {self.right}`.", types)

    def run(
        self,
        core: Core,
        dst: Pointer | None,
        repeat: int,
        sources: Sequence[tuple[Pointer, int, int]],
        scalars: Sequence[Any] = (),
    ) -> None:
        """Each source comes with its two strides. With no `dst`, the last repeat's bits go to CMPMASK."""
        name, dtype = self.name, type_of(self.name, "src0", sources[0][0], self.types)
        lanes = enabled(name, core.unit(State).mask, repeat, dtype.itemsize)
        if not lanes.count:
            return
        in_bytes = lanes.grouped(8)
        written = layout(in_bytes, 1)
        target = register(core, Register.CMPMASK) if dst is None else core.operand(name, "dst", dst, written.pattern)
        reads = []
        for operand, (pointer, blk, rep) in zip(("src0", "src1"), sources, strict=False):
            type_of(name, operand, pointer, (dtype,))
            read = strides(name, operand, lanes, dtype.itemsize, blk, rep, self.most_strides)
            reads.append(core.operand(name, operand, pointer, read.pattern))
            if dst is not None:
                check_repeats(core, name, operand, target, written, reads[-1], read)

        def keep(packed: Array) -> Array:
            if dst is not None:
                return in_bytes.pick(packed)
            return np.pad(packed[-in_bytes.width :], (0, _CMPMASK_BYTES - in_bytes.width))

        def effect(step: Step) -> None:
            result = self.function(*(values_of(source, dtype) for source in reads), *scalars)
            tags = merged(*(tags_of(core, source) for source in reads))
            data, tags = bits.pack(core, lanes.spread(result, 0), None if tags is None else lanes.spread(tags, 0), step)
            store(target, keep(data), None if tags is None else keep(tags))

        core.issue(V, reads, (target,), effect)


class CompareVectors(Comparison):
    prefix = "vcmpv"

    def __call__(
        self, dst: Pointer, src0: Pointer, src1: Pointer, repeat: int,
        dst_blk: int, src0_blk: int, src1_blk: int, dst_rep: int, src0_rep: int, src1_rep: int,
    ) -> None:  # fmt: skip
        """The bits are consecutive across repeats, whatever `dst_blk` and `dst_rep` are.

        The mask is assumed to apply: a disabled lane gives 0, and a byte with no enabled lane is not written.
        """
        type_of(self.name, "dst", dst)
        self.run(vector_core(), dst, repeat, [(src0, src0_blk, src0_rep), (src1, src1_blk, src1_rep)])


class CompareWithScalar(Comparison):
    prefix, right, most_strides = "vcmpvs", "scalar", UNARY_STRIDES

    def __call__(
        self, dst: Pointer, src0: Pointer, scalar: float, repeat: int,
        dst_blk: int, src0_blk: int, dst_rep: int, src0_rep: int,
    ) -> None:  # fmt: skip
        """The bits are laid out as those of `vcmpv_eq` are."""
        core = vector_core()
        type_of(self.name, "dst", dst)
        value = scalar_of(self.name, scalar, type_of(self.name, "src0", src0))
        self.run(core, dst, repeat, [(src0, src0_blk, src0_rep)], (value,))


class CompareToRegister(Comparison):
    prefix = "vcmp"

    def __call__(
        self, src0: Pointer, src1: Pointer, repeat: int,
        dst_blk: int, src0_blk: int, src1_blk: int, dst_rep: int, src0_rep: int, src1_rep: int,
    ) -> None:  # fmt: skip
        """The bits of the last repeat go to CMPMASK, with 0 for disabled lanes."""
        self.run(vector_core(), None, repeat, [(src0, src0_blk, src0_rep), (src1, src1_blk, src1_rep)])


vcmp_eq, vcmp_ne, vcmp_lt, vcmp_le, vcmp_gt, vcmp_ge = map(CompareToRegister, _RELATIONS)
vcmpv_eq, vcmpv_ne, vcmpv_lt, vcmpv_le, vcmpv_gt, vcmpv_ge = map(CompareVectors, _RELATIONS)
vcmpvs_eq, vcmpvs_ne, vcmpvs_lt, vcmpvs_le, vcmpvs_gt, vcmpvs_ge = map(CompareWithScalar, _RELATIONS)


def set_cmpmask(src: Pointer) -> None:
    """On PIPE_V: load the CMPMASK register from 16 bytes of UB."""
    core = vector_core()
    _move(core, register(core, Register.CMPMASK), core.operand("set_cmpmask", "src", src, dense(1, _CMPMASK_BYTES)))


def get_cmpmask(dst: Pointer) -> None:
    """On PIPE_V: store the CMPMASK register in 16 bytes of UB."""
    core = vector_core()
    _move(core, core.operand("get_cmpmask", "dst", dst, dense(1, _CMPMASK_BYTES)), register(core, Register.CMPMASK))


def _move(core: Core, target: Operand, source: Operand) -> None:
    core.issue(V, (source,), (target,), lambda _: target.put(source.get(BYTE), core.uninit.of(source)))


class _Selection(Elementwise):
    """Serves to check the operands of `vsel` that have lanes."""

    most_strides = BINARY_STRIDES

    def __init__(self, *operands: str) -> None:
        super().__init__("vsel", np.where, FLOATS, "")
        self.operands = operands


_SELECT_OF_TWO, _SELECT_OF_ONE = _Selection("dst", "src0", "src1"), _Selection("dst", "src0")


def vsel(
    dst: Pointer, src0: Pointer, src1: Pointer, repeat: int,
    dst_blk: int, src0_blk: int, src1_blk: int, dst_rep: int, src0_rep: int, src1_rep: int, mode: int = 0,
) -> None:  # fmt: skip
    """`src0` where a lane's bit is 1, and otherwise `src1`. Types: f16, f32.

    Mode 0 takes the bits from CMPMASK, the same in every repeat. In mode 1, `src1` points to the bits, and
    the first element of CMPMASK takes its place. In mode 2, the first 32 bits of CMPMASK are the UB address
    of the bits. Bits in UB are consecutive across repeats.
    """
    core, mode = vector_core(), field("vsel", "mode", mode, _BITS_BY_ADDRESS)
    form = _SELECT_OF_ONE if mode == _SCALAR else _SELECT_OF_TWO
    number = len(form.operands)
    steps = (dst_blk, src0_blk, src1_blk)[:number] + (dst_rep, src0_rep, src1_rep)[:number]
    operands, layouts, _ = form.operands_of(core, (dst, src0, src1)[:number], repeat, steps)
    if not operands:
        return
    if mode == _SCALAR:
        operands.append(register(core, Register.CMPMASK, dst.dtype.itemsize, 1))
    core.issue_indirect(V, lambda: _select(core, mode, layouts[0].lanes, dst.dtype, operands, src1))


def _select(core: Core, mode: int, lanes: Lanes, dtype: np.dtype, operands: list[Operand], src1: Pointer) -> Work:
    target, ones, zeros = operands
    if mode == _FIXED_BITS:
        reads, chosen = [register(core, Register.CMPMASK)], lanes.places[1]
    else:
        in_bytes = lanes.grouped(8)
        address = register(core, Register.CMPMASK, 4, 1)
        string = src1 if mode == _SCALAR else _pointer_in(core, address)
        reads = [core.operand("vsel", "src1" if mode == _SCALAR else "CMPMASK", string, layout(in_bytes, 1).pattern)]
        reads += [address] * (mode == _BITS_BY_ADDRESS)
        chosen = 8 * in_bytes.positions.searchsorted(lanes.positions >> 3) + (lanes.positions & 7)

    def effect(step: Step) -> None:
        all_bits, bit_tags = bits.unpack(core, reads[0])
        is_one, one_tags, zero_tags = all_bits[chosen], tags_of(core, ones), tags_of(core, zeros)
        tags = None if bit_tags is None else core.uninit.computed(bit_tags[chosen], step)
        if one_tags is not None or zero_tags is not None:
            moved = np.where(is_one, *(np.uint32(0) if each is None else each for each in (one_tags, zero_tags)))
            tags = merged(tags, moved)
        store(target, np.where(is_one, values_of(ones, dtype), values_of(zeros, dtype)), tags)

    return Work([*reads, ones, zeros], [target], effect)


def _pointer_in(core: Core, address: Operand) -> Pointer:
    if address.raw_tags() is not None:
        raise Fault(
            "uninitialized",
            "vsel in mode 2 takes the address of its bits from CMPMASK, which is uninitialised",
            "put int(bits) in a uint32 in UB, and load that with set_cmpmask",
        )
    return pointer_at(int(address.get(np.dtype(np.uint32))[0]), BYTE)
