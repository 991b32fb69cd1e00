"""The hub's side of sleeping and waking: which cores watch which bytes, and which stores wake them."""

from collections.abc import Sequence
from heapq import heappop, heappush

from ..memory.backlog import Backlog
from ..memory.footprint import Bursts, FootprintIndex
from ..memory.stores import Store

Sleeper = tuple[int, int]
"""A rank and one of its cores."""


class Sleepers:
    """Each rank's stores are numbered from 1. A store is queued until it is visible."""

    def __init__(self, ranks: int, tracks_awaited: bool) -> None:
        self.woken: list[set[int]] = [set() for _ in range(ranks)]
        """For each rank, the cores whose watched bytes have changed since they last ran."""
        self._watches: list[dict[int, list[Bursts]]] = [{} for _ in range(ranks)]
        self._watched = FootprintIndex[tuple[int, int, int]]()
        self._queued = Backlog() if tracks_awaited else None
        self._awaited: list[list[int]] = [[] for _ in range(ranks)]  # heaps; may hold some no longer awaited

    def __bool__(self) -> bool:
        return bool(self._watched)

    def watch(self, rank: int, sleepers: dict[int, list[Bursts]]) -> None:
        """`sleepers` replaces all that the rank's cores watched before."""
        before, self._watches[rank] = self._watches[rank], sleepers
        self.woken[rank].intersection_update(sleepers)
        for core, footprints in before.items():
            if sleepers.get(core) != footprints:
                for position, footprint in enumerate(footprints):
                    self._watched.remove((rank, core, position), footprint)
        for core, footprints in sleepers.items():
            if before.get(core) != footprints:
                for position, footprint in enumerate(footprints):
                    self._watched.add((rank, core, position), footprint)
                    for sender, number, _ in self._queued.overlapping(footprint) if self._queued else ():
                        heappush(self._awaited[sender], number)

    def note_queued(self, rank: int, first: int, stores: list[Store]) -> None:
        if self._queued is not None:
            is_watched = bool(self._watched)
            for number, store in enumerate(stores, first):
                self._queued.add((rank, number, 0), store.footprint)
                if is_watched and self._watched.overlapping(store.footprint):
                    heappush(self._awaited[rank], number)

    def note_visible(self, rank: int, last: int, is_any_queued: bool) -> None:
        if self._queued is not None and is_any_queued:
            self._queued.forget(rank, last)
        elif self._queued is not None:
            self._queued = Backlog()

    def first_awaited(self, rank: int, first: int, queue: Sequence[Store], held: float) -> tuple[int, list[Sleeper]]:
        """The first store in `queue` that a core watches, and those cores; or 0. It is before store `held`."""
        heap = self._awaited[rank]
        while heap and max(heap[0], first) < held:
            if heap[0] >= first and (sleepers := self.watching(queue[heap[0] - first].footprint)):
                return heap[0], sleepers
            heappop(heap)
        return 0, []

    def wake(self, store: Store) -> None:
        """The store has changed memory."""
        for rank, core in self.watching(store.footprint):
            self.woken[rank].add(core)

    def watching(self, footprint: Bursts) -> list[Sleeper]:
        return [(rank, core) for rank, core, _ in self._watched.overlapping(footprint)]
