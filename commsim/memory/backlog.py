"""Stores that are not yet delivered, found by the bytes that they touch."""

from collections import defaultdict
from heapq import heappop, heappush

from .footprint import Bursts, FootprintIndex

_REGION_BITS = 20
Pending = tuple[int, int, int]
"""A store's rank, its number among that rank's stores, and its core."""


class Backlog:
    """Most stores arrive before anybody looks for them, so one is indexed only when a look-up comes near it."""

    def __init__(self) -> None:
        self._unfiled: defaultdict[int, list[tuple[Pending, Bursts]]] = defaultdict(list)  # by region
        self._index = FootprintIndex[Pending]()
        self._filed: defaultdict[int, list[tuple[Pending, Bursts]]] = defaultdict(list)  # a heap for each rank
        self._delivered: defaultdict[int, int] = defaultdict(int)

    def add(self, store: Pending, footprint: Bursts) -> None:
        start, length, number, pitch = footprint
        if start >> _REGION_BITS == start + (number - 1) * pitch + length >> _REGION_BITS:
            self._unfiled[start >> _REGION_BITS].append((store, footprint))
        else:
            self._file(store, footprint)

    def forget(self, rank: int, delivered: int) -> None:
        """The rank's stores up to this number have been delivered."""
        self._delivered[rank], filed = delivered, self._filed[rank]
        while filed and filed[0][0][1] <= delivered:
            self._index.remove(*heappop(filed))

    def overlapping(self, footprint: Bursts) -> list[Pending]:
        for region in range(footprint.start >> _REGION_BITS, (footprint.end >> _REGION_BITS) + 1):
            for store, touched in self._unfiled.pop(region, ()):
                if store[1] > self._delivered[store[0]]:
                    self._file(store, touched)
        return self._index.overlapping(footprint)

    def _file(self, store: Pending, footprint: Bursts) -> None:
        self._index.add(store, footprint)
        heappush(self._filed[store[0]], (store, footprint))
