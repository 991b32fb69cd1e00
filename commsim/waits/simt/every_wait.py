"""Testing the waits of a long loop, or of many threads, in one replay, where each question costs several forks.

That replay shows them earlier values (`waiter_paths`). A wait that passes on one, and leaves its waiter's path as it
was, relies only on that. The forks still say whether a call stack does nothing else with what it reads.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from itertools import groupby
from typing import NamedTuple

from ...memory.pattern import Array
from ..changes import Change, Run
from ..replaying import Replayer
from ..rule import Answer, Question
from ..waiter_paths import Mark, Sweep, SweptWait

_MOST_SWEEPS = 4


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


class Spares(NamedTuple):
    counts: list[int]
    """For each wait, how many writes it can do without."""
    is_complete: bool
    """Whether each has been tested."""


def count_spares(replayer: Replayer, run: Run, waits: list[Wait], heard: Mapping[Question, Answer]) -> Spares:
    """A thread stands for all that read a word with it, and forks have asked about each waiter's last wait."""
    found = [heard.get(each.spare, Answer()).spare if each.spare else 0 for each in waits]
    dropping = {each.kind for each, spare in zip(waits, found, strict=True) if spare}
    swept = _Sweeps(waits, heard, {}).spares(replayer, run)
    using = {waits[n].kind for n, spare in swept.items() if waits[n].spare and spare > found[n]} - dropping
    return Spares(
        [found[n] if each.kind in using else max(found[n], swept.get(n, 0)) for n, each in enumerate(waits)],
        all(each.spare or n in swept for n, each in enumerate(waits)),
    )


def count_own_spares(replayer: Replayer, run: Run, waits: list[Wait], ends: Mapping[int, Question]) -> Spares:
    """Each thread for itself. `ends` asks where the path of each waiter ends."""
    heard = replayer.hear(run, [], [*filter(None, (each.mark for each in waits)), *ends.values()])
    last_marks = {waiter: heard.get(each, Answer()).mark for waiter, each in ends.items()}
    swept = _Sweeps(waits, heard, last_marks).spares(replayer, run)
    return Spares([swept.get(n, 0) for n in range(len(waits))], len(swept) == len(waits))


class _Sweeps:
    def __init__(self, waits: list[Wait], heard: Mapping[Question, Answer], ends: Mapping[int, Mark]) -> None:
        """A waiter that is not in `ends` is followed up to its last wait."""
        self._waits, self._ends, self._alone = waits, dict(ends), ends.keys()
        marks = {n: heard[each.mark] for n, each in enumerate(waits) if each.mark and each.mark in heard}
        self._marks = {n: answer.mark for n, answer in marks.items()}
        for wait, answer in ((waits[n], answer) for n, answer in marks.items()):
            wait.values.update(zip(range(wait.seen, wait.seen - wait.most - 1, -1), answer.values, strict=False))
        self._starts = {word: _run_starts(values) for word, values in {w.word: w.values for w in waits}.items()}
        self._untested = defaultdict[int, list[list[int]]](list)
        """By waiter. A first read and the loop behind it have one mark, and are one wait."""
        in_order = sorted(marks, key=lambda n: (waits[n].waiter, marks[n].mark, waits[n].seen))
        for (waiter, _), same in groupby(in_order, lambda n: (waits[n].waiter, marks[n].mark)):
            self._untested[waiter].append([*same])
        for waiter in self._untested.keys() - ends.keys():
            self._ends[waiter] = self._marks[self._untested[waiter].pop()[0]]

    def spares(self, replayer: Replayer, run: Run) -> dict[int, int]:
        """By the waits' numbers. One that uses its value changes the path, so the others are tried again."""
        found: dict[int, int] = {}
        for left in range(_MOST_SWEEPS)[::-1]:
            planned = {
                waiter: self._plan(waiter, -1 - n) for n, (waiter, own) in enumerate(self._untested.items()) if own
            }
            sweeps = {waiter: each for waiter, each in planned.items() if any(w.low < w.high for w in each.waits)}
            if not sweeps or (again := replayer(Change(run.order, sweeps=tuple(sweeps.values())))) is None:
                break
            has_changed = False
            for waiter, sweep in sweeps.items():
                if _has_same_path(sweep, run, again):
                    found |= self._answered(self._untested.pop(waiter), again.answers)
                else:
                    has_changed |= self._leave_out(waiter, again.answers, is_whole_kind=left == 1)
            if not has_changed:
                break
        return found

    def _answered(self, own: list[list[int]], answers: dict[int, Answer]) -> dict[int, int]:
        waits = self._waits
        return {
            n: min(max(waits[n].seen - waits[same[-1]].seen + answers[same[-1]].spare, 0), waits[n].most)
            for same in own
            for n in same
            if same[-1] in answers and waits[n].word == waits[same[-1]].word
        }

    def _leave_out(self, waiter: int, answers: dict[int, Answer], is_whole_kind: bool) -> bool:
        """The last wait that has passed early, as the likeliest cause of another path. Returns whether there is one."""
        own, waits = self._untested[waiter], self._waits
        if not (early := [same for same in own if answers.get(same[-1], Answer()).spare]):
            return False
        own.remove(early[-1])
        own[:] = [same for same in own if not (is_whole_kind and waits[same[-1]].kind == waits[early[-1][-1]].kind)]
        return True

    def _plan(self, waiter: int, number: int) -> Sweep:
        values, shifts, planned = list[bytes](), dict[int, int](), list[SweptWait]()
        for *_, n in self._untested[waiter]:
            wait, question = self._waits[n], self._waits[n].mark
            assert question is not None
            if wait.word not in shifts:
                first = min(wait.values, default=wait.seen)
                shifts[wait.word] = len(values) - first
                values += [wait.values.get(place, b"") for place in range(first, max(wait.values, default=first) + 1)]
            shift, starts = shifts[wait.word], self._starts[wait.word]
            if wait.seen in starts:
                low = max(starts[wait.seen], wait.seen - wait.most)
                planned.append(SweptWait(self._marks[n], question.place.start, low + shift, wait.seen + shift, n))
        assert question is not None
        who = question.at.rank, question.at.core, question.thread
        return Sweep(*who, tuple(values), tuple(planned), self._ends[waiter], number, waiter in self._alone)


def _has_same_path(sweep: Sweep, run: Run, again: Run) -> bool:
    """A path that ends in a wait looks the same if its thread never leaves that."""
    before, now = (each.log.endings.get(sweep.rank) for each in (run, again))
    has_ended = before and now and (len(now.stalls), now.failed) == (len(before.stalls), before.failed)
    answer = again.answers.get(sweep.number)
    return answer is not None and answer.mark == sweep.end and bool(has_ended or not sweep.is_alone)


def _run_starts(values: dict[int, bytes]) -> dict[int, int]:
    """For each known value, the earliest from which they only rise or only fall to it."""
    rising, falling = dict[int, int](), dict[int, int]()
    numbers = {place: int.from_bytes(values[place], "little") for place in sorted(values) if values[place]}
    for place, number in numbers.items():
        before = numbers.get(place - 1)
        rising[place] = rising[place - 1] if before is not None and before <= number else place
        falling[place] = falling[place - 1] if before is not None and before >= number else place
    return {place: min(rising[place], falling[place]) for place in numbers}
