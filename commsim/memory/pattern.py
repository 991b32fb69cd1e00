"""The elements that one operand touches in core-local memory, relative to its first byte."""

from functools import cached_property, lru_cache
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def distinct(values: Array, axis: int | None = None) -> Array:
    """`np.unique`. Asked for nothing more, that imports `numpy.ma`, which takes as long as a small job."""
    return np.unique(values, return_counts=True, axis=axis)[0]


class Pattern:
    """An array of equally sized elements, laid out by strides or by a table of offsets.

    Make one with `dense`, `strided` or `indexed`. A pattern holds no address, so instructions share them.
    """

    def __init__(
        self, itemsize: int, shape: tuple[int, ...], strides: tuple[int, ...], index: Array | None = None
    ) -> None:
        self.itemsize = itemsize
        self.shape = shape
        self.strides = strides
        self.index = index
        if index is None:
            self.span = itemsize + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))
        else:
            self.span = itemsize * (int(index.max()) + 1)
        packed = tuple(itemsize * prod(shape[axis + 1 :]) for axis in range(len(shape)))
        self.is_dense = index is None and all(
            n == 1 or stride == step for n, stride, step in zip(shape, strides, packed, strict=True)
        )

    def byte_view(self, cells: Array, start: int) -> tuple[Array, Any]:
        """For an array with one cell a byte: a view, and the key that picks `shape + (itemsize,)` cells."""
        if self.index is not None:
            return cells[start : start + self.span].reshape(-1, self.itemsize), self.index
        size = cells.itemsize
        strides = (*(size * stride for stride in self.strides), size)
        return np.ndarray((*self.shape, self.itemsize), cells.dtype, cells, size * start, strides), ...

    @cached_property
    def _covered(self) -> Array:
        covered = np.zeros(self.span, np.bool_)
        view, key = self.byte_view(covered, 0)
        view[key] = True
        return covered

    @cached_property
    def bits(self) -> int:
        """Bit i is set if byte i is touched."""
        if self.is_dense:
            return (1 << self.span) - 1
        return int.from_bytes(np.packbits(self._covered, bitorder="little").tobytes(), "little")

    @cached_property
    def runs(self) -> list[tuple[int, int]]:
        """The touched bytes, as ascending half-open ranges."""
        if self.is_dense:
            return [(0, self.span)]
        edges = np.flatnonzero(np.diff(self._covered, prepend=False, append=False)).tolist()
        return list(zip(edges[::2], edges[1::2], strict=True))


@lru_cache(maxsize=4096)
def dense(itemsize: int, count: int) -> Pattern:
    """`count` consecutive elements."""
    return Pattern(itemsize, (count,), (itemsize,))


@lru_cache(maxsize=4096)
def strided(itemsize: int, *axes: tuple[int, int]) -> Pattern:
    """One axis for each (count, stride in bytes), outermost first. No count may be 0."""
    return Pattern(itemsize, tuple(n for n, _ in axes), tuple(stride for _, stride in axes))


def indexed(itemsize: int, offsets: Array) -> Pattern:
    """The elements at `offsets`, which count elements, in the shape of `offsets`. It may not be empty."""
    return Pattern(itemsize, offsets.shape, offsets.strides, offsets)
