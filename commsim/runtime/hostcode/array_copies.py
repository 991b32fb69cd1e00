"""The bytes of the host's NumPy arrays at each launch. They are kept in pieces, and only those that change anew."""

from collections.abc import Iterator

import numpy as np

from ..._engine import has_same_bytes
from ...memory.pattern import Array
from ..kept_arrays import Kept, KeptArrays

_PIECE = 1 << 20


class ArrayCopies:
    def __init__(self, kept: KeptArrays) -> None:
        self._kept = kept
        self._last: dict[int, list[Kept]] = {}  # by the array's identity
        self._changed: set[int] = set()
        self._constant: set[int] = set()

    def keep(self, array: Array) -> list[Kept]:
        """For `put_back`. It is the list of the last time if nothing has changed."""
        parts, last = [*_cut(np.ascontiguousarray(_in_order(array)))], self._last.get(id(array), [])
        pieces = [
            last[at] if at < len(last) and has_same_bytes(part, last[at]()) else self._kept.keep(part, is_own=False)
            for at, part in enumerate(parts)
        ]
        if pieces == last:
            return last
        if last:
            self._changed.add(id(array))
        self._last[id(array)] = pieces
        return pieces

    def put_back(self, array: Array, pieces: list[Kept], size: int) -> None:
        """A large array that is the same at all launches and at the end is compared only once in a replay."""
        if id(array) in self._constant or size != array.nbytes:
            return
        dense, is_same = np.ascontiguousarray(_in_order(array)), True
        for part, piece in zip(_cut(dense), pieces, strict=True):
            if not has_same_bytes(part, kept := piece()):
                part[:], is_same = kept, False
        if not is_same:
            self._changed.add(id(array))
            if not array.flags.forc:
                np.copyto(array, dense)
        elif len(pieces) > 1 and id(array) not in self._changed:
            self._constant.add(id(array))


def can_be_kept(array: Array) -> bool:
    owner: object = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    is_own = owner is None  # any other may be a file's mapping
    return is_own and array.flags.writeable and array.nbytes > 0 and not array.dtype.hasobject


def _in_order(array: Array) -> Array:
    return array.T if array.flags.fnc else array


def _cut(dense: Array) -> Iterator[Array]:
    data = dense.reshape(-1).view(np.uint8)
    return (data[start : start + _PIECE] for start in range(0, data.size, _PIECE))
