"""Stores and atomics with one address for each thread. They take effect one by one, in the order of the addresses."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

import msgspec
import numpy as np

from .pattern import Array


class Update(StrEnum):
    STORE = "store"
    ADD = "add"
    SUB = "sub"
    MAX = "max"
    MIN = "min"
    AND = "and"
    OR = "or"
    XOR = "xor"
    EXCH = "exch"
    CAS = "cas"
    INC = "inc"
    DEC = "dec"


_FOLDS: dict[Update, np.ufunc] = {
    Update.ADD: np.add,
    Update.SUB: np.subtract,
    Update.MAX: np.fmax,
    Update.MIN: np.fmin,
    Update.AND: np.bitwise_and,
    Update.OR: np.bitwise_or,
    Update.XOR: np.bitwise_xor,
}
_STEPS: dict[Update, Callable[[Array, Array], Array]] = {
    **_FOLDS,
    Update.STORE: lambda old, value: value,
    Update.EXCH: lambda old, value: value,
    Update.INC: lambda old, most: np.where(old >= most, 0, old + 1),
    Update.DEC: lambda old, most: np.where((old == 0) | (old > most), most, old - 1),
}


class Scatter(NamedTuple):
    """An update on its way to the hub."""

    update: Update
    dtype: str
    addresses: bytes
    values: bytes
    expected: bytes = b""

    def pack(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @staticmethod
    def unpack(packed: bytes) -> "Scatter":
        return msgspec.msgpack.decode(packed, type=Scatter)


def bits(values: Array) -> Array:
    return values.view(f"u{values.itemsize}")


def apply(
    memory: Array, update: Update, addresses: Array, values: Array, expected: Array | None = None
) -> tuple[Array, Array]:
    """Update the bytes of `memory`. Returns what each address held just before, and whether that changed."""
    cells, at = memory.view(values.dtype), addresses // values.itemsize
    old, order = cells[at], at.argsort(kind="stable")
    ascending = at[order]
    if not np.count_nonzero(ascending[1:] == ascending[:-1]):
        cells[at] = new = _step(update, old, values, expected, slice(None))
        return old, bits(old) != bits(new)
    new, firsts = np.empty_like(values), np.flatnonzero(np.diff(ascending, prepend=-1))
    sizes = np.diff(firsts, append=len(at))
    if update in _FOLDS and len(firsts) < sizes.max():
        for lanes in np.split(order, firsts[1:]):
            held = _FOLDS[update].accumulate(np.append(old[lanes[:1]], values[lanes]), dtype=values.dtype)
            old[lanes], new[lanes], cells[at[lanes[0]]] = held[:-1], held[1:], held[-1]
    else:
        for depth in range(sizes.max()):
            lanes = order[firsts[sizes > depth] + depth]
            old[lanes] = before = cells[at[lanes]]
            cells[at[lanes]] = new[lanes] = _step(update, before, values, expected, lanes)
    return old, bits(old) != bits(new)


def _step(update: Update, old: Array, values: Array, expected: Array | None, lanes: Array | slice) -> Array:
    if expected is None:
        return _STEPS[update](old, values[lanes])
    return np.where(bits(old) == bits(expected[lanes]), values[lanes], old)
