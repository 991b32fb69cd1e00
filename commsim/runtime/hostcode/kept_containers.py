"""The contents of Python's containers at each launch. What has not changed since the last time is not kept again.

Contents are cut into pieces, so a long list that grows, or changes in a few places, shares all its other pieces.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import chain, repeat
from operator import is_
from typing import Any, NamedTuple

CONTAINERS = (dict, list, set, deque, bytearray)
_PIECE = 256  # items
_ITEM_BYTES, _OBJECT_BYTES = 8, 64

Pieces = Sequence[Any]


class _Contents(NamedTuple):
    container: Any
    items: Pieces
    values: Pieces
    """Of a dictionary, whose keys are the items."""


class KeptContainers:
    def __init__(self) -> None:
        self.size = 0
        """Roughly the bytes that it has handed out."""
        self._last: dict[int, _Contents] = {}  # by the container's identity
        self._last_kept: Pieces = ()

    def keep(self, containers: Iterable[Any]) -> Pieces:
        """For `refill`."""
        self._last_kept = self._pieces([*map(self._contents, containers)], self._last_kept)
        return self._last_kept

    def _contents(self, container: Any) -> _Contents:
        last = self._last.get(id(container)) or _Contents(container, (), ())
        items = self._pieces(container, last.items)
        values = self._pieces(container.values(), last.values) if isinstance(container, dict) else ()
        if items is not last.items or values is not last.values:
            last = _Contents(container, items, values)
            self.size += _OBJECT_BYTES
        self._last[id(container)] = last
        return last

    def _pieces(self, items: Any, last: Pieces) -> Pieces:
        """It is `last` itself if nothing has changed."""
        if len(items) == sum(map(len, last)) and _is_same(items, chain.from_iterable(last)):
            return last
        pieces = []
        for piece, earlier in zip(_cut(items), chain(last, repeat(())), strict=False):
            is_shared = len(piece) == len(earlier) and _is_same(piece, earlier)
            pieces.append(earlier if is_shared else piece)
            self.size += _ITEM_BYTES if is_shared else _OBJECT_BYTES + _ITEM_BYTES * len(piece)
        return pieces


def refill(kept: Pieces) -> None:
    for container, items, values in chain.from_iterable(kept):
        container.clear()
        for piece in map(dict, map(zip, items, values)) if isinstance(container, dict) else items:
            (container.update if isinstance(container, dict | set) else container.extend)(piece)


def _cut(items: Any) -> Iterable[Any]:
    """A set is copied whole, which keeps its order."""
    if isinstance(items, set):
        return [set(items)]
    whole = items if type(items) is list else [*items]
    return (whole[start : start + _PIECE] for start in range(0, len(whole), _PIECE))


def _is_same(one: Iterable[object], other: Iterable[object]) -> bool:
    return all(map(is_, one, other))
