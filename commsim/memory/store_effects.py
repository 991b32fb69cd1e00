"""A store taking effect in the arena, and which of its words that changes."""

from collections.abc import Callable

import numpy as np

from .arena import Arena
from .footprint import Bursts
from .pattern import Array
from .poison import FRESH, POISON_BYTE, poisoned
from .scatter import Scatter, Update, apply
from .stores import ATOMIC_TYPES, Atomic, Store

_COMBINE: tuple[Callable[..., Array], ...] = (np.add, np.maximum, np.minimum)
_WORDS: dict[int, np.dtype] = {1: np.dtype(np.uint8), 4: np.dtype(np.uint32)}


def word_size(footprint: Bursts) -> int:
    """The unit in which `changes` counts."""
    start, length, _, pitch = footprint
    return 1 if (start | length | pitch) % 4 else 4


def apply_store(arena: Arena, store: Store) -> tuple[bytes, bytes | memoryview]:
    """Apply a store. Returns what a load would have shown of its bytes, and what they are now."""
    footprint, payload = store.footprint, store.payload
    old = shown(arena, footprint)
    new = arena.span(payload, payload + len(old)) if isinstance(payload, int) else payload
    tags = None if store.tags is None else np.frombuffer(store.tags, np.uint32).reshape(footprint.number, -1)
    if store.atomic is not None:
        old = arena.read(footprint) if store.atomic.starts_as_zeros else old
        new, tags = _combine(store.atomic, old, arena.shadow.read(footprint), new, tags)
    arena.write(footprint, np.frombuffer(new, np.uint8))
    arena.shadow.write(footprint, tags)
    return old, new


def shown(arena: Arena, footprint: Bursts) -> bytes:
    """Private memory that was never written holds zeros but reads as poison, so storing a zero there is a change."""
    if footprint[0] >= arena.windows_from:
        return arena.read(footprint)
    if arena.shadow.is_fresh(footprint.start, footprint.end):
        return bytes([POISON_BYTE]) * (footprint.length * footprint.number)
    tags = arena.shadow.read(footprint)
    return arena.read(footprint) if tags is None else poisoned(arena.view(footprint), tags).tobytes()


def changes(old: bytes, new: bytes | memoryview, unit: int) -> bytes | None:
    """One bit a word that says whether it changed, or None if all did."""
    if len(old) == unit:
        return b"\0" if old == new else None
    return _as_bits(np.frombuffer(old, _WORDS[unit]) != np.frombuffer(new, _WORDS[unit]))


def apply_scatter(arena: Arena, span: Bursts, scatter: Scatter) -> tuple[bytes | None, bytes]:
    """Returns one bit an address that says whether it changed, or None if all did; and the old values."""
    addresses, values = np.frombuffer(scatter.addresses, np.int64), np.frombuffer(scatter.values, scatter.dtype)
    expected = np.frombuffer(scatter.expected, scatter.dtype) if scatter.expected else None
    low, high, size = span.start, span.end, values.itemsize
    old, changed = apply(arena.view(span)[0], scatter.update, addresses - low, values, expected)
    if scatter.update is Update.STORE and (tags := arena.shadow.read_at(addresses, low, high, size)) is not None:
        changed |= tags == FRESH
    arena.shadow.clear_at(addresses, low, high, size)
    return _as_bits(changed), old.tobytes()


def _as_bits(changed: Array) -> bytes | None:
    return np.packbits(changed, bitorder="little").tobytes() if 0 in changed.tobytes() else None


def _combine(
    atomic: Atomic, old: bytes, old_tags: Array | None, new: bytes | memoryview, tags: Array | None
) -> tuple[bytes, Array | None]:
    if old_tags is not None:
        old_tags[old_tags == FRESH] = atomic.fresh_tag
        tags = old_tags if tags is None else np.maximum(old_tags, tags)
    return combined(atomic, old, new), tags


def combined(atomic: Atomic, old: bytes, new: bytes | memoryview) -> bytes:
    dtype = ATOMIC_TYPES[atomic.type]
    return _COMBINE[atomic.op](np.frombuffer(old, dtype), np.frombuffer(new, dtype)).tobytes()
