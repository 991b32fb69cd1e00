"""Arrays, and the patterns in which operands lie in core-local memory."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from .._engine import Pattern, dense, indexed, strided

__all__ = ["Array", "Pattern", "dense", "distinct", "indexed", "strided"]
Array = NDArray[Any]


def distinct(values: Array, axis: int | None = None) -> Array:
    """`np.unique`. Asked for nothing more, that imports `numpy.ma`, which takes as long as a small job."""
    return np.unique(values, return_counts=True, axis=axis)[0]


def checksum(values: Array | bytearray) -> int:
    """Of the bytes, which are not copied if they lie in a row."""
    return xxh3_64_intdigest(cast(bytes, np.ascontiguousarray(values)))
