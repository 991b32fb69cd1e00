"""A store to global memory, from its issue on a rank to its landing in the arena."""

from collections import deque
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from ml_dtypes import bfloat16
from msgspec import Struct

from .arena import STAGING_BYTES, Arena, align
from .footprint import Bursts, FootprintIndex
from .pattern import Array
from .poison import FRESH, POISON_BYTE
from .scatter import Scatter, apply

FLAG_BYTES = 32
_INLINE_BURST, _INLINE_BYTES = 64, 4096


class AtomicOp(IntEnum):
    ADD = 0
    MAX = 1
    MIN = 2
    EXCHANGE = 3
    """Of the 950's scalar unit alone, with or without a comparison."""


ATOMIC_TYPES: tuple[np.dtype, ...] = tuple(
    np.dtype(t)
    for t in (np.uint8, np.float32, np.float16, np.int16, np.int32, np.int8, bfloat16, np.uint32, np.int64, np.uint64)
)
"""Indexed by the type field of the control register, where 0 switches atomics off. Scalar atomics add three."""
_COMBINE: tuple[Callable[..., Array], ...] = (np.add, np.maximum, np.minimum)


class Atomic(NamedTuple):
    type: int
    op: int
    fresh_tag: int = 0
    """The tag of the result where the destination had never been written."""


class Store(Struct, array_like=True, gc=False):
    """Signals carry their bytes with them; a bulk payload waits in the sender's staging area."""

    footprint: Bursts
    payload: bytes | int
    tags: bytes | None = None
    atomic: Atomic | None = None
    scatter: Scatter | None = None
    """In place of a payload. The footprint is then the span of its addresses."""


class Fetched(Struct, array_like=True, gc=False):
    """What a scattered atomic found, when `landed` stores of the whole job had landed."""

    old: bytes
    landed: int


def is_flag_sized(footprint: Bursts) -> bool:
    return footprint.length <= FLAG_BYTES and footprint.length * footprint.number <= _INLINE_BYTES


class Outbox:
    """A rank's stores that have not landed. They are numbered from 1, and land in that order."""

    def __init__(self, arena: Arena, rank: int) -> None:
        self.issued = 0
        self.landed = 0
        self._mapping = arena.mapping
        self.fetched: dict[int, Fetched] = {}
        """By the number of the atomic, until its core takes it."""
        self._staging = self._top = arena.staging_base(rank)
        self._unsent: list[Store] = []
        self._pending: deque[tuple[tuple[int, int], Bursts]] = deque()
        self._index = FootprintIndex[tuple[int, int]]()

    def has_room(self, size: int) -> bool:
        return self._top + size <= self._staging + STAGING_BYTES

    def post(self, core: int, footprint: Bursts, data: Array, tags: Array | None, atomic: Atomic | None) -> int:
        """Queue the bytes of `data`, and return the store's number."""
        payload: bytes | int
        if footprint.length <= _INLINE_BURST and data.size <= _INLINE_BYTES:
            payload = data.tobytes()
        else:
            payload = self._top
            np.ndarray(data.shape, np.uint8, self._mapping, payload)[...] = data
            self._top += align(data.size, 64)
        return self.send(core, Store(footprint, payload, None if tags is None else tags.tobytes(), atomic))

    def send(self, core: int, store: Store) -> int:
        self._unsent.append(store)
        self.issued += 1
        item, footprint = (self.issued, core), store.footprint
        self._pending.append((item, footprint))
        self._index.add(item, footprint)
        return self.issued

    def awaited_by(self, core: int, horizon: int, footprint: Bursts) -> int:
        """The last pending store that a load must see: its core's own, or any up to `horizon`; else 0."""
        if not self._index:
            return 0
        near = self._index.overlapping(footprint)
        return max([number for number, by in near if by == core or number <= horizon], default=0) if near else 0

    def take_unsent(self) -> list[Store]:
        unsent, self._unsent = self._unsent, []
        return unsent

    def confirm(self, landed: int) -> None:
        if landed == self.issued:
            self._pending.clear()
            self._index = FootprintIndex()
            self._top = self._staging
        else:
            for _ in range(landed - self.landed):
                self._index.remove(*self._pending.popleft())
        self.landed = landed


def word_size(footprint: Bursts) -> int:
    """The unit in which `land` says what changed."""
    return 1 if (footprint.start | footprint.length | footprint.pitch) % 4 else 4


def land(arena: Arena, store: Store, times: int = 1) -> bytes | None:
    """Apply a store. Returns one bit a word that says whether it changed, or None if all did.

    `times` is 0 or 2 for a signal that an injected fault drops or doubles.
    """
    if times != 1:
        before = arena.view(store.footprint).copy()
        for _ in range(times):
            land(arena, store)
        return _changes(before, arena.view(store.footprint), store.footprint)
    footprint, payload = store.footprint, store.payload
    target = arena.view(footprint)
    if isinstance(payload, int):
        data = np.ndarray(target.shape, np.uint8, arena.mapping, payload)
    else:
        data = np.ndarray(target.shape, np.uint8, payload)
    tags = None if store.tags is None else np.ndarray(target.shape, np.uint32, store.tags)
    if store.atomic is not None:
        data, tags = _combine(store.atomic, target, arena.shadow.read(footprint), data, tags)
    changed = _changes(target, data, footprint)
    target[...] = data
    arena.shadow.write(footprint, tags)
    return changed


def _changes(old: Array, new: Array, footprint: Bursts) -> bytes | None:
    changed = old != new if word_size(footprint) == 1 else old.view(np.uint32) != new.view(np.uint32)
    if np.count_nonzero(changed) == changed.size:
        return None
    return np.packbits(changed, bitorder="little").tobytes()


def land_scatter(arena: Arena, scatter: Scatter) -> tuple[bytes | None, bytes]:
    """Returns one bit an address that says whether it changed, or None if all did; and the old values."""
    addresses, values = np.frombuffer(scatter.addresses, np.int64), np.frombuffer(scatter.values, scatter.dtype)
    expected = np.frombuffer(scatter.expected, scatter.dtype) if scatter.expected else None
    old, changed = apply(arena.bytes, scatter.update, addresses, values, expected)
    arena.shadow.clear_at(addresses, values.itemsize)
    return None if changed.all() else np.packbits(changed, bitorder="little").tobytes(), old.tobytes()


def _combine(
    atomic: Atomic, old: Array, old_tags: Array | None, new: Array, tags: Array | None
) -> tuple[Array, Array | None]:
    if old_tags is not None:
        fresh = old_tags == FRESH
        old = np.where(fresh, np.uint8(POISON_BYTE), old)
        old_tags[fresh] = atomic.fresh_tag
        tags = old_tags if tags is None else np.maximum(old_tags, tags)
    dtype = ATOMIC_TYPES[atomic.type]
    return _COMBINE[atomic.op](old.view(dtype), new.view(dtype)).view(np.uint8), tags
