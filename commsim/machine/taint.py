"""What becomes of loaded bytes: whether they reach the scalar unit, or are moved on to GM.

Only bytes that reach the scalar unit can decide a wait, so only they can act as a flag. Each range of
local memory remembers its source, which is a load or an instruction that read other sources.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import Protocol

from ..log.recorder import Recorder
from ..memory.pattern import Pattern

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
        elif self.pitch == self.length:
            low, high = max(low - base, 0), min(high - base, self.size)
        else:
            low, high = self._in_payload(low), self._in_payload(high)
        use = (checked, low, high)
        if low < high and use not in self._told:
            self._told.add(use)
            recorder.use(self.record, checked, low, high)

    def checked(self) -> list[tuple[int, int]]:
        """The ranges of its payload that have reached the scalar unit."""
        return [(low, high) for is_checked, low, high in self._told if is_checked]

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


class Span:
    """The bytes [low, high) and their source. A write to just these bytes changes the source, and any other ends it."""

    __slots__ = ("high", "is_live", "low", "source")

    def __init__(self, source: Source | None, low: int, high: int, is_live: bool = True) -> None:
        self.source, self.low, self.high, self.is_live = source, low, high, is_live


NO_SPAN = Span(None, 0, 0, is_live=False)


class Taint:
    """The sources of one memory, as sorted and disjoint spans."""

    def __init__(self) -> None:
        self._lows: list[int] = []
        self._highs: list[int] = []
        self._spans: list[Span] = []

    def parts(self, low: int, high: int) -> list[Part]:
        spans, first = self._spans, bisect_right(self._highs, low)
        if first < len(spans) and (span := spans[first]).low <= low and high <= span.high:
            return [] if span.source is None else [(span.source, low, high)]
        return [
            (span.source, max(low, span.low), min(high, span.high))
            for span in spans[first : bisect_left(self._lows, high)]
            if span.source is not None
        ]

    def checked(self, recorder: Recorder, low: int, high: int) -> None:
        """The scalar unit reads these bytes."""
        spans, first = self._spans, bisect_right(self._highs, low)
        if first == len(spans) or (span := spans[first]).low >= high:
            return
        if span.low <= low and high <= span.high and type(span.source) is Loaded:
            span.source.tell(recorder, True, low, high)
        else:
            consume(recorder, self.parts(low, high), checked=True)

    def assign(self, low: int, high: int, source: Source | None) -> Span:
        lows, highs, spans = self._lows, self._highs, self._spans
        first, last = bisect_right(highs, low), bisect_left(lows, high)
        if last == first + 1 and lows[first] == low and highs[first] == high:
            spans[first].source = source
            return spans[first]
        if source is None and first == last:
            return NO_SPAN
        ended, new = spans[first:last], NO_SPAN if source is None else Span(source, low, high)
        kept = [new] * new.is_live
        if ended and ended[0].low < low:
            kept.insert(0, Span(ended[0].source, ended[0].low, low))
        if ended and ended[-1].high > high:
            kept.append(Span(ended[-1].source, high, ended[-1].high))
        for span in ended:
            span.is_live = False
        spans[first:last] = kept
        lows[first:last] = [span.low for span in kept]
        highs[first:last] = [span.high for span in kept]
        return new


class Tainted(Protocol):
    """An operand."""

    taint: Taint
    start: int
    end: int
    pattern: Pattern
    span: Span


def parts_of(operands: Iterable[Tainted]) -> list[Part]:
    found: list[Part] = []
    for operand in operands:
        if (span := operand.span).is_live:
            if span.source is not None:
                found.append((span.source, span.low, span.high))
            continue
        taint = operand.taint
        in_span = taint.parts(operand.start, operand.end)
        runs = _runs(operand) if in_span and not operand.pattern.is_dense else None
        found += in_span if runs is None else [part for run in runs for part in taint.parts(*run)]
    return found


def write(operand: Tainted, source: Source | None) -> None:
    if operand.span.is_live:
        operand.span.source = source
        return
    taint = operand.taint
    if operand.pattern.is_dense:
        operand.span = taint.assign(operand.start, operand.end, source)
    elif (runs := _runs(operand, limit=4096 if isinstance(source, Loaded) else _EXACT_RUNS)) is not None:
        for low, high in runs:
            taint.assign(low, high, source)
    elif source is not None:
        between = taint.parts(operand.start, operand.end)
        taint.assign(operand.start, operand.end, Derived([*between, (source, operand.start, operand.end)]))


def consume(recorder: Recorder, parts: Sequence[Part], checked: bool) -> None:
    """Log that `parts` have reached the scalar unit (`checked`) or GM."""
    pending = [*parts]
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


def _runs(operand: Tainted, limit: int = _EXACT_RUNS) -> list[tuple[int, int]] | None:
    runs = operand.pattern.runs
    return [(operand.start + low, operand.start + high) for low, high in runs] if len(runs) <= limit else None
