"""The bytes that one access to global memory touches, and an index that finds overlapping ones."""

from collections.abc import Iterable
from typing import Generic, NamedTuple, TypeVar

from .._engine import overlaps, touches

T = TypeVar("T")
_PAGE_BITS = 13


class Bursts(NamedTuple):
    """`number` runs of `length` bytes whose starts are `pitch` apart. Runs never overlap."""

    start: int
    length: int
    number: int = 1
    pitch: int = 0

    @property
    def end(self) -> int:
        start, length, number, pitch = self
        return start + (number - 1) * pitch + length

    def starts(self) -> range:
        return range(self.start, self.end, self.pitch or self.length)

    def touches(self, low: int, high: int) -> bool:
        """Whether any burst has a byte in [low, high)."""
        return touches(self, low, high)

    def overlaps(self, other: "Bursts") -> bool:
        return overlaps(self, other)

    def pages(self) -> Iterable[int]:
        start, length, number, pitch = self
        if pitch <= 1 << _PAGE_BITS:
            return range(start >> _PAGE_BITS, (start + (number - 1) * pitch + length - 1 >> _PAGE_BITS) + 1)
        return {
            page
            for first in self.starts()
            for page in range(first >> _PAGE_BITS, (first + length - 1 >> _PAGE_BITS) + 1)
        }


def bursts(start: int, length: int, number: int = 1, pitch: int = 0) -> Bursts:
    """The footprint in its normal form, where runs that touch each other are one run."""
    fields = (start, length * number, 1, 0) if number == 1 or pitch == length else (start, length, number, pitch)
    return tuple.__new__(Bursts, fields)  # in half the time that the constructor takes


class FootprintIndex(Generic[T]):
    """Items filed by footprint. Look-ups are in order of filing within a page, so they are repeatable."""

    def __init__(self) -> None:
        self._pages: dict[int, dict[T, tuple[int, int, Bursts]]] = {}

    def __bool__(self) -> bool:
        return bool(self._pages)

    def add(self, item: T, footprint: Bursts) -> None:
        pages, filed = self._pages, (footprint[0], footprint.end, footprint)
        for page in footprint.pages():
            if page in pages:
                pages[page][item] = filed
            else:
                pages[page] = {item: filed}

    def remove(self, item: T, footprint: Bursts) -> None:
        for page in footprint.pages():
            filed = self._pages[page]
            del filed[item]
            if not filed:
                del self._pages[page]

    def overlapping(self, footprint: Bursts) -> list[T]:
        near: dict[T, tuple[int, int, Bursts]] = {}
        for page in footprint.pages():
            if page in self._pages:
                near.update(self._pages[page])
        if not near:
            return []
        low, high = footprint.start, footprint.end
        return [
            item
            for item, (start, end, other) in near.items()
            if start < high and low < end and footprint.overlaps(other)
        ]
