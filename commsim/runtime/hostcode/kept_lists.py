"""Lists that follow others from launch to launch, and the record of their changes, which a replay makes again.

The first changes stay in memory as they are. The rest are packed, and kept as uploads are, so most go to disk.
"""

from collections.abc import Callable, Iterator
from functools import partial
from operator import add
from typing import Any

import numpy as np

from ..._engine import changed_spans, pack_items, unpack_items
from ..kept_arrays import Kept, KeptArrays

Items = list[Any] | bytearray

_JOB_BYTES, _LEAST_RANK_BYTES = 256 << 20, 16 << 20  # in memory
_ITEM_BYTES = 40  # with a number that nothing else keeps alive


class KeptLists:
    def __init__(self, arrays: KeptArrays, ranks: int) -> None:
        self.count = 0
        """Of the items that have been recorded."""
        self._arrays = arrays
        self._most_in_memory = max(_JOB_BYTES // ranks, _LEAST_RANK_BYTES) // _ITEM_BYTES
        self._changes: list[Any] = []
        """For each: the list, its length, the number of bounds, the bounds of the spans, and their items."""
        self._held: list[Any] = []
        self._places: dict[int, int] = {}

    @property
    def is_memory_full(self) -> bool:
        return self.count > self._most_in_memory

    def follow(self, kept: Items, items: Items) -> bool:
        """Give `kept` these items, and say whether that has changed it. It is empty at first, also in a replay."""
        bounds, length = changed_spans(items, kept), len(items)
        if not bounds and length == len(kept):
            return False
        parts: list[Any] = [items[start:end] for start, end in _pairs(bounds)]
        before, starts = len(self._changes), bounds[::2]
        bounds[1::2] = map(add, starts, map(len, parts))  # another thread may have shortened it
        self._changes += kept, length, len(bounds), *bounds
        for start, part in zip(starts, parts, strict=True):
            kept[start : start + len(part)] = part
            self._changes += part if isinstance(part, list) else ()
        del kept[length:]
        if isinstance(kept, bytearray):
            self._changes.append(self._arrays.keep(np.frombuffer(b"".join(parts), np.uint8), is_own=True))
        self.count += len(self._changes) - before
        return True

    def take_changes(self) -> Callable[[], None]:
        """What makes those since the last call again. A replay must call all of these, in order."""
        changes, self._changes = self._changes, []
        if not changes or not self.is_memory_full:
            return partial(_make, changes)
        packed = np.frombuffer(pack_items(changes, self._held, self._places), np.uint8)
        return partial(self._make_packed, self._arrays.keep(packed, is_own=True))

    def _make_packed(self, packed: Kept) -> None:
        _make(unpack_items(packed().tobytes(), self._held))


def _make(changes: list[Any]) -> None:
    at = 0
    while at < len(changes):
        kept, length, count = changes[at : at + 3]
        bounds, at = changes[at + 3 : at + 3 + count], at + 3 + count
        is_bytes = isinstance(kept, bytearray)
        source, taken = (changes[at]().data, 0) if is_bytes else (changes, at)
        for start, end in _pairs(bounds):
            kept[start:end] = source[taken : taken + end - start]
            taken += end - start
        del kept[length:]
        at = at + 1 if is_bytes else taken


def _pairs(bounds: list[int]) -> Iterator[tuple[int, int]]:
    return zip(bounds[::2], bounds[1::2], strict=True)
