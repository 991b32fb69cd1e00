"""The value that a loop waits for. It hides its condition, so the core is asked.

A copy of the rank lets the core go on, and shows it one value after another in the words that its loop checks. The
first with which it leaves the loop is the answer, if it does so again in a fresh copy that is shown only that value.
Near values come first, then the numbers that the kernel holds or compares, then powers of two, from which bisection
leads back. The method is commsim's own. Only a loop that nothing in the job can end comes here.
"""

import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .._engine import Load
from ..machine.scalar import codec
from .core_waits import CoreWaits
from .look_ahead import STATE_TRY, Body, Offer, Outlook, look_ahead
from .rule import MOST_TRIES

_NEAR = 40
_MOST_WORDS = 256
_MOST_ALONE = 8  # words that are shown each value on their own; the others get only the nearest
_MOST_WAYS = 4
_MOST_RESTARTS = 16  # when the loop gives up or fails before it has seen all values
_FLOAT, _INT = np.dtype(np.float32), np.dtype(np.int32)


class Word(NamedTuple):
    load: Load
    offset: int
    """In that load's payload."""
    seen: bytes
    dtype: np.dtype
    is_typed: bool
    """False if only its size is known."""


class Way(NamedTuple):
    """To end a loop: each of the words holds `data`."""

    words: tuple[Word, ...]
    data: bytes
    dtype: np.dtype
    is_bound: bool = False
    """Nearer values were skipped."""

    @property
    def offer(self) -> Offer:
        return Offer(tuple(word[:2] for word in self.words), self.data)


class Wish(NamedTuple):
    types: dict[Load, str]
    ways: list[Way]
    """The nearest first."""


class _Value(NamedTuple):
    number: Any
    dtype: np.dtype
    is_bound: bool = False


class Questioner:
    """It is made and called on the core's own greenlet, just before the loop's next turn."""

    def __init__(self, waits: CoreWaits, body: Body) -> None:
        self._waits, self._body = waits, body
        self._unfed = unfed = look_ahead(waits, body, [])
        types = dict(zip(body.loads, unfed.types, strict=False))
        self._words = [word for load in body.loads for word in _words(load, types.get(load, ""))][:_MOST_WORDS]

    def wish(self) -> Wish:
        ways = self._ways()
        types = {word.load: word.dtype.name for word in sorted(self._words, key=lambda word: word.is_typed)}
        return Wish(types | {word.load: way.dtype.name for way in ways for word in way.words}, ways)

    def only_tests(self) -> bool:
        """For a loop that no likely value ends: whether it drops each value after a test, as a wait does."""
        words, unfed = tuple(word[:2] for word in self._words), self._unfed
        if not words or unfed.tries < STATE_TRY:
            return False
        garbage = b"\x5a" * min(len(word.seen) for word in self._words)
        once, always = (look_ahead(self._waits, self._body, [Offer(words, garbage, n)]) for n in (1, MOST_TRIES - 1))
        return once.state == unfed.state and (always.tries, always.has_failed) == (unfed.tries, unfed.has_failed)

    def _ways(self) -> list[Way]:
        """The nearest change that ends the loop; and if that is to one word, others that do so too."""
        alike: dict[tuple[int, bytes], list[Word]] = {}
        for word in self._words:
            alike.setdefault((word.load.site, word.seen), []).append(word)
        groups = sorted(alike.values(), key=lambda group: any(group[0].seen))
        numbers = [*dict.fromkeys((*self._unfed.compared, *self._waits.variables.likely()))]
        untried = _candidates(groups, numbers, is_short=self._unfed.tries < MOST_TRIES)
        ways: list[Way] = []
        while len(ways) < _MOST_WAYS and (found := self._first_that_ends(untried)) is not None:
            way = untried[found]
            ways.append(self._nearest(way) if way.is_bound else way)
            if len(way.words) > 1:
                break
            untried = [
                each
                for each in untried[found + 1 :]
                if len(each.words) == 1 and each.words != way.words
                if each.data == way.data or all(each.words[0].load.site != w.words[0].load.site for w in ways)
            ]
        return ways

    def _first_that_ends(self, ways: Sequence[Way]) -> int | None:
        """One counts only if it is the first that a copy is shown, since the loop may also end by its count."""
        offers, start = [way.offer for way in ways], 0
        for _ in range(_MOST_RESTARTS):
            look = look_ahead(self._waits, self._body, offers[start:]) if start < len(offers) else Outlook()
            if not look.has_left and not look.has_failed:
                break
            start += look.offer
            if self._is_sooner(look_ahead(self._waits, self._body, [offers[start]]) if look.offer else look):
                return start
            start += 1
        return None

    def _is_sooner(self, fed: Outlook) -> bool:
        """In its last try, it can only end otherwise."""
        unfed = self._unfed
        return fed.has_left and (fed.tries < unfed.tries or (unfed.tries == 1 and unfed.has_failed > fed.has_failed))

    def _nearest(self, way: Way) -> Way:
        """For a test such as `at least`. One for `equal` fails at the first step."""
        how = codec(way.dtype)
        rejected, accepted = how.decode(way.words[0].seen), how.decode(way.data)
        middle = accepted - (1 if accepted > rejected else -1)
        is_first = True
        while middle not in (rejected, accepted):
            if self._first_that_ends([way._replace(data=how.encode(middle))]) is not None:
                accepted = middle
            elif is_first:
                break
            else:
                rejected = middle
            middle, is_first = (rejected + accepted) // 2, False
        return way._replace(data=how.encode(accepted))


