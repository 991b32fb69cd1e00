"""The replays that are made to judge a run: to hear the answers to questions, and to see whether values matter."""

from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from ..log.tables import Log
from .changes import Change, Garbled, Replay, Run
from .pauses import with_pauses
from .rule import Answer, Loads, Question, Topic

_PLACE = ("op", "core", "start", "length", "number")
_GARBAGE = (0x55, 0xAA, 0)  # a large number, a negative one, and zero
_INSTRUCTIONS_PER_QUESTION = 25_000


class Replayer:
    def __init__(self, replay: Replay) -> None:
        self.count = 0
        self.is_complete = True
        """Whether every question has had an answer."""
        self._replay = replay

    def __call__(self, change: Change) -> Run | None:
        self.count += 1
        return self._replay(change)

    def hear(self, run: Run, loops: list[Loads], others: Iterable[Question] = ()) -> dict[Question, Answer]:
        """One replay asks about all last loads. Only those that are no waits need more, and then have that answer.

        A single load is also the first. In a long run it is asked as both at once, since that may save a replay.
        """
        asked = [*(each.last for each in loops), *others]
        singles = [each.first for each in loops if each.first.at == each.last.at]
        ahead = singles if run.instructions >= _INSTRUCTIONS_PER_QUESTION * len(singles) else []
        answers = self._hear(run.order, [*asked, *ahead])
        heard = {each: answers[each] for each in asked if each in answers}
        self.is_complete &= heard.keys() == set(asked)
        loops = [
            each for each in loops if each.last in heard and not (heard[each.last].is_wait or heard[each.last].is_racy)
        ]
        first = answers | self._hear(run.order, [each.first for each in loops if each.first not in ahead])
        late = {
            each.first: replace(each.first, topic=Topic.LATE_FIRST_LOAD)
            for each in loops
            if first.get(each.first, Answer()).repeats and heard[each.last].decides_path
        }
        pauses = {each.at[:2]: each.at for each in sorted(late, key=lambda each: -each.at.seq)}
        first |= self._hear(with_pauses(run.order, pauses.values()), [*late.values()])
        for each in loops:
            if (answer := first.get(late.get(each.first, each.first), Answer())).is_wait:
                heard[each.last] = answer
        return heard

    def _hear(self, order: str, asked: list[Question]) -> dict[Question, Answer]:
        questions = tuple(dict.fromkeys(asked))
        again = self(Change(order, questions)) if questions else None
        return {questions[number]: answer for number, answer in again.answers.items()} if again else {}

    def changes_nothing(self, run: Run, garbled: tuple[Garbled, ...]) -> bool:
        """Whether the job does and stores the same if those loads return other bytes."""
        changes = [Change(run.order, garbled=garbled, garbage=fill) for fill in _GARBAGE if garbled]
        with self._replay.expecting(changes):
            return self._are_all_like(run, changes)

    def leaves_no_trace(self, run: Run, garbled: tuple[Garbled, ...]) -> bool:
        """As `changes_nothing`, also with their `fed` bytes; and then the host's Python variables must be the same."""
        plain, unfed = Change(run.order, sums_variables=True), tuple(each._replace(fed=None) for each in garbled)
        changes = [replace(plain, garbled=garbled), *(replace(plain, garbled=unfed, garbage=fill) for fill in _GARBAGE)]
        with self._replay.expecting([plain, *changes]):
            if (first := self(plain)) is None or not is_same(run, first._replace(other_data=run.other_data)):
                return False
            return self._are_all_like(first, changes)

    def _are_all_like(self, run: Run, changes: list[Change]) -> bool:
        return all(again is not None and is_same(run, again) for again in map(self, changes))


def is_same(run: Run, again: Run) -> bool:
    one, other = run.log, again.log
    columns = (*_PLACE, "ref", "seq", "last")
    is_alike = all(np.array_equal(one.records[name], other.records[name]) for name in columns)
    is_alike = is_alike and one.values == other.values and _thread_steps(one) == _thread_steps(other)
    return is_alike and again.other_data == run.other_data


def _thread_steps(log: Log) -> list[tuple[object, ...]]:
    return [
        (rank, each.act, each.threads, each.counts, each.addresses, each.checksum) for rank, each in log.thread_steps
    ]
