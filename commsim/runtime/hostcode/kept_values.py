"""The snapshots of all launches. Each is a list of calls that put values back, kept as its changes from the last."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from ..kept_arrays import KeptArrays
from .array_copies import ArrayCopies
from .kept_containers import KeptContainers, empty_again, refill
from .kept_lists import KeptLists
from .snapshot import Snapshot

_WORDS = 4  # of a call: a function and its three arguments


class KeptValues:
    def __init__(self, arrays: KeptArrays, ranks: int) -> None:
        self._lists = KeptLists(arrays, ranks)
        self._containers = KeptContainers(self._lists, ranks)
        self._arrays = ArrayCopies(arrays, ranks)
        self._put_back = self._arrays.put_back  # the same object at each launch
        self._calls: list[Any] = []

    def keep(self, roots: Iterable[object]) -> Callable[[], None]:
        """Returns what puts back the values that they lead to. A replay calls `rewind`, and then all these in order."""
        snapshot, calls = Snapshot(roots), list[Any]()
        for container in snapshot.containers:
            if kept := self._containers.keep(container):
                calls += refill, *kept
        for array in snapshot.arrays:
            if pieces := self._arrays.keep(array):
                calls += self._put_back, array, pieces, array.nbytes
        self._lists.follow(self._calls, calls + snapshot.undo)
        dropped = [*self._containers.take_dropped()]
        return partial(self._restore, self._lists.take_changes(), dropped)

    def rewind(self) -> None:
        self._calls.clear()
        self._containers.rewind()

    def _restore(self, make_changes: Callable[[], None], dropped: list[Any]) -> None:
        make_changes()
        for undo, *arguments in zip(*[iter(self._calls)] * _WORDS, strict=True):
            undo(*arguments)
        empty_again(dropped)
