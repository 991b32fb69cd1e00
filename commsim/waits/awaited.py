"""The value that a hung core waits for. A loop hides its condition, so the core is asked.

When a job has stopped, a copy of the rank lets one core go on, and shows it one value after another in the words that
its loop checks. The first with which it leaves the loop is the answer, if it does so again in a fresh copy that is
shown only that value. Near values come first, then the numbers that the kernel holds, then powers of two, from which
bisection leads back. The method is commsim's own. A job that does not hang never comes here.
"""

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from ..log.records import Awaited, Stall
from ..machine.core import Core
from ..machine.scalar import codec
from .offers import Offer, Trier, Word
from .spin import LastLoad, spin_of

_NEAR = 40
_MOST_WORDS = 256
_MOST_ALONE = 8  # words that are shown each value on their own; the others get only the nearest
_MOST_WAYS = 4
_FLOAT, _INT = np.dtype(np.float32), np.dtype(np.int32)


class _Value(NamedTuple):
    number: Any
    dtype: np.dtype
    is_bound: bool = False
    """Values between it and the word's own were skipped."""


class Questioner:
    """For the cores of one rank. It makes at most about `copies` copies of the process."""

    def __init__(self, copies: int) -> None:
        self._copies = copies

    def ask(self, core: Core, stall: Stall, resume: Callable[[], object]) -> Stall:
        """The stall, with the types of its loads and what would end it. `resume` runs the core until it stops."""
        loads = spin_of(core).stalled_loads()
        if not loads or self._copies <= 0:
            return stall
        trier = Trier(core, loads, resume)
        types, numbers = trier.study()
        words = [word for index, load in enumerate(loads) for word in _words(index, load, types[index])]
        ways = _ways(trier, words[:_MOST_WORDS], numbers)
        self._copies -= trier.copies
        known = {word.load: word.dtype.name for word in sorted(words, key=lambda word: word.is_typed)}
        known |= {word.load: way.dtype.name for way in ways for word in way.words}
        return replace(
            stall,
            watched=tuple(replace(each, dtype=known.get(index, "")) for index, each in enumerate(stall.watched)),
            awaited=tuple(Awaited(way.data, tuple((word.load, word.offset) for word in way.words)) for way in ways),
        )


def _words(index: int, load: LastLoad, dtype_name: str) -> Iterator[Word]:
    """The elements of a load that reach the scalar unit. Plain bytes are taken for 32-bit words."""
    assert load.loaded is not None
    checked, seen = load.loaded.checked(), load.seen or b""
    dtype = np.dtype(dtype_name or np.uint8)
    narrowest = min((high - low for low, high in checked), default=0)
    is_typed = 1 < dtype.itemsize <= narrowest
    if not is_typed:
        dtype = np.dtype(f"i{narrowest}") if narrowest in (1, 2, 8) else _INT
    size = dtype.itemsize
    for offset in sorted({at for low, high in checked for at in range(low - low % size, high, size)}):
        if len(data := seen[offset : offset + size]) == size:
            is_float = not is_typed and _is_round_float(data)
            yield Word(index, offset, data, _FLOAT if is_float else dtype, is_typed or is_float)


def _is_round_float(data: bytes) -> bool:
    number: float = struct.unpack("f", data)[0] if len(data) == _FLOAT.itemsize else 0
    return 0.5 <= abs(number) < 1 << 16 and not number % 0.5


def _ways(trier: Trier, words: list[Word], numbers: list[float]) -> list[Offer]:
    """The nearest change that ends the loop; and if that is to one word, others that do so too."""
    alike: dict[tuple[int, bytes], list[Word]] = {}
    for word in words:
        alike.setdefault((trier.site(word), word.seen), []).append(word)
    groups = sorted(alike.values(), key=lambda group: any(group[0].seen))
    offers = _offers(groups, numbers)
    ways: list[Offer] = []
    while len(ways) < _MOST_WAYS and (found := trier.first_that_ends(offers)) is not None:
        way = offers[found]
        ways.append(_nearest(trier, way) if way.is_bound else way)
        if len(way.words) > 1:
            break
        offers = [
            each
            for each in offers[found + 1 :]
            if len(each.words) == 1 and each.words != way.words
            if each.data == way.data or all(trier.site(each.words[0]) != trier.site(w.words[0]) for w in ways)
        ]
    return ways


def _offers(groups: list[list[Word]], numbers: list[float]) -> list[Offer]:
    """Each group has words of one call stack that hold the same. A wait may be for one, for all, or for a count."""
    offers: list[tuple[int, Offer]] = []
    for place, group in enumerate(groups):
        for step, value in enumerate(_values(group[0], numbers)):
            is_next = step < 1 or value == (1, _FLOAT, False)
            if not is_next and place >= _MOST_ALONE:
                continue
            alone = group if is_next else group[: _MOST_ALONE // len(groups) or 1]
            choices: list[tuple[Word, ...]] = [(word,) for word in alone]
            choices += [tuple(group)] * (len(group) > 1)
            choices += [tuple(group[:count]) for count in range(2, len(group)) if is_next]
            with suppress(OverflowError, ValueError):
                data = codec(value.dtype).encode(value.number)
                offers += [(step, Offer(words, data, value.dtype, value.is_bound)) for words in choices]
    return [offer for _, offer in sorted(offers, key=lambda each: each[0])]


def _values(word: Word, numbers: list[float]) -> Iterator[_Value]:
    dtype, is_whole = word.dtype, word.dtype.kind in "iu"
    seen = codec(dtype).decode(word.seen)
    seen = seen if np.isfinite(seen) else 0
    near = [seen + sign * step for step in range(1, _NEAR + 1) for sign in (1, -1)]
    held = [int(each) + step for each in numbers for step in (0, 1)] if is_whole else numbers
    far = [seen + sign * (1 << bit) for bit in range(6, 8 * dtype.itemsize) for sign in (1, -1)]
    values = [_Value(each, dtype) for each in near]
    others = sorted({*held, *far, 0}.difference(near, [seen]), key=lambda each: (abs(each - seen), each))
    values += [_Value(each, dtype, is_whole) for each in others]
    if is_whole:
        limits = np.iinfo(dtype)
        values = [each for each in values if limits.min <= each.number <= limits.max]
    if word.is_typed or dtype != _INT:
        return iter(values)
    # A float's bits are larger than any likely count. Those of -1 are a NaN, which ends many loops on floats.
    floats = (_Value(each, _FLOAT) for each in range(1, _NEAR + 1))
    counts = [each for each in values if abs(each.number - seen) <= 1 << 28 and (each.number >= 0 or seen < 0)]
    return chain(counts, floats, (each for each in values if each not in counts))


def _nearest(trier: Trier, way: Offer) -> Offer:
    """For a test such as `at least`. One for `equal` fails at the first step."""
    how = codec(way.dtype)
    rejected, accepted = how.decode(way.words[0].seen), how.decode(way.data)
    middle = accepted - (1 if accepted > rejected else -1)
    is_first = True
    while middle not in (rejected, accepted):
        if trier.first_that_ends([way._replace(data=how.encode(middle))]) is not None:
            accepted = middle
        elif is_first:
            break
        else:
            rejected = middle
        middle, is_first = (rejected + accepted) // 2, False
    return way._replace(data=how.encode(accepted))


def in_asking_order(stalls: Sequence[Stall]) -> list[int]:
    """One core of each line comes first, since there may not be enough copies for all."""
    earlier = [sum(other.site == stall.site for other in stalls[:index]) for index, stall in enumerate(stalls)]
    return sorted(range(len(stalls)), key=earlier.__getitem__)
