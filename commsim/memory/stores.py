"""A store to global memory, from its issue on a rank until the rank hears that it was delivered."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from ml_dtypes import bfloat16

from .._engine import FLAG_BYTES as FLAG_BYTES, Outbox as PackedOutbox, is_flag_sized as is_flag_sized, store_fields
from .arena import Arena
from .footprint import Bursts
from .scatter import Scatter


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


class Outbox(PackedOutbox):
    def __init__(self, arena: Arena, rank: int) -> None:
        super().__init__(arena, rank)
        self.fetched: dict[int, Fetched] = {}
        """By the number of the atomic, until its core takes it."""


def unpack_stores(packed: bytes) -> list[Store]:
    return [
        Store(footprint, b"", scatter=Scatter.unpack(payload))
        if is_scatter and isinstance(payload, bytes)
        else Store(footprint, payload, tags, Atomic(*atomic) if atomic else None)
        for footprint, payload, tags, atomic, is_scatter in store_fields(packed)
    ]
