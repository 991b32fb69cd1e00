"""A wait for many flags in one load may forget one of them. So each in turn is shown as the only late one.

Testing several at once would not do, since one flag that it does wait for hides the other. `joint_waits` shares out the
tries that this takes.
"""

from collections import deque
from collections.abc import Iterator, Set
from dataclasses import dataclass

Changes = frozenset[tuple[int, bytes]]
"""The addresses of the words that changed during a wait, with their last values."""


@dataclass(eq=False)
class Flag:
    """The words of a load that arrive together."""

    words: dict[int, slice]
    """By their addresses: their places in the payload."""
    tests: float
    """How many more times it may be the late one."""


class Stragglers:
    """One wait's loads of one footprint."""

    def __init__(self, wait: object, flags: list[Flag], partial_ends: Set[Changes]) -> None:
        """`partial_ends` has those of the first run's waits in which only some of the flags changed."""
        self.wait = wait
        self.polls: list[int] = []
        self.late: list[slice] = []
        """The words that the last poll was shown as they were before their last change."""
        self._flags = flags if len(flags) > 1 and any(each.tests for each in flags) else []
        self._partial_ends = partial_ends
        self._last = b""
        self._refused: dict[Flag, bytes] = {}  # the last payload before it changed
        self._due = deque[tuple[Flag | None, bytes]]()  # the first has been shown at `_sites`
        self._sites: set[int] = set()

    def has_payload(self, site: int) -> bool:
        """A poll at another site may be the next wait, so it is shown the same."""
        if site in self._sites:
            self._due.popleft()
            self._sites.clear()
        return bool(self._due)

    def note(self, shown: bytes) -> None:
        """Once every flag has changed, the wait may be about to end. Then those bytes are put off."""
        last, self._last = self._last or shown, shown
        if not self._flags or last == shown:
            return
        for flag in self._flags:
            for word in flag.words.values():
                if last[word] != shown[word]:
                    self._refused[flag] = last
        is_whole = len(self._refused) == len(self._flags)
        if is_whole or (self._partial_ends and frozenset(self._changes()) in self._partial_ends):
            for flag in (each for each in self._flags if each.tests and each in self._refused):
                flag.tests -= 1
                self._due.append((flag, self._refused[flag]))
            self._due.append((None, shown))
        if is_whole:
            self._refused.clear()

    def payload(self, site: int) -> bytearray:
        (flag, refused), shown = self._due[0], bytearray(self._last)
        self._sites.add(site)
        self.late = [word for word in flag.words.values() if refused[word] != shown[word]] if flag else []
        for word in self.late:
            shown[word] = refused[word]
        return shown

    def _changes(self) -> Iterator[tuple[int, bytes]]:
        for flag, refused in self._refused.items():
            yield from ((at, self._last[word]) for at, word in flag.words.items() if refused[word] != self._last[word])
