"""The effects of stores that take NumPy's arithmetic. `engine/memory/landing.cpp` calls them, and has the rest."""

from collections.abc import Callable

import numpy as np

from .arena import Arena
from .footprint import Bursts
from .pattern import Array
from .poison import FRESH
from .scatter import Scatter, Update, apply
from .stores import ATOMIC_TYPES

_COMBINE: tuple[Callable[..., Array], ...] = (np.add, np.maximum, np.minimum)


def apply_scatter(arena: Arena, span: Bursts, packed: bytes) -> tuple[bool, bytes | None, bytes | None]:
    """Returns whether anything changed; one bit an address that says so, or None if all did; an atomic's old values."""
    scatter = Scatter.unpack(packed)
    addresses, values = np.frombuffer(scatter.addresses, np.int64), np.frombuffer(scatter.values, scatter.dtype)
    expected = np.frombuffer(scatter.expected, scatter.dtype) if scatter.expected else None
    size, is_store = values.itemsize, scatter.update is Update.STORE
    old, changed = apply(arena.view(span)[0], scatter.update, addresses - span.start, values, expected)
    if is_store and (tags := arena.shadow.read_at(addresses, size)) is not None:
        changed |= tags == FRESH
    arena.shadow.clear_at(addresses, size)
    count = int(np.count_nonzero(changed))
    bits = None if count == len(changed) else np.packbits(changed, bitorder="little").tobytes()
    return count > 0, bits, None if is_store else old.tobytes()


def combined(atomic_type: int, op: int, old: bytes, new: bytes) -> bytes:
    dtype = ATOMIC_TYPES[atomic_type]
    return _COMBINE[op](np.frombuffer(old, dtype), np.frombuffer(new, dtype)).tobytes()
