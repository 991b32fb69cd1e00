"""The bytes that one access to global memory touches."""

from typing import NamedTuple

from .._engine import overlaps, touches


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


def bursts(start: int, length: int, number: int = 1, pitch: int = 0) -> Bursts:
    """The footprint in its normal form, where runs that touch each other are one run."""
    fields = (start, length * number, 1, 0) if number == 1 or pitch == length else (start, length, number, pitch)
    return tuple.__new__(Bursts, fields)  # in half the time that the constructor takes
