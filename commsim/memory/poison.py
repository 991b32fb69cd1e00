"""The tags that say which bytes are uninitialised: 0 for one that is initialised, else the origin of its data."""

import numpy as np

from .._engine import FRESH as FRESH, POISON_BYTE as POISON_BYTE
from .pattern import Array

COMPUTED = 1 << 31
"""Set in the tag of uninitialised data that has been through arithmetic, so that `max` prefers it."""
RANK_SHIFT = 20
"""A tag holds a rank above this bit, and an index into that rank's origins below it."""


def poisoned(data: Array, tags: Array) -> Array:
    """GM that was never written is left untouched, so that it costs nothing; it only reads as poison."""
    return np.where(tags == FRESH, np.uint8(POISON_BYTE), data)


def merged(*tags: Array | None) -> Array | None:
    """For a result that depends on one element of each of several operands."""
    result = None
    for each in tags:
        if each is not None:
            result = each if result is None else np.maximum(result, each)
    return result
