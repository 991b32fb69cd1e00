"""Testing all the waits of a long loop in one replay, where a question of its own would cost each several forks.

That replay shows them earlier values (`waiter_paths`). A wait that passes on one, and leaves its waiter's path as it
was, relies only on that. The forks still say whether a call stack does nothing else with what it reads.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import groupby
from typing import NamedTuple

from ...memory.pattern import Array
from ..changes import Change, Run
from ..replaying import Replayer
from ..rule import Answer, Question
from ..waiter_paths import Sweep, SweptWait


class Wait(NamedTuple):
    """One that has seen more writes than it may need."""

    reads: Array
    kind: Hashable
    """Its call stack, and those before and after it."""
    waiter: int
    word: int
    seen: int
    """The place of the last write that it saw, among those of all words."""
    most: int
    """How many it might do without."""
    values: dict[int, bytes]
    """Its word's, by such places, as far as they are known. All waits of that word share them."""
    spare: Question | None
    """If forks are to ask."""
    mark: Question | None
    """If the sweep is."""


def count_spares(replayer: Replayer, run: Run, waits: list[Wait], heard: dict[Question, Answer]) -> list[int]:
    """For each wait, how many writes it can do without."""
    found = [heard.get(each.spare, Answer()).spare if each.spare else 0 for each in waits]
    marks = {n: heard[each.mark] for n, each in enumerate(waits) if each.mark in heard}
    for n, answer in marks.items():
        waits[n].values.update(
            zip(range(waits[n].seen, waits[n].seen - waits[n].most - 1, -1), answer.values, strict=False)
        )
    dropping = {each.kind for each, spare in zip(waits, found, strict=True) if spare}
    swept, astray = _sweep(replayer, run, waits, marks, {each.kind for each in waits})
    if astray:  # a wait that uses its value has changed the path, and hidden the others
        swept |= _sweep(replayer, run, waits, {n: marks[n] for n in astray}, dropping)[0]
    using = {waits[n].kind for n, spare in swept.items() if waits[n].spare and spare > found[n]} - dropping
    return [
        spare if each.kind in using else max(spare, min(swept.get(n, 0), each.most))
        for n, (each, spare) in enumerate(zip(waits, found, strict=True))
    ]


def _sweep(
    replayer: Replayer, run: Run, waits: list[Wait], marks: dict[int, Answer], kinds: set[Hashable]
) -> tuple[dict[int, int], list[int]]:
    """Returns the spares that it has found, and the waits of waiters that have gone another way."""
    by_waiter = defaultdict[int, list[int]](list)
    for n in sorted(marks, key=lambda n: (marks[n].mark, waits[n].seen)):
        by_waiter[waits[n].waiter] += [n] * (waits[n].kind in kinds)
    planned = {waiter: _plan(waits, own, marks) for waiter, own in by_waiter.items() if own}
    sweeps = {waiter: each for waiter, each in planned.items() if any(w.low < w.high for w in each.waits[:-1])}
    again = replayer(Change(run.order, sweeps=tuple(sweeps.values()))) if sweeps else None
    answers, found, astray = again.answers if again else {}, dict[int, int](), list[int]()
    for own in map(by_waiter.__getitem__, sweeps):
        for *earlier, last in _by_mark(own, marks):
            if last in answers:
                needed = waits[last].seen - answers[last].spare
                found |= {
                    n: max(waits[n].seen - needed, 0) for n in (*earlier, last) if waits[n].word == waits[last].word
                }
        astray += own * found.keys().isdisjoint(own)
    return found, astray


def _by_mark(own: list[int], marks: dict[int, Answer]) -> Iterator[list[int]]:
    """A first read and the loop behind it are one wait."""
    return ([*each] for _, each in groupby(own, lambda n: marks[n].mark))


def _plan(waits: list[Wait], own: list[int], marks: dict[int, Answer]) -> Sweep:
    values, words, planned = list[bytes](), dict[int, tuple[int, dict[int, int]]](), list[SweptWait]()
    for *_, n in _by_mark(own, marks):
        wait, question = waits[n], waits[n].mark
        assert question is not None
        if wait.word not in words:
            first = min(wait.values, default=wait.seen)
            words[wait.word] = len(values) - first, _run_starts(wait.values)
            values += [wait.values.get(place, b"") for place in range(first, max(wait.values, default=first) + 1)]
        shift, starts = words[wait.word]
        if wait.seen in starts:
            low = max(starts[wait.seen], wait.seen - wait.most)
            planned.append(SweptWait(marks[n].mark, question.place.start, low + shift, wait.seen + shift, n))
    assert question is not None
    return Sweep(question.at.rank, question.at.core, question.thread, tuple(values), tuple(planned))


def _run_starts(values: dict[int, bytes]) -> dict[int, int]:
    """For each known value, the earliest from which they only rise or only fall to it."""
    rising, falling = dict[int, int](), dict[int, int]()
    numbers = {place: int.from_bytes(values[place], "little") for place in sorted(values) if values[place]}
    for place, number in numbers.items():
        before = numbers.get(place - 1)
        rising[place] = rising[place - 1] if before is not None and before <= number else place
        falling[place] = falling[place - 1] if before is not None and before >= number else place
    return {place: min(rising[place], falling[place]) for place in numbers}
