"""A typed address that remembers its allocation."""

from functools import total_ordering
from operator import index
from typing import NoReturn, overload

import numpy as np
from numpy.typing import DTypeLike

from .._engine import Pointer as CompiledPointer
from ..errors import Fault

_SHORT_NAMES = {"bf16": "bfloat16", "fp16": "float16", "fp32": "float32"}


def as_dtype(dtype: DTypeLike) -> np.dtype:
    try:
        found = np.dtype(_SHORT_NAMES.get(dtype, dtype) if isinstance(dtype, str) else dtype)
    except TypeError:
        found = None
    is_record = found is not None and found.names and found.itemsize > 1  # a byte under a name is a small number
    if found is None or found.kind in "OSUTMm" or is_record or not found.itemsize or not found.isnative:
        raise Fault("not-a-numeric-type", dtype=dtype)
    return found


@total_ordering
class Pointer(CompiledPointer):
    """`p + n` counts elements, `p.view(dtype)` reinterprets, and `p[i]` loads and stores on the scalar unit.

    It remembers its allocation, so an access outside that is `out-of-bounds` even if another buffer lies there. Pipes
    may touch the rest of a local buffer's last 32-byte block. `int(p)` is its address, which `cce.pointer` takes back.

    A virtual address has pypto's encoding: the byte offset in bits 0-41, a tile count in 42-53, the group in 54-55, the
    window in 56-57 (0 data, 1 status, 2 debug), and 1 in bit 58.
    """

    __slots__ = ()
    __iter__ = None
    __array_ufunc__ = None  # so that a NumPy integer plus a pointer is a pointer

    def view(self, dtype: DTypeLike) -> "Pointer":
        """The same address, with another element type."""
        return Pointer(self._buffer, self._address, as_dtype(dtype))

    @overload
    def __sub__(self, other: "Pointer") -> int: ...
    @overload
    def __sub__(self, other: int) -> "Pointer": ...
    def __sub__(self, other: "Pointer | int") -> "Pointer | int":
        if isinstance(other, Pointer):
            return (self._address - other._address) // self.dtype.itemsize
        return self + -index(other)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Pointer):
            return NotImplemented
        return (self._address, self._buffer.space) == (other._address, other._buffer.space)

    def __lt__(self, other: "Pointer") -> bool:
        return self._address < other._address if isinstance(other, Pointer) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._address)

    def __repr__(self) -> str:
        buffer = self._buffer
        return f"<{self.dtype.name} pointer to {buffer.name}{self._address - buffer.start:+} bytes>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a pointer means nothing outside its rank; return rank.to_host(pointer) instead")
