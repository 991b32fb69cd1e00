"""Stores into an object that placement `new` makes in GM or UB.

g++ announces no store where a call's result initialises an object, as in `new (p) T(f())`. So the object's scratch is
given a pattern, and whatever the kernel has changed in it by its next call of the engine is stored.
"""

from dataclasses import dataclass

import numpy as np

from ..._engine import Position
from ...machine.core import Core
from ...machine.pointer import Pointer
from ...memory.pattern import Array
from . import scratch

_PATTERN = np.frombuffer(b"\xa7\x5e\xd3\x9b", np.uint8)
_MOST_WATCHED = 4  # as deep as such expressions nest


@dataclass(slots=True)
class _Object:
    address: int
    pointer: Pointer
    frame: int
    scratch: Array
    expected: Array
    is_watched: Array
    """For each byte. One whose store has been announced is left to `Scalars`."""
    unit: int


class Constructions:
    def __init__(self, core: Core, position: Position) -> None:
        self._core = core
        self._position = position
        self.objects: list[_Object] = []
        """The engine watches this very list."""

    def begin(self, address: int, pointer: Pointer, held: bytes) -> None:
        """An object of less than whole words could equal the pattern by chance, so it starts as what memory holds."""
        size = len(held)
        unit = 1 if (size | address) % len(_PATTERN) else len(_PATTERN)
        expected = np.frombuffer(held, np.uint8).copy() if unit == 1 else np.resize(_PATTERN, size)
        self.announced(address, size, is_store=True)
        place = np.frombuffer(scratch.view(address, size), np.uint8)
        made = _Object(address, pointer, self._position.frame, place, expected, np.ones(size, bool), unit)
        self.objects[:] = [*self.objects, made][-_MOST_WATCHED:]

    def collect(self) -> None:
        """When the kernel calls the engine, before another core can use the scratch."""
        found = [(each, each.scratch.copy()) for each in self.objects]
        frame = self._position.frame
        for each, data in found:
            changed = ((data != each.expected) & each.is_watched).reshape(-1, each.unit).any(axis=1)
            self._position.frame, each.expected = each.frame, data
            for start in (each.unit * np.flatnonzero(changed)).tolist():
                is_whole = each.is_watched[start : start + each.unit].all()
                size = each.unit if is_whole else 1
                for at in (at for at in range(start, start + each.unit, size) if each.is_watched[at]):
                    address, value = each.pointer._address + at, data[at : at + size].tobytes()
                    self._core.store_scalar(each.pointer._buffer, address, value)
        self._position.frame = frame

    def announced(self, address: int, size: int, is_store: bool) -> None:
        """After the engine has prepared the scratch for an access that it knows of."""
        for each in self.objects:
            part = slice(max(address - each.address, 0), max(address + size - each.address, 0))
            each.expected[part] = each.scratch[part]
            each.is_watched[part] &= not is_store
        self.objects[:] = [each for each in self.objects if each.is_watched.any()]

    def restore(self) -> None:
        """Before the kernel goes on."""
        for each in self.objects:
            np.copyto(each.scratch, each.expected, where=each.is_watched)
