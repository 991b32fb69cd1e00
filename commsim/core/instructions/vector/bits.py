"""Strings of one bit a lane, least significant first, whose junk is tracked bit by bit.

A comparison often runs past the end of the data, so a byte of results can be only partly junk. Such a
byte gets a tag of its own, which follows it through copies.
"""

import numpy as np

from ....log.recorder import Step
from ....log.records import Origin
from ....memory.pattern import Array
from ...core import Core
from ...operand import Operand
from .instruction import BYTE, V, tags_of, values_of
from .state import State


def pack(core: Core, bits: Array, tags: Array | None, step: Step) -> tuple[Array, Array | None]:
    """The bytes and their tags, for bits that the instruction at `step` computed from lanes with `tags`."""
    data = np.packbits(bits.reshape(-1), bitorder="little")
    if tags is None:
        return data, None
    by_byte, junk = tags.reshape(-1, 8).max(axis=1), np.packbits(tags.reshape(-1) != 0, bitorder="little")
    result = core.junk.computed(by_byte, step)
    assert result is not None
    for byte in np.flatnonzero((junk != 0) & (junk != 0xFF)):
        result[byte] = tag = core.recorder.tag(
            Origin(f"bits {junk[byte]:08b}", int(by_byte[byte]), step[3], core.number, V)
        )
        core.unit(State).junk_bits[tag] = int(junk[byte])
    return data, result


def unpack(core: Core, operand: Operand) -> tuple[Array, Array | None]:
    """The bits of a byte operand, and a tag for each."""
    bits, tags = np.unpackbits(values_of(operand, BYTE), bitorder="little").view(np.bool_), tags_of(core, operand)
    if tags is None:
        return bits, None
    junk, partly = np.full(len(tags), 0xFF, BYTE), core.unit(State).junk_bits
    for tag in partly.keys() & np.unique(tags).tolist():
        junk[tags == tag] = partly[tag]
    return bits, tags.repeat(8) * np.unpackbits(junk, bitorder="little")
