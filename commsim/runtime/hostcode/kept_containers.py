"""The contents of Python's containers at each launch. What has not changed since the last time is not kept again.

Contents are cut into pieces, so a long list that grows, or changes in a few places, shares all its other pieces.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import chain, repeat
from operator import is_
from typing import Any, NamedTuple

CONTAINERS = (dict, list, set, deque, bytearray)
_PIECE, _PIECE_OF_BYTES = 256, 4096  # items
_ITEM_BYTES, _OBJECT_BYTES = 8, 64

Pieces = Sequence[Any]


class _Contents(NamedTuple):
    container: Any
    items: Pieces
    values: Pieces
    """Of a dictionary, whose keys are the items."""


class KeptContainers:
    """Methods are taken from a container's class, as a dictionary's keys may be its attributes."""

    def __init__(self) -> None:
        self.size = 0
        """Roughly the bytes that it has handed out."""
        self._last: dict[int, _Contents] = {}  # by the container's identity
        self._noted: list[_Contents] = []
        self._last_kept: Pieces = ()

    def note(self, container: Any) -> None:
        """A subclass may raise anything."""
        last = self._last.get(id(container)) or _Contents(container, (), ())
        items = self._pieces(container, last.items)
        values = self._pieces(type(container).values(container), last.values) if isinstance(container, dict) else ()
        if items is not last.items or values is not last.values:
            last = _Contents(container, items, values)
            self.size += _OBJECT_BYTES
        self._last[id(container)] = last
        self._noted.append(last)

    def keep(self) -> Pieces:
        """All that have been noted since the last time, for `refill`."""
        self._last_kept, self._noted = self._pieces(self._noted, self._last_kept), []
        return self._last_kept

    def _pieces(self, items: Any, last: Pieces) -> Pieces:
        """It is `last` itself if nothing has changed."""
        if len(items) == sum(map(len, last)) and _holds(items, last):
            return last
        pieces, item_bytes = [], 1 if isinstance(items, bytearray) else _ITEM_BYTES
        for piece, earlier in zip(_cut(items), chain(last, repeat(())), strict=False):
            is_shared = len(piece) == len(earlier) > 0 and _holds(piece, [earlier])
            pieces.append(earlier if is_shared else piece)
            self.size += _ITEM_BYTES if is_shared else _OBJECT_BYTES + item_bytes * len(piece)
        return pieces


def refill(kept: Pieces) -> None:
    for container, items, values in chain.from_iterable(kept):
        kind = type(container)
        kind.clear(container)
        if issubclass(kind, dict):  # all at once, since a `Counter` that is not empty would add
            kind.update(container, dict(zip(chain.from_iterable(items), chain.from_iterable(values), strict=False)))
            continue
        for piece in items:
            (kind.update if issubclass(kind, set) else kind.extend)(container, piece)


def _cut(items: Any) -> Iterable[Any]:
    """A set is copied whole, which keeps its order."""
    if isinstance(items, set):
        return [set(items)]
    whole = items if isinstance(items, bytearray) or type(items) is list else [*items]
    size = _PIECE_OF_BYTES if isinstance(items, bytearray) else _PIECE
    return (whole[start : start + size] for start in range(0, len(whole), size))


def _holds(items: Any, pieces: Pieces) -> bool:
    """The very same objects, since 1 equals `True`, and 0.0 equals -0.0."""
    if isinstance(items, bytearray):
        return items == b"".join(pieces)
    return all(map(is_, items, chain.from_iterable(pieces)))
