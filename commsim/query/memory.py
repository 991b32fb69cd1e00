"""What happened to some bytes: their history, their last writer, and what a debug window was left with."""

from functools import cache

import numpy as np
from msgspec.structs import replace

from ..log.records import RecordKind
from ..memory.pattern import Array
from .answers import Record
from .index import NEVER, Index
from .selection import Records, Touches, overlap


class History:
    """The accesses to some bytes, by the rank that owns them and then as they took effect."""

    def __init__(self, index: Index, touches: Touches, dtype: np.dtype | None = None) -> None:
        self._index = index
        self._dtype = dtype
        when = index.moment[touches.numbers]
        self.touches = touches.where(np.lexsort((when, index.rows["owner"][touches.numbers])))
        stores = touches.numbers[index.is_store[touches.numbers] & (when != NEVER)]
        self._stores = stores[np.argsort(index.rows["start"][stores], kind="stable")]
        self._rows = rows = index.rows[self._stores]
        self._starts = np.ascontiguousarray(rows["start"])
        self._widest = int(((rows["number"] - 1) * rows["pitch"] + rows["length"]).max(initial=0))
        self._delivered_to = cache(self._find_delivered_to)

    def records(self, among: Touches | None = None) -> Records:
        """`among` narrows the events that are listed, but not those that a load can be said to have seen."""
        shown = self.touches if among is None else self.touches.where(np.isin(self.touches.numbers, among.numbers))
        firsts = np.flatnonzero(~self._repeats_previous(shown.numbers))
        repeats = np.add.reduceat(self._index.rows["repeats"][shown.numbers], firsts) if len(firsts) else firsts
        shown = shown.where(firsts)
        return Records(len(firsts), lambda at: self._event(*(int(column[at]) for column in (*shown, repeats))))

    def _repeats_previous(self, numbers: Array) -> Array:
        """A core that spins has a record for each round. Those that saw the same are one event."""
        index, values = self._index, self._index.log.values
        same = index.is_poll[numbers] & (np.diff(index.log.rank[numbers], prepend=-1) == 0)
        for name in ("op", "core", "site", "start", "launch"):
            same[1:] &= np.diff(index.rows[name][numbers]) == 0
        for at in np.flatnonzero(same).tolist():
            same[at] = values.get(int(numbers[at]), at) == values.get(int(numbers[at - 1]))
        found: Array = same
        return found

    def _event(self, number: int, low: int, high: int, repeats: int) -> Record:
        record = self._index.describe(number, (low, high), self._dtype)
        if self._index.is_store[number]:
            return record
        return replace(record, saw=self._seen_by(number, low, high), repeats=repeats)

    def _seen_by(self, load: int, low: int, high: int) -> int | None:
        index, footprint = self._index, self._index.log.footprint(load)
        low, high = max(low, footprint.start), min(high, footprint.end)
        stores, moments = self._delivered_to(low, high)
        earlier = stores[: np.searchsorted(moments, index.moment[load])]
        runs = [(max(low, start), min(high, start + footprint.length)) for start in footprint.starts()]
        return next((int(each) for each in earlier[::-1] if any(index.changed(each, *run) for run in runs)), None)

    def _find_delivered_to(self, low: int, high: int) -> tuple[Array, Array]:
        """The stores that touch some addresses, as they took effect, and their moments."""
        near = slice(*np.searchsorted(self._starts, [low - self._widest, high]))
        stores = self._stores[near][overlap(self._rows[near], low, high)]
        stores = stores[np.argsort(self._index.moment[stores], kind="stable")]
        return stores, self._index.moment[stores]


def last_writers(index: Index, touches: Touches, before: int | None) -> list[Record]:
    """For each copy of the bytes, the store delivered last: in the whole run, or before a record took effect."""
    when = index.moment[touches.numbers]
    limit = NEVER if before is None else index.moment[before]
    delivered = np.flatnonzero(index.is_store[touches.numbers] & (when < limit))
    stores = touches.where(delivered[np.argsort(-when[delivered], kind="stable")])
    stores = stores.where(~np.isin(stores.numbers, index.dropped))
    last = stores.where(np.unique(stores.low, return_index=True)[1])
    return [index.describe(int(number), (int(low), int(high))) for number, low, high in zip(*last, strict=True)]


def debug_stores(index: Index) -> Array:
    """The stores to debug windows, in the order in which they took effect."""
    is_debug = np.array([*(each.window == "debug" for each in index.log.buffers), False])
    stores = np.flatnonzero(is_debug[index.buffer] & index.is_store)
    return stores[np.argsort(index.moment[stores], kind="stable")]


def debug_bytes(index: Index, stores: Array, low: int, high: int) -> bytes:
    """Bytes [low, high) of one debug window, as `stores` left them. The window starts as zeros."""
    image = np.zeros(high - low, np.uint8)
    for number in stores.tolist():
        payload = index.left_by(number) or (index.op[number] != RecordKind.ATOMIC and index.payload(number)) or b""
        footprint, offset = index.log.footprint(number), int(index.rows["offset"][number])
        bursts = np.frombuffer(payload, np.uint8).reshape(-1, footprint.length)
        for start, burst in zip(footprint.starts(), bursts, strict=False):
            at = offset + start - footprint.start - low
            if -len(burst) < at < len(image):
                image[max(at, 0) : at + len(burst)] = burst[max(-at, 0) : len(image) - at]
    return image.tobytes()
