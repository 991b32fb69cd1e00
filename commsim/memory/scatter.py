"""Stores and atomics with one address for each thread. They take effect one by one, in the order of the addresses."""

from enum import StrEnum
from typing import NamedTuple

import msgspec
import numpy as np

from .._engine import update_lanes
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
    memory: Array, update: Update, addresses: Array, values: Array, expected: Array | None = None, low: int = 0
) -> tuple[Array, Array]:
    """Update bytes that start at `low`. Returns what each address held just before, and whether that changed."""
    if update not in _FOLDS or values.dtype.kind in "iu":
        return update_lanes(memory, low, update, addresses, values, expected)
    return _fold_floats(memory.view(values.dtype), _FOLDS[update], (addresses - low) // values.itemsize, values)


def _fold_floats(cells: Array, fold: np.ufunc, at: Array, values: Array) -> tuple[Array, Array]:
    old, order = cells[at], at.argsort(kind="stable")
    ascending = at[order]
    if not np.count_nonzero(ascending[1:] == ascending[:-1]):
        cells[at] = new = fold(old, values)
        return old, bits(old) != bits(new)
    new, firsts = np.empty_like(values), np.flatnonzero(np.diff(ascending, prepend=-1))
    sizes = np.diff(firsts, append=len(at))
    if len(firsts) < sizes.max():
        for lanes in np.split(order, firsts[1:]):
            held = fold.accumulate(np.append(old[lanes[:1]], values[lanes]), dtype=values.dtype)
            old[lanes], new[lanes], cells[at[lanes[0]]] = held[:-1], held[1:], held[-1]
    else:
        for depth in range(sizes.max()):
            lanes = order[firsts[sizes > depth] + depth]
            old[lanes] = before = cells[at[lanes]]
            cells[at[lanes]] = new[lanes] = fold(before, values[lanes])
    return old, bits(old) != bits(new)
