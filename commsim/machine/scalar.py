"""The values that the scalar unit loads and stores."""

import struct
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from ..errors import Fault
from ..memory.pattern import Array
from .pipeline import Issuing

LINE = 64
"""The bytes of one line of its data cache."""
SCALAR_LOAD, SCALAR_STORE = Issuing("a scalar load"), Issuing("a scalar store")


class Codec(NamedTuple):
    """Between Python numbers and the bytes of one element, converting as an assignment in C does."""

    decode: Callable[[bytes], Any]
    encode: Callable[[Any], bytes]


@cache
def codec(dtype: np.dtype) -> Codec:
    size = dtype.itemsize
    if dtype.kind in "iu":
        mask, decode = (1 << 8 * size) - 1, partial(int.from_bytes, byteorder="little", signed=dtype.kind == "i")
        return Codec(decode, lambda value: (int(value) & mask).to_bytes(size, "little"))

    def encode(value: Any) -> bytes:
        return np.array(value - 0).astype(dtype).tobytes()  # refuses text; `+ 0` would lose the sign of -0.0

    if dtype.kind == "f":
        unpack = struct.Struct(dtype.char).unpack
        return Codec(lambda data: unpack(data)[0], encode)
    return Codec(lambda data: np.frombuffer(data, dtype).item(), encode)


def one_element(value: Any, dtype: np.dtype) -> Array:
    """A scalar operand, as an array."""
    try:
        return np.frombuffer(codec(dtype).encode(value), dtype)
    except (TypeError, ValueError, OverflowError):
        raise Fault("cannot-convert", value=value, dtype=dtype.name) from None


def to_store(value: Any, dtype: np.dtype) -> bytes:
    try:
        return codec(dtype).encode(value)
    except (TypeError, ValueError, OverflowError):
        raise Fault("cannot-store", value=value, dtype=dtype.name) from None