def _words(load: Load, dtype_name: str) -> Iterator[Word]:
    """The elements of a load that reach the scalar unit. Plain bytes are taken for 32-bit words."""
    seen = load.seen or b""
    checked = load.loaded.checked() if load.loaded else [(0, len(seen))]
    dtype = np.dtype(dtype_name or np.uint8)
    narrowest = min((high - low for low, high in checked), default=0)
    is_typed = 1 < dtype.itemsize <= narrowest or (load.loaded is None and bool(dtype_name))
    if not is_typed:
        dtype = np.dtype(f"i{narrowest}") if narrowest in (1, 2, 8) else _INT
    size = dtype.itemsize
    for offset in sorted({at for low, high in checked for at in range(low - low % size, high, size)}):
        if len(data := seen[offset : offset + size]) == size:
            is_float = not is_typed and _is_round_float(data)
            yield Word(load, offset, data, _FLOAT if is_float else dtype, is_typed or is_float)


def _is_round_float(data: bytes) -> bool:
    number: float = struct.unpack("f", data)[0] if len(data) == _FLOAT.itemsize else 0
    return 0.5 <= abs(number) < 1 << 16 and not number % 0.5


def _candidates(groups: list[list[Word]], numbers: list[float], is_short: bool) -> list[Way]:
    """Each group has words of one call stack that hold the same. A wait may be for one, for all, or for a count."""
    ways: list[tuple[int, Way]] = []
    for place, group in enumerate(groups):
        for step, value in enumerate(_values(group[0], numbers, is_short)):
            is_next = step < 1 or value == (1, _FLOAT, False)
            if not is_next and place >= _MOST_ALONE:
                continue
            alone = group if is_next else group[: _MOST_ALONE // len(groups) or 1]
            choices: list[tuple[Word, ...]] = [(word,) for word in alone]
            choices += [tuple(group)] * (len(group) > 1)
            choices += [tuple(group[:count]) for count in range(2, len(group)) if is_next]
            with suppress(OverflowError, ValueError):
                data = codec(value.dtype).encode(value.number)
                ways += [(step, Way(words, data, value.dtype, value.is_bound)) for words in choices]
    return [way for _, way in sorted(ways, key=lambda each: each[0])]


def _values(word: Word, numbers: list[float], is_short: bool) -> Iterator[_Value]:
    """A short loop sees only a few, so there the kernel's own numbers come early."""
    dtype, is_whole = word.dtype, word.dtype.kind in "iu"
    seen = codec(dtype).decode(word.seen)
    seen = seen if np.isfinite(seen) else 0
    near = [seen + sign * step for step in range(1, _NEAR + 1) for sign in (1, -1)]
    held = [int(each) + step for each in numbers for step in (0, 1)] if is_whole else numbers
    far = [seen + sign * (1 << bit) for bit in range(6, 8 * dtype.itemsize) for sign in (1, -1)]
    values = [_Value(each, dtype) for each in near]
    others = sorted({*held, *far, 0}.difference(near, [seen]), key=lambda each: (abs(each - seen), each))
    values += [_Value(each, dtype, is_whole) for each in others]
    values[1:1] = [
        _Value(each, dtype, is_whole) for each in dict.fromkeys(held[:: 1 + is_whole]) if is_short and each != seen
    ]
    if is_whole:
        limits = np.iinfo(dtype)
        values = [each for each in values if limits.min <= each.number <= limits.max]
    if word.is_typed or dtype != _INT:
        return iter(values)
    # A float's bits are larger than any likely count. Those of -1 are a NaN, which ends many loops on floats.
    floats = (_Value(each, _FLOAT) for each in range(1, _NEAR + 1))
    counts = [each for each in values if abs(each.number - seen) <= 1 << 28 and (each.number >= 0 or seen < 0)]
    return chain(counts, floats, (each for each in values if each not in counts))
