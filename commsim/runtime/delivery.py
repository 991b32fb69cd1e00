"""The stores that wait in the hub, and the sleeping cores that wait for them.

Each rank's stores land in the order of their issue. The schedule decides only how far, and when.
"""

from collections import deque
from collections.abc import Callable
from heapq import heappop, heappush

from ..log.records import Landing
from ..memory.arena import Arena
from ..memory.backlog import Backlog
from ..memory.footprint import Bursts, FootprintIndex
from ..memory.landing import changes, land, land_scatter, shown, word_size
from ..memory.scatter import Scatter, Update
from ..memory.stores import Fetched, Store, is_flag_sized

Sleeper = tuple[int, int]
"""A rank and one of its cores."""


class Delivery:
    def __init__(self, arena: Arena, ranks: int, tracks_awaited: bool) -> None:
        self.landed = [0] * ranks
        self.total = 0
        self.woken: list[set[int]] = [set() for _ in range(ranks)]
        """For each rank, the cores whose watched bytes have changed since they last ran."""
        self.before_landing: dict[tuple[int, int], Callable[[], None]] = {}
        self.barred_from: dict[int, int] = {}
        """By injected faults: for some ranks, the first store that may not land yet."""
        self.times: dict[tuple[int, int], int] = {}
        """By injected faults: the stores that take effect twice, or not at all, when they land."""
        self.fetched: dict[int, dict[int, Fetched]] = {}
        """For each rank, the results of its atomics that it has yet to be told."""
        self._arena = arena
        self._queues: list[deque[Store]] = [deque() for _ in range(ranks)]
        self._last_shared = [0] * ranks  # the number of each rank's last store to a window
        self._landings: list[Landing] = []
        self._watches: list[dict[int, list[Bursts]]] = [{} for _ in range(ranks)]
        self._watched = FootprintIndex[tuple[int, int, int]]()
        self._pending = Backlog() if tracks_awaited else None
        self._awaited: list[list[int]] = [[] for _ in range(ranks)]  # heaps; may hold some no longer awaited

    def issued(self, rank: int) -> int:
        return self.landed[rank] + len(self._queues[rank])

    def backlogged(self) -> list[int]:
        return [
            rank for rank, queue in enumerate(self._queues) if queue and self._may_land(rank, self.landed[rank] + 1)
        ]

    def is_private(self, rank: int) -> bool:
        """Whether no other rank could see any of the rank's waiting stores."""
        return self._last_shared[rank] <= self.landed[rank]

    def post(self, rank: int, stores: list[Store]) -> None:
        if self._pending is not None:
            is_watched = bool(self._watched)
            for number, store in enumerate(stores, self.issued(rank) + 1):
                footprint = store.footprint
                self._pending.add((rank, number, 0), footprint)
                if is_watched and self._watched.overlapping(footprint):
                    heappush(self._awaited[rank], number)
                if footprint[0] >= self._arena.windows_from:
                    self._last_shared[rank] = number
        self._queues[rank] += stores

    def watch(self, rank: int, sleepers: dict[int, list[Bursts]]) -> None:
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
                    for sender, number, _ in self._pending.overlapping(footprint) if self._pending else ():
                        heappush(self._awaited[sender], number)

    def first_awaited(self, rank: int) -> tuple[int, list[Sleeper]]:
        """The number of the rank's first waiting store that a core watches, and those cores; or 0."""
        heap, landed = self._awaited[rank], self.landed[rank]
        while heap and self._may_land(rank, max(heap[0], landed + 1)):
            if heap[0] > landed and (sleepers := self._watching(self._queues[rank][heap[0] - landed - 1])):
                return heap[0], sleepers
            heappop(heap)
        return 0, []

    def land_all(self, rank: int) -> None:
        self.land_up_to(rank, self.issued(rank))

    def land_up_to(self, rank: int, last: int) -> None:
        if last <= self.landed[rank]:
            return
        queue, is_watched = self._queues[rank], bool(self._watched)
        for number in range(self.landed[rank] + 1, last + 1):
            if self.barred_from and not self._may_land(rank, number):
                break
            if self.before_landing:
                self.before_landing.pop((rank, number), lambda: None)()
            store = queue.popleft()
            landing = self._land(rank, number, store)
            self._landings.append(landing)
            if is_watched and (landing.changed is None or any(landing.changed)):
                for sleeper, core in self._watching(store):
                    self.woken[sleeper].add(core)
            self.landed[rank] = number
            self.total += 1
        if self._pending is not None:
            self._pending.forget(rank, self.landed[rank])
            if not any(self._queues):
                self._pending = Backlog()

    def take_landings(self) -> list[Landing]:
        landings, self._landings = self._landings, []
        return landings

    def _may_land(self, rank: int, number: int) -> bool:
        return rank not in self.barred_from or number < self.barred_from[rank]

    def _land(self, rank: int, number: int, store: Store) -> Landing:
        arena, footprint = self._arena, store.footprint
        unit = word_size(footprint)
        if store.scatter is not None:
            changed = self._land_scatter(rank, number, footprint, store.scatter)
        elif self.times and (rank, number) in self.times:
            before = shown(arena, footprint)
            for _ in range(self.times.pop((rank, number))):
                land(arena, store)
            changed = changes(before, shown(arena, footprint), unit)
        else:
            changed = changes(*land(arena, store), unit)
        is_signal = (store.atomic or store.scatter) is not None and is_flag_sized(footprint)
        return Landing(rank, changed, unit, footprint[0], arena.read(footprint) if is_signal else None)

    def _land_scatter(self, rank: int, number: int, span: Bursts, scatter: Scatter) -> bytes | None:
        changed, old = land_scatter(self._arena, span, scatter)
        if scatter.update is not Update.STORE:
            self.fetched.setdefault(rank, {})[number] = Fetched(old, self.total)
        return changed

    def _watching(self, store: Store) -> list[Sleeper]:
        return [(rank, core) for rank, core, _ in self._watched.overlapping(store.footprint)]
