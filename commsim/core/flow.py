"""What becomes of loaded bytes: whether they reach the scalar unit, or are moved on to GM.

Only bytes that reach the scalar unit can decide a wait, so only they can act as a flag. Each range of
local memory remembers its source, which is a load or an instruction that read other sources.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from ..log.recorder import Recorder

if TYPE_CHECKING:
    from .operand import Operand

_EXACT_RUNS = 64  # an operand in more pieces is taken as its whole span


class Loaded:
    """A load from GM whose bursts lie at `base`, `base + pitch`, ...; with no pitch, they lie anywhere."""

    __slots__ = ("_told", "base", "length", "pitch", "record", "size")

    def __init__(self, record: int, size: int) -> None:
        self.record = record
        self.size = size
        self.base = self.length = self.pitch = 0
        self._told: set[tuple[bool, int, int]] = set()

    def placed(self, base: int, length: int, pitch: int) -> "Loaded":
        self.base, self.length, self.pitch = base, length, pitch
        return self

    def tell(self, recorder: Recorder, checked: bool, low: int, high: int) -> None:
        base = self.base
        if not self.pitch:
            low, high = 0, self.size
        elif base <= low and high <= base + self.length:
            low, high = low - base, high - base
        else:
            low, high = self._in_payload(low), self._in_payload(high)
        use = (checked, low, high)
        if low < high and use not in self._told:
            self._told.add(use)
            recorder.use(self.record, checked, low, high)

    def _in_payload(self, address: int) -> int:
        burst, byte = divmod(max(address - self.base, 0), self.pitch)
        return min(burst * self.length + min(byte, self.length), self.size)


class Derived:
    """An instruction's result. Each of its bytes may depend on all that the instruction read."""

    __slots__ = ("moved", "parts")

    def __init__(self, parts: "list[Part]") -> None:
        self.parts = parts
        self.moved = False


Source = Loaded | Derived
Part = tuple[Source, int, int]


class Flow:
    """The sources of one memory, as sorted and disjoint ranges."""

    def __init__(self) -> None:
        self._lows: list[int] = []
        self._highs: list[int] = []
        self._sources: list[Source] = []

    def parts(self, low: int, high: int) -> list[Part]:
        lows, highs = self._lows, self._highs
        first = bisect_right(highs, low)
        if first < len(lows) and lows[first] <= low and high <= highs[first]:
            return [(self._sources[first], low, high)]
        return [
            (self._sources[i], max(low, lows[i]), min(high, highs[i])) for i in range(first, bisect_left(lows, high))
        ]

    def assign(self, low: int, high: int, source: Source | None) -> None:
        lows, highs, sources = self._lows, self._highs, self._sources
        first, last = bisect_right(highs, low), bisect_left(lows, high)
        if source is not None and last == first + 1 and lows[first] == low and highs[first] == high:
            sources[first] = source
            return
        if source is None and first == last:
            return
        kept: list[Part] = []
        if first < last and lows[first] < low:
            kept.append((sources[first], lows[first], low))
        if source is not None:
            kept.append((source, low, high))
        if first < last and highs[last - 1] > high:
            kept.append((sources[last - 1], high, highs[last - 1]))
        sources[first:last] = [part[0] for part in kept]
        lows[first:last] = [part[1] for part in kept]
        highs[first:last] = [part[2] for part in kept]


def parts_of(operands: Iterable["Operand"]) -> list[Part]:
    found: list[Part] = []
    for operand in operands:
        flow = operand.memory.flow
        in_span = flow.parts(operand.start, operand.end)
        runs = _runs(operand) if in_span and not operand.pattern.is_dense else None
        found += in_span if runs is None else [part for run in runs for part in flow.parts(*run)]
    return found


def write(operand: "Operand", source: Source | None) -> None:
    flow = operand.memory.flow
    if operand.pattern.is_dense:
        flow.assign(operand.start, operand.end, source)
    elif (runs := _runs(operand, limit=4096 if isinstance(source, Loaded) else _EXACT_RUNS)) is not None:
        for low, high in runs:
            flow.assign(low, high, source)
    elif source is not None:
        between = flow.parts(operand.start, operand.end)
        flow.assign(operand.start, operand.end, Derived([*between, (source, operand.start, operand.end)]))


def consume(recorder: Recorder, parts: Sequence[Part], checked: bool) -> None:
    """Log that `parts` have reached the scalar unit (`checked`) or GM."""
    pending = list(parts)
    while pending:
        source, low, high = pending.pop()
        if isinstance(source, Loaded):
            source.tell(recorder, checked, low, high)
        elif checked:
            pending += source.parts
            source.parts = []  # checked bytes are flags whatever else becomes of them
        elif not source.moved:
            pending += source.parts
            source.moved = True


def _runs(operand: "Operand", limit: int = _EXACT_RUNS) -> list[tuple[int, int]] | None:
    runs = operand.pattern.runs
    return [(operand.start + low, operand.start + high) for low, high in runs] if len(runs) <= limit else None
