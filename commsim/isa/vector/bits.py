"""Uninitialised data that is tracked bit by bit: in strings of one bit a lane, and through logic and shifts.

A comparison often runs past the end of the data, and a mask then clears the bits of those lanes, so a byte can be
only partly uninitialised. Such a byte gets a tag of its own, which follows it through this core's copies.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ..._engine import Operand
from ...log.recorder import Step
from ...machine.core import Core
from ...memory.pattern import Array, dense, distinct, indexed, strided
from .element_types import BYTE, store, tags_of, values_of
from .state import PartlyUninit, State

_ALL_BITS = 0xFF


def pack(core: Core, bits: Array, tags: Array | None, step: Step) -> tuple[Array, Array | None]:
    """The bytes and their tags, for bits that the instruction at `step` computed from lanes with `tags`."""
    data = np.packbits(bits.reshape(-1), bitorder="little")
    if tags is None:
        return data, None
    uninit = np.packbits(tags.reshape(-1) != 0, bitorder="little")
    tags = _tagged(core, uninit, tags.reshape(-1, 8).max(axis=1), step)
    core.uninit.compared.update(zip(tags.tolist(), uninit.tolist(), strict=True))
    return data, tags


def unpack(core: Core, operand: Operand) -> tuple[Array, Array | None]:
    """The bits of a byte operand, least significant first, and a tag for each."""
    bits, tags = np.unpackbits(values_of(operand, BYTE), bitorder="little").view(np.bool_), tags_of(core, operand)
    if tags is None:
        return bits, None
    return bits, tags.repeat(8) * np.unpackbits(_uninit_in(core, operand), bitorder="little")


def store_logic(
    core: Core, target: Operand, sources: Sequence[Operand], compute: Callable[..., Array], tags: Array, step: Step
) -> None:
    """Store what `compute` makes of the sources' bytes, whose elements have `tags`.

    A result bit is uninitialised if it changes when all such bits go from 0 to 1. That is exact for logic and shifts.
    """
    operands = [(values_of(each, BYTE), _uninit_in(core, each)) for each in map(_in_bytes, sources)]
    result = compute(*(data for data, _ in operands))
    uninit = compute(*(data & ~bits for data, bits in operands)) ^ compute(*(data | bits for data, bits in operands))
    store(_in_bytes(target), result, _tagged(core, uninit, tags.repeat(target.pattern.itemsize), step))


def _uninit_in(core: Core, operand: Operand) -> Array:
    """For each byte of a byte operand, which of its bits are uninitialised."""
    tags, partly = core.uninit.of(operand), core.unit(State).partly_uninit
    if tags is None:
        return np.zeros(operand.pattern.shape, BYTE).reshape(-1)
    uninit = (tags != 0) * np.uint8(_ALL_BITS)
    for tag in partly.keys() & distinct(tags).tolist():
        uninit[tags == tag] = partly[tag].bits
    return np.reshape(uninit, -1)


def _tagged(core: Core, uninit: Array, tags: Array, step: Step) -> Array:
    """The tags of bytes whose `uninit` bits were computed from data with `tags`."""
    result = core.uninit.computed(tags * (uninit != 0), step)
    assert result is not None
    is_partial = (uninit != 0) & (uninit != _ALL_BITS)
    for whole, bits in set(zip(result[is_partial].tolist(), uninit[is_partial].tolist(), strict=True)):
        tag = core.uninit.variant(whole, f"bits {bits:08b}", step)
        core.unit(State).partly_uninit[tag] = PartlyUninit(bits, whole)
        result[(result == whole) & (uninit == bits)] = tag
    return result


def _in_bytes(operand: Operand) -> Operand:
    pattern, size = operand.pattern, operand.pattern.itemsize
    if pattern.index is not None:
        pattern = indexed(1, (size * pattern.index[:, None] + np.arange(size)).reshape(-1))
    elif pattern.is_dense:
        pattern = dense(1, pattern.span)
    else:
        pattern = strided(1, *zip(pattern.shape, pattern.strides, strict=True), (size, 1))
    return Operand(operand.buffer, operand.start, pattern)
