"""Letting a loop reach its own count, however far off that is. The method is commsim's own.

A counter is a number that grows by the same step in every turn. How far the counters can be moved on is found by
trying, in copies of the process. If the loop then goes on with other numbers, as when an outer loop begins it anew or
one variable carries into the next, that whole run is one turn of the next level, which has counters of its own.
"""

import math
from collections.abc import Callable, Generator, Hashable, Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .core_waits import CoreWaits
from .variables import Number, Numbers

Course = Iterator[int]
"""It is resumed in each turn of a loop. It yields 0 to have that turn made, or how many turns it is about to skip."""
_Stride = Callable[[], Course]

REAL_TURNS = 100_000  # that may be made one by one, if skipping them would be wrong
_USUAL_LIMITS = {*(10**power for power in range(3, 19)), *(1 << power for power in range(10, 33))}
_MOST_SKIPPED = 1 << 62
_MOST_LEVELS, _MOST_PERIOD, _MOST_READINGS, _MOST_WORDS = 8, 8, 40, 64
_STAY, _MARGIN = 3, 8  # the strides that a copy makes after each skip, and the loop itself
_SLOW_STRIDES = 5000


class _NoEnd(Exception):
    pass


class _Reading(NamedTuple):
    turn: int
    numbers: Numbers


class _Counters:
    """Of one level. `readings` are a stride apart."""

    def __init__(self, readings: list[_Reading], stride: _Stride) -> None:
        self.stride = stride
        self.turns = (readings[-1].turn - readings[0].turn) // (len(readings) - 1)
        """In a stride."""
        self.steps: dict[Hashable, int | float] = {}
        """For each number that changes evenly, or not at all."""
        self.runs: list[int] = []
        """How many strides each has had."""
        first, second = (each.numbers for each in readings[:2])
        for place in (each for each in first if each in second):
            step = _signed(second[place].value - first[place].value, first[place].bits)
            if all(_is_at(first[place], n * step, each.numbers.get(place)) for n, each in enumerate(readings)):
                self.steps[place] = step
        self.moving = {place: step for place, step in self.steps.items() if step}
        self.is_regular = len(self.steps) == len(first) and readings[1].turn - readings[0].turn == self.turns

    def fit(self, start: Numbers, strides: int, now: Numbers) -> bool:
        steps = self.steps.items()
        return all(place in start and _is_at(start[place], strides * step, now.get(place)) for place, step in steps)

    def likely_run(self) -> int:
        """The length that followed the last run's before, or 0. Runs may take turns, as a long one and a short one."""
        return next((after for length, after in [*pairwise(self.runs)][::-1] if length == self.runs[-1]), 0)

    def landmarks(self, now: Numbers, limits: set[int]) -> list[int]:
        """Numbers of strides: ever larger ones, and those that bring a counter close to a limit or its multiple."""
        whole = [(now[place], step) for place, step in self.moving.items() if isinstance(step, int)]
        wraps = [int(((step > 0) << each.bits) - each.value) // step - 2 for each, step in whole if each.bits]
        most, found = min(max(wraps, default=_MOST_SKIPPED), _MOST_SKIPPED), {1 << power for power in range(63)}
        for value, step in [*dict.fromkeys((int(each.value), step) for each, step in whole)][:4]:
            found.update((limit - value) // step - 2 for limit in (0, *limits))
            found.update(-value % limit // step - 2 for limit in limits if limit > _MARGIN * step > 0)
        return sorted(each for each in (*found, *wraps) if 0 < each <= most)


class FastForward:
    """One loop's. It is made in an early turn, so that it can tell later what changes only now and then."""

    def __init__(self, waits: CoreWaits) -> None:
        self.turns = 0
        """Those that its course has made or skipped."""
        self.is_exact = True
        """Whether all that it has seen change has changed evenly."""
        self._waits = waits
        self._early, self._early_memories = waits.variables.numbers(), waits.variables.memories()
        self._words: list[tuple[str, int]] = []
        self._is_scouting = False

    def course(self) -> Course:
        """It stops if the loop shows no end."""
        stride: _Stride = self._turn
        try:
            for level in range(_MOST_LEVELS):
                self._words = [*self._changed_words()][:_MOST_WORDS]
                counters = yield from self._study(stride)
                if not counters.moving:
                    return
                self.is_exact &= counters.is_regular
                stride = partial(self._run, counters, level)
                yield from stride()
        except _NoEnd:
            return

    def _turn(self) -> Course:
        self.turns += 1
        yield 0

    def _read(self) -> Numbers:
        return self._waits.variables.numbers(self._words)

    def _changed_words(self) -> Iterator[tuple[str, int]]:
        for space, now in self._waits.variables.memories().items():
            early = np.frombuffer(self._early_memories.get(space, b""), np.uint32)
            changed = np.flatnonzero(early != np.frombuffer(now, np.uint32, len(early)))
            yield from ((space, 4 * at) for at in changed.tolist())

    def _study(self, stride: _Stride) -> Generator[int, None, _Counters]:
        """The numbers may change evenly only from every second or third stride to the next."""
        readings = [_Reading(self.turns, self._read())]
        strides = {period: partial(_repeated, stride, period) for period in range(1, _MOST_PERIOD + 1)}
        while len(readings) < _MOST_READINGS:
            yield from stride()
            readings.append(_Reading(self.turns, self._read()))
            for period in (each for each in strides if len(readings) > 3 * each):
                if (counters := _Counters(readings[-1 - 3 * period :: period], strides[period])).is_regular:
                    return counters
        found = (_Counters(readings[::period], longer) for period, longer in strides.items())
        return max(found, key=lambda each: len(each.moving))

    def _run(self, counters: _Counters, level: int) -> Course:
        """Up to the first stride after which some number is not where its step leads."""
        start, done, has_no_room = self._read(), 0, False
        room = counters.likely_run() - _STAY - 1
        if room <= _STAY or not (self._is_scouting or (yield from self._scout(counters, [room]))):
            room = 0
        is_slow = not level and len(counters.runs) < 2 and self._has_slow_numbers(counters, start)
        while True:
            yield from self._skip(counters, room)
            done += room
            for made in range(_SLOW_STRIDES if is_slow else _MARGIN if done or has_no_room or not level else 0):
                yield from counters.stride()
                done += 1
                if (made or not room) and not counters.fit(start, done, self._read()):
                    counters.runs.append(done)
                    return
            room, is_slow = (yield from self._room(counters, level)), False
            if not room and has_no_room:  # it counts in a way that cannot be skipped
                yield from _repeated(self._turn, REAL_TURNS)
                raise _NoEnd
            has_no_room = not room

    def _has_slow_numbers(self, counters: _Counters, now: Numbers) -> bool:
        still = counters.steps.keys() - counters.moving.keys()
        return any(place in self._early and self._early[place].value != now[place].value for place in still & {*now})

    def _skip(self, counters: _Counters, strides: int) -> Course:
        if strides > 0:
            yield strides * counters.turns
            self.turns += strides * counters.turns
            for place, number in self._read().items():
                if place in counters.moving:
                    number.add(strides * counters.moving[place])

    def _room(self, counters: _Counters, level: int) -> Generator[int, None, int]:
        """How many strides can be skipped: a few less than the run still has."""
        limits = {int(each) for each in self._waits.variables.likely()} | (set() if level else _USUAL_LIMITS)
        landmarks, room, end = counters.landmarks(self._read(), limits), 0, None
        while landmarks:
            passed = yield from self._scout(counters, landmarks)
            room, end = max([room, *landmarks[:passed]]), [*landmarks, end][passed]
            if end is None:
                raise _NoEnd
            between = {room + (end - room) * n // 16 for n in range(1, 16)} | {end - _STAY}
            landmarks = sorted(each for each in between if room < each <= end - _STAY)
        return room

    def _scout(self, counters: _Counters, landmarks: list[int]) -> Generator[int, None, int]:
        """A copy skips to each landmark in turn. Returns how many of them the run has outlived."""
        fork, passed = self._waits.fork(instructions=10**6), 0
        if not fork.is_copy:
            return fork.replied(int) or 0
        self._is_scouting, self._waits.on_loop_end = True, lambda: fork.reply(passed)
        start, done = self._read(), 0
        with suppress(_NoEnd):  # of an inner loop, which the real one will come to
            for landmark in landmarks:
                yield from self._skip(counters, landmark - done)
                yield from _repeated(counters.stride, landmark + _STAY - max(done, landmark))
                if not counters.fit(start, done := landmark + _STAY, self._read()):
                    break
                passed += 1
        fork.reply(passed)


def _repeated(stride: _Stride, times: int) -> Course:
    for _ in range(times):
        yield from stride()


def _signed(difference: int | float, bits: int) -> int | float:
    return (difference + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1) if bits else difference


def _is_at(start: Number, distance: int | float, now: Number | None) -> bool:
    if now is None:
        return False
    if isinstance(distance, float):
        return math.isclose(now.value - start.value, distance, rel_tol=1e-7, abs_tol=abs(now.value) * 1e-13)
    return not _signed(now.value - start.value - distance, start.bits)
