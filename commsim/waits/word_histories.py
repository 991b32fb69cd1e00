"""What the words that a replay asks about have held, where writes take effect without the hub.

Those are the writes of SIMT threads to UB and private GM, and those of the other pipes to UB beside them.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from .._engine import Operand
from ..memory.pattern import Array
from .rule import Question, Topic


@dataclass
class _Word:
    size: int
    questions: int = 0
    """Those that are still to be asked."""
    replaced: list[bytes] = field(default_factory=list)
    """By each change."""
    relied_on: dict[tuple[int, int], int] = field(default_factory=dict)
    """By thread and site: how many changes its last wait needed."""
    told: range = range(0)
    """The changes that the last answers about marks have had."""


class WordHistories:
    def __init__(self, questions: Iterable[Question]) -> None:
        self._words: dict[tuple[int, int], _Word] = {}  # by the asking core, and the address
        for each in filter(_needs_history, questions):
            self._words.setdefault(_key(each), _Word(each.place.length)).questions += 1
        self._askers = defaultdict[int, list[int]](list)  # by address
        for core, address in self._words:
            self._askers[address].append(core)
        self._addresses = sorted(self._askers)

    def __bool__(self) -> bool:
        return bool(self._words)

    def addresses(self) -> Array:
        """In ascending order."""
        return np.array(sorted(address for _, address in self._words), np.int64)

    def follows(self, low: int, high: int) -> bool:
        """Whether a write within these addresses may matter."""
        return any(self._within(low, high))

    def threads_replaced(self, core: int, is_in_ub: bool, addresses: Array, old: Array) -> None:
        """These have changed memory, in this order."""
        for asker, address, word in self._at(self._askers.keys() & addresses.tolist()):
            if not is_in_ub or core == asker:
                word.replaced += old[addresses == address].view(f"V{old.itemsize}").tolist()

    def pipe_replaces(self, core: int, operand: Operand) -> None:
        """It is about to write UB."""
        for asker, address, word in self._within(operand.start, operand.end):
            offset = address - operand.start
            if core == asker and any(low <= offset <= high - word.size for low, high in operand.pattern.runs):
                word.replaced.append(operand.memory.bytes(address, address + word.size).tobytes())

    def earlier(self, question: Question) -> list[bytes]:
        """The latest first. A wait has nothing to spare of what the one before it needed."""
        if not _needs_history(question):
            return []
        word = self._words[_key(question)]
        if question.topic is Topic.MARK:
            first, told = max(len(word.replaced) - question.spare, 0), word.told
            word.told = range(told.start if first in told else first, len(word.replaced))
            return word.replaced[told.stop if first in told else first :][::-1]
        needed = word.relied_on.get((question.thread, question.site), 0) if question.topic is Topic.SPARE else 0
        return word.replaced[needed:][::-1]

    def answered(self, question: Question, spare: int) -> None:
        if _needs_history(question):
            word = self._words[_key(question)]
            word.questions -= 1
            if question.topic is Topic.SPARE:
                word.relied_on[question.thread, question.site] = len(word.replaced) - spare
            if not word.questions:
                del self._words[_key(question)]

    def _within(self, low: int, high: int) -> Iterator[tuple[int, int, _Word]]:
        return self._at(self._addresses[bisect_left(self._addresses, low) : bisect_left(self._addresses, high)])

    def _at(self, addresses: Iterable[int]) -> Iterator[tuple[int, int, _Word]]:
        """Those that are still to be asked about, each with its core and its address."""
        for address in addresses:
            keys = ((core, address) for core in self._askers[address])
            yield from ((*key, self._words[key]) for key in keys if key in self._words)


def _needs_history(question: Question) -> bool:
    if question.topic in (Topic.MARK, Topic.LAST_MARK):
        return question.spare > 0
    return not question.others if question.topic is Topic.SPARE else question.thread >= 0


def _key(question: Question) -> tuple[int, int]:
    return question.at.core, question.place.start
