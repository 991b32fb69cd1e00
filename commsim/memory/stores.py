"""A store to global memory, from its issue on a rank until the rank hears that it was delivered."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from ml_dtypes import bfloat16

from .arena import STAGING_BYTES, Arena
from .backlog import Backlog
from .footprint import Bursts
from .pattern import Array
from .scatter import Scatter

FLAG_BYTES = 32
_INLINE_BURST, _INLINE_BYTES = 64, 4096
_BYTE = np.dtype(np.uint8)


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


class Atomic(NamedTuple):
    type: int
    op: int
    fresh_tag: int = 0
    """The tag of the result where the destination had never been written."""
    starts_as_zeros: bool = False


class Store(NamedTuple):
    """Signals carry their bytes with them; a bulk payload waits in the sender's staging area."""

    footprint: Bursts
    payload: bytes | int
    tags: bytes | None = None
    atomic: Atomic | None = None
    scatter: Scatter | None = None
    """In place of a payload. The footprint is then the span of its addresses."""


class Fetched(NamedTuple):
    """What a scattered atomic found, when `delivered` stores of the whole job were visible."""

    old: bytes
    delivered: int


def is_flag_sized(footprint: Bursts) -> bool:
    return footprint.length <= FLAG_BYTES and footprint.length * footprint.number <= _INLINE_BYTES


class Outbox:
    """A rank's stores that are not yet delivered. They are numbered from 1, and arrive in that order."""

    def __init__(self, arena: Arena, rank: int) -> None:
        self.issued = 0
        self.delivered = 0
        self._arena = arena
        self.fetched: dict[int, Fetched] = {}
        """By the number of the atomic, until its core takes it."""
        self.room = STAGING_BYTES
        """What is left of the staging area."""
        self._staging_end = arena.staging_base(rank) + STAGING_BYTES
        self._unsent: list[Store] = []
        self._sent: list[Store] = []
        self._rank = rank
        self._backlog = Backlog()

    def post(self, core: int, footprint: Bursts, data: Array, tags: Array | None, atomic: Atomic | None) -> int:
        """Queue the bytes of `data`, and return the store's number."""
        payload: bytes | int
        if footprint[1] <= _INLINE_BURST and data.size <= _INLINE_BYTES:
            payload = data.tobytes()
        else:
            payload = self._staging_end - self.room
            np.ndarray(data.shape, _BYTE, self._arena.span(payload, payload + data.size))[...] = data
            self.room -= data.size + 63 & -64
        return self.send(core, Store(footprint, payload, None if tags is None else tags.tobytes(), atomic))

    def send(self, core: int, store: Store) -> int:
        self._unsent.append(store)
        self.issued += 1
        self._backlog.add((self._rank, self.issued, core), store.footprint)
        return self.issued

    def awaited_by(self, core: int, horizon: int, footprint: Bursts) -> int:
        """The last pending store that a load must see: its core's own, or any up to `horizon`; else 0."""
        if not (near := self._backlog.overlapping(footprint)):
            return 0
        return max([number for _, number, by in near if by == core or number <= horizon], default=0)

    def take_unsent(self) -> list[Store]:
        unsent, self._unsent = self._unsent, []
        self._sent += unsent
        return unsent

    def undelivered(self) -> list[Store]:
        return self._sent + self._unsent

    def confirm(self, delivered: int) -> None:
        if delivered == self.issued:
            self._backlog, self.room = Backlog(), STAGING_BYTES
        else:
            self._backlog.forget(self._rank, delivered)
        del self._sent[: delivered - self.delivered]
        self.delivered = delivered
