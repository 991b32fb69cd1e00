"""The operators on a plain dictionary. It judges the kernels, and shares no code with them."""

import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .adamw import AdamW

Row = NDArray[np.float32]
_WORD = 0xFFFFFFFF
_UNKNOWN = np.zeros(0, np.float32)
_PROBES = 16  # buckets to try at a time


def hash_of(key: int) -> int:
    """MurmurHash3_x86_32, in Python's own integers."""
    state = 0
    for block in struct.unpack("<2I", struct.pack("<q", key)):
        block = block * 0xCC9E2D51 & _WORD
        state ^= (block * 0x8000 + block // 0x20000) * 0x1B873593 & _WORD
        state = ((state * 0x2000 + state // 0x80000) * 5 + 0xE6546B64) & _WORD
    state ^= 8
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        state = (state ^ state >> shift) * factor & _WORD
    return state


def decode(raw: NDArray[np.uint8], dim: int) -> NDArray[np.void]:
    """The bytes of a table, as one record a bucket."""
    fields = [("key", "<i8"), ("counter", "<u8"), ("state", "<i4"), ("flags", "<i4"), ("values", "<f4", (dim,))]
    return raw.view(np.dtype(fields, align=True))


def places(buckets: NDArray[np.void]) -> dict[int, int]:
    """The bucket of each key that linear probing from its home finds."""
    taken, count = buckets["state"] == 1, len(buckets)
    free_before = np.append(0, np.cumsum(~taken)).tolist()
    found = {}
    for bucket in np.flatnonzero(taken).tolist():
        key = int(buckets["key"][bucket])
        home = hash_of(key) % count
        if free_before[bucket] - free_before[home] + (free_before[count] if home > bucket else 0) == 0:
            found[key] = bucket
    return found


@dataclass
class Entry:
    row: Row
    counter: int = 0
    is_exported: bool = False
    m: Any = 0.0
    v: Any = 0.0
    most: Any = 0.0
    unseen_steps: list[tuple[Any, Row]] | None = None
    """While the first row is unknown: the factor and the subtrahend of each step of training since."""


class Model:
    def __init__(self, dtype: type[np.floating[Any]] = np.float32) -> None:
        """`dtype` is that of the optimizer's state."""
        self.entries: dict[int, Entry] = {}
        self._dtype = dtype
        self._powers = [np.float32(1), np.float32(1)]

    def look_up(self, keys: Iterable[int], first_row: Callable[[int], Row | None]) -> None:
        """Which bucket a new key gets, and so its first row, depends on the schedule; `first_row` says, if it can."""
        for key in keys:
            if key not in self.entries:
                row = first_row(key)
                self.entries[key] = Entry(_UNKNOWN, unseen_steps=[]) if row is None else Entry(row)
            self.entries[key].counter += 1

    def learn(self, key: int, row: Row, first_rows: Row) -> bool:
        """Take `row` for a key whose first row was unknown. Returns whether one of `first_rows` has led to it."""
        entry, home = self.entries[key], hash_of(key) % len(first_rows)
        steps, entry.row, entry.unseen_steps = entry.unseen_steps or [], row, None
        for start in range(home, home + len(first_rows), _PROBES):
            rows = first_rows.take(np.arange(start, start + _PROBES), axis=0, mode="wrap")
            for factor, change in steps:
                rows = self._stored(rows * factor - change)
            if ((rows == row) | (np.isnan(rows) & np.isnan(row))).all(axis=1).any():
                return True
        return False

    def overwrite(self, key: int, counter: int, row: Row) -> None:
        entry = self.entries.setdefault(key, Entry(row))
        entry.row, entry.counter, entry.is_exported, entry.unseen_steps = row, counter, True, None

    def export(self, only_new: bool) -> dict[int, Entry]:
        chosen = {key: entry for key, entry in self.entries.items() if not (only_new and entry.is_exported)}
        for entry in chosen.values():
            entry.is_exported = True
        return chosen

    def step(self, grads: Iterable[tuple[int, NDArray[Any]]], how: AdamW) -> None:
        lr, decay, beta1, beta2, epsilon = map(
            self._stored, (how.lr, how.weight_decay, how.beta1, how.beta2, how.epsilon)
        )
        p1, p2 = self._powers[0] * beta1, self._powers[1] * beta2
        self._powers = [self._stored(p1), self._stored(p2)]
        for key, grad in grads:
            if (entry := self.entries.get(key)) is None:
                continue
            g = grad.astype(np.float32) * (-1 if how.maximize else 1)
            m = entry.m * beta1 + (1 - beta1) * g
            v = entry.v * beta2 + ((1 - beta2) * g) * g
            u = np.maximum(entry.most, v) if how.amsgrad else v
            factor, change = 1 - lr * decay, ((lr * m) / (1 - p1)) / (np.sqrt(u / (1 - p2)) + epsilon)
            if entry.unseen_steps is None:
                entry.row = self._stored(entry.row * factor - change)
            else:
                entry.unseen_steps.append((factor, change))
            entry.m, entry.v = self._stored(m), self._stored(v)
            entry.most = self._stored(u) if how.amsgrad else entry.most

    def _stored(self, value: Any) -> Any:
        return np.float32(self._dtype(value))
