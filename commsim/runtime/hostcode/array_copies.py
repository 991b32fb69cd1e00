"""The bytes of the host's NumPy arrays at each launch. They are kept in pieces, and only those that change anew.

An array of several pieces is mostly an input that all ranks share, and that no kernel reads. So what a job spends on
those is limited. Beyond that, a replay finds such an array as the host has left it.
"""

from collections.abc import Iterator

import numpy as np

from ..._engine import has_same_bytes
from ...memory.pattern import Array
from ..kept_arrays import Kept, KeptArrays

_PIECE = 1 << 20
_JOB_BYTES = 256 << 20  # the sizes of the large arrays
_JOB_WORK = 8 << 30  # in compared bytes; about a second
_WORK_OF_COPY = 8  # for a byte


class ArrayCopies:
    def __init__(self, kept: KeptArrays, ranks: int) -> None:
        self._small, self._large = kept, KeptArrays(ranks)  # so that large ones take no room from uploads
        self._room, self._work_left = _JOB_BYTES // ranks, _JOB_WORK // ranks
        self._last: dict[int, list[Kept]] = {}  # by the array's identity
        self._changed: set[int] = set()
        self._left_alone: set[int] = set()

    def keep(self, array: Array) -> list[Kept] | None:
        """For `put_back`. It is the list of the last time if nothing has changed, and None beyond the limits."""
        last, is_large = self._last.get(id(array), []), array.nbytes > _PIECE
        if is_large and not self._admit(array):
            return None
        parts = [*_cut(np.ascontiguousarray(_in_order(array)))]
        same = [at < len(last) and has_same_bytes(part, last[at]()) for at, part in enumerate(parts)]
        if all(same) and len(parts) == len(last):
            return last
        if is_large and not self._spend(array, same.count(False) * _PIECE * _WORK_OF_COPY):
            return None
        if last:
            self._changed.add(id(array))
        kept = self._large if is_large else self._small
        pieces = [last[at] if same[at] else kept.keep(part, is_own=False) for at, part in enumerate(parts)]
        self._last[id(array)] = pieces
        return pieces

    def _admit(self, array: Array) -> bool:
        if id(array) not in self._last:
            if array.nbytes > self._room:
                return False
            self._room -= array.nbytes
        work = array.nbytes * (1 if array.flags.forc else _WORK_OF_COPY)
        return id(array) not in self._left_alone and self._spend(array, work)

    def _spend(self, array: Array, work: int) -> bool:
        """If that is too much, the array's earlier bytes are not put back either, since its later ones cannot be."""
        if work <= self._work_left:
            self._work_left -= work
            return True
        if id(array) in self._last:  # the record holds it, so no other can get its identity
            self._left_alone.add(id(array))
        return False

    def put_back(self, array: Array, pieces: list[Kept], size: int) -> None:
        """A large array that is the same at all launches and at the end is compared only once in a replay."""
        if id(array) in self._left_alone or size != array.nbytes:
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
            self._left_alone.add(id(array))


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
