"""A wait for many flags in one load may forget one of them. So each in turn is shown as the only late one."""

from collections import deque
from collections.abc import Hashable, Mapping

MOST_FLAGS = 64  # of one load
SHOWINGS = 2
"""Of each value, since two waits in a row look like two tries."""


class Stragglers:
    """One wait's loads of one footprint."""

    def __init__(self, wait: object, flags: Mapping[Hashable, list[slice]]) -> None:
        """`flags` has the places in the payload of the words that arrive together."""
        self.wait = wait
        self.polls: list[int] = []
        self.late: list[slice] = []
        """The words that the last poll was shown as they were before their last change."""
        self._flags = flags if 1 < len(flags) <= MOST_FLAGS else {}
        self._last = b""
        self._refused: dict[Hashable, bytes] = {}  # by flag: the last payload before it changed
        self._due = deque[tuple[bytes, list[slice]]]()

    def __bool__(self) -> bool:
        """Whether it has the payload for the next poll."""
        return bool(self._due)

    def note(self, shown: bytes) -> None:
        """Once every flag has changed, the wait may be about to end. Then those bytes are put off."""
        last, self._last = self._last or shown, shown
        for flag, words in self._flags.items():
            if any(last[word] != shown[word] for word in words):
                self._refused[flag] = last
        if self._flags and len(self._refused) == len(self._flags):
            for flag, words in self._flags.items():
                one_late, refused = bytearray(shown), self._refused.pop(flag)
                for word in words:
                    one_late[word] = refused[word]
                self._due += [(bytes(one_late), [word for word in words if refused[word] != shown[word]])] * SHOWINGS
            self._due.append((shown, []))

    def next(self) -> bytes:
        shown, self.late = self._due.popleft()
        return shown
