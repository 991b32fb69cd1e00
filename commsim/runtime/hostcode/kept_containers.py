"""The contents of Python's containers at each launch, as lists of which only the changes are kept.

Methods are taken from a container's class, as a dictionary's keys may be its attributes.
"""

import sys
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..._engine import has_same_entries, has_same_items
from .kept_lists import Items, KeptLists

CONTAINERS = (dict, list, set, deque, bytearray)
_LONG = 1024  # items
_JOB_BYTES, _LEAST_RANK_BYTES = 1 << 30, 16 << 20  # of one container, when a launch first reaches it
_OWN_REFERENCES = 3  # from its `Contents` or the dropped ones, from the record, and as the argument of `getrefcount`


class Contents(NamedTuple):
    container: Any
    items: Items
    more: list[Any]
    """A dictionary's values. For a set, perhaps a copy, since that keeps its order."""


class KeptContainers:
    def __init__(self, lists: KeptLists, ranks: int) -> None:
        self._lists = lists
        self._most_bytes = max(_JOB_BYTES // ranks, _LEAST_RANK_BYTES)
        self._known: dict[int, Contents] = {}  # by the container's identity
        self._next_search = 0

    def keep(self, container: Any) -> Contents | None:
        """For `refill`. None if it is too large, or of a subclass that cannot be read."""
        if (kept := self._known.get(id(container))) is None:
            if _own_bytes(container) > self._most_bytes:
                return None
            kept = Contents(container, bytearray() if isinstance(container, bytearray) else [], [])
            self._known[id(container)] = kept
        elif type(container) is dict and _is_as_kept(kept):
            return kept
        try:
            items, more = _read(container)
        except Exception:
            return None
        has_changed = self._lists.follow(kept.items, items)
        if not isinstance(container, set):
            self._lists.follow(kept.more, more)
        elif has_changed:
            is_copied = len(items) < _LONG or not self._lists.is_memory_full
            self._lists.count += len(items) * is_copied
            self._lists.follow(kept.more, [set(container)] if is_copied else [])
        return kept

    def rewind(self) -> None:
        for kept in self._known.values():
            kept.items.clear()
            kept.more.clear()

    def take_dropped(self) -> Iterator[Any]:
        """Empty the long ones that only the record still has. A replay fills them when it needs them."""
        if not self._lists.is_memory_full or self._lists.count < self._next_search:
            return
        self._next_search = self._lists.count + 8 * len(self._known)
        for key, kept in [*self._known.items()]:
            is_long = len(kept.items) >= _LONG and type(kept.container) in (list, dict)
            if is_long and sys.getrefcount(kept.container) <= _OWN_REFERENCES:
                del self._known[key]
                self._lists.follow(kept.items, [])
                self._lists.follow(kept.more, [])
                kept.container.clear()
                yield kept.container


def empty_again(dropped: list[Any]) -> None:
    """In a replay, where a kernel on a stream may be later, and still have one."""
    for at in range(len(dropped)):
        if sys.getrefcount(dropped[at]) <= _OWN_REFERENCES:
            dropped[at].clear()


def refill(container: Any, items: Any, more: list[Any]) -> None:
    if _is_as_kept(Contents(container, items, more)):
        return
    kind = type(container)
    kind.clear(container)
    if issubclass(kind, dict):  # all at once, since a `Counter` that is not empty would add
        kind.update(container, dict(zip(items, more, strict=False)))
    elif issubclass(kind, set):
        kind.update(container, more[0] if more else items)
    else:
        kind.extend(container, items)


def _own_bytes(container: Any) -> int:
    """Without the objects in it. No code of a subclass runs."""
    kind: Any = next(each for each in CONTAINERS if issubclass(type(container), each))
    return int(kind.__len__(container)) * (1 if kind is bytearray else 8)


def _read(container: Any) -> tuple[Items, list[Any]]:
    if type(container) is list or isinstance(container, bytearray):
        return container, []
    return [*container], [*type(container).values(container)] if isinstance(container, dict) else []


def _is_as_kept(kept: Contents) -> bool:
    if type(kept.container) is dict and isinstance(kept.items, list):
        return has_same_entries(kept.container, kept.items, kept.more)
    items, values = _read(kept.container)
    return has_same_items(items, kept.items) and (not values or has_same_items(values, kept.more))
