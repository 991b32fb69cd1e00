"""The stores that wait in the hub until it delivers them, which makes them visible.

Each rank's stores are delivered in the order of their issue. The schedule decides only how far, and when.
"""

from collections import deque
from collections.abc import Callable
from math import inf

from ..log.records import DeliveredStore
from ..memory.arena import Arena
from ..memory.footprint import Bursts
from ..memory.scatter import Scatter, Update
from ..memory.store_effects import apply_scatter, apply_store, changes, shown, word_size
from ..memory.stores import Fetched, Store, is_flag_sized
from ..waits.sleepers import Sleeper, Sleepers


class Delivery:
    def __init__(self, arena: Arena, ranks: int, sleepers: Sleepers) -> None:
        self.visible = [0] * ranks
        self.total = 0
        self.sleepers = sleepers
        self.before_delivery: dict[tuple[int, int], list[Callable[[], None]]] = {}
        self.held_from: dict[int, int] = {}
        """By injected faults: for some ranks, the first store that may not be delivered yet."""
        self.times: dict[tuple[int, int], int] = {}
        """By injected faults: the stores that take effect twice, or not at all."""
        self.fetched: dict[int, dict[int, Fetched]] = {}
        """For each rank, the results of its atomics that it has yet to be told."""
        self._arena = arena
        self._queues: list[deque[Store]] = [deque() for _ in range(ranks)]
        self._last_shared = [0] * ranks  # the number of each rank's last store to a window
        self._entries: list[DeliveredStore] = []

    def issued(self, rank: int) -> int:
        return self.visible[rank] + len(self._queues[rank])

    def backlogged(self) -> list[int]:
        waiting = [rank for rank, queue in enumerate(self._queues) if queue]
        return [rank for rank in waiting if self.visible[rank] + 1 < self.held_from.get(rank, inf)]

    def is_private(self, rank: int) -> bool:
        """Whether no other rank could see any of the rank's waiting stores."""
        return self._last_shared[rank] <= self.visible[rank]

    def post(self, rank: int, stores: list[Store]) -> None:
        first = self.issued(rank) + 1
        self.sleepers.note_queued(rank, first, stores)
        for number, store in enumerate(stores, first):
            if store.footprint[0] >= self._arena.windows_from:
                self._last_shared[rank] = number
        self._queues[rank] += stores

    def first_awaited(self, rank: int) -> tuple[int, list[Sleeper]]:
        """The number of the rank's first waiting store that a core watches, and those cores; or 0."""
        held = self.held_from.get(rank, inf)
        return self.sleepers.first_awaited(rank, self.visible[rank] + 1, self._queues[rank], held)

    def deliver_all(self, rank: int) -> None:
        self.deliver_up_to(rank, self.issued(rank))

    def deliver_up_to(self, rank: int, last: int) -> None:
        if last <= self.visible[rank]:
            return
        queue, is_watched = self._queues[rank], bool(self.sleepers)
        for number in range(self.visible[rank] + 1, min(last + 1, self.held_from.get(rank, last + 1))):
            for call in self.before_delivery.pop((rank, number), ()) if self.before_delivery else ():
                call()
            store = queue.popleft()
            entry = self._deliver(rank, number, store)
            self._entries.append(entry)
            if is_watched and (entry.changed is None or any(entry.changed)):
                self.sleepers.wake(store)
            self.visible[rank] = number
            self.total += 1
        self.sleepers.note_visible(rank, self.visible[rank], any(self._queues))

    def take_log_entries(self) -> list[DeliveredStore]:
        entries, self._entries = self._entries, []
        return entries

    def _deliver(self, rank: int, number: int, store: Store) -> DeliveredStore:
        arena, footprint = self._arena, store.footprint
        unit = word_size(footprint)
        if store.scatter is not None:
            changed = self._deliver_scatter(rank, number, footprint, store.scatter)
        elif self.times and (rank, number) in self.times:
            before = shown(arena, footprint)
            for _ in range(self.times.pop((rank, number))):
                apply_store(arena, store)
            changed = changes(before, shown(arena, footprint), unit)
        else:
            changed = changes(*apply_store(arena, store), unit)
        is_signal = (store.atomic or store.scatter) is not None and is_flag_sized(footprint)
        return DeliveredStore(rank, changed, unit, footprint[0], arena.read(footprint) if is_signal else None)

    def _deliver_scatter(self, rank: int, number: int, span: Bursts, scatter: Scatter) -> bytes | None:
        changed, old = apply_scatter(self._arena, span, scatter)
        if scatter.update is not Update.STORE:
            self.fetched.setdefault(rank, {})[number] = Fetched(old, self.total)
        return changed
