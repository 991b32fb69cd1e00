"""A GM operand that is a stack of matrices, which is one axis more than a footprint has."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .._engine import Derived, Loaded, Source
from ..errors import Fault
from ..log.recorder import Step
from ..machine.core import Core
from ..machine.pointer import Pointer
from ..memory.footprint import Bursts, bursts
from ..memory.pattern import Array


class Axis(NamedTuple):
    number: int
    pitch: int
    """From start to start, in bytes."""


ONCE = Axis(1, 0)


class Fetched(NamedTuple):
    data: Array
    tags: Array | None
    source: Loaded | Derived

    @property
    def loads(self) -> list[tuple[Source, int, int]]:
        source = self.source
        return list(source.parts) if isinstance(source, Derived) else [(source, 0, source.size)]


class Region:
    """Bytes and tags have the shape (matrices, rows, length). The log gets exact footprints, as few as will do."""

    def __init__(
        self,
        core: Core,
        name: str,
        pointer: Pointer,
        length: int,
        rows: Axis,
        matrices: Axis = ONCE,
        alignment: int = 1,
    ) -> None:
        span = length + sum((axis.number - 1) * axis.pitch for axis in (rows, matrices))
        start = core.port.footprint(name, pointer, span, alignment=alignment).start
        self._buffer = pointer._buffer
        self.shape = (matrices.number, rows.number, length)
        if matrices.pitch == rows.number * rows.pitch:
            matrices, rows = ONCE, Axis(matrices.number * rows.number, rows.pitch)
        self._is_swapped = matrices.number > rows.number
        self._outer, self._inner = (rows, matrices) if self._is_swapped else (matrices, rows)
        self._footprints = [self._footprint(start + i * self._outer.pitch) for i in range(self._outer.number)]

    def load(self, core: Core, step: Step) -> Fetched:
        data = np.empty(self.shape, np.uint8)
        tags: Array | None = None
        parts: list[tuple[Loaded, int, int]] = []
        for i, footprint in enumerate(self._footprints):
            piece, piece_tags, loaded = core.port.load(self._buffer, footprint, step)
            self._pieces(data)[i] = self._rows(piece)
            if piece_tags is not None:
                tags = np.zeros(self.shape, np.uint32) if tags is None else tags
                self._pieces(tags)[i] = self._rows(piece_tags)
            parts.append((loaded, 0, loaded.size))
        return Fetched(data, tags, parts[0][0] if len(parts) == 1 else Derived(parts))

    def as_destination(self, core: Core) -> "Region":
        """It is then written in the atomic mode of this moment."""
        self._refuse_overlap()
        self._writes = [core.port.destination(self._buffer, footprint) for footprint in self._footprints]
        return self

    def store(self, core: Core, step: Step, values: Array, tags: Array | None) -> None:
        """`tags` has one for each element."""
        pieces = self._pieces(np.ascontiguousarray(values).view(np.uint8))
        by_byte = None if tags is None else self._pieces(tags.repeat(values.itemsize, axis=-1))
        for i, write in enumerate(self._writes):
            core.port.store(write, step, pieces[i], by_byte[i] if by_byte is not None and by_byte[i].any() else None)

    def _footprint(self, start: int) -> Bursts:
        (number, pitch), length = self._inner, self.shape[2]
        if pitch < length:  # rows that overlap cover their whole span
            return Bursts(start, (number - 1) * pitch + length)
        return bursts(start, length, number, pitch)

    def _pieces(self, cells: Array) -> Array:
        """With one entry of the first axis for each footprint."""
        if self._is_swapped:
            return cells.reshape(self.shape).swapaxes(0, 1)
        return cells.reshape(self._outer.number, self._inner.number, -1)

    def _rows(self, piece: Array) -> Array:
        (number, pitch), length = self._inner, self.shape[2]
        if piece.size == number * length:
            return piece.reshape(number, length)
        return as_strided(piece, (number, length), (pitch * piece.itemsize, piece.itemsize))

    def _refuse_overlap(self) -> None:
        starts = np.add.outer(*(pitch * np.arange(number) for number, pitch in (self._outer, self._inner)))
        nearest = np.diff(np.sort(starts, axis=None)).min(initial=self.shape[2])
        if nearest < self.shape[2]:
            raise Fault("rows-overlap", length=self.shape[2], buffer=self._buffer.name, nearest=nearest)
