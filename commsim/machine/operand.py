"""The elements of core-local memory that one instruction reads or writes."""

import numpy as np

from ..memory.pattern import Array, Pattern
from ..memory.poison import FRESH
from .local_memory import LocalBuffer
from .taint import NO_SPAN

_ONES = memoryview(b"\1" * (1 << 22))


class Operand:
    """Made by `Core.operand`, which checks it. Values and tags have the shape of its pattern."""

    __slots__ = ("_valid_at", "_view", "buffer", "end", "memory", "notes", "pattern", "span", "start", "taint")

    def __init__(self, buffer: LocalBuffer, start: int, pattern: Pattern) -> None:
        self.buffer = buffer
        self.memory = buffer.memory
        self.taint, self.notes = buffer.memory.taint, buffer.memory.notes
        self.start = start
        self.end = start + pattern.span
        self.pattern = pattern
        self.span = NO_SPAN
        """Its own range in the memory's taint, while it has one."""
        self._view: Array | None = None
        self._valid_at = -1  # the memory's `spoilt` when all the elements were last known to be initialised

    def overlaps(self, other: "Operand") -> bool:
        if self.start >= other.end or other.start >= self.end or self.memory is not other.memory:
            return False
        if self.pattern.is_dense and other.pattern.is_dense:
            return True
        low, high = (self, other) if self.start <= other.start else (other, self)
        return bool(low.pattern.bits >> high.start - low.start & high.pattern.bits)

    def get(self, dtype: np.dtype) -> Array:
        """The elements. They are a view of the memory, unless the pattern is indexed."""
        pattern, view = self.pattern, self._view
        if view is not None and view.dtype is dtype:
            return view
        if pattern.index is None:
            self._view = view = np.ndarray(pattern.shape, dtype, self.memory.data, self.start, pattern.strides)
            return view
        gathered: Array = self.memory.bytes[self.start : self.end].view(dtype)[pattern.index]
        return gathered

    def put(self, values: Array, tags: Array | None = None) -> None:
        """Write the elements, whose dtype is taken as it is. `tags` has one for each, 0 for no uninitialised data."""
        pattern = self.pattern
        if pattern.index is None:
            self.get(values.dtype)[...] = values
        else:
            self.memory.bytes[self.start : self.end].view(values.dtype)[pattern.index] = values
        if tags is not None or self._valid_at != self.memory.spoilt:
            self.mark(tags)

    def mark(self, tags: Array | None) -> None:
        """Say which elements are uninitialised, after writing them through the view that `get` gives."""
        memory, pattern = self.memory, self.pattern
        if tags is None:
            self._valid_at = memory.spoilt
        else:
            memory.spoilt += 1
        if tags is None and pattern.is_dense and pattern.span <= len(_ONES):
            memory.valid[self.start : self.end] = _ONES[: pattern.span]
            return
        valid, key = pattern.byte_view(memory.valid_bytes, self.start)
        if tags is None:
            valid[key] = 1
        else:
            valid[key] = (tags == 0)[..., None]
            pattern.byte_view(memory.tags, self.start)[0][key] = tags[..., None]

    def raw_tags(self) -> Array | None:
        """One tag an element, or None if all are initialised. FRESH stands for bytes that nothing has written."""
        memory, pattern = self.memory, self.pattern
        if self._valid_at == memory.spoilt or memory.valid.find(b"\0", self.start, self.end) < 0:
            self._valid_at = memory.spoilt
            return None
        view, key = pattern.byte_view(memory.valid_bytes, self.start)
        valid = view[key]
        if valid.all():
            self._valid_at = memory.spoilt
            return None
        stored = pattern.byte_view(memory.tags, self.start)[0][key]
        by_byte = np.where(valid, np.uint32(0), np.maximum(stored, np.uint32(FRESH)))
        tags = by_byte[..., 0]
        for byte in range(1, pattern.itemsize):
            tags = np.maximum(tags, by_byte[..., byte])
        return tags

    @property
    def label(self) -> str:
        return self.buffer.label(self.start, self.end)
